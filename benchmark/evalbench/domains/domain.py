"""A domain: a kind of image, and how its field trains on it."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.optim import Optimizer

from evalbench.arrays import VOID, Array
from evalbench.domains.augment import colour_jitter, random_flip
from evalbench.tasks.budgets import Budget
from evalbench.training.losses import cross_entropy
from evalbench.training.prepared import Inputs, Prepared

DECAY_POWER = 0.9  # in both SSL4MIS and UniMatch


class Domain:
    """What few-label methods share. Override whatever your field does differently.

    Images are (N, H, W, channels) uint8 at the task's frame size, and masks are (N, H, W) int16.
    """

    # In place of the shared settings' defaults. `rate` goes with `optimizer`.
    settings: ClassVar[Mapping[str, object]] = {"network": "unet", "rate": 1e-3}
    paper_settings: ClassVar[Mapping[str, object]] = {}  # and in place of those, at `paper`
    outside_is_void: ClassVar[bool] = True  # for methods that move pixels themselves

    def __init__(self, budget: Budget) -> None:
        self.budget = budget

    def preprocess(self, images: Array) -> Array:
        """What a network sees at test time."""
        return images

    def move(self, images: Array, masks: Array, rng: Generator) -> tuple[Array, Array]:
        """The geometric augmentation. What it brings in from outside is VOID in the masks."""
        images, masks = random_flip(rng, images, masks)
        return images, masks

    def augment(self, images: Array, masks: Array, rng: Generator) -> tuple[Array, Array]:
        """All that a labelled batch goes through."""
        return self.move(self.preprocess(images), masks, rng)

    def augment_and_move(self, images: Array, masks: Array, rng: Generator) -> tuple[Array, Array]:
        """`augment` with all the geometry of `move`. Override it if `augment` leaves some out."""
        return self.augment(images, masks, rng)

    def weak_view(self, images: Array, rng: Generator) -> tuple[Array, Array]:
        """Unlabelled images to make pseudo-labels on, and (N, H, W): which pixels are not void."""
        blank = np.zeros(images.shape[:3], np.int16)
        images, masks = self.move(self.preprocess(images), blank, rng)
        return images, masks != VOID

    def two_views(self, images: Array, rng: Generator) -> tuple[Array, Array, Array]:
        """Two lightings of one weak view, and which pixels are not void."""
        images, valid = self.weak_view(images, rng)
        return colour_jitter(images, rng), colour_jitter(images, rng), valid

    def targets(self, masks: Array, classes: int) -> Prepared:
        """What `loss` needs from the host."""
        return {"masks": masks}

    def loss(self, logits: Tensor, targets: Inputs) -> Tensor:
        return cross_entropy(logits, targets["masks"])

    def optimizer(self, parameters: list[nn.Parameter], rate: float, fused: bool) -> Optimizer:
        return torch.optim.AdamW(parameters, rate, fused=fused)

    def rate_factor(self, fraction: float) -> float:
        """Polynomial decay."""
        return float((1 - fraction) ** DECAY_POWER)
