"""Gaze as data: samples, fixations, and the geometry that turns lengths into angles."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evalbench.arrays import Array

GazeSource = Literal["recorded", "simulated", "pointer"]
TAN_ONE_DEGREE = math.tan(math.radians(1))


@dataclass(frozen=True)
class Fixations:
    points: Array  # (n, 2)
    starts: Array  # (n,) seconds
    durations: Array

    @classmethod
    def from_rows(cls, rows: Array) -> "Fixations":
        rows = np.reshape(rows, (-1, 4))
        return cls(rows[:, :2], rows[:, 2], rows[:, 3])

    def rows(self) -> Array:
        """(n, 4): x, y, start, duration."""
        return np.column_stack([self.points, self.starts, self.durations])

    def __len__(self) -> int:
        return len(self.points)


@dataclass(frozen=True)
class Gaze:
    """One viewing of one object, in image pixels."""

    times: Array  # (n,) seconds, rising
    points: Array  # (n, 2), NaN where the tracker lost the eyes
    pixels_per_degree: Array  # (n,): it changes when the viewer zooms
    source: GazeSource

    @classmethod
    def from_rows(cls, rows: Array, source: GazeSource) -> "Gaze":
        return cls(rows[:, 0], rows[:, 1:3], rows[:, 3], source)

    def rows(self) -> Array:
        """(n, 4): time, x, y, pixels per degree."""
        return np.column_stack([self.times, self.points, self.pixels_per_degree])

    @property
    def valid(self) -> Array:
        return np.isfinite(self.points[:, 0]) & np.isfinite(self.points[:, 1])

    @property
    def valid_points(self) -> Array:
        points: Array = self.points[self.valid]
        return points

    @property
    def seconds(self) -> float:
        return float(self.times[-1] - self.times[0]) if len(self.times) else 0.0

    @property
    def eye_positions(self) -> Array:
        """For the I-VT filter: straight in front of each point, as far as its scale implies."""
        positions = np.full((len(self.times), 3), np.nan)
        positions[:, 2] = self.pixels_per_degree / TAN_ONE_DEGREE
        return positions
