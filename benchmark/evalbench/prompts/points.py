"""Clicked prompts, simulated from a non-empty boolean mask. Points are (x, y)."""

import cv2
import numpy as np
from numpy.random import Generator

from evalbench.arrays import Array, distance_to_outside


def bounding_box(mask: Array) -> Array:
    """(2, 2): the top left and bottom right pixels."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return np.array([[left, top], [left + width - 1, top + height - 1]])


def extreme_points(mask: Array, rng: Generator, slack: int = 0) -> Array:
    """(4, 2): left, right, top, bottom, each drawn from the pixels within `slack` of its side."""
    (left, top), (right, bottom) = bounding_box(mask)
    strips = (
        (left, top, left + slack, bottom),
        (max(left, right - slack), top, right, bottom),
        (left, top, right, top + slack),
        (left, max(top, bottom - slack), right, bottom),
    )
    points = []
    for x0, y0, x1, y1 in strips:
        rows, columns = np.nonzero(mask[y0 : y1 + 1, x0 : x1 + 1])
        chosen = rng.integers(len(rows))
        points.append((x0 + columns[chosen], y0 + rows[chosen]))
    return np.array(points)


def centre_click(mask: Array) -> Array:
    """(1, 2): the pixel deepest inside the object."""
    (left, top), (right, bottom) = bounding_box(mask)
    depth = distance_to_outside(np.pad(mask[top : bottom + 1, left : right + 1], 1))
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    return np.array([[left + column - 1, top + row - 1]])
