"""Tobii's I-VT fixation filter (Olsen 2012), with that paper's defaults."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from evalbench.arrays import Array
from evalbench.prompts.gaze import Fixations, Gaze

BLOCK_ROWS = 8192


@dataclass(frozen=True)
class IvtSettings:
    fill_gaps_ms: float = 75.0
    eye: Literal["left", "right", "average", "strict"] = "average"
    smoothing: Literal["median", "mean"] = "median"
    smoothing_samples: int = 3
    window_ms: float = 20.0
    threshold: float = 30.0  # degrees a second
    merge_ms: float = 75.0
    merge_degrees: float = 0.5
    shortest_ms: float = 60.0

    def __post_init__(self) -> None:
        if self.smoothing_samples not in range(1, 100, 2):
            raise ValueError("smoothing_samples must be odd, from 1 to 99")


TOBII_DEFAULTS = IvtSettings()


def fixations_of(gaze: Gaze) -> Fixations:
    return find_fixations(gaze.times, [gaze.points], gaze.eye_positions)


def find_fixations(
    times: Array, eyes: list[Array], eye_positions: Array, settings: IvtSettings = TOBII_DEFAULTS
) -> Fixations:
    """`times` are rising seconds. `eyes` holds one or two (n, 2) tracks, NaN where lost.

    `eye_positions` is (3,) or (n, 3) in the tracks' unit: x and y over the screen, and distance
    from it. An x and y of NaN mean straight in front of the gaze point.
    """
    if len(times) < 2:
        return Fixations.from_rows(np.empty(0))
    positions = np.broadcast_to(eye_positions, (len(times), 3))
    filled = [fill_gaps(times, track, settings.fill_gaps_ms / 1000) for track in eyes]
    points = smooth(choose_eye(filled, settings.eye), settings)
    slow = velocities(times, points, positions, settings.window_ms / 1000) < settings.threshold
    first, after = np.flatnonzero(np.diff(slow, prepend=False, append=False)).reshape(-1, 2).T
    borders = np.concatenate([times[:1], (times[1:] + times[:-1]) / 2, times[-1:]])
    totals = np.zeros((len(times) + 1, 3))
    np.copyto(totals[1:, :2], points, where=slow[:, None])
    totals[1:, 2] = slow
    totals.cumsum(0, out=totals)

    def centres() -> Array:
        sums = totals[after] - totals[first]
        means: Array = sums[:, :2] / sums[:, 2:]
        return means

    if len(first) > 1:
        near = (
            _degrees(centres()[:-1], centres()[1:], positions[first[1:]]) <= settings.merge_degrees
        )
        joined = near & (borders[first[1:]] - borders[after[:-1]] < settings.merge_ms / 1000)
        first, after = first[np.append(True, ~joined)], after[np.append(~joined, True)]
    rows = np.column_stack([centres(), borders[first], borders[after] - borders[first]])
    return Fixations.from_rows(rows[rows[:, 3] >= settings.shortest_ms / 1000 - 1e-9])


def fill_gaps(times: Array, track: Array, longest: float) -> Array:
    """Bridge each loss shorter than `longest`, from valid sample to valid sample, with a line."""
    lost = np.isnan(track[:, 0] + track[:, 1])
    filled = np.where(lost[:, None], np.nan, track)
    known, missing = np.flatnonzero(~lost), np.flatnonzero(lost)
    following = np.searchsorted(known, missing)
    enclosed = (following > 0) & (following < len(known))
    missing, following = missing[enclosed], following[enclosed]
    short = missing[times[known[following]] - times[known[following - 1]] < longest]
    if len(short):
        for axis in range(2):
            filled[short, axis] = np.interp(times[short], times[known], track[known, axis])
    return filled


def choose_eye(eyes: list[Array], rule: str) -> Array:
    left, right = eyes[0], eyes[-1]
    if rule in ("left", "right") or left is right:
        return left if rule == "left" else right
    if rule == "average":  # one eye is enough, and these two pass over a NaN
        return _in_blocks(lambda a, b: (np.fmin(a, b) + np.fmax(a, b)) / 2, left, right)
    return np.asarray((left + right) / 2)


def fuse_eyes(times: Array, eyes: list[Array]) -> Array:
    """One raw track. An eye's short loss is bridged first, or the average would jump; where both
    were lost, the track stays lost."""
    if len(eyes) == 1:
        return eyes[0]
    filled = [fill_gaps(times, eye, TOBII_DEFAULTS.fill_gaps_ms / 1000) for eye in eyes]
    return np.where(np.isnan(choose_eye(eyes, "average")), np.nan, choose_eye(filled, "average"))


def smooth(points: Array, settings: IvtSettings) -> Array:
    """A centred window, which narrows evenly near gaps and at the ends."""
    average = _median if settings.smoothing == "median" else np.mean
    smoothed = points.copy()
    for width in range(3, min(settings.smoothing_samples, len(points)) + 1, 2):
        wider = average(sliding_window_view(points, width, axis=0), axis=-1)
        np.copyto(smoothed[width // 2 : -(width // 2)], wider, where=~np.isnan(wider))
    return smoothed


def _median(windows: Array, axis: int) -> Array:
    """np.median sorts each window, which for the usual three takes several times as long."""
    if windows.shape[axis] != 3:
        return np.asarray(np.median(windows, axis))
    a, b, c = np.moveaxis(windows, axis, 0)
    higher = np.maximum(a, b)
    np.minimum(higher, c, out=higher)
    median: Array = np.maximum(np.minimum(a, b), higher, out=higher)
    return median


def velocities(times: Array, points: Array, eye_positions: Array, window: float) -> Array:
    """Degrees a second at each sample; NaN where the window does not fit or holds a gap."""
    interval = float(np.median(np.diff(times[:100])))  # a mean would be spoilt by one pause
    span = max(1, int(window / max(interval, 1e-6) + 0.05))
    speeds = np.full(len(times), np.nan)
    if span >= len(times):
        return speeds
    middle = slice((span + 1) // 2, len(times) - span // 2)
    elapsed = times[span:] - times[:-span]
    gaps = np.append(0, np.isnan(points[:, 0]).cumsum())
    # Some exports leave lost samples out, so a jump in time is a gap too.
    whole = (gaps[span + 1 :] == gaps[: -span - 1]) & (elapsed > 0)
    whole &= elapsed < span * interval + max(window, 2 * interval)
    turned = _in_blocks(_degrees, points[:-span], points[span:], eye_positions[middle])
    speeds[middle] = turned / np.where(whole, elapsed, np.nan)
    return speeds


def _in_blocks(work: Callable[..., Array], *arrays: Array) -> Array:
    """`work` on rows that do not depend on each other, with temporaries that stay in the cache."""
    first = work(*(array[:BLOCK_ROWS] for array in arrays))
    result = np.empty((len(arrays[0]), *first.shape[1:]))
    result[:BLOCK_ROWS] = first
    for start in range(BLOCK_ROWS, len(result), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        result[rows] = work(*(array[rows] for array in arrays))
    return result


def _degrees(a: Array, b: Array, eye: Array) -> Array:
    """The angle between two points of the screen, seen from `eye`."""
    foot = np.where(np.isnan(eye[:, :2]), a, eye[:, :2])
    (ax, ay), (bx, by), depth = (a - foot).T, (b - foot).T, eye[:, 2]
    cross = np.sqrt(depth**2 * ((ax - bx) ** 2 + (ay - by) ** 2) + (ax * by - ay * bx) ** 2)
    angles: Array = np.degrees(np.arctan2(cross, ax * bx + ay * by + depth**2))
    return angles
