"""A folder of recordings for one task, with a task file that uses them."""

from dataclasses import dataclass, replace
from pathlib import Path

from evalbench.data import cache
from evalbench.data.cache import Dataset
from evalbench.errors import UserError
from evalbench.files import relative_path, write_atomically
from evalbench.progress import Progress
from evalbench.runs import tracks
from evalbench.runs.gaze_jobs import find_prompt_task
from evalbench.runs.plan import locate
from evalbench.tasks.objects import Object, list_objects
from evalbench.tasks.task import PromptTask
from evalbench.toml_files import toml_lines

TASK_FILE = "task.toml"


@dataclass(frozen=True)
class Stimuli:
    """A task's images and objects, whatever recordings it already has."""

    name: str  # as the user gave it
    task: PromptTask
    dataset: Dataset
    objects: list[Object]

    @classmethod
    def of(cls, name: str, data: str | None, progress: Progress) -> "Stimuli":
        task = replace(find_prompt_task(name), recordings=None)
        dataset = cache.load(tracks.listing_of(task, locate(task, data)), None, progress)
        return cls(name, task, dataset, list_objects(task, dataset))

    def write_task(self, folder: Path, style: str | None = None) -> Path:
        """The task that takes its prompts from `folder`. One that is there already stays."""
        file = folder / TASK_FILE
        if file.exists():
            if style and find_prompt_task(str(file)).viewing.style != style:
                raise UserError(f"{folder} holds viewings of another style. Choose another --out.")
            return file
        base = self.name
        if ".toml" in base.lower():
            base = relative_path(base, folder)
        values = {
            "format": 1,
            "name": f"{self.task.name}-recorded",
            "extends": base,
            "recordings": ".",
        }
        if style not in (None, self.task.viewing.style):
            values["viewing.style"] = style
        write_atomically(file, toml_lines(values))
        return file
