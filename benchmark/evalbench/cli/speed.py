"""`evalbench speed`."""

from typing import Annotated

from typer import Exit, Option

from evalbench.api.benchmarking import speed_rows
from evalbench.cli import options
from evalbench.cli.output import print_json


def speed(
    only: Annotated[
        str | None, Option(metavar="GLOBS", help="Rows, such as 'lumen/*', '*/quick' or 'gaze/*'.")
    ] = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Time steps beside plain PyTorch, and whole jobs at two sizes."""
    from evalbench.cli.tables import table_text
    from evalbench.timing.table import speed_tables

    rows = speed_rows(only, device, progress=True)
    if as_json:
        print_json(rows)
    else:
        print(*map(table_text, speed_tables(rows)), sep="", end="")
    if any("error" in row for row in rows):
        raise Exit(1)
