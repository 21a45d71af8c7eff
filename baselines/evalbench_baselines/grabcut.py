"""GrabCut (Rother et al. 2004) on a crop at the budget's size, started from the prompt's hull."""

from dataclasses import dataclass

import cv2
import numpy as np

from evalbench.kit import Array, Crop, PromptedImage, UntrainedPromptMethod, maps
from evalbench_baselines.hull import aimed_points, hull_mask

ITERATIONS = 3
MARGIN_SHARE, MIN_MARGIN = 0.3, 8


class GrabCut(UntrainedPromptMethod):
    tuning = "brush: the best of 0, 0.03, 0.06 and 0.1 on one validation fold of three tasks."

    @dataclass(frozen=True)
    class Config(UntrainedPromptMethod.Config):
        brush: float = 0.03  # the radius of each point's stroke, as a share of the crop's side

    config: Config

    def predict(self, inputs: list[PromptedImage]) -> list[Array]:
        return [self.segment(one) for one in inputs]

    def segment(self, one: PromptedImage) -> Array:
        hull, points, size = hull_mask(one), aimed_points(one), self.setup.budget.size
        if not len(points):
            return hull
        crop = Crop.around(points, MIN_MARGIN + MARGIN_SHARE * np.ptp(points, axis=0).max())
        inside = crop.mask(hull, size)
        labels = np.where(inside, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
        labels[~crop.mask(np.ones_like(hull), size)] = cv2.GC_BGD
        labels[[0, -1]] = labels[:, [0, -1]] = cv2.GC_BGD
        if one.prompt.box is None:  # a box's corners are seldom on the object
            width = max(1, 2 * self.config.brush * size[1])
            labels[maps.heat_map(crop.points(points, size), size, width) >= 0.5] = cv2.GC_FGD
        if not (labels & 1).any():
            return hull
        image = np.broadcast_to(crop.image(one.image, size), (*size, 3)).copy()
        cv2.setRNGSeed(0)  # its k-means start
        models = np.zeros((1, 65)), np.zeros((1, 65))
        cv2.grabCut(image, labels, (0, 0, 1, 1), *models, ITERATIONS, cv2.GC_INIT_WITH_MASK)
        return crop.paste(labels & 1, hull.shape)  # odd labels are foreground
