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
    x, y = np.floor(points + 0.5).T
    inside = (x >= 0) & (x < size[1]) & (y >= 0) & (y < size[0])
    marked = np.zeros(size, np.float32)
    marked[y[inside].astype(np.intp), x[inside].astype(np.intp)] = 1
    return marked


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
    down, across = _bells(points, size, half_maximum_width / math.sqrt(8 * math.log(2)))
    peaks: Array = (down[:, :, None] * across[:, None]).max(0, initial=0)
    return peaks


def soft_density(points: Array, weights: Array, size: Size, sigma: float) -> Array:
    """The weighted sum of Gaussians on `points`."""
    down, across = _bells(points, size, sigma)
    total: Array = (down.T * weights.astype(np.float32)) @ across
    return total


def jittered(points: Array, rng: Generator, sigma: float = 1.5, limit: float = 5) -> Array:
    moved: Array = points + rng.normal(0, sigma, points.shape).clip(-limit, limit)
    return moved


def thinned(points: Array, rng: Generator, dropout: float) -> Array:
    """Each point is dropped with chance `dropout`, but one always stays."""
    draws = rng.random(len(points))
    kept: Array = points[(draws >= dropout) | (draws == draws.max(initial=0))]
    return kept


def _bells(points: Array, size: Size, sigma: float) -> list[Array]:
    """Each point's Gaussian down the rows, and across the columns."""
    offsets = (np.arange(n) - at[:, None] for n, at in zip(size, points.T[::-1], strict=True))
    # The floor keeps products clear of denormal numbers, which are slow.
    return [np.exp(np.maximum(-0.5 * (d / sigma) ** 2, -30)).astype(np.float32) for d in offsets]
