"""The papers' own tables, filled from records, with the printed figures beneath."""

from collections.abc import Iterator

from evalbench.boards.board import Board
from evalbench.boards.compare import slice_names
from evalbench.boards.family import Family, families
from evalbench.boards.reported import reported, reported_effects
from evalbench.boards.row import Measure, headline, in_slice
from evalbench.boards.table import NOTHING, Table, number

SSL_METHODS = ("s_l", "ssl_d", "ssl_ss")
RIVALS = ("eyeguide", "dextr", "dextr_adamw")
GROUPS = ("person", "vehicle", "animal", "indoor")
Sections = dict[str, list[list[str]]]


def paper_tables(boards: list[Board]) -> list[Table]:
    tables = []
    for family in families(boards, "few-label"):
        tables += [_one_against_several(family)]
        if family.methods.keys() & set(SSL_METHODS):
            tables += [_ssl_table_1(family), _ssl_table_2(family)]
    for family in families(boards, "prompt"):
        tables += [_unseen_matrix(family)]
        for board in family.where(lambda conditions: not conditions):
            tables += [_ablation(family, board), slice_table(board, "convexity")]
    return [table for table in tables if table.sections.get("")]


def slice_table(board: Board, kind: str) -> Table:
    """A board's methods down the side, and one kind of slice across."""
    names, family = slice_names(board.rows, kind), Family([board])
    rows = [
        [row.label, row.league, *(family.cell(board, row.label, in_slice(kind, n)) for n in names)]
        for row in board.rows
    ]
    notes = ["Only the edge at 0.88 is the paper's."] if kind == "convexity" else []
    return _table(f"By {kind}: {board.title}", ["Method", "League", *names], {"": rows}, 2, notes)


def class_table(board: Board) -> Table:
    """Classes down the side, the least convex first."""
    convexity, family = board.rows[0].first.class_convexity, Family([board])
    rows = [
        [name, f"{convexity[name]:.2f}"]
        + [family.cell(board, row.label, in_slice("class", name)) for row in board.rows]
        for name in sorted(convexity, key=convexity.__getitem__)
    ]
    header = ["Class", "Convexity", *(row.label for row in board.rows)]
    return _table(f"By class: {board.title}", header, {"": rows}, 1)


def _table(
    title: str, header: list[str], sections: Sections, labels: int, notes: list[str] | None = None
) -> Table:
    return Table(title, header, sections, frozenset(range(labels, len(header))), notes or [])


def _printed(board: Board, measure: str, case: str = "") -> dict[str, float]:
    figures = reported(board.first.task)
    return {c.method: c.value for c in figures if (c.measure, c.case) == (measure, case)}


def _source(board: Board) -> str:
    return reported(board.first.task)[0].source


def _ssl_cases(board: Board) -> Iterator[tuple[str, Measure]]:
    yield "", headline
    if board.first.data == "openeds" and board.first.task in ("openeds-4", "openeds-12"):
        yield "subset I", lambda record: record.score if record.seed == 0 else None
        yield "subset II", lambda record: record.score if record.seed == 1 else None


def _gains(scores: dict[str, float | None]) -> list[str]:
    old, new = scores.get("s_l"), scores.get("ssl_ss")
    return [f"{new - old:+.1f}", f"{100 * (new / old - 1):+.1f}%"] if old and new else [NOTHING] * 2


def _ssl_table_1(family: Family) -> Table:
    sections: Sections = {"": []}
    for board in family.where(lambda conditions: "person" not in conditions):
        for case, measure in _ssl_cases(board):
            means = {m: row.mean(measure) for m in SSL_METHODS if (row := family.row(board, m))}
            cells = [family.cell(board, method, measure) for method in SSL_METHODS]
            points, relative = _gains(means)
            paired = points if case else family.gap(board, "ssl_ss", "s_l")
            sections[""] += [
                [f"{board.first.labelled} {case}".strip(), *cells, paired, relative]
            ] * bool(means)
        for case in ("", "subset I", "subset II"):
            if printed := _printed(board, "score", case):
                cells = [number(printed.get(method), 2) for method in SSL_METHODS]
                line = [f"{board.first.labelled} {case}".strip(), *cells, *_gains({**printed})]
                sections.setdefault(_source(board), []).append(line)
    header = ["Labels", *SSL_METHODS, "ssl_ss minus s_l", "Relative"]
    return _table(f"SSL Table 1, mIoU: {family.title}", header, sections, 1)


def _ssl_table_2(family: Family) -> Table:
    sections: Sections = {"": []}
    parts = [(method, part) for method in SSL_METHODS for part in ("pupil", "iris")]
    for board in sorted(family.boards, key=lambda board: "person" in board.first.conditions):
        cells = [family.cell(board, method, in_slice("class", part)) for method, part in parts]
        if set(cells) != {NOTHING}:
            sections[""].append([board.first.task, *cells])
        if _printed(board, "pupil"):
            cells = [number(_printed(board, part).get(method), 2) for method, part in parts]
            sections.setdefault(_source(board), []).append([board.first.task, *cells])
    header = ["Task", *(f"{method} {part}" for method, part in parts)]
    return _table(f"SSL Table 2, pupil and iris IoU: {family.title}", header, sections, 1)


def _one_against_several(family: Family) -> Table:
    several = {b.first.labelled: b for b in family.where(lambda c: "person" not in c)}
    rows = [
        [method, str(one.first.labelled), family.cell(one, method), family.cell(many, method)]
        for one in family.where(lambda conditions: "person" in conditions)
        if (many := several.get(one.first.labelled))
        for method in family.methods
        if family.row(one, method) and family.row(many, method)
    ]
    header = ["Method", "Labels", "From one person", "From several"]
    return _table(f"One person against several: {family.title}", header, {"": rows}, 1)


def _ablation(family: Family, board: Board) -> Table:
    rows = [
        [variant, other, family.cell(board, variant), family.gap(board, variant, other), effect]
        for variant, other, effect in reported_effects()
        if family.row(board, variant) and family.row(board, other)
    ]
    header = ["Variant", "Against", "IoU", "Difference", "Reported by the paper"]
    title = f"EyeGuide's ablation: {family.titled(board.first.task)}"
    return Table(title, header, {"": rows}, frozenset({2, 3}))


def _unseen_matrix(family: Family) -> Table:
    measures: dict[str, Measure] = {
        "training_set": lambda record: record.metrics.get("training_set"),
        "score": headline,
        **{f"unseen {group}": in_slice("unseen", group) for group in GROUPS},
    }
    sections: Sections = {"": []}
    if family.where(lambda conditions: "group" in conditions):
        for board in family.where(lambda conditions: "train_share" not in conditions):
            group = str(board.first.conditions.get("group", "all"))
            for method in RIVALS:
                if family.row(board, method):
                    cells = [family.cell(board, method, measure) for measure in measures.values()]
                    sections[""].append([group, method, *cells])
                if method in _printed(board, "score"):
                    cells = [number(_printed(board, name).get(method)) for name in measures]
                    sections.setdefault(_source(board), []).append([group, method, *cells])
    header = ["Trained on", "Method", "Train", "Test", *GROUPS]
    note = "The last four columns are unseen groups, in the photos that a run never trained on."
    return _table(f"EyeGuide Table 1, seen and unseen: {family.title}", header, sections, 2, [note])
