"""The papers' own tables, filled from records, with the printed figures beneath."""

from evalbench.boards.board import Board
from evalbench.boards.compare import slice_names
from evalbench.boards.family import Family, families_by_track
from evalbench.boards.reported import reported
from evalbench.boards.row import in_slice
from evalbench.boards.table import Table
from evalbench.metrics.registry import IOU
from evalbench.tasks.registry import built_in_tasks
from evalbench.tasks.track import track_of_record

Sections = dict[str, list[list[str]]]


def paper_tables(boards: list[Board]) -> list[Table]:
    as_printed = [b for b in boards if b.metric == _printed_metric(b.first.task)]
    return [
        table
        for track, kin in families_by_track(as_printed).items()
        for family in kin
        for table in track_of_record(track).paper_tables(family)
        if table.sections.get("")
    ]


def _printed_metric(task: str) -> str:
    known = built_in_tasks().get(task)
    return known.metrics[0] if known else IOU.name


def slice_table(board: Board, kind: str) -> Table:
    """A board's methods down the side, and one kind of slice across."""
    names, family = slice_names(board.rows, kind), Family([board])
    rows = [
        [row.label, row.league, *(family.cell(board, row.label, in_slice(kind, n)) for n in names)]
        for row in board.rows
    ]
    notes = ["Only the edge at 0.88 is the paper's."] if kind == "convexity" else []
    return figure_table(
        f"By {kind}: {board.title}", ["Method", "League", *names], {"": rows}, 2, notes
    )


def class_table(board: Board) -> Table:
    """Classes down the side, the least convex first."""
    convexity, family = board.rows[0].first.class_convexity, Family([board])
    rows = [
        [name, f"{convexity[name]:.2f}"]
        + [family.cell(board, row.label, in_slice("class", name)) for row in board.rows]
        for name in sorted(convexity, key=convexity.__getitem__)
    ]
    header = ["Class", "Convexity", *(row.label for row in board.rows)]
    return figure_table(f"By class: {board.title}", header, {"": rows}, 1)


def figure_table(
    title: str, header: list[str], sections: Sections, labels: int, notes: list[str] | None = None
) -> Table:
    return Table(title, header, sections, frozenset(range(labels, len(header))), notes or [])


def printed_figures(board: Board, measure: str, case: str = "") -> dict[str, float]:
    figures = reported(board.first.task)
    return {c.method: c.value for c in figures if (c.measure, c.case) == (measure, case)}


def source_of(board: Board) -> str:
    return reported(board.first.task)[0].source
