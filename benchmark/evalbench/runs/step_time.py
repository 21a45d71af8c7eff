"""How long a planned run's training step takes on this machine."""

import statistics
import time

from evalbench.runs.plan import Plan
from evalbench.training.loop import Stepper
from evalbench.training.method import StepMethod
from evalbench.training.step import Step

TOTAL = 1_000_000


def seconds_per_step(plan: Plan, method: StepMethod, seconds: float, steps: int) -> float:
    """The median over at least `seconds` and `steps`, after warming up for half as long."""
    data = plan.problem.training_data(method.needs_for(method.config))
    stepper = Stepper(method.stage(data), plan.budget)
    indices = iter(range(TOTAL // 2, TOTAL))  # half way, where every loss term is on

    def times(at_least_seconds: float, at_least_steps: int) -> list[float]:
        taken: list[float] = []
        while sum(taken) < at_least_seconds or len(taken) < at_least_steps:
            start = time.perf_counter()
            stepper(Step(next(indices), TOTAL, 0))
            method.setup.engine.wait()
            taken.append(time.perf_counter() - start)
        return taken

    times(seconds / 2, 1)
    return statistics.median(times(seconds, steps))
