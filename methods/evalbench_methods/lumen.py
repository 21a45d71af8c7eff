"""Lumen, our few-label method. docs/lumen.md explains it and measures its ingredients."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Optimizer

from evalbench.kit import (
    Array,
    Domain,
    DomainSettings,
    Eye,
    FewLabelBatch,
    FewLabelMethod,
    Inputs,
    Medical,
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
from evalbench_methods.close_up import Windows
from evalbench_methods.lumen_augment import random_grids, relight, sample, turned
from evalbench_methods.recipe import (
    Recipe,
    build_optimizer,
    build_unet,
    one_cycle,
    soft_dice,
    standardised,
)

DETAIL = 2  # frames are warped from this multiple of the input's size, which keeps them sharp
BEYOND_EYES = {"widths": (16, 32, 48, 64, 96), "stride": 2, "logarithm": False, "close_up": True}


class Lumen(FewLabelMethod):
    equalises = False
    input_range = None
    tuning = "About 60 validation runs on eyes, 25 on ACDC and 6 on Kvasir; see docs/lumen.md."
    domain_settings: ClassVar[DomainSettings] = {
        Eye: {},
        Medical: BEYOND_EYES | {"upright": False, "light": 1.0},
        Domain: BEYOND_EYES,
    }

    @dataclass(frozen=True)
    class Config(Recipe, Method.Config):
        unlabelled: bool = True
        start: float = 0.2  # of training, before the teacher's labels count
        weight: float = 1.0
        temperature: float = 0.5
        decay: float = 0.98
        geometry: float = 1.0  # strengths of the two kinds of augmentation
        light: float = 0.75
        widths: tuple[int, ...] = (16, 32, 64, 96)  # of the levels, unless pretrained
        stride: int = 1  # of the first level
        logarithm: bool = True  # parts a dark pupil from a dark iris
        upright: bool = True  # if not, images may lie at any angle
        close_up: bool = False  # a second look, at a window round the foreground

        def __post_init__(self) -> None:
            if not (2 <= len(self.widths) <= 8 and min(self.widths) > 0 and self.stride in (1, 2)):
                raise ValueError("widths must be 2 to 8 numbers above 0, and stride 1 or 2")

    config: Config  # type: ignore[assignment]

    @classmethod
    def needs_for(cls, config: Config) -> frozenset[Supervision]:
        return frozenset({Supervision.MASKS, *[Supervision.UNLABELLED] * config.unlabelled})

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__(config, setup)
        self.teacher = Teacher(self.net, config.decay).eval()

    def network(self) -> Network:
        return build_unet(self.config, self.setup, 0, self.config.widths, self.config.stride)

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
        pseudo_labels = (self.logits(self.teacher, frames) / config.temperature).softmax(1)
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
        """The mean over the frames as they are and mirrored, and on their sides unless upright."""

        def with_mirror(frames: Tensor) -> Tensor:
            plain, mirrored = (self.logits(self.net, x) for x in (frames, frames.flip(3)))
            return (plain.softmax(1) + mirrored.softmax(1).flip(3)) / 2

        upright = with_mirror(pixels / 255)
        if self.config.upright:
            return upright
        return (upright + with_mirror(pixels.mT.flip(2) / 255).flip(2).mT) / 2

    def logits(self, net: nn.Module, detailed: Tensor) -> Tensor:
        whole: Tensor = net(self.plain_input(detailed))
        if not self.config.close_up:
            return whole
        windows = Windows.around(foreground(whole.softmax(1)))
        close = net(self.normalised(windows.cut(detailed, (whole.shape[2], whole.shape[3]))))
        return windows.merge(whole, close, (detailed.shape[2], detailed.shape[3]))

    @property
    def inference_size(self) -> tuple[int, int]:
        height, width = self.setup.budget.size
        return DETAIL * height, DETAIL * width

    def detailed(self, frames: Array | Tensor) -> Tensor:
        return self.pixels(frames, self.inference_size) / 255

    def prepare_weak_view(self, batch: FewLabelBatch, step: Step) -> Array:
        frames = self.resized(batch.unlabelled, self.inference_size)
        if self.config.upright:
            return frames
        return np.flip(frames, tuple(axis for axis in (1, 2) if step.rng.random() < 0.5)).copy()

    def as_weak_view(self, images: Array | Tensor) -> Tensor:
        return self.plain_input(self.detailed(images))

    def plain_input(self, detailed: Tensor) -> Tensor:
        return self.normalised(functional.avg_pool2d(detailed, DETAIL))

    def normalised(self, images: Tensor) -> Tensor:
        return standardised((images + 0.03).log() if self.config.logarithm else images)

    def augmented(self, detailed: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        images, targets = self.warped(detailed, targets)
        return self.normalised(relight(images, self.config.light)), targets

    def warped(self, detailed: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """A view of each whole frame and then, with `close_up`, one round its foreground."""

        def draw() -> Tensor:
            places = random_grids(detailed, self.setup.budget.size, self.config.geometry)
            return places if self.config.upright else turned(places)

        grids = [draw()]
        if self.config.close_up:
            grids.append(Windows.around(foreground(targets)).some_astray().in_frame(draw()))
        outside = "zeros" if self.domain.outside_is_void else "reflection"
        images = torch.cat([sample(detailed, grid) for grid in grids])
        return images, torch.cat([sample(targets, grid, outside) for grid in grids])


def foreground(probabilities: Tensor) -> Tensor:
    return probabilities[:, 1:].sum(1, keepdim=True)


def soft_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy plus Dice. Targets sum to 0 where nobody labelled."""
    logs = logits.log_softmax(1)
    cross_entropy = -(targets * logs).sum(1).mean()
    return cross_entropy + soft_dice(logs.exp() * targets.sum(1, keepdim=True), targets, (0, 2, 3))
