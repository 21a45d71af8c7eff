"""The overall standing of a track. It counts only methods that have every task."""

from dataclasses import dataclass, replace
from statistics import fmean

from evalbench.boards.board import Board, by_version, give_ranks, grouped
from evalbench.boards.row import Row
from evalbench.boards.table import NOTHING, Table, rank_text, with_margin
from evalbench.errors import some


@dataclass(frozen=True)
class Standing:
    title: str
    tasks: list[str]
    leagues: dict[str, list[Row]]  # each seed's score is its mean over the tasks
    lacking: dict[str, list[str]]


def standing_tables(boards: list[Board]) -> list[Table]:
    ranked = [board for board in boards if not board.first.unranked_because]
    groups = grouped(ranked, lambda b: (b.first.track, b.first.budget, b.first.data == "synthetic"))
    standings = [
        _standing(f"{track} track · {budget} · {'synthetic' if made else 'real'} images", members)
        for (track, budget, made), group in sorted(groups.items(), key=lambda g: g[0][::-1])
        if len(members := _without_variants(group) if track == "prompt" else group) > 1
    ]
    return [_table(standing) for standing in standings]


def _without_variants(boards: list[Board]) -> list[Board]:
    """`pascal-person` and its like are scored on `pascal`'s objects, which should count once."""
    firsts = [board.first for board in boards]
    return [
        board
        for board, own in zip(boards, firsts, strict=True)
        if not any(own.dataset == r.dataset and own.task.startswith(f"{r.task}-") for r in firsts)
    ]


def _table(standing: Standing) -> Table:
    sections = {
        league: [
            [rank_text(row), row.label, with_margin(row.score), str(len(row.records)), ""]
            for row in rows
        ]
        for league, rows in standing.leagues.items()
    }
    if standing.lacking:
        sections["not counted"] = [
            [NOTHING, label, NOTHING, NOTHING, f"lacks {some(tasks)}"]
            for label, tasks in standing.lacking.items()
        ]
    header, note = ["Rank", "Method", "Mean IoU", "n", "Notes"], f"Over {some(standing.tasks, 12)}"
    return Table(f"Overall: {standing.title}", header, sections, frozenset({2, 3}), [note])


def _standing(title: str, boards: list[Board]) -> Standing:
    overall, lacking = [], {}
    for label, rows in by_version(boards).items():
        absent = [b.first.task for b in boards if b.id not in rows or rows[b.id].failed]
        seeds = set.intersection(*(set(row.scores) for row in rows.values()))
        if absent or not seeds:
            lacking[label] = absent or ["a seed common to all tasks"]
            continue
        first = next(iter(rows.values())).first
        if prompt := first.prompt:
            sources = sorted({row.first.prompt.source for row in rows.values() if row.first.prompt})
            first = replace(first, prompt=replace(prompt, source=" and ".join(sources)))
        means = {seed: fmean(row.scores[seed] for row in rows.values()) for seed in sorted(seeds)}
        overall.append(
            Row(label, [replace(first, seed=s, score=mean) for s, mean in means.items()])
        )
    overall.sort(key=lambda row: (row.league, -fmean(row.scores.values())))
    leagues = grouped(overall, lambda row: row.league)
    for league in leagues.values():
        give_ranks(league)
    return Standing(title, [board.first.task for board in boards], leagues, lacking)
