"""Predicted class maps against their truth, by image or by volume."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from evalbench.arrays import Array
from evalbench.errors import RunFailedError, UserError
from evalbench.metrics.classes import Case, ClassScores, measure_case
from evalbench.metrics.evaluation import Evaluation
from evalbench.metrics.geometry import cases, spacings, stacked
from evalbench.metrics.metric import Metric, Spacing
from evalbench.metrics.pupil import pupil_class
from evalbench.metrics.registry import ALWAYS, PUPIL_ERROR, find_metrics
from evalbench.pictures import Example
from evalbench.tracks.few_label.labels import Scores, counts, has_nan, label_maps

if TYPE_CHECKING:
    from evalbench.tracks.few_label.problem import FewLabelProblem

BATCH_PIXELS = 1 << 20
Predict = Callable[[Array], Scores]


class SemanticScorer:
    curve_shares: tuple[float, ...] = (0.125, 0.25, 0.5, 0.75)

    def __init__(self, problem: "FewLabelProblem", predict: Predict) -> None:
        self._problem = problem
        self._predict: Predict = getattr(predict, "on_device", predict)  # as the runner's has
        self._metrics = find_metrics(problem.task.metrics)
        self._cases = cases(problem.dataset, problem.test)
        self._spacings = spacings(problem.dataset)

    def score(self) -> float:
        measured = self._measured(self._metrics[:1])
        return ClassScores(measured, self._problem.task.classes).score(self._metrics[0].name)

    def evaluate(self) -> Evaluation:
        problem, metrics = self._problem, self._metrics
        of_images = not any("volume" in problem.dataset.metadata[i] for i in problem.test)
        pupil = pupil_class(problem.task.classes) if of_images else None
        if pupil is not None and PUPIL_ERROR not in metrics:
            metrics = [*metrics, PUPIL_ERROR]
        measured = self._measured(metrics)
        result = ClassScores(measured, problem.task.classes).evaluation([m.name for m in metrics])
        if pupil is not None:
            result.metrics.update(_found_and_missed(measured, pupil))
        return result

    def example(self, row: int) -> Example:
        """Of a volume, the slice with the most wrong pixels, or else with the most foreground."""
        positions, images = self._cases[row], self._problem.dataset.images
        pairs = zip(positions, self._pairs(positions), strict=True)
        return max(
            (Example(images[position], *pair) for position, pair in pairs),
            key=lambda one: (
                ((one.truth != one.predicted) & (one.truth >= 0)).sum(),
                one.truth.sum(),
            ),
        )

    def _measured(self, metrics: Sequence[Metric]) -> list[Case]:
        """Label maps are kept only for a metric that does not follow from the counts."""
        dataset, classes = self._problem.dataset, self._problem.task.classes
        needs_masks = any(metric.name not in ALWAYS for metric in metrics)
        results = (self._pairs if needs_masks else self._counts)(list(chain(*self._cases)))
        measured = []
        for positions in self._cases:
            first, numbers = positions[0], None
            truths, found = zip(*islice(results, len(positions)), strict=True)
            name, person, shape = dataset.ids[first], dataset.groups[first], truths[0].shape
            if "volume" in dataset.metadata[first]:
                name = str(dataset.metadata[first]["volume"])
                numbers = [dataset.metadata[position]["slice"] for position in positions]
                shape = (numbers[-1] - numbers[0] + 1, *shape)
            if needs_masks:
                truth, predicted = (
                    (stacked(truths, numbers), stacked(found, numbers, 0))
                    if numbers
                    else (truths[0], found[0])
                )
                spacing = self._spacing(first, shape)
                measured.append(
                    measure_case(name, person, truth, predicted, spacing, classes, metrics)
                )
            else:
                measured.append(Case(name, person, shape, np.sum(found, 0), {}))
        return measured

    def _spacing(self, position: int, shape: tuple[int, ...]) -> Spacing | None:
        """At the size that is scored, which a budget may set."""
        if not self._spacings:
            return None
        *between, rows, columns = self._spacings[position][-len(shape) :]
        height, width = self._problem.dataset.labels(position).shape
        return *between, rows * height / shape[-2], columns * width / shape[-1]

    def _pairs(self, positions: Sequence[int]) -> Iterator[tuple[Array, Array]]:
        """Truth and prediction."""
        for scores, truths in self._batches(positions):
            yield from label_maps(scores, truths)

    def _counts(self, positions: Sequence[int]) -> Iterator[tuple[Array, Array]]:
        """Truth and counts."""
        for scores, truths in self._batches(positions):
            yield from counts(scores, truths)

    def _batches(self, positions: Sequence[int]) -> Iterator[tuple[Scores, Iterator[Array]]]:
        images, classes = self._problem.dataset.images, self._problem.classes
        size = max(1, BATCH_PIXELS // images[0][..., 0].size)
        for start in range(0, len(positions), size):
            batch = positions[start : start + size]
            scores = self._predict(np.stack([images[position] for position in batch]))
            shape = tuple(np.shape(scores))
            if len(shape) != 4 or shape[:2] != (len(batch), classes):
                raise UserError(
                    f"predict() gave shape {shape} for {len(batch)} images. "
                    f"It must give scores of shape ({len(batch)}, {classes}, height, width)."
                )
            if has_nan(scores):
                raise RunFailedError("The predictions hold NaN.")
            yield scores, map(self._problem.truth, batch)


def _found_and_missed(measured: Sequence[Case], pupil: int) -> dict[str, float]:
    """The two parts of the pupil-centre error, in which a miss counts as the image's diagonal."""
    errors = [(case.values[PUPIL_ERROR.name][pupil], math.hypot(*case.shape)) for case in measured]
    shown = sum(not math.isnan(error) for error, _ in errors)
    found = [error for error, diagonal in errors if error < diagonal]
    parts = {"pupils_missed_percent": 100 * (shown - len(found)) / shown} if shown else {}
    return parts | ({"pupil_centre_error_px": float(np.mean(found))} if found else {})
