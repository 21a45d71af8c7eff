"""`evalbench sweep`."""

import re
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from evalbench.api import benchmarking
from evalbench.cli import options
from evalbench.cli.output import print_json
from evalbench.progress import duration

if TYPE_CHECKING:
    from evalbench.sweeps.sweep import Summary


def sweep(
    task: Annotated[str, Option(metavar="GLOBS", help="Names, globs or files, with commas.")] = "",
    method: Annotated[str, Option(metavar="GLOBS", help="Likewise.")] = "",
    suite: Annotated[str | None, Option(help="ssl-paper, eyeguide-paper or reference.")] = None,
    seeds: Annotated[
        str | None, Option(help="A count (default 3), a span 3-7, or a list 0,4.")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=A,B", help="Try each of these values.")
    ] = None,
    metric: options.AlsoMetrics = "",
    budget: options.Budget = "quick",
    data: options.Data = None,
    steps: options.Steps = None,
    size: options.Size = None,
    split: options.Split = "test",
    device: options.Device = "auto",
    engine: options.Engine = "tuned",
    runs: options.Runs = options.DEFAULT_RUNS,
    jobs: Annotated[int | None, Option(help="Workers; by default, as many as fit.")] = None,
    slurm: Annotated[Path | None, Option(metavar="FILE", help="Queue on this cluster.")] = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Do one of N equal parts.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Count, and estimate time and disk.")
    ] = False,
    skip_submitted: Annotated[
        bool, Option("--skip-submitted", help="Leave out what the reference records hold.")
    ] = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Run tasks x methods x seeds x settings. Repeating it does only what is missing."""
    # Commas separate the values, except inside a [list].
    grid = {key: re.split(r",(?![^\[]*\])", text) for key, text in options.pairs(settings).items()}
    with redirect_stdout(sys.stderr):
        summary = benchmarking.sweep(
            task,
            method,
            suite=suite,
            seeds=seeds,
            settings=grid,
            jobs=jobs,
            slurm=slurm,
            shard=shard,
            dry_run=dry_run,
            skip_submitted=skip_submitted,
            progress=True,
            metric=metric,
            budget=budget,
            data=data,
            steps=steps,
            size=size,
            split=split,
            device=device,
            engine=engine,
            runs=runs,
            force=force,
        )
    if as_json:
        print_json(asdict(summary))
    else:
        _print_summary(summary, dry_run)
    if summary.failed and not dry_run:
        raise typer.Exit(1)


def _print_summary(summary: "Summary", dry_run: bool) -> None:
    if dry_run:
        print(f"{summary.runs:,} runs, {summary.to_run:,} ready to start.")
    if cost := summary.estimate:
        untimed = (
            f", plus {cost['untimed']} runs that train no plain steps" if cost["untimed"] else ""
        )
        print(f"Training, one run after another: about {duration(3600 * cost['hours'])}{untimed}.")
        print(f"Disk: about {cost['gigabytes']:.2f} GB.")
    if summary.queued:
        first = summary.queued[0]
        print(f"Queued {len(summary.queued)} runs, from job {first['job']}.")
        print(f"Logs: {Path(first['log']).parent}\nWatch with squeue, or evalbench runs list.")
    elif not dry_run:
        done = summary.already_finished + len(summary.completed)
        print(f"{done:,} of {summary.runs:,} runs are finished. See them: evalbench leaderboard")
    for failure in summary.failed:
        print(f"\n{'Cannot start' if dry_run else 'Failed'}: {failure['run']}\n{failure['error']}")
        if failure["log"]:
            print(f"Log: {failure['log']}")
