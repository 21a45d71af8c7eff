"""Task files. Built-in and private tasks share one TOML format."""

import itertools
import math
import tomllib
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from evalbench import schema
from evalbench.errors import UserError, unknown
from evalbench.tasks.task import TASK_TYPES, Task

FORMAT = 1
MAX_FAMILY = 1000
CATALOGUE = Path(__file__).parent / "catalogue"
PATH_KEYS = ("labelled_list",)


@cache
def built_in_tasks() -> dict[str, Task]:
    files = sorted(CATALOGUE.glob("*.toml"))
    return {task.name: task for file in files for task in read_tasks(file)}


def describe_tasks() -> list[dict[str, object]]:
    return [
        {
            "name": task.name,
            "track": task.track,
            "dataset": task.dataset,
            "version": task.version,
            "description": task.description,
        }
        for task in built_in_tasks().values()
    ]


def find_task(name: str) -> Task:
    """A task by name, by file, or as `FILE.toml:NAME` from a family."""
    file, _, member = name.rpartition(":") if ".toml:" in name.lower() else (name, "", "")
    if file.lower().endswith(".toml"):
        tasks = {task.name.lower(): task for task in read_tasks(Path(file))}
        if not member and len(tasks) > 1:
            raise UserError(f"{file} holds several tasks. Name one: {file}:{next(iter(tasks))}")
        name = member or next(iter(tasks))
    else:
        tasks = built_in_tasks()
    if name.lower() not in tasks:
        raise UserError(unknown("task", name, tasks))
    return tasks[name.lower()]


def read_tasks(file: Path) -> list[Task]:
    """Each `[[variants]]` table is a parameter; the file holds a task for every combination."""
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"{file} cannot be read as UTF-8 TOML: {error}") from None
    if (stated := table.pop("format", FORMAT)) != FORMAT:
        raise UserError(f"{file} has format {stated!r}; this evalbench reads {FORMAT}. Upgrade it.")
    parameters = schema.load(
        tuple[dict[str, dict[str, Any]], ...], table.pop("variants", []), f"{file}: variants"
    )
    if not 1 <= math.prod(map(len, parameters)) <= MAX_FAMILY:
        raise UserError(f"{file}: variants must make 1 to {MAX_FAMILY:,} tasks.")
    tasks = []
    for choices in itertools.product(*(parameter.items() for parameter in parameters)):
        values = {"name": file.stem} | table
        name = "-".join([str(values["name"]), *(suffix for suffix, _ in choices if suffix)])
        for _, changes in choices:
            values |= changes
        phrases = [
            str(changes["description"]) for _, changes in choices if "description" in changes
        ]
        values |= {"description": ": ".join(phrases)} if phrases else {}
        tasks.append(_build(values | {"name": name}, file))
    return tasks


def with_settings(task: Task, settings: dict[str, object]) -> Task:
    if not settings:
        return task
    return schema.load(type(task), asdict(task) | schema.from_text(type(task), settings), "--set")


def _build(values: dict[str, Any], file: Path) -> Task:
    track = str(values.pop("track", ""))
    if track not in TASK_TYPES:
        raise UserError(f"{file}: {unknown('track', track, TASK_TYPES)}")
    for key in PATH_KEYS:
        if isinstance(values.get(key), str):
            values[key] = str(file.parent / values[key])
    return schema.load(TASK_TYPES[track], values, file)
