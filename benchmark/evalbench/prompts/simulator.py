"""Simulated viewing of one object, as a 120 Hz screen tracker would record it.

The constants are measured on real recordings; docs/gaze.md gives their sources and the check
against people. Simulated gaze is made from the true mask, so it is never passed off as real.
"""

import math
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from evalbench.arrays import Array
from evalbench.prompts.gaze import Gaze
from evalbench.prompts.viewing import Viewing

VERSION = 1  # raise it whenever the recordings change
RATE_HZ = 120
MEAN_SECONDS = {"free": 6.19, "trace": 13.3}
LOG_FIXATION_SECONDS = (math.log(0.305), 0.45)
LOG_STEP = (math.log(0.28), 0.52)  # over the root of the area; fitted, as people's is 0.31
LOG_MISS_DEGREES = (math.log(0.42), 1.2)
FIRST_LOOK_DEGREES = 4.0
MISS_CHANCE = 0.11
MISS_SPREAD = 4.0  # the lower, the more viewings differ in how often they miss
OFFSET_DEGREES = 0.5
NOISE_DEGREES, DRIFT_DEGREES = 0.06, 0.035  # on each axis
TRACE_ERROR_DEGREES = 0.35
# Per second, and log seconds: blinks, then the tracker's own short losses.
LOSSES = ((22 / 140, math.log(0.32), 0.35), (3.0, math.log(0.02), 0.7))
CANDIDATES = 300


def simulate(mask: Array, viewing: Viewing, rng: Generator, seconds: float | None = None) -> Gaze:
    """A viewing of the non-empty `mask`, for `seconds` or for as long as people take."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    shape = mask[top : top + height, left : left + width]
    degree = viewing.pixels_per_degree / viewing.zoom(mask.shape, max(width, height))
    if seconds is None:
        seconds = MEAN_SECONDS[viewing.style] * rng.lognormal(-(0.3**2) / 2, 0.3)
    dwells = rng.lognormal(*LOG_FIXATION_SECONDS, size=int(seconds * 8) + 3)
    dwells = dwells[: np.searchsorted((dwells + 0.025).cumsum(), seconds) + 1]
    # The eye starts near the middle of what is on screen, wherever the object is.
    zoomed = viewing.zoom(mask.shape, max(width, height)) > viewing.zoom(mask.shape, math.inf)
    middle = (
        np.array([width, height]) / 2 if zoomed else np.array(mask.shape[::-1]) / 2 - (left, top)
    )
    start = middle + rng.normal(0, FIRST_LOOK_DEGREES / 2 * degree, 2)
    look: Callable[..., Array] = _trace if viewing.style == "trace" else _inspect
    targets = np.vstack([start, look(shape, start, len(dwells) - 1, degree, rng)]) + np.array(
        [left, top]
    )
    times = np.arange(max(2, round(seconds * RATE_HZ))) / RATE_HZ
    points = _eye_path(times, targets, dwells, degree) + _tracker_error(times, rng) * degree
    points[_lost(times, rng)] = np.nan
    return Gaze(times, points, np.full(len(times), degree), "simulated")


def _inspect(shape: Array, start: Array, count: int, degree: float, rng: Generator) -> Array:
    """A walk of local steps over the object, with some misses."""
    inside = np.argwhere(shape)[:, ::-1]
    places = inside[rng.integers(len(inside), size=CANDIDATES)] + rng.uniform(
        -0.5, 0.5, (CANDIDATES, 2)
    )
    # The hull's area, not the object's: a bicycle is crossed in as few steps as a disc as wide.
    hull = cv2.contourArea(cv2.convexHull(places.astype(np.float32)))
    unit, here = math.sqrt(max(hull, 1)), start
    targets = np.empty((count, 2))
    for index in range(count):
        steps = np.hypot(*(places - here).T) / unit + 1e-3
        # A log-normal length, spread over the ring of places at that distance.
        log_weights = -0.5 * ((np.log(steps) - LOG_STEP[0]) / LOG_STEP[1]) ** 2 - 2 * np.log(steps)
        scores = log_weights + rng.gumbel(size=CANDIDATES)
        here = targets[index] = places[scores.argmax()]
    sloppiness = rng.beta(MISS_SPREAD * MISS_CHANCE, MISS_SPREAD * (1 - MISS_CHANCE))
    for miss in np.flatnonzero(rng.random(count) < sloppiness):
        targets[miss] = _beside(shape, targets[miss], degree, rng)
    return targets


def _beside(shape: Array, point: Array, degree: float, rng: Generator) -> Array:
    """Leave the object from `point` in a random direction, and land a little outside."""
    heading = _direction(rng)
    ray = point + np.arange(sum(shape.shape) + 2)[:, None] * heading
    x, y = ray.round().astype(int).T
    height, width = shape.shape
    within = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    within[within] = shape[y[within], x[within]]
    outside: Array = ray[within.argmin()] + heading * rng.lognormal(*LOG_MISS_DEGREES) * degree
    return outside


def _trace(shape: Array, start: Array, count: int, degree: float, rng: Generator) -> Array:
    """Once round the outline, in uneven steps."""
    contours, _ = cv2.findContours(shape.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    outline = np.concatenate(contours)[:, 0]
    strides = rng.lognormal(0, LOG_STEP[1], count + 1).cumsum()
    along = strides[:-1] / strides[-1] * len(outline) * rng.choice((-1, 1))
    nearest = np.hypot(*(outline - start).T).argmin()
    aims: Array = outline[(nearest + along.astype(int)) % len(outline)]
    return aims + rng.normal(0, TRACE_ERROR_DEGREES * degree, (count, 2))


def _eye_path(times: Array, targets: Array, dwells: Array, degree: float) -> Array:
    """Still during fixations; between them, a saccade of 16 ms plus 2.8 ms a degree."""
    flights = 0.016 + 0.0028 * np.hypot(*np.diff(targets, axis=0).T) / degree
    moments = np.column_stack([np.append(0, flights), dwells]).ravel().cumsum()
    place = np.interp(times, moments, np.arange(len(targets)).repeat(2))
    eased = np.floor(place) + (1 - np.cos(np.pi * (place % 1))) / 2
    return np.column_stack([np.interp(eased, np.arange(len(targets)), axis) for axis in targets.T])


def _tracker_error(times: Array, rng: Generator) -> Array:
    """In degrees: one calibration offset for the viewing, slow drift, and noise."""
    offset = _direction(rng) * OFFSET_DEGREES * rng.lognormal(-(0.5**2) / 2, 0.5)
    knots = np.arange(0, times[-1] + 0.2, 0.1)
    drift = [np.interp(times, knots, rng.normal(0, DRIFT_DEGREES, len(knots))) for _ in range(2)]
    error: Array = offset + np.column_stack(drift) + rng.normal(0, NOISE_DEGREES, (len(times), 2))
    return error


def _lost(times: Array, rng: Generator) -> Array:
    lost = np.zeros(len(times), bool)
    for per_second, log_mean, log_sd in LOSSES:
        for start in rng.integers(len(times), size=rng.poisson(per_second * times[-1])):
            lost[start : start + max(1, round(rng.lognormal(log_mean, log_sd) * RATE_HZ))] = True
    return lost


def _direction(rng: Generator) -> Array:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([math.cos(angle), math.sin(angle)])
