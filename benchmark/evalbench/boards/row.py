"""One version of one method with one set of settings, over its seeds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from evalbench.boards.statistics import Estimate, estimate, t_margin
from evalbench.hashing import digest
from evalbench.runs.record import Record, describe_settings, seeds_agree

Measure = Callable[[Record], float | None]
Version = tuple[str, str, str]


def headline(record: Record) -> float | None:
    return record.score


def variant_name(record: Record) -> str:
    changes = record.changed_settings | (
        {"engine": record.engine} if record.engine != "tuned" else {}
    )
    return f"{record.method}[{describe_settings(changes)}]" if changes else record.method


def in_slice(kind: str, name: str) -> Measure:
    return lambda record: record.slices.get(kind, {}).get(name)


def version_of(record: Record) -> Version:
    return variant_name(record), record.method_code, record.suite_code


def version_labels(finished: dict[Version, str]) -> dict[Version, str]:
    """The newest version of a method bears its plain name; the others add a hash."""
    newest = {version[0]: version for version in sorted(finished, key=finished.__getitem__)}
    return {v: v[0] if newest[v[0]] == v else f"{v[0]}@{digest(v[1:])[:6]}" for v in finished}


@dataclass(eq=False)
class Row:
    label: str
    records: list[Record]  # one a seed, failed ones too
    rank: int | None = None  # the best that it may have
    worst_rank: int | None = None

    @property
    def tied(self) -> bool:
        return self.rank != self.worst_rank

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def league(self) -> str:
        """Ranks are given only within a league."""
        start = "pretrained" if self.first.pretrained else "from scratch"
        return f"{self.first.prompt}, {start}" if self.first.prompt else start

    @property
    def failed(self) -> list[Record]:
        return [record for record in self.records if record.error is not None]

    @cached_property
    def is_constant(self) -> bool:
        return seeds_agree(self.first.random, self.first.track, self.first.split)

    @cached_property
    def score(self) -> Estimate | None:
        return self.average(headline)

    @cached_property
    def scores(self) -> dict[int, float]:
        return {record.seed: record.score for record in self.records if record.score is not None}

    @property
    def finished(self) -> str:
        return max(record.finished for record in self.records)

    def values(self, measure: Measure = headline) -> dict[int, float]:
        if measure is headline:
            return self.scores
        finished = (record for record in self.records if record.error is None)
        return {r.seed: value for r in finished if (value := measure(r)) is not None}

    def average(self, measure: Measure) -> Estimate | None:
        values = list(self.values(measure).values())
        return estimate(values) if values else None

    def mean(self, measure: Measure) -> float | None:
        values = self.values(measure).values()
        return sum(values) / len(values) if values else None

    @property
    def test_margin(self) -> float | None:
        """How far the score might move with other test people or images, at 95%."""
        error = self.mean(lambda record: record.test_standard_error)
        groups = max(record.test_groups for record in self.records)
        return None if error is None or groups < 2 else t_margin(error, groups)

    def minus(self, other: "Row", measure: Measure = headline) -> Estimate | None:
        """The difference, paired over the seeds that both have."""
        ours, theirs = self.values(measure), other.values(measure)
        if not (ours and theirs):
            return None
        if self.is_constant:
            ours = dict.fromkeys(theirs, next(iter(ours.values())))
        elif other.is_constant:
            theirs = dict.fromkeys(ours, next(iter(theirs.values())))
        gaps = [ours[seed] - theirs[seed] for seed in sorted(ours.keys() & theirs.keys())]
        if self.is_constant and other.is_constant:
            return Estimate(gaps[0], 1, p_value=float(gaps[0] == 0))
        return estimate(gaps) if gaps else None

    @property
    def notes(self) -> list[str]:
        notes = [f"seed {record.seed} failed: {record.error}" for record in self.failed]
        if self.label != variant_name(self.first):
            notes.append("earlier version of the code")
        if self.tied:
            notes.append("not resolved at this n")
        if self.first.prompt and self.first.prompt.detail:
            notes.append(self.first.prompt.detail)
        if self.is_constant:
            notes.append("no randomness")
        return notes
