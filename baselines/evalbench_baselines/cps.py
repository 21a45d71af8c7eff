"""Cross pseudo supervision (Chen et al. 2021), in SSL4MIS's form. The first network is scored."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from evalbench.kit import (
    VOID,
    FewLabelBatch,
    FewLabelMethod,
    Inputs,
    Prepared,
    Setup,
    Step,
    Supervision,
    Terms,
)
from evalbench_baselines.mean_teacher import gaussian_ramp


class CrossPseudoSupervision(FewLabelMethod):
    needs = frozenset({Supervision.MASKS, Supervision.UNLABELLED})
    moves_labelled = True
    tuning = "weight: the best of 0.1 (the source's), 0.5 and 1.5 over two InP validation runs."

    @dataclass(frozen=True)
    class Config(FewLabelMethod.Config):
        weight: float = 0.1

    config: Config

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__(config, setup)
        self.peer = setup.network(config)

    def prepare(self, batch: FewLabelBatch, step: Step) -> Prepared:
        weight = self.config.weight * gaussian_ramp(step.fraction)
        return super().prepare(batch, step) | {"weight": weight}

    def device_loss(self, inputs: Inputs, step: Step) -> Terms:
        both = torch.cat([self.as_input(inputs["images"]), self.as_input(inputs["weak"])])
        (ours, our_weak), (theirs, their_weak) = self.net(both).chunk(2), self.peer(both).chunk(2)
        return {
            "supervised": self.labelled_loss(ours, inputs) + self.labelled_loss(theirs, inputs),
            "cross": inputs["weight"] * cross_supervision(our_weak, their_weak, inputs["valid"]),
        }


def cross_supervision(first: Tensor, second: Tensor, valid: Tensor) -> Tensor:
    """Each learns the other's best class, with no threshold."""

    def taught(student: Tensor, teacher: Tensor) -> Tensor:
        pseudo_labels = teacher.max(1).indices.masked_fill(valid[:, 0] == 0, VOID)
        return cross_entropy(student, pseudo_labels, ignore_index=VOID)

    return taught(first, second) + taught(second, first)
