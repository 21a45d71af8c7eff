"""A task of the few-label track."""

import math
from dataclasses import dataclass, replace

from evalbench.datasets.meaning.marking import MAX_CLASSES
from evalbench.supervision import Supervision
from evalbench.tasks.budgets import BudgetRule
from evalbench.tasks.task import Task

BUDGETS = {
    "smoke": BudgetRule((32, 32), steps=8, batch=2, backbone="resnet18", test_limit=16),
    "quick": BudgetRule((64, 64), steps=600, batch=4, backbone="resnet18", decay=0.25),
    "standard": BudgetRule((128, 128), steps=2400, batch=4, backbone="resnet18", decay=0.25),
    "paper": BudgetRule((320, 240), epochs=250, batch=4, backbone="resnet18"),
}
SIDE_MULTIPLE = 16  # the shared networks halve an image four times


@dataclass(frozen=True, kw_only=True)
class FewLabelTask(Task):
    track = "few-label"
    track_budgets = BUDGETS
    incidental = Task.incidental | {"labelled_list"}
    condition_keys, path_keys = ("person",), ("labelled_list",)

    classes: tuple[str, ...]
    frame_size: tuple[int, int]  # images are kept and augmented at this size, then shrunk
    labels: int | None = None  # None: all there are; of volumes, it counts cases
    person: str | None = None  # labels come from this person only; "any" lets the seed choose
    test_people: tuple[str, ...] = ()  # empty: the data set's own split
    val_people: tuple[str, ...] = ()  # beside those: for --split val, and never trained on
    folds: int | None = None  # cross-validate in place of that; the seed picks the fold
    test_share: float | None = None  # or test on about this share of the images or people
    same_scene: tuple[tuple[str, ...], ...] = ()  # images that must stay on one side
    draws: tuple[tuple[str, ...], ...] = ()  # labelled ids for the first seeds, on real data
    case_order: tuple[str, ...] = ()  # of volumes: the first `labels` are labelled at every seed
    labelled_list: str | None = None  # a file of labelled ids or paths, one a line, for all seeds

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 2 <= len(set(self.classes)) == len(self.classes) <= MAX_CLASSES:
            raise ValueError(f"classes must be 2 to {MAX_CLASSES} different names")
        if self.labels is not None and self.labels < 1:
            raise ValueError(f"labels must be at least 1, not {self.labels}")
        if self.folds is not None and (self.folds < 2 or self.test_people):
            raise ValueError("folds must be at least 2, and cannot go with test_people")
        if self.test_share is not None and not 0 < self.test_share < 1:
            raise ValueError("test_share must lie between 0 and 1")
        splits = (self.test_people, self.folds, self.test_share, self.files and self.files.test)
        if sum(map(bool, splits)) > 1:
            raise ValueError("give only one of test_people, folds, test_share and files.test")
        if self.val_people and (not self.test_people or {*self.val_people} & {*self.test_people}):
            raise ValueError("val_people needs test_people, and nobody can be in both")
        if len(set(self.case_order)) < len(self.case_order):
            raise ValueError("case_order names a case twice")
        if self.case_order and (self.folds or self.person):
            raise ValueError("case_order cannot go with folds or person")
        if self.files and len(self.files.values) not in (0, len(self.classes)):
            raise ValueError("files.values must have one entry for each class")
        BudgetRule(size=self.frame_size)

    def budget_rule(self, name: str) -> BudgetRule:
        """Unless its size is stated, `standard` has `quick`'s shape, enlarged within the frame."""
        rule = super().budget_rule(name)
        if name != "standard" or self.budgets.get(name, BudgetRule()).size:
            return rule
        quick = self.budget_rule("quick").size
        assert quick and rule.size
        room = min(frame / side for frame, side in zip(self.frame_size, quick, strict=True))
        factor = min(math.sqrt(math.prod(rule.size) / math.prod(quick)), room)
        height, width = (max(s, SIDE_MULTIPLE * int(s * factor / SIDE_MULTIPLE)) for s in quick)
        return replace(rule, size=(height, width))

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.classes

    @property
    def fold_count(self) -> int | None:
        return self.folds

    @property
    def offers(self) -> frozenset[Supervision]:
        return frozenset({Supervision.MASKS, Supervision.UNLABELLED})
