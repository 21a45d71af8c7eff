"""`evalbench list`."""

from typing import Annotated

from typer import Argument

from evalbench.api.listing import describe
from evalbench.cli import options
from evalbench.cli.output import print_columns, print_json
from evalbench.errors import UserError, unknown

ABOUT = {"tasks": "description", "methods": "summary"}  # the key that says what a row is


def list_things(
    what: Annotated[str | None, Argument(metavar="[tasks|methods]")] = None,
    as_json: options.Json = False,
) -> None:
    """List the tasks and the methods."""
    if what and what.lower() not in ABOUT:
        raise UserError(unknown("list", what, ABOUT))
    chosen = {kind: describe(kind) for kind in ([what.lower()] if what else ABOUT)}
    if as_json:
        print_json(chosen[what.lower()] if what else chosen)
        return
    for kind, rows in chosen.items():
        columns = ("name", "track", ABOUT[kind])
        cells = [[str(row[column]) for column in columns] for row in rows]
        print_columns([kind[:-1].title(), "Track", "What it is"], cells)
        print()
