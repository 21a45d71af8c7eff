"""Records into boards. Like is ranked with like, and a gap must be resolved to part two ranks."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from evalbench.boards.row import Row, Version, version_labels, version_of
from evalbench.boards.statistics import ALPHA, holm
from evalbench.hashing import digest, natural
from evalbench.runs.record import Record

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True)
class Board:
    """One task version, one budget and one data fingerprint."""

    id: str
    rows: list[Row]  # league by league, best first

    @property
    def first(self) -> Record:
        return self.rows[0].first

    @property
    def leagues(self) -> dict[str, list[Row]]:
        return grouped(self.rows, lambda row: row.league)

    @property
    def title(self) -> str:
        first = self.first
        data = "synthetic data" if first.data == "synthetic" else f"{first.data} data"
        return f"{first.task} · {first.budget} · {data}"

    @property
    def subtitle(self) -> str:
        first = self.first
        return f"Task version {first.task_version}, data {first.data_fingerprint[:8]}"

    @property
    def notes(self) -> list[str]:
        reason = self.first.unranked_because
        stated = dict.fromkeys(note for row in self.rows for note in row.first.notes)
        return [*([f"Not ranked: {reason}"] if reason else []), *stated]


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def build_boards(records: Iterable[Record]) -> list[Board]:
    groups = grouped(records, _board_key)
    order = sorted(groups, key=lambda key: (natural(key[0]), key))
    return [Board(digest(key)[:8], _rows(groups[key])) for key in order]


def _board_key(r: Record) -> tuple[str, ...]:
    departures = json.dumps(r.departures, sort_keys=True) if r.departures else ""
    versions = (str(r.task_version), r.protocol_hash, r.data_fingerprint)
    return r.task, r.budget, r.data, r.split, departures, *versions


def by_version(boards: Iterable[Board]) -> dict[str, dict[str, Row]]:
    """For each version of each method, its row on each board that has one, by the board's id."""
    found: dict[Version, dict[str, Row]] = defaultdict(dict)
    for board in boards:
        for row in board.rows:
            found[version_of(row.first)][board.id] = row
    labels = version_labels(
        {v: max(r.finished for r in rows.values()) for v, rows in found.items()}
    )
    return {labels[version]: rows for version, rows in found.items()}


def _rows(records: list[Record]) -> list[Row]:
    groups = grouped(sorted(records, key=lambda record: record.finished), version_of)
    labels = version_labels({version: members[-1].finished for version, members in groups.items()})
    rows = []
    for version in sorted(groups):
        latest = {record.seed: record for record in groups[version]}
        rows.append(Row(labels[version], [latest[seed] for seed in sorted(latest)]))
    rows.sort(key=lambda row: (row.league, -row.score.mean if row.score else 1))
    if not records[0].unranked_because:
        for league in grouped(rows, lambda row: row.league).values():
            give_ranks(league)
    return rows


def give_ranks(rows: list[Row]) -> None:
    """`rows` come best first. Each may rank anywhere between those that beat it and that it beats.

    Tiers would not do: a noisy row is level with both the best and the worst.
    """
    ranked = [r for r in rows if r.score and not r.failed and (r.score.n > 1 or r.is_constant)]
    defeats: Counter[Row] = Counter()
    for place, row in enumerate(ranked, 1):
        gaps = [row.minus(other) for other in ranked[place:]]
        raw = [g.p_value if g and g.p_value is not None and g.mean > 0 else 1.0 for g in gaps]
        beaten = [other for other, p in zip(ranked[place:], holm(raw), strict=True) if p < ALPHA]
        defeats.update(beaten)
        row.rank, row.worst_rank = 1 + defeats[row], len(ranked) - len(beaten)
