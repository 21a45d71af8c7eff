"""What scoring gives, on either track. IoU is in percent."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evalbench.arrays import Array

# Turns summed counts, (..., columns), into scores, (...).
Average = Callable[[Array], Array]


@dataclass(frozen=True)
class Evaluation:
    score: float
    metrics: dict[str, float]  # other views of the same predictions
    slices: dict[str, dict[str, float]]  # kind of slice, then its name, then the score
    standard_error: float | None  # from which people or images happen to be in the test set
    groups: int
    samples: list[dict[str, Any]]  # one row each, with its own "iou"
    other_samples: list[dict[str, Any]] = field(default_factory=list)  # not in the headline
    class_convexity: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def sums_by(names: Sequence[str], counts: Array) -> dict[str, Array]:
    rows = defaultdict(list)
    for row, name in enumerate(names):
        rows[name].append(row)
    return {name: counts[rows[name]].sum(0) for name in sorted(rows)}


def scores_by(names: Sequence[str], counts: Array, average: Average) -> dict[str, float]:
    scores = {name: float(average(total)) for name, total in sums_by(names, counts).items()}
    return {name: score for name, score in scores.items() if not math.isnan(score)}


def jackknife_error(groups: Sequence[str], counts: Array, average: Average) -> float | None:
    """The score's standard error, leaving out one whole group at a time.

    Frames of a person and cells of an image are alike, so resampling them would flatter it.
    """
    totals = np.stack(list(sums_by(groups, counts).values()))
    if len(totals) < 2:
        return None
    error = math.sqrt((len(totals) - 1) * average(totals.sum(0) - totals).var())
    return None if math.isnan(error) else error
