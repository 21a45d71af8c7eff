"""Infrared eye images, as Chaudhary et al. 2021 train RITnet on them."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.optim import Optimizer

from evalbench.arrays import Array, Size
from evalbench.domains import eye_augment
from evalbench.domains.augment import rescale_crop_and_flip, small_turn, warp_each
from evalbench.domains.domain import Domain
from evalbench.training.losses import boundary_cross_entropy, signed_distances, surface_loss
from evalbench.training.prepared import Inputs, Prepared


class Eye(Domain):
    settings: ClassVar[Mapping[str, object]] = {"network": "ritnet", "rate": 1e-3}
    outside_is_void = False  # the papers' shift fills masks with background

    def preprocess(self, images: Array) -> Array:
        return eye_augment.preprocess(images)

    def move(self, images: Array, masks: Array, rng: Generator) -> tuple[Array, Array]:
        """For later methods than the paper's, with the geometry that their authors gave them."""

        def draw(size: Size) -> Array:
            return small_turn(rng)[:, :2] @ rescale_crop_and_flip(size, self.budget, rng)

        return warp_each(images, masks, draw)

    def augment(self, images: Array, masks: Array, rng: Generator) -> tuple[Array, Array]:
        return eye_augment.augment_labelled(images, masks, rng)

    def augment_and_move(self, images: Array, masks: Array, rng: Generator) -> tuple[Array, Array]:
        return self.move(*self.augment(images, masks, rng), rng)

    def two_views(self, images: Array, rng: Generator) -> tuple[Array, Array, Array]:
        return *eye_augment.two_views(images, rng), np.ones(images.shape[:3], bool)

    def targets(self, masks: Array, classes: int) -> Prepared:
        return {"masks": masks, "distances": signed_distances(masks, classes)}

    def loss(self, logits: Tensor, targets: Inputs) -> Tensor:
        """The paper's L_sup: boundary-weighted cross-entropy plus the surface loss."""
        cross_entropy = boundary_cross_entropy(logits, targets["masks"])
        return cross_entropy + surface_loss(logits.softmax(1), targets["distances"])

    def optimizer(self, parameters: list[nn.Parameter], rate: float, fused: bool) -> Optimizer:
        return torch.optim.Adam(parameters, rate, fused=fused)

    def rate_factor(self, fraction: float) -> float:
        return self.budget.rate_factor(fraction)
