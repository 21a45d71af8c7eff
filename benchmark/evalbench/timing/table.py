"""The speed table: whole training steps on generated data, as ratios from one run."""

import json
import subprocess
import sys
from dataclasses import asdict, replace
from typing import Any

from evalbench.errors import RunFailedError, UserError, unknown
from evalbench.progress import Progress
from evalbench.runs.collection import matches
from evalbench.runs.methods import named_methods
from evalbench.runs.spec import BudgetName, EngineMode, RunSpec

TASKS = {"few-label": "openeds-48", "prompt": "pascal-mini"}
USUAL_ROWS = "ssl_ss/quick,ssl_ss/paper,eyeguide_fcn101/quick,dextr/quick,s_l/paper/predict"
UNTRAINED = ("hull", "grabcut", "sam2")
BUDGETS: tuple[BudgetName, ...] = ("quick", "paper")
ENGINES: tuple[EngineMode, ...] = ("plain", "float32", "tuned")


def cases() -> dict[str, RunSpec]:
    """METHOD/BUDGET is a training step; with /predict, one frame's prediction."""
    found = {}
    for entry in named_methods().values():
        if entry.track in TASKS and not entry.name.startswith(UNTRAINED):
            for budget in BUDGETS:
                spec = RunSpec(TASKS[entry.track], entry.name, budget, data="synthetic")
                found[f"{entry.name}/{budget}"] = spec
                if entry.track == "few-label":
                    found[f"{entry.name}/{budget}/predict"] = spec
    return found


def measure(only: str | None, device: str, progress: Progress) -> list[dict[str, Any]]:
    chosen = {name: spec for name, spec in cases().items() if matches(name, only or USUAL_ROWS)}
    if not chosen:
        raise UserError(unknown("row", only or "", cases()))
    rows = []
    for name, spec in chosen.items():
        progress.say(f"Timing {name}")
        kind = "predict" if name.endswith("/predict") else "step"
        plain, exact, tuned = (_time(kind, replace(spec, engine=e, device=device)) for e in ENGINES)
        rows.append(
            {
                "name": name,
                "plain_seconds": plain["seconds"],
                "float32_seconds": exact["seconds"],
                "tuned_seconds": tuned["seconds"],
                "float32_speedup": plain["seconds"] / exact["seconds"],
                "speedup": plain["seconds"] / tuned["seconds"],
                "ceiling": plain["seconds"] / tuned["ceiling_seconds"],
                "precision": tuned["precision"],
                "hardware": tuned["hardware"],
            }
        )
    return rows


def _time(kind: str, spec: RunSpec) -> dict[str, Any]:
    command = [sys.executable, "-m", "evalbench.timing.worker", kind, json.dumps(asdict(spec))]
    answer = subprocess.run(command, capture_output=True, text=True)
    if answer.returncode:
        reason = (answer.stderr.strip().splitlines() or ["it was killed; out of memory?"])[-1]
        raise RunFailedError(f"Timing {spec.method} on the {spec.engine} engine failed: {reason}")
    timing: dict[str, Any] = json.loads(answer.stdout.splitlines()[-1])
    return timing
