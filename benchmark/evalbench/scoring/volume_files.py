"""Rating label volumes from files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from evalbench.arrays import Array
from evalbench.datasets.meaning.labelling import class_labels, recoded, void_codes
from evalbench.datasets.meaning.legend import Legend
from evalbench.datasets.meaning.marking import Marking
from evalbench.datasets.meaning.volume_classes import decide_volume_classes
from evalbench.datasets.own.files import Files
from evalbench.errors import UserError, some
from evalbench.formats.masks import distinct, parse_code
from evalbench.formats.volumes import open_volume, read_label_volume
from evalbench.metrics.classes import Case, ClassScores, measure_case
from evalbench.metrics.registry import require_classes
from evalbench.scoring.answer import named_scores
from evalbench.scoring.comparison import Comparison
from evalbench.threads import in_threads

BINARY = ([0, 1], [0, 255])  # two ways of saving one mask


def score_volumes(job: Comparison) -> dict[str, Any]:
    pairs, options, metrics, notes = job.pairs, job.options, job.metrics, job.notes
    volumes = {name: open_volume(truth) for name, (truth, _) in pairs.items()}
    paths = [volume.path for volume in volumes.values()]
    known = job.known or Legend(classes=())
    trained, folder = known.truth or Marking(), str(paths[0].parent)
    stated = Files(images=folder, masks=folder, threshold=options.threshold)
    stated = replace(
        stated, values=options.values or trained.values, void=options.void or trained.void
    )
    marking, classes = decide_volume_classes(stated, paths, known.classes, notes)
    require_classes(metrics, classes)
    listed = job.predicted_values(marking.values)
    unknown = [volume.path for volume in volumes.values() if not volume.spacing]
    if unknown and any(metric.info(True) != metric.info(False) for metric in metrics):
        notes.append(f"Distances are in voxels, for lack of a spacing in {some(unknown)}.")

    def measured(name: str) -> Case:
        volume, path = volumes[name], pairs[name][1]
        slices = read_label_volume(volume.path)
        truth = np.stack([class_labels(volume.path, one, marking, len(classes)) for one in slices])
        predicted = _predicted_labels(path, read_label_volume(path, volume), marking, listed)
        spacing = None if unknown else volume.spacing
        return measure_case(name, name, truth, predicted, spacing, classes, metrics)

    result = ClassScores(list(in_threads(measured, list(pairs), most=2)), marking.values)
    scores = named_scores(metrics, [result.score(one.name) for one in metrics], not unknown)
    return scores | {"volumes": len(pairs), "classes": result.by_class(metrics[0].name)}


def _predicted_labels(path: Path, values: Array, truth: Marking, listed: tuple[str, ...]) -> Array:
    """A prediction of void becomes the label after the last class, which is a miss."""
    codes, found = [parse_code(text) for text in listed or truth.values], distinct(values)
    void = void_codes(truth) - set(codes)
    if not listed and codes in BINARY and found in BINARY and found != codes:
        # Where it is also the truth's void, the one value could mean either.
        codes, void = (codes, set()) if void & set(found) else (found, void)
    if strays := [code for code in found if code not in codes and code not in void]:
        raise UserError(
            f"{path} holds {some(strays)}, but the classes are marked {some(codes, 8)}. List the "
            "predicted value of each class with --pred-values, and if the truth lacks a class, "
            "all of the truth's with --values."
        )
    labels = dict.fromkeys(void, len(codes)) | {code: label for label, code in enumerate(codes)}
    return np.stack([recoded(one, labels).astype(np.int16) for one in values])
