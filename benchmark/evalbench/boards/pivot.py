"""The table that papers print: methods down the side, tasks and their metrics across."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from evalbench.boards.board import Board, build_boards, by_version, lacking_note
from evalbench.boards.plain import row_values
from evalbench.boards.row import Row, Version, grouped, version_of
from evalbench.boards.table import NOTHING, Bold, Table, score_text
from evalbench.metrics.metric import MetricInfo
from evalbench.metrics.registry import BUILT_IN
from evalbench.runs.record import Record, board_key

LEGEND = (
    "Each cell is the mean over seeds with its 95% t interval. The best mean of a column in each "
    "league is in bold, which is no test of significance: see evalbench compare."
)


@dataclass(frozen=True)
class Column:
    task: str
    metric: str
    info: MetricInfo
    board: Board | None  # None if no run recorded the metric
    lacking: tuple[str, ...]

    @cached_property
    def rows(self) -> dict[tuple[str, Version], Row]:
        rows = self.board.rows if self.board else []
        return {(row.league, version_of(row.first)): row for row in rows}

    def is_best(self, row: Row) -> bool:
        """Means that print alike share the place. A row with a gap in its seeds cannot have it."""
        whole = [r for r in self.rows.values() if not (r.failed or r.missing_folds)]
        merits = [round(r.merit, self.info.digits) for r in whole if r.league == row.league]
        return row in whole and round(row.merit, self.info.digits) == max(merits)


@dataclass(frozen=True)
class Line:
    method: str
    league: str
    rows: list[Row | None]  # one for each column


@dataclass(frozen=True)
class Pivot:
    """Boards of one track, budget, split and kind of data."""

    boards: list[Board]  # by their own metrics
    columns: list[Column]

    @property
    def setting(self) -> dict[str, Any]:
        first = self.boards[0].first
        data = "synthetic" if first.data == "synthetic" else "real"
        return {"track": first.track, "budget": first.budget, "data": data, "split": first.split}

    @cached_property
    def lines(self) -> list[Line]:
        """League by league: those with the most cells first, and then by their mean place."""
        lines = [
            Line(method, league, [column.rows.get((league, version)) for column in self.columns])
            for method, rows in by_version(self.boards).items()
            for league, version in {(row.league, version_of(row.first)) for row in rows.values()}
        ]

        def order(line: Line) -> tuple[str, int, float, str]:
            cells = zip(self.columns, line.rows, strict=True)
            places = [list(column.rows.values()).index(row) for column, row in cells if row]
            return line.league, -len(places), fmean(places or [0]), line.method

        return sorted(lines, key=order)

    def table(self) -> Table:
        sections = {
            league: [[line.method, *map(_cell, self.columns, line.rows)] for line in lines]
            for league, lines in grouped(self.lines, lambda line: line.league).items()
        }
        sections |= self._reported()
        title = "{track} track · {budget} · {data} data".format(**self.setting)
        header = ["Method", *(column.info.heading for column in self.columns)]
        groups = ["", *(column.task for column in self.columns)]
        return Table(title, header, sections, frozenset(range(1, len(header))), self.notes, groups)

    def _reported(self) -> dict[str, list[list[str]]]:
        """Published figures, by their source. They are never bold."""
        cells: dict[tuple[str, str], list[str]] = {}
        for place, column in enumerate(self.columns):
            for figure in column.board.reported if column.board else ():
                name = f"{figure.method} {figure.case}".strip()
                line = cells.setdefault((figure.source, name), [NOTHING] * len(self.columns))
                line[place] = f"{figure.value:g}"
        return {
            f"{source}; not ranked": [[name, *cells[source, name]] for _, name in keys]
            for source, keys in grouped(cells, lambda key: key[0]).items()
        }

    @property
    def notes(self) -> list[str]:
        counts = sorted({len(row.scores) for line in self.lines for row in line.rows if row})
        notes = [LEGEND, *([f"Seeds in a cell: {', '.join(map(str, counts))}."] if counts else [])]
        notes += dict.fromkeys(note for board in self.boards for note in board.notes)
        for metric, columns in grouped(self.columns, lambda column: column.metric).items():
            if lacking := sorted({method for column in columns for method in column.lacking}):
                notes.append(lacking_note(metric, lacking))
        return notes

    def values(self) -> dict[str, Any]:
        rows = [
            {
                "method": line.method,
                "league": line.league,
                "cells": [
                    {"task": column.task, "metric": column.metric, "mean": None}
                    | {"best": bool(row and column.is_best(row))}
                    | (row_values(row) if row else {})
                    for column, row in zip(self.columns, line.rows, strict=True)
                ],
            }
            for line in self.lines
        ]
        columns = [{"task": c.task, "metric": c.metric} | vars(c.info) for c in self.columns]
        return self.setting | {"columns": columns, "rows": rows, "notes": self.notes}

    def flat_rows(self) -> list[dict[str, Any]]:
        """A column of means for each task and metric, and the names of those that a row wins."""
        names, flat = [f"{column.task} {column.metric}" for column in self.columns], []
        for line in self.lines:
            cells = list(zip(names, self.columns, line.rows, strict=True))
            means = {name: row.score.mean if row and row.score else None for name, _, row in cells}
            best = [name for name, column, row in cells if row and column.is_best(row)]
            notes = [f"{name}: {gap}" for name, _, row in cells if row and (gap := _gap(row))]
            absent = dict.fromkeys(c.metric for c in self.columns if line.method in c.lacking)
            notes += [lacking_note(metric, [line.method]) for metric in absent]
            if reason := self.boards[0].first.unranked_because:
                notes.append(f"Not ranked: {reason}")
            about = {"best": "; ".join(best), "notes": "; ".join(notes)}
            flat.append(
                {"method": line.method, "league": line.league} | self.setting | means | about
            )
        return flat


def pivots(records: Sequence[Record], metrics: Sequence[str]) -> list[Pivot]:
    def setting(board: Board) -> tuple[object, ...]:
        first = board.first
        overrides = sorted(map(repr, first.overrides.items()))
        return first.data == "synthetic", first.track, first.budget, first.split, *overrides

    infos = {name: metric.info() for name, metric in BUILT_IN.items()}
    infos |= {name: info for record in records for name, info in record.metric_info.items()}
    members = grouped(records, lambda record: board_key(vars(record)))
    found = []
    for boards in grouped(build_boards(records), setting).values():
        columns, times = [], Counter(board.first.task for board in boards)
        for board in boards:
            task = board.first.task + f" @{board.id}" * (times[board.first.task] > 1)
            for metric in metrics or [board.metric]:
                own = members[board_key(vars(board.first))]
                versions = build_boards(own, [metric]) if metrics else [board]
                columns += [
                    Column(task + f" @{b.id}" * (len(versions) > 1), metric, b.info, b, b.lacking)
                    for b in versions
                ]
                if not versions:
                    info, methods = infos.get(metric, MetricInfo(metric)), {r.method for r in own}
                    columns.append(Column(task, metric, info, None, tuple(methods)))
        found.append(Pivot(boards, columns))
    return found


def _cell(column: Column, row: Row | None) -> str:
    if row is None:
        return NOTHING
    text = score_text(row) + (f" ({gap})" if (gap := _gap(row)) else "")
    return Bold(text) if column.is_best(row) else text


def _gap(row: Row) -> str:
    counts = {"failed": len(row.failed), "folds missing": len(row.missing_folds)}
    return ", ".join(f"{count} {what}" for what, count in counts.items() if count)
