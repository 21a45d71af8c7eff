"""The SSL paper's tables and ACDC's, filled from records, with the printed figures beneath."""

from collections.abc import Iterator
from dataclasses import replace

from evalbench.boards.board import Board
from evalbench.boards.family import Family
from evalbench.boards.paper_tables import Sections, figure_table, printed_figures, source_of
from evalbench.boards.reported import reported
from evalbench.boards.row import Measure, headline, in_slice
from evalbench.boards.table import NOTHING, Table, number
from evalbench.metrics.registry import DICE

SSL_METHODS = ("s_l", "ssl_d", "ssl_ss")
ACDC_METRICS = {"dice": "Dice", "hd95": "HD95 (voxels) ↓"}


def paper_tables(family: Family) -> Iterator[Table]:
    if family.boards[0].metric == DICE.name:
        yield _acdc_table(family)
        return
    yield _one_against_several(family)
    if family.methods.keys() & set(SSL_METHODS):
        yield from (_ssl_table_1(family), _ssl_table_2(family))


def _acdc_table(family: Family) -> Table:
    columns = [(board, metric) for board in family.boards for metric in ACDC_METRICS]
    ours = [
        [method, *(family.cell(board, method, _by(metric)) for board, metric in columns)]
        for method in family.methods
    ]
    sections: Sections = {"": ours}
    figures = [(board, figure) for board in family.boards for figure in reported(board.first.task)]
    for source, method, case in dict.fromkeys((f.source, f.method, f.case) for _, f in figures):
        cells = [number(printed_figures(b, metric, case).get(method), 2) for b, metric in columns]
        sections.setdefault(f"{source}; not ranked", []).append([f"{method} {case}", *cells])
    header = ["Method", *(ACDC_METRICS[metric] for _, metric in columns)]
    table = figure_table(f"Beside the published rows: {family.title}", header, sections, 1)
    return replace(table, groups=["", *(board.first.task for board, _ in columns)])


def _by(metric: str) -> Measure:
    return lambda record: record.score if metric == record.metric else record.metrics.get(metric)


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
            if printed := printed_figures(board, "score", case):
                cells = [number(printed.get(method), 2) for method in SSL_METHODS]
                line = [f"{board.first.labelled} {case}".strip(), *cells, *_gains({**printed})]
                sections.setdefault(source_of(board), []).append(line)
    header = ["Labels", *SSL_METHODS, "ssl_ss minus s_l", "Relative"]
    return figure_table(f"SSL Table 1, mIoU: {family.title}", header, sections, 1)


def _ssl_table_2(family: Family) -> Table:
    sections: Sections = {"": []}
    parts = [(method, part) for method in SSL_METHODS for part in ("pupil", "iris")]
    for board in sorted(family.boards, key=lambda board: "person" in board.first.conditions):
        cells = [family.cell(board, method, in_slice("class", part)) for method, part in parts]
        if set(cells) != {NOTHING}:
            sections[""].append([board.first.task, *cells])
        if printed_figures(board, "pupil"):
            cells = [number(printed_figures(board, part).get(method), 2) for method, part in parts]
            sections.setdefault(source_of(board), []).append([board.first.task, *cells])
    header = ["Task", *(f"{method} {part}" for method, part in parts)]
    return figure_table(f"SSL Table 2, pupil and iris IoU: {family.title}", header, sections, 1)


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
    return figure_table(f"One person against several: {family.title}", header, {"": rows}, 1)
