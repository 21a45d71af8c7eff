"""Rating class masks from files."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from evalbench.arrays import VOID, Array
from evalbench.datasets.meaning.decision import decide_marking, describe_marking, survey_stated
from evalbench.datasets.meaning.labelling import class_labels, recoded, void_codes
from evalbench.datasets.meaning.legend import Legend
from evalbench.datasets.meaning.marking import OTHERS_VOID, Marking
from evalbench.datasets.meaning.marks import WHITES
from evalbench.datasets.meaning.survey import MaskSurvey, survey_masks
from evalbench.errors import UserError, some
from evalbench.formats.masks import code_text, parse_code
from evalbench.metrics.classes import Case, ClassScores, measure_case
from evalbench.metrics.registry import require_classes
from evalbench.scoring.answer import named_scores
from evalbench.scoring.class_mapping import (
    ClassMapping,
    by_position,
    map_classes,
    mark_same_classes,
)
from evalbench.scoring.comparison import Comparison
from evalbench.scoring.mask_pairs import Pairs, read_upright_codes, require_same_size
from evalbench.scoring.score_options import cut_only_if_soft
from evalbench.threads import in_threads


def score_classes(job: Comparison) -> dict[str, Any]:
    pairs, options, known, metrics = job.pairs, job.options, job.known, job.metrics
    true_paths, predicted_paths = zip(*pairs.values(), strict=True)

    def read_truth(cut: float | None) -> tuple[MaskSurvey, Marking, bool]:
        if known and not options.values:
            return _read_known_truth(true_paths, replace(options, threshold=cut), known)
        return *_read_truth(true_paths, replace(options, threshold=cut)), False

    truth, marking, inferred = (
        read_truth(options.threshold)
        if set(map(parse_code, options.values)) == {0, 255}  # the values that a cut leaves
        else cut_only_if_soft(read_truth, options.threshold)
    )
    classes = len(marking.values)
    if options.threshold is not None and classes > 2:
        raise UserError(
            f"{truth.holders(truth.codes)}: the truth has {classes} classes "
            f"({some(marking.values, 8)}), and --threshold makes two. Leave it out, or add "
            "--values 0,255 to cut the truth as well."
        )
    values = job.predicted_values(marking.values)
    stated = Marking(values=values) if job.legend else options.for_predictions()
    pred = survey_masks(predicted_paths, stated, trusted=True)
    if stated.values:
        mapping = by_position(pred, [parse_code(text) for text in stated.values], marking)
    else:
        listed = options.values or (_values_of(job.task) if job.task else ())
        mapping = map_classes(truth, marking, pred, [parse_code(text) for text in listed])

    names = [*marking.values, *map(code_text, mapping.extra)]
    # A prediction of void is a miss; the further class that catches it is not scored.
    labels = {code: len(names) if k == VOID else k for code, k in mapping.labels.items()}

    def read(paths: tuple[Path, Path]) -> tuple[Array, Array]:
        true = class_labels(paths[0], read_upright_codes(paths[0], marking), marking, classes)
        predicted = recoded(read_upright_codes(paths[1], pred.marking), labels)
        require_same_size(paths[1], predicted, true)
        return true, predicted

    if inferred or mapping.inferred:
        _require_order_holds(pairs, read, marking.values)
    titles = (
        [*known.classes, *names[classes:]] if known and len(known.classes) == classes else names
    )
    require_classes(metrics, titles)

    def measured(name: str) -> Case:
        return measure_case(name, name, *read(pairs[name]), None, titles, metrics)

    result = ClassScores(list(in_threads(measured, list(pairs))), names)
    job.notes.extend(describe_marking(marking, False, known.classes if known else ()))
    job.notes.extend(_describe(mapping, pred, names))
    scores = named_scores(metrics, [result.score(metric.name) for metric in metrics])
    by_class = result.by_class(metrics[0].name)
    return scores | {"images": len(pairs), **result.views, "classes": by_class}


def _read_truth(paths: tuple[Path, ...], stated: Marking) -> tuple[MaskSurvey, Marking]:
    truth = survey_stated(paths, stated, instances=False)
    listed = [parse_code(text) for text in stated.values]
    if _holds_indices(truth.codes - void_codes(truth.marking) - WHITES, listed):
        truth.marking = replace(truth.marking, values=tuple(map(str, range(len(listed)))))
    marking = decide_marking(truth, instances=False)
    if not marking.values:
        raise UserError(f"{some(paths)}: no pixel is labelled, so there is nothing to score.")
    if len(marking.values) == 1 and marking.values != ("0",):  # all foreground
        marking = replace(marking, values=("0", *marking.values))
    return truth, marking


def _holds_indices(found: set[int], listed: list[int]) -> bool:
    """Whether a truth numbers the classes that --values lists as the predictions mark them."""
    in_place = all(listed.index(code) == code for code in found if code in listed)
    return in_place and bool(found - {0, *listed}) and found <= set(range(len(listed)))


def _read_known_truth(
    paths: tuple[Path, ...], stated: Marking, known: Legend
) -> tuple[MaskSurvey, Marking, bool]:
    """As the task's masks were read if that fits; otherwise by what the truth itself shows.

    Also returns whether the classes were put in order by nothing surer than their values.
    """
    values, trained = _values_of(known), known.truth or Marking()
    expected = replace(
        stated,
        values=values,
        void=stated.void or trained.void,
        threshold=trained.threshold if stated.threshold is None else stated.threshold,
    )
    truth = survey_stated(paths, expected, instances=False)
    listed = [parse_code(text) for text in values]
    unlisted = set() if expected.void == OTHERS_VOID else truth.codes - void_codes(truth.marking)
    if unlisted <= set(listed) and (truth.codes & set(listed[1:]) or truth.codes == {listed[0]}):
        return truth, decide_marking(truth, instances=False), False

    truth, marking = _read_truth(paths, stated)
    codes, indices = [parse_code(text) for text in marking.values], list(range(len(values)))
    if set(codes) <= set(listed):
        return truth, replace(marking, values=values), False
    if codes[0] == 0 and set(codes) <= set(indices):
        marking = replace(marking, values=tuple(map(str, indices)))
    elif not mark_same_classes(codes, indices):
        raise UserError(
            f"{truth.holders(set(codes) & truth.codes - set(listed))}: the truth holds "
            f"{some(marking.values, 8)}, and nothing says which is which of "
            f"{some(known.classes, 8)}. List the truth's value for each of these with --values."
        )
    return truth, marking, len(codes) > 2 or listed[0] != 0


def _values_of(known: Legend) -> tuple[str, ...]:
    values = known.truth.values if known.truth else ()
    return values or tuple(map(str, range(len(known.classes))))


def _require_order_holds(
    pairs: Pairs, read: Callable[[tuple[Path, Path]], tuple[Array, Array]], values: tuple[str, ...]
) -> None:
    """Two folders that are saved differently may also list their classes in different orders."""
    from scipy.optimize import linear_sum_assignment

    size = len(values)

    def confusion_of(paths: tuple[Path, Path]) -> Array:
        true, predicted = read(paths)
        cells = (true * np.int32(size) + predicted)[(true != VOID) & (predicted < size)]
        return np.bincount(cells, minlength=size * size).reshape(size, size)

    confusion = sum(in_threads(confusion_of, pairs.values()), np.zeros((size, size)))
    ious = confusion / (confusion.sum(0) + confusion.sum(1, keepdims=True) - confusion).clip(1)
    if ious[linear_sum_assignment(ious, maximize=True)].sum() > ious.trace() + 1e-9:
        true, predicted = next(iter(pairs.values()))
        raise UserError(
            f"{predicted} and {true} are saved differently, and the masks overlap better with "
            f"their classes in another order than {some(values, 8)}. Say which is which "
            "with --values for the truth and --pred-values for the predictions."
        )


def _describe(mapping: ClassMapping, pred: MaskSurvey, names: list[str]) -> list[str]:
    changes = [
        f"{code_text(code)} stands for {names[label]}"
        for code, label in sorted(mapping.labels.items())
        if code in pred.marks and label != VOID and code_text(code) != names[label].lower()
    ]
    return [f"In the predictions, {some(changes, 12)}."] if changes else []
