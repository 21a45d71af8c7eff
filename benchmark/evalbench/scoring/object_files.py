"""Rating object masks from files."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from evalbench.arrays import Array
from evalbench.datasets.meaning.decision import (
    background_of,
    decide_marking,
    describe_marking,
    survey_stated,
)
from evalbench.datasets.meaning.doubtful_values import require_clear_parts, require_no_strays
from evalbench.datasets.meaning.labelling import colours_numbered, object_labels, void_codes
from evalbench.datasets.meaning.marking import NO_VOID, Marking
from evalbench.datasets.meaning.marks import VOC_VOID_COLOUR, WHITES, is_in_sequence
from evalbench.datasets.meaning.survey import MaskSurvey, survey_masks
from evalbench.errors import UserError, some
from evalbench.formats.masks import COLOUR_BASE, code_text, parse_code
from evalbench.metrics.evaluation import as_totals, mean
from evalbench.metrics.metric import Metric
from evalbench.metrics.overlap import dice_from_iou
from evalbench.metrics.registry import ALWAYS, DICE, require_classes
from evalbench.scoring.answer import named_scores
from evalbench.scoring.comparison import Comparison
from evalbench.scoring.mask_pairs import read_upright_codes, require_same_size
from evalbench.scoring.matching import CLEAR_IOU, METRICS, find_overlaps
from evalbench.scoring.score_options import MatchRule, cut_only_if_soft
from evalbench.threads import in_threads

ID_SHARE = 0.9  # of the total IoU by overlap; ids that reach less do not correspond


@dataclass(frozen=True)
class Matched:
    """One image under both rules."""

    path: Path  # of the prediction
    objects: int
    predicted: int
    totals: dict[MatchRule, Array]  # METRICS and Dice, summed over the objects
    partners: dict[MatchRule, int]  # predicted objects that belong to a true one
    renumbered: bool  # some object is clearly predicted under another id


def score_objects(job: Comparison) -> dict[str, Any]:
    pairs, options, metrics, notes = job.pairs, job.options, job.metrics, job.notes
    require_classes(metrics, ())
    true_paths, predicted_paths = zip(*pairs.values(), strict=True)
    trained = job.known.truth if job.known else None
    truth, marking = cut_only_if_soft(
        lambda cut: _read_truth(true_paths, replace(options, threshold=cut), trained),
        trained.threshold if trained and options.threshold is None else options.threshold,
    )

    def read_predictions(cut: float | None) -> tuple[MaskSurvey, Marking]:
        trusted = bool(options.pred_objects) or options.void == NO_VOID
        stated = replace(options.for_predictions(), threshold=cut)
        # Trust would let soft predictions pass as ids, where there is a threshold to cut them.
        pred = survey_masks(predicted_paths, stated, trusted and cut == options.threshold)
        return pred, _pred_marking(pred, marking, bool(options.pred_objects), trusted)

    if job.legend and not options.pred_objects:
        pred_marking, has_colours = Marking(void=NO_VOID), False
    else:
        pred, pred_marking = (
            read_predictions(options.threshold)
            if marking.threshold is None  # then it was given for the predictions
            else cut_only_if_soft(read_predictions, options.threshold)
        )
        has_colours = _in_colour(pred)
        # A palette is compared with colours by its colours.
        if _in_colour(truth) and truth.codes & {colour for _, colour in pred.painted} - {0}:
            pred_marking, has_colours = _by_colour(pred, pred_marking), True
        elif has_colours and pred.codes & {colour for _, colour in truth.painted} - {0}:
            marking = _by_colour(truth, marking)

    def read(paths: tuple[Path, Path]) -> tuple[Array, Array]:
        true, predicted = (
            object_labels(path, read_upright_codes(path, own), own)
            for path, own in zip(paths, (marking, pred_marking), strict=True)
        )
        require_same_size(paths[1], predicted, true)
        return true if has_colours else colours_numbered(true), predicted

    images = list(in_threads(lambda paths: _match(paths[1], *read(paths)), list(pairs.values())))
    objects, predicted = sum(one.objects for one in images), sum(one.predicted for one in images)
    if not objects:
        raise UserError(f"{some(true_paths)}: the true masks hold no object.")
    numbered = "components" not in (marking.objects, pred_marking.objects)
    numbered &= has_colours or not _in_colour(truth)
    asked = options.match
    rule, reason = (
        (asked, "as asked") if asked else _choose_rule(images, numbered, bool(job.legend))
    )
    notes += describe_marking(marking, instances=True)
    if pred_marking.objects == "components":
        notes.append("Each separate part of a prediction is taken as an object.")
    notes.append(f"Objects are matched by {rule}, {reason}.")
    means = np.sum([one.totals[rule] for one in images], 0) / objects
    scores = dict(zip((*METRICS, DICE.name), means.tolist(), strict=True))
    if costly := [metric for metric in metrics if metric.name not in ALWAYS]:
        totals = in_threads(lambda paths: _measure(*read(paths), rule, costly), pairs.values())
        means = mean(np.sum(list(totals), 0))
        scores |= zip((metric.name for metric in costly), means.tolist(), strict=True)
    return named_scores(metrics, [scores[metric.name] for metric in metrics]) | {
        "void_skipped": scores["void_skipped"],
        "boundary": scores["boundary"],
        "images": len(images),
        "instances": objects,
        "match": rule,
        "predicted": predicted,
        "unmatched_predictions": predicted - sum(one.partners[rule] for one in images),
    }


def _read_truth(
    paths: tuple[Path, ...], stated: Marking, known: Marking | None
) -> tuple[MaskSurvey, Marking]:
    """`known` is a task's marking. Of it, only what fits these masks is taken."""
    trained = known or Marking()
    expected = replace(
        stated,
        void=stated.void or trained.void,
        threshold=0 if trained.threshold == 0 else stated.threshold,  # 0 merges hard values too
        palette=trained.palette if stated.palette == "indices" else stated.palette,
    )
    truth = survey_stated(paths, expected, instances=True)
    if expected.void != stated.void and not _void_fits(truth):
        return _read_truth(paths, stated, replace(trained, void=None))
    if not stated.values and trained.values and parse_code(trained.values[0]) in truth.marks:
        truth.marking = replace(truth.marking, values=trained.values)
    # In a part of a task's masks, every object may happen to have the same id.
    foreground = truth.codes - void_codes(truth.marking) - {0}
    as_task = known and len(foreground) == 1 and stated.objects == "ids"
    if as_task and trained.objects != "ids":
        truth.marking = replace(truth.marking, objects=trained.objects)
    elif as_task and not foreground & WHITES:
        return truth, truth.marking
    marking = decide_marking(truth, instances=True)
    if marking.objects != truth.marking.objects:
        require_clear_parts(truth)
    return truth, marking


def _void_fits(masks: MaskSurvey) -> bool:
    """Whether a task's void is, in these masks, neither the foreground nor one id of many."""
    codes = masks.codes
    void = void_codes(masks.marking) & codes
    is_an_id = any(code > 0 and is_in_sequence(code, codes - void) for code in void)
    return not void or (bool(codes - void - {0}) and not is_an_id)


def _pred_marking(pred: MaskSurvey, truth: Marking, objects_stated: bool, trusted: bool) -> Marking:
    """Only a copy of a void band is void here. Any other value is at worst an unmatched object."""
    void = {index for index, colour in pred.painted if colour == VOC_VOID_COLOUR}
    void |= pred.codes & {VOC_VOID_COLOUR}
    for code in pred.codes & void_codes(truth):
        mark = pred.marks[code]
        if mark.usually(mark.band):
            void.add(code)
    void -= {code for code in void if is_in_sequence(code, pred.codes)}
    codes, marking = pred.codes - void, pred.marking
    if not marking.values and truth.values and parse_code(truth.values[0]) in codes:
        pred.marking = marking = replace(marking, values=truth.values[:1])
    marks = {code for code in codes if code >= 0} - {background_of(pred, codes, "--pred-values")}
    marking = replace(marking, void=",".join(map(code_text, sorted(void))) or NO_VOID)
    if objects_stated:
        return marking
    if not trusted and marks & WHITES:
        require_no_strays(pred, codes, instances=True)
    if truth.objects == "whole":
        return replace(marking, objects="whole")
    binary = len(marks) == 1 or (pred.two_tone and marks <= WHITES | {1})
    if binary and marks and (truth.objects == "components" or marks & WHITES):
        return replace(marking, objects="components")
    if binary and pred.in_parts and marks == {1}:
        raise UserError(
            f"{some(pred.in_parts)}: the predictions mark everything with 1, in separate parts. "
            "Give --pred-objects components if each part is an object, or --pred-objects ids."
        )
    return marking


def _in_colour(masks: MaskSurvey) -> bool:
    return max(masks.marks) >= COLOUR_BASE


def _by_colour(masks: MaskSurvey, marking: Marking) -> Marking:
    """The same marking in the colours of the palette."""
    colours = {str(index): code_text(colour) for index, colour in masks.painted}
    void = ",".join(colours.get(value, value) for value in marking.void_values)
    background = (marking.values or ("0",))[0]
    values = (colours.get(background, background),)
    return replace(marking, palette="colours", values=values, void=void or marking.void)


def _match(path: Path, truth: Array, predicted: Array) -> Matched:
    found = find_overlaps(truth, predicted)
    same, best = found.with_same_id(), found.with_best_overlap()
    scores = np.column_stack([found.scores, dice_from_iou(found.scores[:, 0])])
    return Matched(
        path,
        objects=len(found.true_ids),
        predicted=len(found.predicted_ids),
        totals={"id": scores[same].sum(0), "overlap": scores[best].sum(0)},
        partners={
            "id": int(np.isin(found.predicted_ids, found.true_ids).sum()),
            "overlap": int(best.sum()),
        },
        renumbered=bool((found.scores[~same, 0] > CLEAR_IOU).any()),
    )


def _measure(truth: Array, predicted: Array, rule: MatchRule, metrics: list[Metric]) -> Array:
    """(metrics, 2): totals over the true objects. One with no partner meets an empty mask."""
    found = find_overlaps(truth, predicted)
    if rule == "id":  # a distance exists even where the two do not overlap
        partners = {label: label for label in found.true_ids.tolist()}
    else:
        best = found.with_best_overlap()
        sides = found.true_ids[found.true[best]], found.predicted_ids[found.predicted[best]]
        partners = dict(zip(*(side.tolist() for side in sides), strict=True))
    totals, nothing = np.zeros((len(metrics), 2)), np.zeros(truth.shape, bool)
    for label in found.true_ids.tolist():
        masks = truth == label, predicted == partners[label] if label in partners else nothing
        totals += as_totals([metric.measure(*masks, (1.0, 1.0)) for metric in metrics])
    return totals


def _choose_rule(images: list[Matched], numbered: bool, prompted: bool) -> tuple[MatchRule, str]:
    """`numbered`: both folders give their objects ids. `prompted`: `predict` wrote the masks."""
    by_id = sum(one.totals["id"][0] for one in images)
    by_overlap = sum(one.totals["overlap"][0] for one in images)
    ids_hold = by_id >= ID_SHARE * by_overlap
    known_ids = 2 * sum(one.partners["id"] for one in images) > sum(one.predicted for one in images)
    if prompted and (ids_hold or (numbered and known_ids)):
        advice = (
            ""
            if ids_hold
            else " (if the prompts were numbered apart from the truth, give --match overlap)"
        )
        return "id", "since each prediction answers the prompt with its id" + advice
    if not numbered:
        return "overlap", "one to one, since the folders do not both number their objects"
    if not ids_hold:
        return "overlap", "one to one, since the ids do not correspond"
    if renumbered := [one.path for one in images if one.renumbered]:
        raise UserError(
            f"Most predicted objects have their true ids, but some in {some(renumbered)} have "
            "others. Give --match id if that is an error, or --match overlap if ids mean nothing."
        )
    return "id", "since the ids correspond"
