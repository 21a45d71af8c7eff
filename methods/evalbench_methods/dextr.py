"""DEXTR (Maninis et al. 2018): crop round four extreme points, and add their heat map.

Departures: at test time the crop and the final clipping come from the points, never from the
true box; the threshold is applied to probabilities, not to a stretched 8-bit file.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim import Optimizer

from evalbench.kit import (
    Array,
    Crop,
    Inputs,
    Prepared,
    PromptedImage,
    PromptMethod,
    Setup,
    Step,
    Supervision,
    Terms,
    TrainingObject,
    maps,
    points,
)

HEAT_WIDTH, POINT_SLACK = 10, 5  # in pixels of a 512 x 512 input
HEAD_RATE_FACTOR = 10
REDRAWS = 5
FILTER_SCALE = 0.01  # the root mean square at which the released code starts its filters


class Dextr(PromptMethod):
    """Input: the box round the points plus `margin`, zero-padded and resized, in [0, 255]; then a
    channel of Gaussians on the points, with peak 255 and a half-maximum width of 10/512 of the
    side. The output is cleared outside the points' box."""

    needs = frozenset({Supervision.MASKS, Supervision.EXTREME_POINTS})
    input_range = (0, 255)
    tuning = "None: the released settings."

    @dataclass(frozen=True)
    class Config(PromptMethod.Config):
        network: str = "psp"
        optimizer: Literal["sgd", "adamw"] = "sgd"
        rate: float = 1e-8  # so small because the loss is a sum over pixels
        margin: int = 50  # image pixels
        threshold: float = 0.8

    config: Config

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__(config, setup)
        if config.pretrained and config.optimizer == "sgd":
            rescale_filters(self.net)

    def optimizer(self) -> Optimizer:
        if self.config.optimizer == "adamw":
            return super().optimizer()
        parts: dict[bool, list[Tensor]] = {True: [], False: []}
        for name, parameter in self.net.module.named_parameters():
            if parameter.requires_grad:
                parts[name.startswith(("backbone", "encoder"))].append(parameter)
        head: dict[str, Any] = {"params": parts[False], "lr": HEAD_RATE_FACTOR * self.config.rate}
        return torch.optim.SGD(
            [{"params": parts[True]}, head],
            self.config.rate,
            momentum=0.9,
            weight_decay=5e-4,
            fused=self.setup.engine.tuned,
        )

    def prepare(self, batch: list[TrainingObject], step: Step) -> Prepared:
        images, masks = zip(*(self.training_crop(one, step.rng) for one in batch), strict=True)
        slack = round(POINT_SLACK * maps.input_scale(self.setup.budget.size))
        clicks = [
            points.extreme_points(mask, step.rng, slack) if mask.any() else np.empty((0, 2))
            for mask in masks
        ]
        return {"images": np.stack(images), "heat": self.heat(clicks), "masks": np.stack(masks)}

    def device_loss(self, inputs: Inputs, step: Step) -> Terms:
        logits = self.net(255 * self.as_input(inputs["images"], inputs["heat"]))
        loss = balanced_cross_entropy(logits, self.as_target(inputs["masks"]))
        # As if at 512 x 512, so that the rate means the same at any size.
        return {"mask": loss / maps.input_scale(self.setup.budget.size) ** 2}

    def predict(self, inputs: list[PromptedImage]) -> list[Array]:
        size, crops = self.setup.budget.size, [one.crop(self.config.margin) for one in inputs]
        pairs = list(zip(crops, inputs, strict=True))
        images = [crop.image(one.image, size, cubic=True) for crop, one in pairs]
        clicks = [crop.points(one.points(), size).round() for crop, one in pairs]
        results = []
        for (crop, one), values in zip(
            pairs, self.probabilities(self.encode(images, clicks)), strict=True
        ):
            shape, box = one.image.shape[:2], Crop.around(one.points())
            results.append(box.paste(box.cut(crop.paste(values, shape, cubic=True)), shape))
        return results

    def encode(self, images: list[Array], clicks: list[Array]) -> Tensor:
        return 255 * self.as_input(images, self.heat(clicks))

    def heat(self, clicks: list[Array]) -> Array:
        size = self.setup.budget.size
        width = HEAT_WIDTH * maps.input_scale(size)
        return np.stack([maps.heat_map(one, size, width) for one in clicks])

    def training_crop(self, one: TrainingObject, rng: Generator) -> tuple[Array, Array]:
        """Flip, turn and scale the whole image, then crop round what is left of the object."""
        height, width = one.mask.shape
        for _ in range(REDRAWS):
            centre = ((width - 1) / 2, (height - 1) / 2)
            matrix = cv2.getRotationMatrix2D(centre, rng.uniform(-20, 20), rng.uniform(0.75, 1.25))
            if rng.random() < 0.5:
                matrix = matrix @ np.array([[-1, 0, width - 1], [0, 1, 0], [0, 0, 1]])
            mask = cv2.warpAffine(
                one.mask.view(np.uint8), matrix, (width, height), flags=cv2.INTER_NEAREST
            ).view(bool)
            if mask.any():
                image = cv2.warpAffine(one.image, matrix, (width, height)).reshape(one.image.shape)
                break
        else:
            image, mask = one.image, one.mask
        crop = Crop.around(points.bounding_box(mask), self.config.margin)
        size = self.setup.budget.size
        return crop.image(image, size, cubic=True), crop.mask(mask, size)


@torch.no_grad()
def rescale_filters(net: nn.Module) -> None:
    """Bring each filter that feeds a BatchNorm to FILTER_SCALE. The outputs stay as they were.

    SGD turns such a filter at a pace that falls with the square of its size. timm's ResNet-18 has
    filters 25 times as large, so the released rate would leave it all but frozen.
    """
    for layer, norm in pairwise(net.modules()):
        if isinstance(layer, nn.Conv2d) and layer.bias is None and isinstance(norm, nn.BatchNorm2d):
            assert norm.running_mean is not None and norm.running_var is not None
            factor = FILTER_SCALE / layer.weight.square().mean().sqrt()
            layer.weight.mul_(factor)
            norm.running_mean.mul_(factor)
            norm.running_var.mul_(factor**2)


def balanced_cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """Summed over pixels, each class weighted by the other's share of the batch; per image."""
    share = target.mean()
    weights = torch.where(target > 0, 1 - share, share)
    return binary_cross_entropy_with_logits(logits, target, weights, reduction="sum") / len(target)
