"""Everything that `leaderboard` can show about a set of records."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evalbench.boards.board import Board, build_boards, lacking_note
from evalbench.boards.claims import claim_tables
from evalbench.boards.compare import compare
from evalbench.boards.paper_tables import class_table, paper_tables, slice_table
from evalbench.boards.pivot import Pivot, pivots
from evalbench.boards.plain import board_values, flat_rows
from evalbench.boards.privacy import without_paths
from evalbench.boards.standing import standing_tables
from evalbench.boards.table import LEGEND, Table, board_table
from evalbench.errors import UserError, unknown
from evalbench.files import csv_text
from evalbench.hashing import natural
from evalbench.machine import no_garbage_collection
from evalbench.metrics.registry import IOU, find_metric, is_file, metric_names
from evalbench.runs.collection import Collection, collect
from evalbench.tasks.registry import built_in_tasks, find_task

FORMATS = ("table", "md", "csv", "json", "latex", "html")


@dataclass(frozen=True)
class Report:
    boards: list[Board]
    found: Collection
    view: str | None = None
    metrics: tuple[str, ...] = ()  # in place of each task's own
    pivot: bool = False  # methods by tasks, in place of the boards

    @classmethod
    @no_garbage_collection()  # which would double the time of a large board
    def of(
        cls,
        runs: Path,
        tasks: str = "*",
        reference: bool = True,
        metrics: Sequence[str] = (),
        pivot: bool = False,
    ) -> "Report":
        view = None
        if tasks.lower() in built_in_tasks() or tasks.lower().endswith(".toml"):
            task = find_task(tasks)
            tasks, view = task.trained_as, task.view
        found = collect(runs, tasks, reference)
        names = tuple(dict.fromkeys(_metric_name(metric, found) for metric in metrics))
        report = cls(build_boards(found.records, names), found, view, names, pivot)
        if found.records and not report.boards:
            raise UserError("\n".join(report.absent))
        return report

    @property
    def absent(self) -> list[str]:
        """For each metric, the tasks that have runs but no board by it."""
        tasks, notes = {record.task for record in self.found.records}, []
        for metric in self.metrics:
            shown = {board.first.task for board in self.boards if board.metric == metric}
            if lacking := sorted(tasks - shown, key=natural):
                notes.append(lacking_note(metric, lacking))
        return notes

    @property
    def warnings(self) -> list[str]:
        return self.found.damaged + ([] if self.pivot else self.absent)  # a pivot has its own notes

    def compare(self, first: str, second: str, by: str | None) -> list[dict[str, Any]]:
        first, second = (Path(n).stem if n.endswith(".py") else n for n in (first, second))
        asked = {name.lower().partition("[")[0].partition("@")[0] for name in (first, second)}
        try:
            return compare(self.boards, first, second, by or self.view)
        except UserError as error:
            notes = [
                lacking_note(board.metric, lacking)
                for board in self.boards
                if (lacking := [method for method in board.lacking if method.lower() in asked])
            ]
            raise UserError("\n".join(dict.fromkeys(notes)) or str(error)) from None

    def flat_rows(self, with_reported: bool = False) -> list[dict[str, Any]]:
        if self.pivot:
            return [row for one in self._pivots() for row in one.flat_rows()]
        return flat_rows(self.boards, with_reported)

    def legend(self, claims: bool = False) -> str:
        return "" if claims or self.pivot else LEGEND

    def tables(self, papers: bool = False, claims: bool = False) -> list[Table]:
        self._require_one_view(papers, claims)
        if self.pivot:
            return [one.table() for one in self._pivots()]
        if papers or claims:
            own = paper_tables(self.boards) if papers else []
            return own + (claim_tables(self.boards) if claims else [])
        if self.view:
            return [t for b in self.boards for t in (slice_table(b, self.view), class_table(b))]
        return [*map(board_table, self.boards), *standing_tables(self.boards, self.found.reference)]

    def text(
        self, file_format: str, papers: bool = False, pictures: bool = False, claims: bool = False
    ) -> str:
        """In any of these formats it may be published, so it holds no local path."""
        return self.published()._text(file_format, papers, pictures, claims)

    def published(self) -> "Report":
        records = [without_paths(record) for record in self.found.records]
        if records == self.found.records:
            return self
        found = replace(self.found, records=records)
        return replace(self, boards=build_boards(records, self.metrics), found=found)

    def _pivots(self) -> list[Pivot]:
        return pivots(self.found.records, self.metrics)

    def _require_one_view(self, papers: bool, claims: bool) -> None:
        if (papers or claims) and (self.pivot or set(self.metrics) - {IOU.name}):
            raise UserError(
                "The papers' tables and claims are in IoU. Leave out --pivot and --metric."
            )

    def _text(self, file_format: str, papers: bool, pictures: bool, claims: bool) -> str:
        from evalbench.boards import markup

        self._require_one_view(papers, claims)
        if claims and file_format in ("json", "csv"):
            raise UserError("The claims come as a table, md, latex or html.")
        if file_format == "json":
            values = (
                map(Pivot.values, self._pivots()) if self.pivot else map(board_values, self.boards)
            )
            return json.dumps(list(values), indent=1) + "\n"
        if file_format == "csv":
            return csv_text(self.flat_rows(with_reported=True))
        if file_format == "html":
            from evalbench.boards.site import render_site, render_tables

            if self.pivot:
                return render_tables(self.tables())
            return render_site(self.boards, self.found, pictures)
        if file_format not in ("md", "latex"):
            raise UserError(unknown("format", file_format, FORMATS))
        write = markup.markdown if file_format == "md" else markup.latex
        return write(self.tables(papers, claims), self.legend(claims))


def _metric_name(reference: str, found: Collection) -> str:
    """A metric that records hold need not be installed."""
    if is_file(reference):
        return find_metric(reference).name
    held = {name for record in found.records for name in record.metric_info}
    if reference.lower() not in held and reference.lower() not in metric_names():
        raise UserError(unknown("metric", reference, sorted({*held, *metric_names()})))
    return reference.lower()
