"""A run as the user describes it."""

from dataclasses import dataclass, field
from typing import Any, Literal

BudgetName = Literal["smoke", "quick", "standard", "paper"]
EngineMode = Literal["tuned", "float32", "plain"]
TASK_PREFIX = "task."


@dataclass(frozen=True)
class RunSpec:
    """Plain values only, so that it can be handed to a worker as JSON."""

    task: str
    method: str
    budget: BudgetName = "quick"
    seed: int = 0
    data: str | None = None
    steps: int | None = None
    size: int | None = None  # the input's longer side
    settings: dict[str, Any] = field(default_factory=dict)  # `task.KEY` changes the task
    metrics: tuple[str, ...] = ()  # to measure beside the task's own
    split: Literal["test", "val", "all"] = "test"  # all: train on everything, for use
    init: str | None = None  # a run whose weights to start from
    device: str = "auto"
    engine: EngineMode = "tuned"
    runs: str = "runs"
    force: bool = False  # replace files in the run's folder that somebody changed

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise ValueError(f"the seed must be 0 or more, not {self.seed}")

    @property
    def method_settings(self) -> dict[str, object]:
        return {k: v for k, v in self.settings.items() if not k.startswith(TASK_PREFIX)}

    @property
    def task_settings(self) -> dict[str, object]:
        chosen = self.settings.keys() - self.method_settings.keys()
        return {key.removeprefix(TASK_PREFIX): self.settings[key] for key in sorted(chosen)}
