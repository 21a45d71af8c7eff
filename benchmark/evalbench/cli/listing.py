"""`evalbench list`."""

from typing import Annotated

from typer import Argument

from evalbench.cli import options
from evalbench.cli.output import print_columns, print_json
from evalbench.errors import UserError, unknown


def list_things(
    what: Annotated[str | None, Argument(metavar="[tasks|methods]")] = None,
    as_json: options.Json = False,
) -> None:
    """List the tasks and the methods."""
    from evalbench.runs.methods import describe_methods
    from evalbench.tasks.registry import describe_tasks

    kinds = {"tasks": (describe_tasks, "description"), "methods": (describe_methods, "summary")}
    if what and what.lower() not in kinds:
        raise UserError(unknown("list", what, kinds))
    chosen = {kind: kinds[kind][0]() for kind in ([what.lower()] if what else kinds)}
    if as_json:
        print_json(chosen[what.lower()] if what else chosen)
        return
    for kind, rows in chosen.items():
        columns = ("name", "track", kinds[kind][1])
        cells = [[str(row[column]) for column in columns] for row in rows]
        print_columns([kind[:-1].title(), "Track", "What it is"], cells)
        print()
