"""Lumen, our few-label method. docs/lumen.md explains it and measures its ingredients."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import Optimizer

from evalbench.kit import (
    Array,
    FewLabelBatch,
    FewLabelMethod,
    Inputs,
    Method,
    Network,
    Prepared,
    Setup,
    Step,
    Supervision,
    Teacher,
    Terms,
    losses,
    resize_labels,
)
from evalbench_methods.lumen_augment import random_grids, relight, sample
from evalbench_methods.recipe import (
    Recipe,
    build_optimizer,
    build_unet,
    one_cycle,
    soft_dice,
    standardised,
)

WIDTHS = (16, 32, 64, 96)
DETAIL = 2  # frames are warped from this multiple of the input's size, which keeps them sharp


class Lumen(FewLabelMethod):
    equalises = False
    input_range = None
    tuning = "About 60 validation runs on InP and generated eyes; docs/lumen.md lists them."

    @dataclass(frozen=True)
    class Config(Recipe, Method.Config):
        unlabelled: bool = True
        start: float = 0.2  # of training, before the teacher's labels count
        weight: float = 1.0
        temperature: float = 0.5
        decay: float = 0.98
        geometry: float = 1.0  # strengths of the two kinds of augmentation
        light: float = 0.75

    config: Config  # type: ignore[assignment]

    @classmethod
    def needs_for(cls, config: Config) -> frozenset[Supervision]:
        return frozenset({Supervision.MASKS, *[Supervision.UNLABELLED] * config.unlabelled})

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__(config, setup)
        self.teacher = Teacher(self.net, config.decay).eval()

    def network(self) -> Network:
        return build_unet(self.config, self.setup, 0, WIDTHS, stride=1)

    def optimizer(self) -> Optimizer:
        return build_optimizer(self.config, self.net)

    def rate_factor(self, fraction: float) -> float:
        return one_cycle(fraction)

    def after_step(self, step: Step) -> None:
        self.teacher.follow(self.net, step.index)

    def prepare(self, batch: FewLabelBatch, step: Step) -> Prepared:
        prepared: Prepared = {
            "images": self.resized(batch.images, self.inference_size),
            "masks": resize_labels(batch.masks, self.inference_size),
        }
        if self.config.unlabelled and step.fraction >= self.config.start:
            prepared["unlabelled"] = self.prepare_weak_view(batch, step)
        return prepared

    def device_loss(self, inputs: Inputs, step: Step) -> Terms:
        config, (views, targets) = self.config, self.labelled_views(inputs)
        if "unlabelled" not in inputs:
            return {"supervised": soft_loss(self.net(views), targets)}
        frames = self.detailed(inputs["unlabelled"])
        pseudo_labels = (self.teacher(self.plain_input(frames)) / config.temperature).softmax(1)
        others, pseudo_labels = self.augmented(frames, pseudo_labels)
        logits, other_logits = self.net(torch.cat([views, others])).chunk(2)
        return {
            "supervised": soft_loss(logits, targets),
            "teacher": config.weight * soft_loss(other_logits, pseudo_labels),
        }

    def labelled_views(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """Masks are warped as one-hot maps, so their edges keep their place within a pixel."""
        targets = losses.one_hot(inputs["masks"], self.setup.classes)
        return self.augmented(self.detailed(inputs["images"]), targets)

    def infer(self, pixels: Tensor) -> Tensor:
        x = self.plain_input(pixels / 255)
        average: Tensor = (self.net(x).softmax(1) + self.net(x.flip(3)).softmax(1).flip(3)) / 2
        return average

    @property
    def inference_size(self) -> tuple[int, int]:
        height, width = self.setup.budget.size
        return DETAIL * height, DETAIL * width

    def detailed(self, frames: Array | Tensor) -> Tensor:
        return self.pixels(frames, self.inference_size) / 255

    def prepare_weak_view(self, batch: FewLabelBatch, step: Step) -> Array:
        return self.resized(batch.unlabelled, self.inference_size)

    def as_weak_view(self, images: Array | Tensor) -> Tensor:
        return self.plain_input(self.detailed(images))

    def plain_input(self, detailed: Tensor) -> Tensor:
        return log_standardised(functional.avg_pool2d(detailed, DETAIL))

    def augmented(self, detailed: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        grids = random_grids(detailed, self.setup.budget.size, self.config.geometry)
        images = relight(sample(detailed, grids), self.config.light)
        outside = "zeros" if self.domain.outside_is_void else "reflection"
        return log_standardised(images), sample(targets, grids, outside)


def log_standardised(images: Tensor) -> Tensor:
    """Logarithms part a dark pupil from a dark iris; standardising removes gain and gamma."""
    return standardised((images + 0.03).log())


def soft_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy plus Dice. Targets sum to 0 where nobody labelled."""
    logs = logits.log_softmax(1)
    cross_entropy = -(targets * logs).sum(1).mean()
    return cross_entropy + soft_dice(logs.exp() * targets.sum(1, keepdim=True), targets, (0, 2, 3))
