"""The few-label track: some masks, and a pool of unlabelled images."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalbench.source import Lazy
from evalbench.tasks.budgets import BudgetRule
from evalbench.tasks.track import Track
from evalbench.tracks.few_label.task import FewLabelTask

if TYPE_CHECKING:
    from evalbench.arrays import Size
    from evalbench.datasets.cache import Dataset
    from evalbench.progress import Progress
    from evalbench.tasks.problem import Split
    from evalbench.tracks.few_label.problem import FewLabelProblem


class FewLabelTrack(Track[FewLabelTask]):
    task_type = FewLabelTask
    trial_task, timed_task = "inp-4", "openeds-48"

    draft = Lazy(f"{__name__}.drafting:complete")
    prediction = Lazy(f"{__name__}.predicting:prediction")
    export = Lazy(f"{__name__}.export:export")
    charts = Lazy(f"{__name__}.charts:charts")
    paper_tables = Lazy(f"{__name__}.paper_tables:paper_tables")

    def problem(
        self,
        task: FewLabelTask,
        dataset: Dataset,
        rule: BudgetRule,
        seed: int,
        split: Split,
        progress: Progress,
    ) -> FewLabelProblem:
        from evalbench.tracks.few_label.problem import FewLabelProblem

        return FewLabelProblem(task, dataset, rule, seed, split)

    def stored_size(self, task: FewLabelTask, rule: BudgetRule) -> Size:
        height, width = map(max, task.frame_size, rule.size or task.frame_size)
        return height, width


TRACK = FewLabelTrack()
