"""UniMatch V2 (Yang et al. 2025) on DINOv2-S. The student is scored.

Departures from the released code: a budget's images are far smaller than its crops of 518 pixels,
so the network enlarges them, and the head ends at half of the source's resolution.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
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
    timm_encoder,
)
from evalbench_baselines.dpt import DPT
from evalbench_baselines.fixmatch import confident_loss, strong_draws, strong_pairs

BACKBONE, LAYERS, CHANNELS = "vit_small_patch14_dinov2", (2, 5, 8, 11), 384
WEIGHT_DECAY = 0.01


class UniMatchV2(FewLabelMethod):
    needs = frozenset({Supervision.MASKS, Supervision.UNLABELLED})
    moves_labelled = True
    tuning = "The source's rates, which beat five times those in a short Kvasir validation run."

    @dataclass(frozen=True)
    class Config(Method.Config):
        rate: float = 2e-4
        backbone_rate: float = 5e-6
        patch: int = 8  # pixels of the budget's size; 14 leaves the images as they are
        confidence: float = 0.95
        weight: float = 1.0
        decay: float = 0.996

        def __post_init__(self) -> None:
            if min(self.rate, self.patch) <= 0 or self.backbone_rate < 0:
                raise ValueError("rate and patch must be above 0, and backbone_rate at least 0")

    config: Config  # type: ignore[assignment]

    @classmethod
    def is_pretrained(cls, config: Config) -> bool:
        return True

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__(config, setup)
        self.teacher = Teacher(self.net, config.decay).eval()

    def network(self) -> Network:
        setup, patch = self.setup, self.config.patch
        encoder, channels, _ = timm_encoder(
            BACKBONE, setup.channels, layers=LAYERS, input_range=self.input_range
        )
        return setup.tune(DPT(encoder, channels, setup.classes, patch), patch)

    def optimizer(self) -> Optimizer:
        taught = list(self.net.module.get_submodule("encoder").parameters())
        fresh = [one for one in self.trainable() if not any(one is other for other in taught)]
        groups = [
            {"params": taught, "lr": self.config.backbone_rate},
            {"params": fresh, "lr": self.config.rate},
        ]
        return torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=self.setup.engine.tuned)

    def prepare(self, batch: FewLabelBatch, step: Step) -> Prepared:
        count = len(batch.unlabelled)
        prepared = super().prepare(batch, step) | strong_draws(2, count, self.setup, step.rng)
        return prepared | {"gains": complementary_gains(count, CHANNELS, step.rng)}

    def device_loss(self, inputs: Inputs, step: Step) -> Terms:
        config, weak = self.config, self.as_input(inputs["weak"])
        pseudo_labels = self.teacher(weak).softmax(1) * inputs["valid"]
        views, targets = strong_pairs(weak, pseudo_labels, inputs)
        logits, strong = self.net(self.as_input(inputs["images"])), self.net(views, inputs["gains"])
        return {
            "supervised": self.labelled_loss(logits, inputs) / 2,
            "strong": config.weight * confident_loss(strong, targets, config.confidence) / 2,
        }

    def after_step(self, step: Step) -> None:
        self.teacher.follow(self.net, step.index)


def complementary_gains(count: int, channels: int, rng: Generator) -> Array:
    """(2 N, channels, 1, 1): of half of the images, each view keeps what the other drops."""
    first = 2.0 * rng.integers(2, size=(count, channels, 1, 1))
    first[rng.permutation(count)[: count // 2]] = 1
    return np.concatenate([first, 2 - first])
