"""What differs between tracks: which images a task takes, how it is prepared, how it is scored."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from evalbench.arrays import Size
from evalbench.data import folder
from evalbench.data.cache import Dataset
from evalbench.data.catalogue import find_source
from evalbench.data.samples import Listing
from evalbench.progress import Progress
from evalbench.runs.spec import RunSpec
from evalbench.scoring.evaluation import Evaluation
from evalbench.scoring.instances import InstanceScorer
from evalbench.scoring.picture import Example
from evalbench.scoring.semantic import SemanticScorer
from evalbench.tasks.budgets import BudgetRule
from evalbench.tasks.few_label import FewLabelProblem
from evalbench.tasks.objects import select_images
from evalbench.tasks.problem import Problem
from evalbench.tasks.prompted import PromptProblem
from evalbench.tasks.task import FewLabelTask, PromptTask, Supervision, Task


class Scorer(Protocol):
    curve_shares: tuple[float, ...]  # of training, after which `score` is called

    def score(self) -> float:
        """The headline alone, for the learning curve."""

    def evaluate(self) -> Evaluation: ...

    def example(self, row: int) -> Example:
        """The picture of one of the evaluation's samples."""


def listing_of(task: Task, place: Path | None) -> Listing:
    """`place` is what `plan.locate` found."""
    if task.files:
        listing = folder.list_samples(task.name, task.files, getattr(task, "classes", ()))
    else:
        listing = find_source(task.dataset).listing(place)
    return select_images(task, listing) if isinstance(task, PromptTask) else listing


def stored_size(task: Task, rule: BudgetRule) -> Size | None:
    """The size at which images are cached; None for their own."""
    if not (isinstance(task, FewLabelTask) and rule.size):
        return None
    return max(task.frame_size[0], rule.size[0]), max(task.frame_size[1], rule.size[1])


def prepare(
    task: Task, dataset: Dataset, rule: BudgetRule, spec: RunSpec, progress: Progress
) -> Problem:
    if isinstance(task, PromptTask):
        return PromptProblem(task, dataset, rule, spec.seed, spec.split, progress)
    assert isinstance(task, FewLabelTask)
    return FewLabelProblem(task, dataset, rule, spec.seed, spec.split)


def scorer(
    problem: Problem, needs: frozenset[Supervision], predict: Callable[[Any], Any], threshold: float
) -> Scorer:
    if isinstance(problem, PromptProblem):
        return InstanceScorer(problem, needs, predict, threshold)
    assert isinstance(problem, FewLabelProblem)
    return SemanticScorer(problem, predict)
