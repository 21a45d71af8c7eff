"""The papers' claims against the records. Generated data and simulated gaze decide none."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from statistics import fmean
from typing import Literal

from evalbench import schema
from evalbench.boards.board import Board, grouped
from evalbench.boards.row import Measure, Row, headline, in_slice
from evalbench.boards.statistics import Estimate, estimate
from evalbench.boards.table import Table, with_interval

TERM = re.compile(r"(?:^|([+-]) )(\w+) on (\S+)(?: \[(\w+)(?:: ([^]]+))?\])?")
LEVEL_POINTS = 2.0  # of IoU; a smaller difference counts as none
HOLDS, FAILS, UNDECIDED = "holds", "does not hold", "cannot be told here"


@dataclass(frozen=True)
class Claim:
    claim: str
    paper: str
    difference: str
    on: tuple[tuple[str, ...], ...]
    expect: Literal["above", "not below", "level"] = "above"


@dataclass(frozen=True)
class Evidence:
    """One of a claim's differences, at one budget and on one kind of data."""

    difference: str
    budget: str
    value: Estimate
    stand_in: str  # what is generated about it, if anything

    def verdict(self, expect: str) -> str:
        if self.stand_in:
            return f"none: {self.stand_in}"
        if self.value.interval is None:
            return UNDECIDED
        floor = 0 if expect == "above" else -LEVEL_POINTS
        ceiling = LEVEL_POINTS if expect == "level" else float("inf")
        low, high = self.value.interval
        if high < floor or low > ceiling:
            return FAILS
        return HOLDS if floor < low and high < ceiling else UNDECIDED


def claim_tables(boards: list[Board]) -> list[Table]:
    """An overview, then the evidence for each claim that has any."""
    file = files("evalbench_baselines") / "claims.toml"
    claims = schema.load(tuple[Claim, ...], tomllib.loads(file.read_text("utf-8"))["claims"], file)
    ranked = [board for board in boards if not board.first.unranked_because]
    settings = grouped(ranked, lambda board: (board.first.data == "synthetic", board.first.budget))
    overview, details = [], []
    for claim in claims:
        found = [
            evidence
            for setting in sorted(settings)
            for blanks in claim.on
            for evidence in _measured(claim.difference.format(*blanks), settings[setting])
        ]
        overview.append([claim.claim, claim.paper, _overall(claim, found)])
        details += [_evidence_table(claim, found)] if found else []
    return [Table("Verdicts", ["Claim", "The paper", "Here"], {"": overview}), *details]


def _measured(difference: str, boards: list[Board]) -> Iterator[Evidence]:
    """Seed by seed, if every term has a run. A row with a failed seed is not averaged."""
    terms: list[dict[int, float]] = []
    used: list[Row] = []
    for sign, method, task, kind, name in TERM.findall(difference):
        rows = [r for b in boards if b.first.task == task for r in b.rows if r.label == method]
        if not rows or (row := max(rows, key=lambda row: row.finished)).failed:
            return
        values = row.values(_measure(kind, name))
        terms.append({seed: -value if sign == "-" else value for seed, value in values.items()})
        used.append(row)
    if seeds := sorted(set.intersection(*map(set, terms))):
        value = estimate([sum(term[seed] for term in terms) for seed in seeds])
        yield Evidence(difference, used[0].first.budget, value, _stand_in(used))


def _measure(kind: str, name: str) -> Measure:
    if name:
        return in_slice(kind, name)
    if kind:
        return lambda record: (
            fmean(record.slices[kind].values()) if record.slices.get(kind) else None
        )
    return headline


def _stand_in(rows: list[Row]) -> str:
    if rows[0].first.data == "synthetic":
        return "synthetic data"
    simulated = any(str(row.first.prompt) == "simulated gaze" for row in rows)
    return "simulated gaze" if simulated else ""


def _overall(claim: Claim, found: list[Evidence]) -> str:
    real = [one for one in found if not one.stand_in]
    if not real:
        reason = f"only {found[0].stand_in}, which tests our generator" if found else "no runs"
        return f"{UNDECIDED}: {reason}"
    verdicts = {one.verdict(claim.expect) for one in real}
    figures = "; ".join(with_interval(one.value) for one in real)
    if len(verdicts) > 1:
        why = "the tasks disagree" if verdicts >= {HOLDS, FAILS} else "only some tasks resolve it"
        return f"{UNDECIDED}, since {why}: {figures}"
    why = ", with so few seeds" if UNDECIDED in verdicts else ""
    return f"{next(iter(verdicts))}{why}: {figures}"


def _evidence_table(claim: Claim, found: list[Evidence]) -> Table:
    rows = [
        [e.difference, e.budget, with_interval(e.value), str(e.value.n), e.verdict(claim.expect)]
        for e in found
    ]
    header = ["Difference", "Budget", "IoU points (95%)", "n", "Verdict"]
    return Table(claim.claim, header, {"": rows}, frozenset({2, 3}), [f"The paper: {claim.paper}."])
