"""`evalbench compare`, `submit` and `verify`."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evalbench.api import benchmarking, boards
from evalbench.cli import options
from evalbench.cli.output import print_json, warn


def compare(
    first: Annotated[str, Argument(metavar="A", help="A method, as a board names it.")],
    second: Annotated[str, Argument(metavar="B")],
    task: options.TaskGlob = "*",
    by: Annotated[str | None, Option(metavar="class|person|convexity|group|unseen")] = None,
    metric: options.Metrics = "",
    runs: options.Runs = options.DEFAULT_RUNS,
    reference: options.Reference = True,
    as_json: options.Json = False,
) -> None:
    """Show A minus B, paired, with an interval over seeds and test samples, and a verdict."""
    from evalbench.boards.compare import comparison_table
    from evalbench.cli.tables import table_text

    report = boards.read_report(task, runs, reference, metric)
    warn(report.warnings)
    lines = report.compare(first, second, by)
    if as_json:
        print_json(lines)
    else:
        print(table_text(comparison_table(lines)), end="")


def submit(
    runs: Annotated[list[Path] | None, Argument(metavar="RUN...", help="Run folders.")] = None,
    results: Annotated[Path, Option(metavar="DIR", help="Where records go.")] = Path("results"),
    check: Annotated[bool, Option("--check", help="Only check what is there already.")] = False,
    force: options.Force = False,
) -> None:
    """Check records, copy them into results/, and regenerate its README."""
    if check:
        print(f"{boards.check_submitted(results)} records and their README are sound.")
        return
    written = boards.submit(*runs or [], results=results, force=force)
    print(*written, f"{len(written)} new records in {results}.", sep="\n")


def verify(
    record: Annotated[Path, Argument(help="A record, or a run's folder.")],
    data: options.Data = None,
    task: Annotated[str | None, Option(help="The task's file, if it is not built in.")] = None,
    method: Annotated[str | None, Option(help="The method's file. No other is ever run.")] = None,
    device: Annotated[str | None, Option(help="Default: the record's kind.")] = None,
    tolerance: Annotated[
        float | None,
        Option(help="In the metric's unit. For IoU and Dice: 0.01 on the same CPU, else 2."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run a record again, with its thread count, and say whether the score comes back."""
    with redirect_stdout(sys.stderr):
        result = benchmarking.verify(
            record, tolerance, progress=True, data=data, task=task, method=method, device=device
        )
    if as_json:
        print_json(asdict(result))
    else:
        print(
            f"{'Agrees' if result.agrees else 'Does not agree'}: recorded {result.recorded:.2f}, "
            f"repeated {result.repeated:.2f}, tolerance {result.tolerance:g}."
        )
        if result.differences:
            print(f"Not as recorded: {', '.join(result.differences).replace('_', ' ')}.")
    if not result.agrees:
        raise typer.Exit(1)
