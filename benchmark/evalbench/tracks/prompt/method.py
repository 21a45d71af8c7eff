"""The bases of prompt methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from evalbench.arrays import Array
from evalbench.networks.factory import NetworkChoice
from evalbench.networks.network import Network
from evalbench.prompts.prompt import PromptedImage, TrainingObject
from evalbench.supervision import Supervision
from evalbench.tracks.prompt.problem import PromptData
from evalbench.tracks.prompt.task import PromptTask
from evalbench.training.method import Method, Rated, Setup, StepMethod
from evalbench.training.step import Step

Crops = Sequence[Array] | Array | Tensor  # one for each object, on the host or already prepared


class PromptMethod(StepMethod[PromptData, list[TrainingObject], list[PromptedImage], list[Array]]):
    """Trains a network on an image's channels plus `prompt_channels` of its own making."""

    track = PromptTask.track
    prompt_channels = 1
    input_range: ClassVar[tuple[float, float] | None] = (0, 1)

    @dataclass(frozen=True)
    class Config(Rated, NetworkChoice, Method.Config):
        network: str = "fcn"

    config: Config

    def __init__(self, config: Any, setup: Setup) -> None:
        super().__init__(config, setup)
        self.net = self.network()

    def network(self) -> Network:
        return self.setup.network(self.config, self.prompt_channels)

    def optimizer(self) -> Optimizer:
        return torch.optim.AdamW(self.trainable(), self.config.rate, fused=self.setup.engine.tuned)

    def batch(self, data: PromptData, step: Step) -> list[TrainingObject]:
        return data.take(step.pick(len(data), self.setup.budget.batch, "objects"))

    def as_input(self, images: Crops, maps: Crops) -> Tensor:
        """uint8 crops, scaled to [0, 1], with (h, w) or (h, w, k) `maps` as further channels."""
        pixels = self._stacked(images) / 255
        extra = self._stacked(maps).reshape(*pixels.shape[:3], -1)
        return torch.cat([pixels, extra.float()], 3).permute(0, 3, 1, 2)

    def as_target(self, masks: Crops) -> Tensor:
        return self._stacked(masks)[:, None].float()

    def _stacked(self, crops: Crops) -> Tensor:
        return crops if isinstance(crops, Tensor) else self.setup.tensor(np.stack(list(crops)))

    def probabilities(self, inputs: Tensor) -> Array:
        """(N, h, w), on the host."""
        values: Array = self.net(inputs)[:, 0].sigmoid().cpu().numpy()
        return values

    def predict(self, inputs: list[PromptedImage]) -> list[Array]:
        """For each input, the probability of its object at every pixel of the whole image."""
        raise NotImplementedError(f"{type(self).__name__} must define predict()")


class UntrainedPromptMethod(Method[PromptData, list[PromptedImage], list[Array]]):
    """Learns nothing, and takes the kind of prompt that its `prompt` setting names."""

    track = PromptTask.track
    random = False

    @dataclass(frozen=True)
    class Config(Method.Config):
        prompt: Literal["gaze", "extreme_points", "box", "click"] = "gaze"

    config: Config

    @classmethod
    def needs_for(cls, config: Config) -> frozenset[Supervision]:
        return frozenset({Supervision[config.prompt.upper()]})
