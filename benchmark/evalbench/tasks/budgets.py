"""Budgets fix input size, steps and the shared backbone. They count steps, never seconds."""

import math
from dataclasses import dataclass, replace

from evalbench.schema import changed_fields

BUDGET_NAMES = ("smoke", "quick", "standard", "paper")
MIN_SIDE, MAX_SIDE = 32, 2048


@dataclass(frozen=True)
class BudgetRule:
    """A budget as a task file states it. What is left out comes from the track."""

    size: tuple[int, int] | None = None
    steps: int | None = None
    epochs: int | None = None  # passes over the training set, in place of steps
    batch: int | None = None
    backbone: str | None = None
    decay: float | None = None  # the last share of training, over which the rate falls to zero
    score_size: tuple[int, int] | None = None  # resize the truth; otherwise its own size
    test_limit: int | None = None
    train_limit: int | None = None  # how many training objects are scored, for the side column

    def __post_init__(self) -> None:
        for name in ("steps", "epochs", "batch", "test_limit", "train_limit"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise ValueError(f"{name} must be at least 1, not {value}")
        for size in (self.size, self.score_size):
            if size and not MIN_SIDE <= min(size) <= max(size) <= MAX_SIDE:
                raise ValueError(f"a size must be {MIN_SIDE} to {MAX_SIDE} pixels a side")

    def under(self, other: "BudgetRule") -> "BudgetRule":
        """This rule, except where `other` says something."""
        stated = changed_fields(other)
        if stated.keys() & {"steps", "epochs"}:
            stated = {"steps": None, "epochs": None} | stated
        return replace(self, **stated)

    def resolve(self, name: str, training_samples: int) -> "Budget":
        assert self.size and self.batch
        steps = self.steps or (self.epochs or 1) * math.ceil(training_samples / self.batch)
        return Budget(name, self.size, steps, self.batch, self.backbone or "", self.decay or 0.0)


@dataclass(frozen=True)
class Budget:
    name: str
    size: tuple[int, int]
    steps: int
    batch: int
    backbone: str
    decay: float

    def rate_factor(self, fraction: float) -> float:
        """What the learning rate is multiplied by when `fraction` of training is done."""
        return min(1.0, (1 - fraction) / self.decay) if self.decay else 1.0
