"""EyeGuide (Kockwelp et al. 2023): crop round the fixations, and add gaze as a fourth channel.

The paper names no input size, scaling, schedule or image augmentation; we use none of the last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator
from torch.nn.functional import binary_cross_entropy_with_logits

from evalbench.kit import (
    Array,
    Crop,
    Inputs,
    Prepared,
    PromptedImage,
    PromptMethod,
    Step,
    Supervision,
    Terms,
    TrainingObject,
    maps,
)


class EyeGuide(PromptMethod):
    """Input: the box round the fixations plus `margin`, zero-padded and resized, in [0, 1];
    then a channel with 1 at the pixel of each gaze sample."""

    tuning = "None: the paper's settings."

    @dataclass(frozen=True)
    class Config(PromptMethod.Config):
        points: Literal["best", "raw", "fixations"] = "best"  # best: raw if the task has them
        crop: bool = True
        margin: int = 50  # image pixels
        dropout: float = 0.3
        jitter: float = 0.0  # sigma, in image pixels
        blur: bool = False

    config: Config

    @classmethod
    def needs_for(cls, config: Config) -> frozenset[Supervision]:
        gaze = Supervision.RAW_GAZE if config.points == "raw" else Supervision.GAZE
        return frozenset({Supervision.MASKS, gaze})

    def prepare(self, batch: list[TrainingObject], step: Step) -> Prepared:
        crops, images, gaze_maps = self.cropped(batch, step.rng)
        size = self.setup.budget.size
        masks = [crop.mask(one.mask, size) for crop, one in zip(crops, batch, strict=True)]
        return {"images": images, "gaze": gaze_maps, "masks": np.stack(masks)}

    def device_loss(self, inputs: Inputs, step: Step) -> Terms:
        logits = self.net(self.as_input(inputs["images"], inputs["gaze"]))
        return {"mask": binary_cross_entropy_with_logits(logits, self.as_target(inputs["masks"]))}

    def predict(self, inputs: list[PromptedImage]) -> list[Array]:
        crops, images, gaze_maps = self.cropped(inputs, None)
        pieces = zip(
            crops, self.probabilities(self.as_input(images, gaze_maps)), inputs, strict=True
        )
        return [crop.paste(values, one.image.shape[:2]) for crop, values, one in pieces]

    def cropped(
        self, batch: Sequence[PromptedImage], rng: Generator | None
    ) -> tuple[list[Crop], Array, Array]:
        """With `rng`, as in training, the gaze is disturbed after the crop is fixed."""
        config, size = self.config, self.setup.budget.size
        crops, images, gaze_maps = [], [], []
        for one in batch:
            crop = one.crop(config.margin) if config.crop else Crop.whole(one.image)
            points = self.gaze_points(one)
            if rng:
                points = maps.jittered(
                    maps.thinned(points, rng, config.dropout), rng, config.jitter
                )
            dots = maps.dots(crop.points(points, size), size)
            crops.append(crop)
            images.append(crop.image(one.image, size))
            gaze_maps.append(maps.blurred(dots) if config.blur else dots)
        return crops, np.stack(images), np.stack(gaze_maps)

    def gaze_points(self, one: PromptedImage) -> Array:
        gaze, fixations = one.prompt.gaze, one.prompt.fixations
        if gaze and self.config.points != "fixations":
            return gaze.valid_points
        return fixations.points if fixations else np.empty((0, 2))
