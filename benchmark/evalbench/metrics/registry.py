"""Finding a metric: built in, in a user's file, or registered by a package."""

import math
import os
import shlex
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from evalbench.errors import UserError, some, unknown
from evalbench.files import cache_folder, write_atomically
from evalbench.hashing import digest
from evalbench.metrics.metric import MILLIMETRES, PERCENT, PIXELS, Metric, Spacing
from evalbench.source import Lazy, code_hash, package_hash, registered, run_file

if TYPE_CHECKING:
    from evalbench.arrays import Array

FROZEN_VARIABLE = "EVALBENCH_FROZEN_METRICS"  # the folder of a sweep's copies of metrics' files

# The measures bring NumPy, which listing tasks does not wait for.
IOU = Metric("iou", Lazy("evalbench.metrics.overlap:iou"), "IoU", PERCENT)
DICE = Metric("dice", Lazy("evalbench.metrics.overlap:dice"), "Dice", PERCENT)
HD95 = Metric(
    "hd95", Lazy("evalbench.metrics.distances:hd95"), "HD95", MILLIMETRES, lower_is_better=True
)
ASD = Metric(
    "asd", Lazy("evalbench.metrics.distances:asd"), "ASD", MILLIMETRES, lower_is_better=True
)
PUPIL_ERROR = Metric(
    "pupil_centre_error",
    Lazy("evalbench.metrics.pupil:centre_error"),
    "Pupil-centre error",
    PIXELS,
    lower_is_better=True,
    only_class="pupil",
)
BUILT_IN = {metric.name: metric for metric in (IOU, DICE, HD95, ASD, PUPIL_ERROR)}
ALWAYS = (IOU.name, DICE.name)  # measured whatever a task declares, since they cost nothing
# Metrics stand by name beside these, in samples.csv, in a record and in the answer of `score`.
TAKEN = frozenset(
    {"id", "person", "part", "class", "group", "convexity", "bucket", "empty_prompt", "per_image"}
    | {"boundary", "void_skipped", "at_half", "class_mean", "training_set", "score", "metric"}
    | {"metrics", "metric_info", "images", "volumes", "classes", "instances", "predicted", "match"}
    | {"notes", "unmatched_predictions", "pupils_missed_percent", "pupil_centre_error_px"}
)


def is_file(reference: str) -> bool:
    return reference.lower().endswith(".py")


def metric_names() -> list[str]:
    return [*BUILT_IN, *registered("metric")]


def require_known(reference: str) -> None:
    """Without running anybody's code."""
    if is_file(reference):
        if not _source(reference).is_file():
            raise UserError(f"The metric's file {reference} does not exist.")
    elif reference.lower() not in BUILT_IN and reference.lower() not in registered("metric"):
        hint = unknown("metric", reference, metric_names())
        raise UserError(f"{hint} For a metric of your own, name its .py file.")


def identity(reference: str) -> str:
    """What makes it the same metric on another machine."""
    return code_hash([_source(reference)]) if is_file(reference) else reference.lower()


def freeze_files(references: Iterable[str], folder: Path) -> dict[str, str]:
    """Copy the metrics' files. Under the variables that it returns, the copies are run."""
    for reference in set(filter(is_file, references)):
        write_atomically(folder / _place_hash(reference), Path(reference).read_bytes())
    return {FROZEN_VARIABLE: str(folder)}


def _source(reference: str) -> Path:
    folder = os.environ.get(FROZEN_VARIABLE)
    copy = Path(folder, _place_hash(reference)) if folder else None
    return copy if copy and copy.exists() else Path(reference)


def _place_hash(reference: str) -> str:
    return digest(str(Path(reference).resolve()))


def find_metrics(references: Iterable[str]) -> list[Metric]:
    """Those named, each once, and then IoU and Dice."""
    found: dict[str, Metric] = {}
    for metric in map(find_metric, [*references, *ALWAYS]):
        if found.setdefault(metric.name, metric).code != metric.code:
            raise UserError(f"Two different metrics are called {metric.name}. Rename one.")
    return list(found.values())


def trust(references: Iterable[str]) -> None:
    """Remember the files that the user has named, so that a task may name them from now on."""
    for reference in filter(is_file, references):
        require_known(reference)
        write_atomically(_trust_mark(reference), b"")


def require_trusted(references: Iterable[str]) -> None:
    """A task file is data and may come from anybody, so it cannot have code run by itself."""
    for reference in filter(is_file, references):
        if not _trust_mark(reference).exists():
            raise UserError(
                f"The task names the Python file {reference}, which you have not asked to run. "
                f"Read it, and if you trust it add once: --metric {shlex.quote(reference)}"
            )


def _trust_mark(reference: str) -> Path:
    return cache_folder() / "metrics-named" / _place_hash(reference)


def find_metric(reference: str) -> Metric:
    require_known(reference)
    if is_file(reference):
        return _in_file(Path(reference).resolve(), identity(reference))
    return BUILT_IN.get(reference.lower()) or _in_package(reference.lower())


def require_classes(metrics: Iterable[Metric], classes: Sequence[str]) -> None:
    for metric in metrics:
        if metric.only_class and metric.only_class.lower() not in map(str.lower, classes):
            found = f"the classes are {some(classes, 8)}" if classes else "these masks hold objects"
            raise UserError(
                f"{metric.name} needs a class named {metric.only_class}, but {found}. "
                "Name the classes in the task, or choose another metric."
            )


def _in_package(name: str) -> Metric:
    point = registered("metric")[name]
    with _blaming(point.value):
        metric = point.load()
    if not (isinstance(metric, Metric) and metric.name == name):
        raise UserError(f"{point.value} must be an evalbench.metrics.Metric named {name}.")
    return _checked(metric, point.value, package_hash(point.module))


@cache
def _in_file(file: Path, code: str) -> Metric:
    with _blaming(str(file)):
        module = run_file(file, "evalbench_metric_", _source(str(file)))
    found = {id(one): one for one in vars(module).values() if isinstance(one, Metric)}
    own = [metric for metric in found.values() if metric not in BUILT_IN.values()]
    if len(own) != 1:
        names = some(metric.name for metric in own) or "none"
        raise UserError(f"{file} must define one evalbench.metrics.Metric; found {names}.")
    return _checked(own[0], str(file), code)


def _checked(metric: Metric, source: str, code: str) -> Metric:
    if metric.name in TAKEN or metric.name in BUILT_IN:
        raise UserError(f"{source}: evalbench uses the name {metric.name} itself. Choose another.")

    def measure(truth: "Array", predicted: "Array", spacing: Spacing) -> float:
        with _blaming(source):  # copies, since other metrics rate the same masks
            value = float(metric.measure(truth.copy(), predicted.copy(), spacing))
        if abs(value) > 1e50:
            raise UserError(f"{source} gave {value}. Give a finite number, or {math.nan} to skip.")
        return value

    return replace(metric, measure=measure, code=code)


@contextmanager
def _blaming(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        own = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == source]
        lines = "".join(traceback.format_list(own[-3:]))
        raise UserError(
            f"in the metric {source}:\n{lines}{type(error).__name__}: {error}"
        ) from error
