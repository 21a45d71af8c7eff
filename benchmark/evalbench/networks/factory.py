"""Networks by name."""

from dataclasses import dataclass

from torch import nn

from evalbench.errors import UserError, unknown
from evalbench.networks.ritnet import RITnet
from evalbench.networks.tuned_ritnet import TunedRITnet


@dataclass(frozen=True)
class NetworkChoice:
    network: str = "ritnet"


def build_network(
    choice: NetworkChoice, default_backbone: str, channels: int, classes: int, tuned: bool
) -> tuple[nn.Module, int]:
    """The module, and what its input's sides must be a multiple of."""
    if choice.network.lower() != "ritnet":
        raise UserError(unknown("network", choice.network, ["ritnet"]))
    return (TunedRITnet if tuned else RITnet)(channels, classes), 16
