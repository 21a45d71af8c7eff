"""A track: one way of giving a method human effort. Imports nothing heavy."""

from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from evalbench.errors import UserError
from evalbench.source import find_plug_in, package_hash, registered
from evalbench.tasks.budgets import BudgetRule
from evalbench.tasks.task import Task

if TYPE_CHECKING:
    from evalbench.arrays import Size
    from evalbench.boards.board import Board
    from evalbench.boards.charts import Chart
    from evalbench.boards.family import Family
    from evalbench.boards.table import Table
    from evalbench.datasets.cache import Dataset
    from evalbench.datasets.samples import Listing
    from evalbench.inference.export import Exported
    from evalbench.inference.predict import Prediction
    from evalbench.inference.trained import Trained
    from evalbench.owned import Staging
    from evalbench.progress import Progress
    from evalbench.tasks.drafting import Draft
    from evalbench.tasks.problem import Problem, Split

TaskT = TypeVar("TaskT", bound=Task)
BUILT_IN = {
    "few-label": "evalbench.tracks.few_label:TRACK",
    "prompt": "evalbench.tracks.prompt:TRACK",
}


class Track(Generic[TaskT]):
    """All that the rest of the suite may ask of a track. Only `task_type` and `problem` are needed.

    Listing tasks loads every track, so methods import what is heavy when they are called.
    `source.Lazy` does that for one that is a function of another module.
    """

    task_type: type[TaskT]
    trial_task = ""  # on whose generated data `check` tries a method
    timed_task = ""  # likewise, for `speed`
    samples, groups = "images", "people"  # what is scored, and the independent groups of those
    seeds_share_data = False  # whether every seed has the same labels and the same test set

    def problem(
        self,
        task: TaskT,
        dataset: "Dataset",
        rule: BudgetRule,
        seed: int,
        split: "Split",
        progress: "Progress",
    ) -> "Problem[Any]":
        """The split and the draw of one seed."""
        raise NotImplementedError

    def select(self, task: TaskT, listing: "Listing") -> "Listing":
        """The part of a data set that the task uses."""
        return listing

    def stored_size(self, task: TaskT, rule: BudgetRule) -> "Size | None":
        """The size at which images are cached; None for their own."""
        return None

    def draft(self, draft: "Draft") -> None:
        """For `new task`: add what the user's files say about the task."""
        raise UserError(f"new task cannot write a task of the {self.task_type.track} track.")

    def prediction(
        self, model: "Trained", inputs: dict[str, Path], prompts: Path | None, progress: "Progress"
    ) -> "Prediction":
        """For `predict`: which of the `inputs` get a mask, and the work that makes them."""
        raise UserError(f"predict cannot use a run of the {model.record.track} track.")

    def export(
        self, exact: "Trained", usual: "Trained", file: Path, staging: "Staging"
    ) -> "Exported":
        """Write the `exact` model, in float32, as ONNX, and compare it with the `usual` one."""
        raise UserError(f"A run of the {exact.record.track} track cannot be exported.")

    def charts(self, family: "Family") -> "Iterable[Chart]":
        return ()

    def paper_tables(self, family: "Family") -> "Iterable[Table]":
        return ()

    def boards_in_standing(self, boards: "list[Board]") -> "list[Board]":
        return boards


def find_track(name: str) -> Track[Any]:
    """A built-in track, or one that a package registers under `evalbench.tracks`."""
    target = BUILT_IN.get(name) or find_plug_in("track", name, BUILT_IN).value
    track: Track[Any] = resolve_name(target)
    return track


def track_code(name: str) -> str:
    """The hash of a package's track. The suite's own hash covers the built-in ones."""
    return "" if name in BUILT_IN else package_hash(type(find_track(name)).__module__)


def track_of_record(name: str) -> Track[Any]:
    """A record from elsewhere may be of a track that is not installed. It still has a board."""
    return find_track(name) if name in BUILT_IN or name.lower() in registered("track") else Track()
