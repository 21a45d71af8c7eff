"""The command line's jobs as functions. Tables come back as pandas frames."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalbench import schema
from evalbench.progress import Progress
from evalbench.runs.spec import RunSpec

if TYPE_CHECKING:
    from pandas import DataFrame

    from evalbench.runs.runner import Run

PathLike = str | os.PathLike[str]


def run(task: PathLike, method: PathLike, *, progress: bool = False, **options: Any) -> "Run":
    """Train and score `method` on `task`, or return the finished run.

    Options are those of `evalbench run`: budget, seed, data, steps, size, split, device, engine
    and runs, with `settings={...}` for `--set`.
    """
    from evalbench.runs import runner

    return runner.run(_spec(task=task, method=method, **options), Progress(progress))


def list_tasks() -> "DataFrame":
    from evalbench.tasks.registry import describe_tasks

    return _frame(describe_tasks())


def list_methods() -> "DataFrame":
    from evalbench.runs.methods import describe_methods

    return _frame(describe_methods())


def list_data() -> "DataFrame":
    from evalbench.data.catalogue import describe_sources

    return _frame(describe_sources())


def leaderboard(task: str = "*", runs: PathLike = "runs", reference: bool = True) -> "DataFrame":
    """One row for each method on each board. Compare only rows with the same `board`."""
    import warnings

    from evalbench.boards.board import build_boards
    from evalbench.boards.plain import flat_rows
    from evalbench.runs.collection import collect

    found = collect(Path(runs), task, reference)
    for damage in found.damaged:
        warnings.warn(damage, stacklevel=2)
    return _frame(flat_rows(build_boards(found.records)))


def gaze_stats(task: PathLike, data: PathLike | None = None) -> "DataFrame":
    """By class: viewing times, and the share of gaze within each distance of the mask."""
    from evalbench.runs.gaze_jobs import task_gaze_stats

    rows = task_gaze_stats(os.fspath(task), None if data is None else os.fspath(data), Progress())
    return _frame(rows)


def speed(only: str = "*", device: str = "auto", progress: bool = False) -> "DataFrame":
    """The tuned path beside plain PyTorch, for the rows that match `only`."""
    from evalbench.timing.table import measure

    return _frame(measure(only, device, Progress(progress)))


def _spec(**options: Any) -> RunSpec:
    plain = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in options.items()}
    return schema.load(RunSpec, plain, "The run")


def _frame(rows: Iterable[Mapping[str, Any]]) -> "DataFrame":
    import pandas

    return pandas.DataFrame(list(rows))
