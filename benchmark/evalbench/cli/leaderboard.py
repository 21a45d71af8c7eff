"""`evalbench leaderboard`."""

import textwrap
from typing import Annotated

from typer import Option

from evalbench.cli import options
from evalbench.cli.output import print_json, warn


def leaderboard(
    task: options.TaskGlob = "*",
    runs: options.Runs = options.DEFAULT_RUNS,
    reference: Annotated[bool, Option(help="Include the records that ship with it.")] = True,
    as_json: options.Json = False,
) -> None:
    """Rank your runs among the reference records."""
    from evalbench.boards.board import build_boards
    from evalbench.boards.plain import board_values
    from evalbench.boards.table import LEGEND, board_table
    from evalbench.cli.tables import print_table
    from evalbench.runs.collection import collect

    found = collect(runs, task, reference)
    warn(found.damaged)
    boards = build_boards(found.records)
    if as_json:
        print_json([board_values(board) for board in boards])
        return
    for board in boards:
        print_table(board_table(board))
    print(
        textwrap.fill(LEGEND, 90) if boards else f"No run of {task} in {runs}. Try evalbench run."
    )
