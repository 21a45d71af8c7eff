"""Runs, sweeps and leaderboards. Tables come back as pandas frames."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalbench import schema
from evalbench.api import Metrics, PathLike, metric_list
from evalbench.progress import Progress
from evalbench.runs.spec import RunSpec

if TYPE_CHECKING:
    from pandas import DataFrame

    from evalbench.boards.report import Report
    from evalbench.runs.runner import Run
    from evalbench.runs.verify import Verification
    from evalbench.sweeps.sweep import Summary

ANY_CASE = {"budget", "split", "engine"}


def run(task: PathLike, method: PathLike, *, progress: bool = False, **options: Any) -> "Run":
    """Train and score `method` on `task`, or return the finished run.

    Options are those of `evalbench run`: budget, seed, data, steps, size, split, init, metric,
    device, engine, runs and force, with `settings={...}` for `--set`.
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
    from evalbench.datasets.catalogue import describe_sources

    return _frame(describe_sources())


def sweep(
    task: PathLike = "",
    method: PathLike = "",
    *,
    suite: str | None = None,
    seeds: int | str | None = None,
    settings: Mapping[str, Sequence[object]] | None = None,
    jobs: int | None = None,
    slurm: PathLike | None = None,
    shard: str | None = None,
    dry_run: bool = False,
    skip_submitted: bool = False,
    progress: bool = False,
    **options: Any,
) -> "Summary":
    """As `evalbench sweep`; `settings` gives each key a list of values. Other options as `run`."""
    from evalbench.sweeps import sweep as sweeping

    base, cluster = _spec(task=task, method=method, **options), Path(slurm) if slurm else None
    count = None if seeds is None else str(seeds)
    request = sweeping.Request(
        base, suite, count, settings or {}, jobs, cluster, shard, dry_run, skip_submitted
    )
    return sweeping.sweep(request, Progress(progress))


def leaderboard(
    task: PathLike = "*",
    runs: PathLike = "runs",
    reference: bool = True,
    metric: Metrics = (),
    pivot: bool = False,
) -> "DataFrame":
    """One row for each method on each board. Compare only rows with the same `board`.

    With `pivot`, one row for each method, and a column for each task and metric.
    """
    return _frame(_report(task, runs, reference, metric, pivot).flat_rows())


def report(
    file_format: str,
    task: PathLike = "*",
    runs: PathLike = "runs",
    reference: bool = True,
    papers: bool = False,
    claims: bool = False,
    pictures: bool = False,
    metric: Metrics = (),
    pivot: bool = False,
) -> str:
    """The leaderboard as md, csv, json, latex or html. `pictures` puts your images in the html."""
    return _report(task, runs, reference, metric, pivot).text(file_format, papers, pictures, claims)


def compare(
    first: str,
    second: str,
    task: PathLike = "*",
    by: str | None = None,
    runs: PathLike = "runs",
    reference: bool = True,
    metric: Metrics = (),
) -> "DataFrame":
    """`first` minus `second`, paired by seed, on every board that has both."""
    return _frame(_report(task, runs, reference, metric).compare(first, second, by))


def submit(*runs: PathLike, results: PathLike = "results", force: bool = False) -> list[Path]:
    """Check the runs' records and copy them into `results`. Returns the new files."""
    from evalbench.boards import submission

    return submission.submit([Path(one) for one in runs], Path(results), force)


def verify(record: PathLike, tolerance: float | None = None, **given: PathLike) -> "Verification":
    """Run a record again. `given` may name its `task`, `method`, `data` or `device`."""
    from evalbench.runs import verify as verifying

    stated = {name: os.fspath(value) for name, value in given.items()}
    return verifying.verify(Path(record), stated, tolerance, Progress())


def speed(only: str | None = None, device: str = "auto", progress: bool = False) -> "DataFrame":
    """The rows of `evalbench speed` that match `only`."""
    from evalbench.timing.table import measure

    return _frame(measure(only, device, Progress(progress)))


def _spec(metric: Metrics = (), **options: Any) -> RunSpec:
    chosen = {key: str(options[key]).lower() for key in options.keys() & ANY_CASE}
    return schema.load(RunSpec, {"metrics": metric_list(metric)} | options | chosen, "The run")


def _frame(rows: Iterable[Mapping[str, Any]]) -> "DataFrame":
    import pandas

    return pandas.DataFrame(list(rows))


def _report(
    task: PathLike, runs: PathLike, reference: bool, metric: Metrics, pivot: bool = False
) -> "Report":
    from evalbench.boards.report import Report

    found = Report.of(Path(runs), os.fspath(task), reference, metric_list(metric), pivot)
    for warning in found.warnings:
        warnings.warn(warning, stacklevel=3)
    return found
