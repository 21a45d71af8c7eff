"""Points as an input channel, and EyeGuide's changes to gaze. Points are in the map's pixels."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from evalbench.arrays import Array, Size

PAPER_SIDE = 512


def input_scale(size: Size) -> float:
    """What a length in the papers' 512 x 512 input is multiplied by at this size."""
    return math.sqrt(size[0] * size[1]) / PAPER_SIDE


def dots(points: Array, size: Size) -> Array:
    """1 at the pixel nearest each point. Points outside are dropped."""
    return np.minimum(density(points, size), 1)


def density(points: Array, size: Size, weights: Array | None = None) -> Array:
    """The count, or summed `weights`, of the points nearest each pixel."""
    x, y = np.floor(points + 0.5).T
    inside = (x >= 0) & (x < size[1]) & (y >= 0) & (y < size[0])
    places = (y[inside] * size[1] + x[inside]).astype(np.intp)
    sums = np.bincount(places, None if weights is None else weights[inside], size[0] * size[1])
    return sums.reshape(size).astype(np.float32)


def blurred(dot_map: Array) -> Array:
    """EyeGuide's 5 x 5 blur, narrowed with the input but never below 3 x 3; its peak is 1."""
    scale = max(0.5, input_scale(dot_map.shape))
    reach = math.ceil(3 * scale) - 1
    taps = np.interp(np.arange(-reach, reach + 1) / scale, range(-3, 4), (0, 1, 4, 6, 4, 1, 0))
    soft: Array = cv2.sepFilter2D(dot_map, -1, taps, taps, borderType=cv2.BORDER_CONSTANT)
    soft /= max(float(soft.max()), 1e-12)
    return soft


def heat_map(points: Array, size: Size, half_maximum_width: float) -> Array:
    """At each pixel, the highest of the Gaussians on `points`."""
    sharpness = 4 * math.log(2) / half_maximum_width**2
    across, down = (
        np.exp(-sharpness * (np.arange(length) - centres[:, None]) ** 2).astype(np.float32)
        for length, centres in zip(size[::-1], points.T, strict=True)
    )
    peaks: Array = (down[:, :, None] * across[:, None]).max(0, initial=0)
    return peaks


def jittered(points: Array, rng: Generator, sigma: float = 1.5, limit: float = 5) -> Array:
    moved: Array = points + rng.normal(0, sigma, points.shape).clip(-limit, limit)
    return moved


def thinned(points: Array, rng: Generator, dropout: float) -> Array:
    """Each point is dropped with chance `dropout`, but one always stays."""
    draws = rng.random(len(points))
    kept: Array = points[(draws >= dropout) | (draws == draws.max(initial=0))]
    return kept
