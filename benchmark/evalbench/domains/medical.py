"""Slices of scans, as SSL4MIS (github.com/HiLab-git/SSL4MIS) trains on them.

Departures: images are interpolated linearly, and the corners that a rotation empties are void,
not background. Budgets shorter than `paper` take ten times the rate.
"""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.optim import Optimizer

from evalbench.arrays import Array, Size
from evalbench.domains.augment import small_turn, warp_each
from evalbench.domains.domain import Domain
from evalbench.training.losses import batch_dice, cross_entropy
from evalbench.training.prepared import Inputs

MOMENTUM, WEIGHT_DECAY = 0.9, 1e-4


class Medical(Domain):
    settings: ClassVar[Mapping[str, object]] = {"network": "ssl4mis_unet", "rate": 0.1}
    paper_settings: ClassVar[Mapping[str, object]] = {"rate": 0.01}  # too slow for shorter runs

    def move(self, images: Array, masks: Array, rng: Generator) -> tuple[Array, Array]:
        return warp_each(images, masks, lambda size: _turn(size, rng))

    def loss(self, logits: Tensor, targets: Inputs) -> Tensor:
        truth = targets["masks"]
        return (cross_entropy(logits, truth) + batch_dice(logits.softmax(1), truth)) / 2

    def optimizer(self, parameters: list[nn.Parameter], rate: float, fused: bool) -> Optimizer:
        sgd = torch.optim.SGD(parameters, rate, MOMENTUM, weight_decay=WEIGHT_DECAY, fused=fused)
        for parameter in parameters:  # fused SGD fails on one whose first gradient comes late
            sgd.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        return sgd


def _turn(size: Size, rng: Generator) -> Array:
    """Half get quarter turns and a flip, a quarter get a small rotation, and the rest stay."""
    if rng.random() < 0.5:
        turned = np.linalg.matrix_power([[0, -1], [1, 0]], int(rng.integers(4)))
        sides = np.array(size[::-1])  # an oblong that lies on its side is stretched to fit
        return np.column_stack([turned * (1, -1) * sides[:, None] / sides, (0, 0)])
    return small_turn(rng)
