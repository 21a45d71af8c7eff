"""Times one method's training step. It runs in a process of its own, so that no engine inherits
another's allocator settings or warm kernels."""

import json
import sys

from evalbench import schema
from evalbench.progress import SILENT
from evalbench.runs.execute import build_method
from evalbench.runs.plan import make_plan
from evalbench.runs.spec import RunSpec
from evalbench.runs.step_time import seconds_per_step
from evalbench.training.engine import Engine
from evalbench.training.method import StepMethod


def time_step(spec: RunSpec) -> dict[str, object]:
    plan, engine = make_plan(spec, SILENT), Engine.start(spec.device, spec.engine)
    method = build_method(plan, engine)
    assert isinstance(method, StepMethod)
    return {
        "seconds": seconds_per_step(plan, method, seconds=2, steps=3),
        "precision": engine.precision,
        "hardware": engine.hardware,
    }


if __name__ == "__main__":
    print(json.dumps(time_step(schema.load(RunSpec, json.loads(sys.argv[1]), "The case"))))
