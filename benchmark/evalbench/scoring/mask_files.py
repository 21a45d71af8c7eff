"""Rating mask files from any other tool with the suite's metrics."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from evalbench.datasets.meaning.legend import LEGEND_FILE, MASKS_FOLDER, Legend, legend_of
from evalbench.datasets.meaning.marking import Marking
from evalbench.datasets.own.files import Files
from evalbench.datasets.own.volumes import holds_volumes
from evalbench.errors import UserError
from evalbench.metrics.registry import find_metrics, require_trusted, trust
from evalbench.scoring.class_files import score_classes
from evalbench.scoring.comparison import Comparison
from evalbench.scoring.mask_pairs import pair_masks
from evalbench.scoring.object_files import score_objects
from evalbench.scoring.score_options import ScoreOptions
from evalbench.scoring.volume_files import score_volumes
from evalbench.tasks.registry import find_task


def score_files(
    truth: Path, predictions: Path, instances: bool, options: ScoreOptions
) -> dict[str, Any]:
    truth, predictions = _masks_in(truth), _masks_in(predictions)
    stated = find_task(options.task) if options.task else None
    task = Legend(classes=stated.class_names, truth=stated.files) if stated else None
    names = options.metrics or (stated.metrics if stated else ())
    trust(options.metrics)
    require_trusted(names)
    metrics = find_metrics(names)
    instances = instances or bool(task and not task.classes)
    if task and task.classes and instances:
        raise UserError(f"The masks of {options.task} hold classes. Leave out --instances.")
    if not instances and (options.match or options.pred_objects):
        raise UserError("--match and --pred-objects go with --instances.")
    volumes = holds_volumes(Files(images=str(truth), masks=str(truth)))
    if volumes and instances:
        raise UserError(f"{truth} holds volumes, which are scored by class, not by object.")
    notes: list[str] = []
    pairs = pair_masks(truth, predictions, volumes, notes)
    legend, truths_legend = (_legend(folder, instances) for folder in (predictions, truth))
    if truths_legend:  # corrected predictions hold indices, whatever the task's masks do
        task = replace(truths_legend, truth=Marking())
    if options.pred_values and not instances:
        legend = None
    score = score_volumes if volumes else score_objects if instances else score_classes
    return score(Comparison(pairs, options, task, legend, metrics, notes)) | {"notes": notes}


def _masks_in(folder: Path) -> Path:
    """Given the folder that `predict` filled, its masks."""
    return folder / MASKS_FOLDER if (folder / LEGEND_FILE).is_file() else folder


def _legend(folder: Path, instances: bool) -> Legend | None:
    """A legend of classes says nothing about objects, nor one of objects about classes."""
    legend = legend_of(folder)
    return legend if legend and bool(legend.classes) != instances else None
