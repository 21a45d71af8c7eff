"""Times one method's training step. It runs in a process of its own, so that no engine inherits
another's allocator settings or warm kernels."""

import json
import statistics
import sys
import time

from evalbench import schema
from evalbench.progress import SILENT
from evalbench.runs.execute import build_method
from evalbench.runs.plan import make_plan
from evalbench.runs.spec import RunSpec
from evalbench.training.engine import Engine
from evalbench.training.loop import Stepper
from evalbench.training.method import StepMethod
from evalbench.training.step import Step

WARM_UP_SECONDS, TIMED_SECONDS, MIN_STEPS = 2, 4, 3


def time_step(spec: RunSpec) -> dict[str, object]:
    plan, engine = make_plan(spec, SILENT), Engine.start(spec.device, spec.engine)
    method = build_method(plan, engine)
    assert isinstance(method, StepMethod)
    data = plan.problem.training_data(method.needs_for(method.config))
    stepper = Stepper(method.stage(data), plan.budget)
    indices = iter(range(500_000, 1_000_000))  # half way, where every loss term is on

    def times(at_least_seconds: float, at_least_steps: int) -> list[float]:
        taken: list[float] = []
        while sum(taken) < at_least_seconds or len(taken) < at_least_steps:
            start = time.perf_counter()
            stepper(Step(next(indices), 1_000_000, 0))
            engine.wait()
            taken.append(time.perf_counter() - start)
        return taken

    times(WARM_UP_SECONDS, 1)
    return {
        "seconds": statistics.median(times(TIMED_SECONDS, MIN_STEPS)),
        "precision": engine.precision,
        "hardware": engine.hardware,
    }


if __name__ == "__main__":
    print(json.dumps(time_step(schema.load(RunSpec, json.loads(sys.argv[1]), "The case"))))
