"""The prompt track: a cheap hint for each object, such as gaze or extreme points."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalbench.source import Lazy
from evalbench.tasks.budgets import BudgetRule
from evalbench.tasks.track import Track
from evalbench.tracks.prompt.task import PromptTask

if TYPE_CHECKING:
    from evalbench.boards.board import Board
    from evalbench.datasets.cache import Dataset
    from evalbench.progress import Progress
    from evalbench.tasks.problem import Split
    from evalbench.tracks.prompt.problem import PromptProblem


class PromptTrack(Track[PromptTask]):
    task_type = PromptTask
    trial_task, timed_task = "cellpose", "pascal-mini"
    samples, groups = "objects", "images"
    seeds_share_data = True

    select = Lazy(f"{__name__}.objects:select_images")
    draft = Lazy(f"{__name__}.drafting:complete")
    prediction = Lazy(f"{__name__}.predicting:prediction")
    export = Lazy(f"{__name__}.export:export")
    charts = Lazy(f"{__name__}.charts:charts")
    paper_tables = Lazy(f"{__name__}.paper_tables:paper_tables")

    def problem(
        self,
        task: PromptTask,
        dataset: Dataset,
        rule: BudgetRule,
        seed: int,
        split: Split,
        progress: Progress,
    ) -> PromptProblem:
        from evalbench.tracks.prompt.problem import PromptProblem

        return PromptProblem(task, dataset, rule, seed, split, progress)

    def boards_in_standing(self, boards: list[Board]) -> list[Board]:
        """`pascal-person` and its like are scored on `pascal`'s objects, which count once."""
        firsts = [board.first for board in boards]
        return [
            board
            for board, own in zip(boards, firsts, strict=True)
            if not any(
                own.dataset == r.dataset and own.task.startswith(f"{r.task}-") for r in firsts
            )
        ]


TRACK = PromptTrack()
