"""The speed table: whole training steps on generated data, as ratios from one run."""

import json
import subprocess
import sys
from dataclasses import asdict, replace
from typing import Any

from evalbench.errors import RunFailedError, UserError, unknown
from evalbench.progress import Progress
from evalbench.runs.collection import matches
from evalbench.runs.spec import EngineMode, RunSpec

CASES = {
    "ssl_ss/quick": RunSpec("openeds-48", "ssl_ss", "quick", data="synthetic"),
    "ssl_ss/paper": RunSpec("openeds-48", "ssl_ss", "paper", data="synthetic"),
    "eyeguide/quick": RunSpec("pascal-mini", "eyeguide", data="synthetic"),
    "dextr/quick": RunSpec("pascal-mini", "dextr", data="synthetic"),
    "eyeguide_fcn101/quick": RunSpec("pascal-mini", "eyeguide_fcn101", data="synthetic"),
}
ENGINES: tuple[EngineMode, ...] = ("plain", "float32", "tuned")


def measure(only: str, device: str, progress: Progress) -> list[dict[str, Any]]:
    chosen = [name for name in CASES if matches(name, only)]
    if not chosen:
        raise UserError(unknown("row", only, CASES))
    rows = []
    for name in chosen:
        progress.say(f"Timing {name}")
        plain, exact, tuned = (
            _time(replace(CASES[name], engine=e, device=device)) for e in ENGINES
        )
        rows.append(
            {
                "name": name,
                "plain_seconds": plain["seconds"],
                "float32_seconds": exact["seconds"],
                "tuned_seconds": tuned["seconds"],
                "float32_speedup": plain["seconds"] / exact["seconds"],
                "speedup": plain["seconds"] / tuned["seconds"],
                "precision": tuned["precision"],
                "hardware": tuned["hardware"],
            }
        )
    return rows


def _time(spec: RunSpec) -> dict[str, Any]:
    command = [sys.executable, "-m", "evalbench.timing.worker", json.dumps(asdict(spec))]
    answer = subprocess.run(command, capture_output=True, text=True)
    if answer.returncode:
        reason = (answer.stderr.strip().splitlines() or ["it was killed; out of memory?"])[-1]
        raise RunFailedError(f"Timing {spec.method} on the {spec.engine} engine failed: {reason}")
    timing: dict[str, Any] = json.loads(answer.stdout.splitlines()[-1])
    return timing
