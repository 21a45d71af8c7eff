"""`evalbench runs`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from evalbench.api import benchmarking
from evalbench.cli import options
from evalbench.cli.output import print_columns, print_json
from evalbench.errors import UserError, some

if TYPE_CHECKING:
    from evalbench.runs.housekeeping import RunFolder

app = typer.Typer(help="Look after the folder of runs.", no_args_is_help=True)


@app.command("list")
def list_runs(runs: options.Runs = options.DEFAULT_RUNS, as_json: options.Json = False) -> None:
    """Show every run's state, score and size."""
    found = benchmarking.list_runs(runs)
    if as_json:
        print_json([asdict(r) | {"name": r.folder.name, "folder": str(r.folder)} for r in found])
    else:
        _print_runs(found, f"in {runs}")


@app.command()
def clean(
    runs: options.Runs = options.DEFAULT_RUNS,
    failed: Annotated[bool, Option("--failed", help="Also failed and damaged runs.")] = False,
    interrupted: Annotated[
        bool, Option("--interrupted", help="Also runs that could still resume.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would go.")] = False,
    force: Annotated[
        bool, Option("--force", help="Also runs that hold files you added or changed.")
    ] = False,
) -> None:
    """Remove smoke runs, and more if asked. Models for use and other finished runs always stay."""
    cleaning = benchmarking.clean_runs(runs, failed, interrupted, dry_run, force)
    _print_runs(cleaning.chosen, "would be removed" if dry_run else "removed")
    if kept := [folder / name for folder, names in cleaning.kept.items() for name in names]:
        raise UserError(
            f"{len(cleaning.kept)} runs were kept for files that evalbench did not write, or "
            f"that changed since: {some(kept)}. Move those, or add --force to remove them too."
        )


def _print_runs(found: "list[RunFolder]", what: str) -> None:
    rows = [
        [
            r.folder.name,
            r.state,
            "-" if r.score is None else f"{r.score:.2f}",
            r.metric or "-",
            f"{r.megabytes:.1f}",
        ]
        for r in found
    ]
    if rows:
        print_columns(["Run", "State", "Score", "Metric", "MB"], rows, (2, 4))
    print(f"{len(found)} runs, {sum(run.megabytes for run in found):,.0f} MB, {what}.")
