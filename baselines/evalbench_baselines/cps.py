"""Cross pseudo supervision (Chen et al. 2021), in SSL4MIS's form. The first network is scored."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from evalbench.kit import FewLabelBatch, FewLabelMethod, Setup, Step, Supervision
from evalbench_baselines.mean_teacher import gaussian_ramp


class CrossPseudoSupervision(FewLabelMethod):
    needs = frozenset({Supervision.MASKS, Supervision.UNLABELLED})
    tuning = "weight: the best of 0.1 (the source's), 0.5 and 1.5 over two InP validation runs."

    @dataclass(frozen=True)
    class Config(FewLabelMethod.Config):
        weight: float = 0.1

    config: Config

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__(config, setup)
        self.peer = setup.network(config)

    def loss(self, batch: FewLabelBatch, step: Step) -> dict[str, Tensor]:
        images, masks = self.labelled(batch, step)
        both = torch.cat([images, self.weak_view(batch, step)])
        (ours, our_guess), (theirs, their_guess) = self.net(both).chunk(2), self.peer(both).chunk(2)
        weight = self.config.weight * gaussian_ramp(step.fraction)
        return {
            "supervised": self.supervised_loss(ours, masks) + self.supervised_loss(theirs, masks),
            "cross": weight * cross_supervision(our_guess, their_guess),
        }


def cross_supervision(first: Tensor, second: Tensor) -> Tensor:
    """Each learns the other's best class, with no threshold."""
    return cross_entropy(first, second.max(1).indices) + cross_entropy(second, first.max(1).indices)
