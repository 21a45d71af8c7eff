"""What a task is: data, a split, what a method is given, and budgets."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar

from evalbench.errors import unknown
from evalbench.hashing import digest
from evalbench.schema import changed_fields
from evalbench.tasks.budgets import BUDGET_NAMES, FEW_LABEL_BUDGETS, BudgetRule

MAX_CLASSES = 1000


class Supervision(StrEnum):
    """What a task can give and a method can need."""

    MASKS = "masks"
    UNLABELLED = "unlabelled images"


@dataclass(frozen=True, kw_only=True)
class Task:
    track: ClassVar[str]
    track_budgets: ClassVar[dict[str, BudgetRule]]
    # Left out of the protocol's hash: the data's fingerprint and the board's key cover them.
    incidental: ClassVar[frozenset[str]] = frozenset({"name", "description", "budgets"})

    name: str
    version: int = 1  # raise it whenever scores stop being comparable
    description: str = ""
    dataset: str
    budgets: dict[str, BudgetRule] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.budgets.keys() - set(BUDGET_NAMES):
            raise ValueError(unknown("budget", name, BUDGET_NAMES))

    @property
    def offers(self) -> frozenset[Supervision]:
        raise NotImplementedError

    def budget_rule(self, name: str) -> BudgetRule:
        return self.track_budgets[name].under(self.budgets.get(name, BudgetRule()))

    def protocol_hash(self, budget: str) -> str:
        """Parts two tasks of one name and version whose files say different things."""
        stated = {k: v for k, v in changed_fields(self).items() if k not in self.incidental}
        return digest(stated, changed_fields(self.budget_rule(budget)))


@dataclass(frozen=True, kw_only=True)
class FewLabelTask(Task):
    track = "few-label"
    track_budgets = FEW_LABEL_BUDGETS
    incidental = Task.incidental | {"labelled_list"}

    classes: tuple[str, ...]
    frame_size: tuple[int, int]  # images are kept and augmented at this size, then shrunk
    labels: int | None = None  # None: all there are
    person: str | None = None  # labels come from this person only; "any" lets the seed choose
    test_people: tuple[str, ...] = ()  # empty: the data set's own split
    draws: tuple[tuple[str, ...], ...] = ()  # labelled ids for the first seeds, on real data
    labelled_list: str | None = None  # a file of labelled ids or paths, one a line, for all seeds

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 2 <= len(set(self.classes)) == len(self.classes) <= MAX_CLASSES:
            raise ValueError(f"classes must be 2 to {MAX_CLASSES} different names")
        if self.labels is not None and self.labels < 1:
            raise ValueError(f"labels must be at least 1, not {self.labels}")
        BudgetRule(size=self.frame_size)

    @property
    def offers(self) -> frozenset[Supervision]:
        return frozenset({Supervision.MASKS, Supervision.UNLABELLED})


TASK_TYPES: dict[str, type[Task]] = {kind.track: kind for kind in (FewLabelTask,)}
