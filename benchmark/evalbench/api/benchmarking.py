"""Runs, sweeps, the folder that holds them, and timing."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalbench import schema
from evalbench.api import Metrics, PathLike, frame, metric_list
from evalbench.progress import Progress
from evalbench.runs.spec import RunSpec

if TYPE_CHECKING:
    from pandas import DataFrame

    from evalbench.runs.housekeeping import Cleaning, RunFolder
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


def verify(
    record: PathLike,
    tolerance: float | None = None,
    progress: bool = False,
    **given: PathLike | None,
) -> "Verification":
    """Run a record again. `given` may name its `task`, `method`, `data` or `device`."""
    from evalbench.runs import verify as verifying

    stated = {name: os.fspath(value) for name, value in given.items() if value}
    return verifying.verify(Path(record), stated, tolerance, Progress(progress))


def list_runs(runs: Path) -> "list[RunFolder]":
    from evalbench.runs.housekeeping import stored_runs

    return stored_runs(runs)


def clean_runs(
    runs: Path, failed: bool, interrupted: bool, dry_run: bool, force: bool
) -> "Cleaning":
    from evalbench.runs.housekeeping import remove, to_clean

    cleaning = to_clean(runs, failed, interrupted, force)
    if not dry_run:
        remove(cleaning.chosen)
    return cleaning


def speed(only: str | None = None, device: str = "auto", progress: bool = False) -> "DataFrame":
    """The rows of `evalbench speed` that match `only`."""
    return frame(speed_rows(only, device, progress))


def speed_rows(only: str | None, device: str, progress: bool) -> list[dict[str, Any]]:
    from evalbench.timing.table import measure

    return measure(only, device, Progress(progress))


def _spec(metric: Metrics = (), **options: Any) -> RunSpec:
    chosen = {key: str(options[key]).lower() for key in options.keys() & ANY_CASE}
    return schema.load(RunSpec, {"metrics": metric_list(metric)} | options | chosen, "The run")
