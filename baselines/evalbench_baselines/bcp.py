"""Bidirectional copy-paste (Bai et al. 2023). The student is scored.

Departures from the released code: the two stages share the budget's steps and the domain's
schedule, since the last weights are scored. The first stage mixes every labelled image, not half,
and each loss is taken over both directions of pasting at once.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from evalbench.kit import (
    VOID,
    Array,
    DomainSettings,
    FewLabelBatch,
    FewLabelMethod,
    Inputs,
    Medical,
    Prepared,
    Setup,
    Step,
    Supervision,
    Teacher,
    Terms,
    cutmix,
    largest_parts,
    losses,
)

PRE_TRAINING = 0.25  # 10,000 of the source's 40,000 steps
BOX_SIDE = 2 / 3


class BidirectionalCopyPaste(FewLabelMethod):
    needs = frozenset({Supervision.MASKS, Supervision.UNLABELLED})
    moves_labelled = True
    domain_settings: ClassVar[DomainSettings] = {Medical: {"largest_part": True}}
    tuning = "None: the source's settings."

    @dataclass(frozen=True)
    class Config(FewLabelMethod.Config):
        weight: float = 0.5
        decay: float = 0.99
        largest_part: bool = False  # suits classes that have one part in an image

    config: Config

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__(config, setup)
        self.teacher = Teacher(self.net, config.decay)

    def prepare(self, batch: FewLabelBatch, step: Step) -> Prepared:
        prepare = self.prepare_labelled if step.fraction < PRE_TRAINING else super().prepare
        return prepare(batch, step) | {"box": draw_box(self.setup.budget.size, step.rng)}

    def device_loss(self, inputs: Inputs, step: Step) -> Terms:
        images, masks, box = self.as_input(inputs["images"]), inputs["masks"], inputs["box"]
        if "weak" not in inputs:
            logits = self.net(cutmix(images, box))
            return {"supervised": both_directions_loss(logits, cutmix(masks, box))}
        weak = self.as_input(inputs["weak"])
        labelled = labelled_regions(box, len(images))
        logits = self.net(torch.where(labelled[:, None], images, weak))
        pseudo_labels = self.pseudo_labels(weak, inputs["valid"][:, 0]).masked_fill(labelled, VOID)
        return {
            "supervised": both_directions_loss(logits, masks.masked_fill(~labelled, VOID)),
            "teacher": self.config.weight * both_directions_loss(logits, pseudo_labels),
        }

    def pseudo_labels(self, weak: Tensor, valid: Tensor) -> Tensor:
        labels = self.teacher(weak).max(1).indices.masked_fill(~valid, VOID)
        return largest_parts(labels, self.setup.classes) if self.config.largest_part else labels

    def after_step(self, step: Step) -> None:
        # At index 0 the teacher copies the student, as it must until pre-training ends.
        self.teacher.follow(self.net, step.index * (step.fraction >= PRE_TRAINING))


def draw_box(size: tuple[int, int], rng: Generator) -> Array:
    """(H, W) booleans. One box serves the whole batch."""
    box = np.zeros(size, bool)
    rows, columns = (int(side * BOX_SIDE) for side in size)
    top, left = rng.integers(0, (size[0] - rows + 1, size[1] - columns + 1))
    box[top : top + rows, left : left + columns] = True
    return box


def labelled_regions(box: Tensor, count: int) -> Tensor:
    """(N, H, W): the box in every second image, and all but the box in the others."""
    return box ^ (torch.arange(count, device=box.device) % 2 == 1)[:, None, None]


def both_directions_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """The source adds up two means of cross-entropy and Dice."""
    return losses.cross_entropy(logits, masks) + losses.batch_dice(logits.softmax(1), masks)
