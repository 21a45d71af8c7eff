"""Augmentations that domains share, on (N, H, W, channels) uint8 batches. Each image has a draw."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from evalbench.arrays import VOID, Array, Size
from evalbench.tasks.budgets import Budget

JITTER = 0.25
PAPER_SCALES = (0.5, 2.0)
SHORT_SCALES = (0.8, 1.25)  # a few hundred steps from scratch cannot fit UniMatch's range
MAX_DEGREES = 20


def random_flip(rng: Generator, *batches: Array) -> list[Array]:
    """Mirror half of the samples, the same ones in every batch."""
    flipped = [batch.copy() for batch in batches]
    for index in np.flatnonzero(rng.random(len(batches[0])) < 0.5):
        for batch in flipped:
            batch[index] = cv2.flip(batch[index], 1).reshape(batch.shape[1:])
    return flipped


def warp_each(images: Array, masks: Array, draw: Callable[[Size], Array]) -> tuple[Array, Array]:
    """`draw(size)` gives a (2, 3) matrix that moves (x, y, 1), in pixels from the image's centre.

    What comes in from outside is black in the image and VOID in its mask.
    """
    height, width = images.shape[1:3]
    frame, centre = (width, height), np.array([width - 1, height - 1]) / 2
    warped_images, warped_masks = np.empty_like(images), np.empty(masks.shape, np.int16)
    for index, (image, mask) in enumerate(zip(images, masks.astype(np.int16), strict=True)):
        matrix = np.array(draw((height, width)), float)
        matrix[:, 2] += centre - matrix[:, :2] @ centre
        warped_images[index] = cv2.warpAffine(image, matrix, frame).reshape(image.shape)
        warped_masks[index] = cv2.warpAffine(
            mask, matrix, frame, flags=cv2.INTER_NEAREST, borderValue=(VOID,)
        )
    return warped_images, warped_masks


def rescale_crop_and_flip(size: Size, budget: Budget, rng: Generator) -> Array:
    """UniMatch's. An enlarged image covers the frame, and a shrunken one lies within it."""
    scales = PAPER_SCALES if budget.name == "paper" else SHORT_SCALES
    scale, side = rng.uniform(*scales), rng.choice((-1, 1))
    down, across = rng.uniform(-0.5, 0.5, 2) * (scale - 1) * size
    return np.array([[side * scale, 0, across], [0, scale, down]])


def small_turn(rng: Generator) -> Array:
    """SSL4MIS's rotation, for half of the draws."""
    degrees = rng.uniform(-MAX_DEGREES, MAX_DEGREES) if rng.random() < 0.5 else 0
    return cv2.getRotationMatrix2D((0, 0), degrees, 1)


def colour_jitter(images: Array, rng: Generator) -> Array:
    """Brightness, contrast and saturation, each changed by up to a quarter."""
    channels, jittered = images.shape[3], np.empty_like(images)
    for index, image in enumerate(images):
        brightness, contrast, saturation = rng.uniform(1 - JITTER, 1 + JITTER, 3)
        mixing = saturation * np.eye(channels) + (1 - saturation) / channels
        lift = np.full(channels, (1 - contrast) * np.mean(cv2.mean(image)[:channels]))
        matrix = brightness * np.c_[contrast * mixing, lift]
        jittered[index] = cv2.transform(image, matrix).reshape(image.shape)
    return jittered
