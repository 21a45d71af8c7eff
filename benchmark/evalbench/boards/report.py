"""Everything that `leaderboard` can show about a set of records."""

import json
from dataclasses import dataclass
from pathlib import Path

from evalbench.boards.board import Board, build_boards
from evalbench.boards.paper_tables import class_table, paper_tables, slice_table
from evalbench.boards.plain import board_values, flat_rows
from evalbench.boards.standing import standing_table, standings
from evalbench.boards.table import LEGEND, Table, board_table
from evalbench.errors import UserError, unknown
from evalbench.files import csv_text
from evalbench.runs.collection import Collection, collect
from evalbench.tasks.registry import built_in_tasks, find_task

FORMATS = ("table", "md", "csv", "json", "latex", "html")


@dataclass(frozen=True)
class Report:
    boards: list[Board]
    found: Collection
    view: str | None = None

    @classmethod
    def of(cls, runs: Path, tasks: str = "*", reference: bool = True) -> "Report":
        view = None
        if tasks.lower() in built_in_tasks() or tasks.lower().endswith(".toml"):
            task = find_task(tasks)
            tasks, view = task.trained_as, task.view
        found = collect(runs, tasks, reference)
        return cls(build_boards(found.records), found, view)

    def tables(self, papers: bool = False) -> list[Table]:
        if papers:
            return paper_tables(self.boards)
        if self.view:
            return [t for b in self.boards for t in (slice_table(b, self.view), class_table(b))]
        overall = [standing_table(one) for one in standings(self.boards) if len(one.tasks) > 1]
        return [*map(board_table, self.boards), *overall]

    def text(self, file_format: str, papers: bool = False, pictures: bool = True) -> str:
        from evalbench.boards import markup

        if file_format == "json":
            return json.dumps([board_values(board) for board in self.boards], indent=1) + "\n"
        if file_format == "csv":
            return csv_text(flat_rows(self.boards, with_reported=True))
        if file_format == "html":
            from evalbench.boards.site import render_site

            return render_site(self.boards, self.found, pictures)
        if file_format not in ("md", "latex"):
            raise UserError(unknown("format", file_format, FORMATS))
        write = markup.markdown if file_format == "md" else markup.latex
        return write(self.tables(papers), LEGEND)
