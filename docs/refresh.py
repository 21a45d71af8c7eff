"""Write the manual's figures: python docs/refresh.py

They come from `results/`, `speed.json` and `studies.json`.
In a page, what stands between `<!-- NAME WORDS -->` and `<!-- end -->` is what the function of
that name below gives for those words.
"""

import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean

from evalbench.boards.board import Board
from evalbench.boards.claims import claim_tables
from evalbench.boards.markup import markdown, markdown_grid
from evalbench.boards.report import Report
from evalbench.boards.row import Row
from evalbench.boards.statistics import estimate
from evalbench.boards.table import NOTHING, Table, board_table, with_interval, with_margin
from evalbench.timing.table import speed_tables

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(<!-- (?!end )(\w+)([^>]*) -->).*?(<!-- end -->)", re.DOTALL)


def board(task: str) -> str:
    table = board_table(_board(task))
    kept = [table.header.index(name) for name in ("Rank", "Method", "IoU", "n", "Training")]
    header, *_ = _columns([table.header], kept)
    sections = {heading: _columns(rows, kept) for heading, rows in table.sections.items()}
    return _apart(markdown_grid(replace(table, header=header, sections=sections)))


def score(task: str, method: str) -> str:
    row = _row(task, method)
    return with_margin(row.score) if row else NOTHING


def differences(tasks: str, *pairs: str) -> str:
    """Each pair is A-B."""
    names, rows = tasks.split(","), []
    points = f"{_board(names[0]).info.heading} points (95% over seeds)"
    for first, second in (pair.split("-") for pair in pairs):
        both = ((_row(task, first), _row(task, second)) for task in names)
        gaps = [with_interval(a.minus(b)) if a and b else NOTHING for a, b in both]
        rows.append([f"{first} minus {second}", *gaps])
    numeric = frozenset(range(1, len(names) + 1))
    return _apart(markdown_grid(Table("", [points, *names], {"": rows}, numeric)))


def costs(task: str, *methods: str) -> str:
    cells = [
        [
            row.label,
            with_margin(row.score),
            f"{row.mean(lambda record: record.train_seconds):.0f} s",
            f"{row.mean(lambda record: 1000 * record.predict_seconds):,.1f} ms",
        ]
        for row in filter(None, (_row(task, method) for method in methods))
    ]
    header = [f"On {task}, one core", "IoU", "Training", "A prediction"]
    return _apart(markdown_grid(Table("", header, {"": cells}, frozenset({1, 2, 3}))))


def results(tasks: str) -> str:
    """Every row of those boards, with its HD95 and its cost."""
    cells = [
        [
            row.first.task,
            row.label,
            with_margin(row.score),
            f"{row.mean(lambda record: record.metrics['hd95']):.1f}",
            str(row.score.n),
            f"{row.mean(lambda record: record.train_flops / 1e12):,.0f}",
            f"{row.mean(lambda record: record.train_seconds / 60):.1f} min",
        ]
        for task in tasks.split(",")
        for row in _board(task).rows
    ]
    header = ["Task", "Method", "Dice", "HD95", "Seeds", "TFLOP", "Training, one core"]
    return _apart(markdown_grid(Table("", header, {"": cells}, frozenset(range(2, 7)))))


def searches() -> str:
    rows = []
    for method, search in _studies()["searches"].items():
        tried = [
            f"{value:g}{' (default)' * (value == search['default'])}: {fmean(scores):.1f}"
            for value, scores in search["scores"]
        ]
        rows.append([method, search["setting"], "; ".join(tried)])
    header = ["Method", "Setting", "Each value's mean IoU"]
    return _apart(markdown_grid(Table("", header, {"": rows})))


def transfer(tested_on: str) -> str:
    return with_margin(estimate(_studies()["transfer"][tested_on]))


def claims() -> str:
    return _apart(markdown(claim_tables(_boards())))


def speed() -> str:
    return _apart(markdown(speed_tables(_speed())))


def gain(name: str) -> str:
    return next(f"{row['speedup']:.1f}x" for row in _speed() if row["name"] == name)


FIGURES = {
    one.__name__: one
    for one in (board, score, differences, costs, results, searches, transfer, claims, speed, gain)
}


def refreshed(page: Path) -> str:
    def filled(found: re.Match[str]) -> str:
        return found[1] + FIGURES[found[2]](*found[3].split()) + found[4]

    return BLOCK.sub(filled, page.read_text(encoding="utf-8"))


def pages() -> list[Path]:
    return [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


@cache
def _boards() -> list[Board]:
    return Report.of(ROOT / "results", reference=False).boards


def _boards_of(name: str) -> list[Board]:
    """`name` is TASK, at the quick budget, or TASK/BUDGET."""
    task, _, budget = name.partition("/")
    return [b for b in _boards() if (b.first.task, b.first.budget) == (task, budget or "quick")]


def _board(task: str) -> Board:
    return _boards_of(task)[0]


def _row(task: str, method: str) -> Row | None:
    return next((row for b in _boards_of(task) for row in b.rows if row.label == method), None)


def _speed() -> list[dict]:
    return json.loads((ROOT / "docs/speed.json").read_bytes())


def _studies() -> dict:
    return json.loads((ROOT / "docs/studies.json").read_bytes())


def _columns(rows: list[list[str]], kept: list[int]) -> list[list[str]]:
    return [[row[column] for column in kept] for row in rows]


def _apart(text: str) -> str:
    return f"\n\n{text.strip()}\n\n"


if __name__ == "__main__":
    for one in pages():
        one.write_text(refreshed(one), encoding="utf-8", newline="\n")
