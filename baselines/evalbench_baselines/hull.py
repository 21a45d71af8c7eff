"""The floor for any prompt: fill the convex hull of its points."""

import cv2
import numpy as np

from evalbench.kit import Array, PromptedImage, UntrainedPromptMethod


class Hull(UntrainedPromptMethod):
    tuning = "None."

    def predict(self, inputs: list[PromptedImage]) -> list[Array]:
        return [hull_mask(one) for one in inputs]


def aimed_points(one: PromptedImage) -> Array:
    """Without the first fixation, which is wherever the eye happened to be."""
    points, fixations = one.points(), one.prompt.fixations
    if fixations and len(points) > 1 and (points[0] == fixations.points[0]).all():
        return points[1:]
    return points


def hull_mask(one: PromptedImage) -> Array:
    mask, points = np.zeros(one.image.shape[:2], np.uint8), aimed_points(one)
    if one.prompt.box is not None:
        points = np.array([(x, y) for x in points[:, 0] for y in points[:, 1]])
    if len(points):
        cv2.fillConvexPoly(mask, cv2.convexHull(points.round().astype(np.int32)), 1)
    return mask.view(bool)
