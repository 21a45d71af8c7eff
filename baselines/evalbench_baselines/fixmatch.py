"""FixMatch (Sohn et al. 2020), as the UniMatch repository applies it to segmentation."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import cross_entropy

from evalbench.kit import (
    VOID,
    DomainSettings,
    FewLabelBatch,
    FewLabelMethod,
    Inputs,
    Medical,
    Prepared,
    Setup,
    Step,
    Supervision,
    Terms,
    cutmix,
    draw_cutmix_boxes,
    draw_strong_view,
    losses,
    strong_view,
)


@dataclass(frozen=True)
class PseudoLabelLoss:
    confidence: float = 0.6
    weight: float = 1.0
    dice: bool = False  # in place of cross-entropy, as in the repository's version for ACDC

    def pseudo_label_loss(self, logits: Tensor, pseudo_labels: Tensor) -> Tensor:
        loss = confident_dice if self.dice else confident_loss
        return self.weight * loss(logits, pseudo_labels, self.confidence)


class FixMatch(FewLabelMethod):
    needs = frozenset({Supervision.MASKS, Supervision.UNLABELLED})
    moves_labelled = True
    domain_settings: ClassVar[DomainSettings] = {Medical: {"confidence": 0.95, "dice": True}}
    tuning = "confidence: the best of 0.95 (the source's), 0.8, 0.6 over two InP validation runs."

    @dataclass(frozen=True)
    class Config(PseudoLabelLoss, FewLabelMethod.Config):
        pass

    config: Config
    strong_views = 1

    def prepare(self, batch: FewLabelBatch, step: Step) -> Prepared:
        prepared = super().prepare(batch, step)
        return prepared | strong_draws(
            self.strong_views, len(batch.unlabelled), self.setup, step.rng
        )

    def device_loss(self, inputs: Inputs, step: Step) -> Terms:
        images, weak = self.as_input(inputs["images"]), self.as_input(inputs["weak"])
        with torch.no_grad():
            pseudo_labels = self.net(weak).softmax(1) * inputs["valid"]
        strong, target = strong_pairs(weak, pseudo_labels, inputs)
        logits, strong_logits = self.net(torch.cat([images, strong])).chunk(2)
        return {
            "supervised": self.labelled_loss(logits, inputs) / 2,
            "strong": self.config.pseudo_label_loss(strong_logits, target) / 2,
        }


def strong_draws(views: int, count: int, setup: Setup, rng: Generator) -> Prepared:
    """All that is random in `strong_pairs`."""
    boxes, draws = [], []
    for _ in range(views):
        boxes.append(draw_cutmix_boxes(count, setup.budget.size, rng))
        draws.append(draw_strong_view(count, setup.channels, rng))
    return {"boxes": np.stack(boxes), "strong": np.stack(draws)}


def strong_pairs(weak: Tensor, pseudo_labels: Tensor, inputs: Inputs) -> tuple[Tensor, Tensor]:
    """The strong views one after another, and the pseudo-labels cut and mixed as they were."""
    drawn = zip(inputs["strong"], inputs["boxes"], strict=True)
    views = [cutmix(strong_view(weak, draws), boxes) for draws, boxes in drawn]
    return torch.cat(views), torch.cat([cutmix(pseudo_labels, boxes) for boxes in inputs["boxes"]])


def confident_loss(logits: Tensor, pseudo_labels: Tensor, threshold: float) -> Tensor:
    """Cross-entropy summed over confident pixels, and divided by all that are not void.

    At a void pixel, every class has a probability of 0.
    """
    confidence, labels = pseudo_labels.max(1)
    valid = confidence > 0
    each = cross_entropy(logits, labels, reduction="none") * (valid & (confidence >= threshold))
    return each.mean() / valid.float().mean()


def confident_dice(logits: Tensor, pseudo_labels: Tensor, threshold: float) -> Tensor:
    confidence, labels = pseudo_labels.max(1)
    left_out = (confidence == 0) | (confidence < threshold)
    return losses.batch_dice(logits.softmax(1), labels.masked_fill(left_out, VOID))
