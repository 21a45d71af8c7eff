"""Glance, our gaze method. docs/glance.md explains it and parts its ingredients."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim import Optimizer

from evalbench.kit import (
    Array,
    Crop,
    Inputs,
    Method,
    Network,
    Prepared,
    PromptData,
    PromptedImage,
    PromptMethod,
    Step,
    Supervision,
    Terms,
    TrainingObject,
    maps,
)
from evalbench_methods.recipe import (
    Recipe,
    build_optimizer,
    build_unet,
    one_cycle,
    soft_dice,
    standardised,
)

WIDTHS = (32, 48, 64, 96)
BLURS = (0.025, 0.08)  # sigmas of the two dwell maps, as shares of the crop's side
FIRST_LOOK_WEIGHT = 0.2  # the eye was there before the object was


class Glance(PromptMethod):
    """Input: the square of `crop`, resized and standardised as a whole, then `dwell_maps`.
    `predict` averages the output with that for the mirror image."""

    needs = frozenset({Supervision.MASKS, Supervision.GAZE})
    prompt_channels = len(BLURS)
    input_range = None
    tuning = "About 15 validation runs over three data sets; docs/glance.md lists them."

    @dataclass(frozen=True)
    class Config(Recipe, Method.Config):
        batches: int = 2  # of the budget's, in one step
        reach: float = 4.0  # the crop's half side, in standard deviations of the gaze
        turn: float = 180.0
        drop: float = 0.15
        colour: float = 0.2

    config: Config  # type: ignore[assignment]

    def network(self) -> Network:
        return build_unet(self.config, self.setup, len(BLURS), WIDTHS, stride=2)

    def optimizer(self) -> Optimizer:
        return build_optimizer(self.config, self.net)

    def rate_factor(self, fraction: float) -> float:
        return one_cycle(fraction)

    def batch(self, data: PromptData, step: Step) -> list[TrainingObject]:
        return data.take(
            step.pick(len(data), self.config.batches * self.setup.budget.batch, "objects")
        )

    def prepare(self, batch: list[TrainingObject], step: Step) -> Prepared:
        images, dwells, masks = [], [], []
        for one in batch:
            points, weights = looks(one)
            crop = self.crop(one, points, weights)
            matrix = self.random_view(crop, step.rng)
            weights = weights * (step.rng.random(len(weights)) >= self.config.drop)
            points = points + step.rng.normal(0, 0.015 * crop.width, 2)
            images.append(self.view(one.image, matrix))
            masks.append(self.view(one.mask.view(np.uint8) * np.uint8(255), matrix)[..., 0])
            dwells.append(self.dwell_maps(points @ matrix[:, :2].T + matrix[:, 2], weights))
        return {"images": np.stack(images), "dwell": np.stack(dwells), "masks": np.stack(masks)}

    def device_loss(self, inputs: Inputs, step: Step) -> Terms:
        x = self.as_input(inputs["images"], inputs["dwell"])
        target = self.as_target(inputs["masks"]) / 255
        colours = x[:, : self.setup.channels]
        colours.mul_((self.config.colour * torch.randn_like(colours[:, :, :1, :1])).exp())
        logits = self.net(self.normalised(x))
        return {
            "cross_entropy": binary_cross_entropy_with_logits(logits, target),
            "dice": soft_dice(logits.sigmoid(), target, (1, 2, 3)),
        }

    def predict(self, inputs: list[PromptedImage]) -> list[Array]:
        size, crops, images, dwells = self.setup.budget.size, [], [], []
        for one in inputs:
            points, weights = looks(one)
            crops.append(crop := self.crop(one, points, weights))
            images.append(self.view(one.image, self.straight_view(crop)))
            dwells.append(self.dwell_maps(crop.points(points, size), weights))
        x = self.normalised(self.as_input(images, dwells))
        straight, mirrored = np.split(self.probabilities(torch.cat([x, x.flip(3)])), 2)
        pieces = zip(crops, (straight + mirrored[..., ::-1]) / 2, inputs, strict=True)
        return [crop.paste(values, one.image.shape[:2]) for crop, values, one in pieces]

    def normalised(self, x: Tensor) -> Tensor:
        channels = self.setup.channels
        return torch.cat([standardised(x[:, :channels]), x[:, channels:]], 1)

    def crop(self, one: PromptedImage, points: Array, weights: Array) -> Crop:
        """A square that grows with the gaze's spread. Stray looks barely move it."""
        if len(points) < 2:
            return one.crop(0.1 * max(one.image.shape))
        distances = np.hypot(*(points - np.median(points, 0)).T)
        weights = weights / (1 + (distances / (3 * np.median(distances) + 1e-6)) ** 4)
        centre = np.average(points, 0, weights)
        spread = np.sqrt(np.average((points - centre) ** 2, 0, weights).max())
        return Crop.around(centre[None], min(self.config.reach * spread + 6, max(one.image.shape)))

    def straight_view(self, crop: Crop) -> Array:
        """The (2, 3) matrix from the image to the network's input."""
        origin, corner = crop.points(np.array([[0, 0], [1, 1]]), self.setup.budget.size)
        return np.column_stack([np.diag(corner - origin), origin])

    def random_view(self, crop: Crop, rng: Generator) -> Array:
        height, width = self.setup.budget.size
        turn = rng.uniform(-1, 1) * (self.config.turn if rng.random() < 0.5 else 20)
        moved: Array = cv2.getRotationMatrix2D(
            ((width - 1) / 2, (height - 1) / 2), turn, rng.lognormal(0, 0.15)
        )
        moved[:, 2] += rng.normal(0, 0.03 * width, 2)
        if rng.random() < 0.5:
            moved[0] = (0, 0, width - 1) - moved[0]
        view: Array = moved @ np.vstack([self.straight_view(crop), (0, 0, 1)])
        return view

    def view(self, image: Array, matrix: Array) -> Array:
        """Warped to twice the input's size and then halved, against aliasing."""
        height, width = self.setup.budget.size
        doubled = 2 * matrix + (0, 0, 0.5)
        large = cv2.warpAffine(image, doubled, (2 * width, 2 * height))
        return cv2.resize(large, (width, height), interpolation=cv2.INTER_AREA).reshape(
            height, width, -1
        )

    def dwell_maps(self, points: Array, weights: Array) -> Array:
        """(h, w, 2): where the eye stayed, narrowly and widely blurred, each with a peak of 1."""
        size = self.setup.budget.size
        blurred = [maps.soft_density(points, weights, size, share * size[1]) for share in BLURS]
        return np.dstack([np.sqrt(one / max(float(one.max()), 1e-12)) for one in blurred])


def looks(one: PromptedImage) -> tuple[Array, Array]:
    """Points and their weights: fixations by how long they lasted, or else what gaze there is."""
    fixations, points = one.prompt.fixations, one.points(reach=max(one.image.shape))
    if fixations is None or len(fixations) != len(points):
        return points, np.ones(len(points))
    weights = np.sqrt(fixations.durations) + 1e-3
    weights[:1] *= FIRST_LOOK_WEIGHT
    return points, weights
