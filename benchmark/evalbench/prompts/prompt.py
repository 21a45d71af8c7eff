"""What a method is told about one object."""

from dataclasses import dataclass

import numpy as np

from evalbench.arrays import Array
from evalbench.prompts.crop import Crop
from evalbench.prompts.gaze import Fixations, Gaze


@dataclass(frozen=True)
class Prompt:
    """In image pixels. Only what the method declared is filled in."""

    fixations: Fixations | None = None
    gaze: Gaze | None = None  # the raw samples, where the task has them
    extreme_points: Array | None = None  # (4, 2): left, right, top, bottom
    box: Array | None = None  # (2, 2): top left, bottom right
    click: Array | None = None  # (1, 2)


@dataclass(frozen=True)
class PromptedImage:
    image: Array  # (H, W, channels) uint8, at its own size
    image_key: str  # the same for all objects of an image, so that work on it can be shared
    prompt: Prompt

    def points(self, reach: float = 0) -> Array:
        """The prompt as (n, 2) points: clicks, or else fixations, or else raw samples.

        Gaze further than `reach` off the image is left out, so there may be no points at all.
        """
        prompt = self.prompt
        for clicks in (prompt.extreme_points, prompt.box, prompt.click):
            if clicks is not None:
                return clicks
        limit = np.array(self.image.shape[1::-1]) - 0.5 + reach
        for looks in (prompt.fixations, prompt.gaze):
            if looks is not None:
                near = ((looks.points >= -0.5 - reach) & (looks.points < limit)).all(1)
                if near.any():
                    kept: Array = looks.points[near]
                    return kept
        return np.empty((0, 2))

    def crop(self, margin: float) -> Crop:
        """Around the prompt alone; the whole image if the prompt is empty."""
        points = self.points(reach=margin)
        return Crop.around(points, margin) if len(points) else Crop.whole(self.image)


@dataclass(frozen=True)
class TrainingObject(PromptedImage):
    mask: Array  # (H, W) bool
