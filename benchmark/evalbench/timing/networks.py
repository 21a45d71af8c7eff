"""Training steps and prediction on generated data: the tuned path beside plain PyTorch."""

from dataclasses import asdict, replace
from typing import Any

from evalbench.runs.methods import named_methods
from evalbench.runs.spec import BudgetName, EngineMode, RunSpec
from evalbench.tasks.registry import find_task
from evalbench.tasks.track import find_track
from evalbench.timing.process import ask_worker

BUDGETS: tuple[BudgetName, ...] = ("quick", "paper")


def network_cases() -> dict[str, RunSpec]:
    """METHOD/BUDGET is a training step, /host its host's part, and /predict one frame."""
    found = {}
    for entry in named_methods().values():
        if entry.track and entry.trains:
            task = find_track(entry.track).timed_task
            for budget in BUDGETS:
                spec = RunSpec(task, entry.name, budget, data="synthetic")
                found[f"{entry.name}/{budget}"] = found[f"{entry.name}/{budget}/host"] = spec
                if find_task(task).class_names:
                    found[f"{entry.name}/{budget}/predict"] = spec
    return found


def time_network(name: str, device: str) -> dict[str, Any]:
    kind = "".join(name.split("/")[2:]) or "step"

    def timed(*engines: EngineMode) -> Any:
        specs = [asdict(replace(network_cases()[name], engine=e, device=device)) for e in engines]
        return ask_worker("network_worker", [kind, specs])

    if kind == "host":
        return dict(*timed("tuned"))
    (plain,), (tuned, exact) = timed("plain"), timed("tuned", "float32")
    return {
        "plain_seconds": plain["seconds"],
        "float32_seconds": exact["seconds"],
        "tuned_seconds": tuned["seconds"],
        "float32_speedup": plain["seconds"] / exact["seconds"],
        "speedup": plain["seconds"] / tuned["seconds"],
        # The counter does not see the fused operators of a bfloat16 prediction.
        "ceiling": plain["seconds"] * tuned["flops_per_second"] / exact["flops"],
        "precision": tuned["precision"],
        "hardware": tuned["hardware"],
    }
