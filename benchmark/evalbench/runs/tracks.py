"""The two things that differ between tracks: how a task is prepared, and how it is scored."""

from collections.abc import Callable
from typing import Any, Protocol

from evalbench.data import cache
from evalbench.data.samples import Listing
from evalbench.progress import Progress
from evalbench.runs.spec import RunSpec
from evalbench.scoring.evaluation import Evaluation
from evalbench.scoring.picture import Example
from evalbench.scoring.semantic import SemanticScorer
from evalbench.tasks.budgets import BudgetRule
from evalbench.tasks.few_label import FewLabelProblem
from evalbench.tasks.problem import Problem
from evalbench.tasks.task import FewLabelTask, Supervision, Task


class Scorer(Protocol):
    def score(self) -> float:
        """The headline alone, for the learning curve."""

    def evaluate(self) -> Evaluation: ...

    def example(self, row: int) -> Example:
        """The picture of one of the evaluation's samples."""


def prepare(
    task: Task, listing: Listing, rule: BudgetRule, spec: RunSpec, progress: Progress
) -> Problem:
    assert isinstance(task, FewLabelTask) and rule.size
    frame = (max(task.frame_size[0], rule.size[0]), max(task.frame_size[1], rule.size[1]))
    return FewLabelProblem(task, cache.load(listing, frame, progress), rule, spec.seed, spec.split)


def scorer(
    problem: Problem, needs: frozenset[Supervision], predict: Callable[[Any], Any]
) -> Scorer:
    assert isinstance(problem, FewLabelProblem)
    return SemanticScorer(problem, predict)
