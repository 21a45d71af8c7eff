"""What lumen and glance share: their network, optimiser, schedule and loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.optim import Optimizer

from evalbench.kit import Network, Setup, timm_encoder
from evalbench_methods.muon import Muon, is_hidden_filter
from evalbench_methods.unet import Encoder, UNet

WARM_UP = 0.05
PRETRAINED_DECODER = (32, 48, 64, 128)


@dataclass(frozen=True)
class Recipe:
    pretrained: bool = False
    backbone: str = "resnet18"  # only if pretrained
    rate: float = 6e-3
    backbone_rate: float = 1e-3
    weight_decay: float = 0.05
    muon: bool = True


def build_unet(
    recipe: Recipe, setup: Setup, extra_channels: int, widths: Sequence[int], stride: int
) -> Network:
    if recipe.pretrained:
        encoder, channels, stride = timm_encoder(recipe.backbone, setup.channels, extra_channels)
        decoder = PRETRAINED_DECODER[1 - len(channels) :]
        module = UNet(encoder, channels, decoder, setup.classes, stride)
    else:
        channels = list(widths)
        encoder = Encoder(setup.channels + extra_channels, widths, stride)
        module = UNet(encoder, channels, widths[:-1], setup.classes, stride)
    return setup.tune(module, multiple=stride * 2 ** (len(channels) - 1))


def build_optimizer(recipe: Recipe, net: Network) -> Optimizer:
    """Muon for the filters that start at random; AdamW for the rest."""
    taught: list[Tensor] = []
    filters: list[Tensor] = []
    others: list[Tensor] = []
    for name, parameter in net.module.named_parameters():
        if recipe.pretrained and name.startswith("encoder"):
            taught.append(parameter)
        else:
            (filters if is_hidden_filter(parameter) else others).append(parameter)
    groups: list[dict[str, Any]] = [
        {"params": taught, "lr": recipe.backbone_rate, "weight_decay": recipe.weight_decay},
        {
            "params": filters,
            "lr": recipe.rate,
            "weight_decay": recipe.weight_decay,
            "muon": recipe.muon,
        },
        {"params": others, "lr": recipe.rate, "weight_decay": 0.0},
    ]
    return Muon(groups, net.dtype)


def one_cycle(fraction: float) -> float:
    """A short rise, then a straight fall to zero."""
    return min((fraction + 0.002) / WARM_UP, (1 - fraction) / (1 - WARM_UP))


def soft_dice(probabilities: Tensor, target: Tensor, over: tuple[int, ...]) -> Tensor:
    overlap, total = (probabilities * target).sum(over), (probabilities + target).sum(over)
    return 1 - ((2 * overlap + 1) / (total + 1)).mean()


def standardised(images: Tensor) -> Tensor:
    centred = images - images.mean((1, 2, 3), keepdim=True)
    return centred / (centred.square().mean((1, 2, 3), keepdim=True).sqrt() + 0.02)
