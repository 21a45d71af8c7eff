"""The tasks, methods and data sets that there are."""

from typing import TYPE_CHECKING

from evalbench.api import frame
from evalbench.datasets.catalogue import describe_sources

if TYPE_CHECKING:
    from pandas import DataFrame


def list_tasks() -> "DataFrame":
    return frame(describe("tasks"))


def list_methods() -> "DataFrame":
    return frame(describe("methods"))


def list_data() -> "DataFrame":
    return frame(describe("data"))


def describe(kind: str) -> list[dict[str, object]]:
    """A row for each of the `tasks`, the `methods` or the `data`."""
    if kind == "tasks":
        from evalbench.tasks.registry import describe_tasks

        return describe_tasks()
    if kind == "methods":
        from evalbench.runs.methods import describe_methods

        return describe_methods()
    return describe_sources()
