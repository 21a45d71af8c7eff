"""How long a method's training step takes on this machine."""

import math
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from evalbench.progress import SILENT
from evalbench.training.engine import Engine
from evalbench.training.feed import PREFETCH
from evalbench.training.loop import LOG_STEPS
from evalbench.training.method import AnyStepMethod
from evalbench.training.stage import Stage, Stepper
from evalbench.training.step import Step
from evalbench.training.steppers import fastest_stepper

TOTAL = 1_000_000
FIRST = Step(TOTAL // 2, TOTAL, 0)  # half way, where every loss term is on


@dataclass
class Steps:
    """A stage's steps, one after another."""

    stepper: Stepper
    flops: int
    index: int = FIRST.index

    def take(self) -> None:
        self.index += 1
        self.stepper(replace(FIRST, index=self.index))


@contextmanager
def warm_steps(stage: Stage, method: AnyStepMethod, engine: Engine) -> Iterator[Steps]:
    """They run as in a whole run of the method's budget."""
    budget = method.setup.budget
    engine = replace(engine, fusing_steps=0 if budget.steps >= engine.fusing_steps else math.inf)
    with fastest_stepper(stage, method, budget, engine, SILENT.say) as stepper:
        steps = Steps(stepper, stepper.counted(FIRST)[1])
        while not stepper.settled:
            steps.take()
        yield steps


def step_seconds(steps: Steps, engine: Engine, seconds: float) -> float:
    if engine.on_cpu and not engine.workers:
        return median_seconds(steps.take, seconds)

    def take_round() -> None:
        """As in a run, the host waits for the device only to log."""
        for _ in range(LOG_STEPS):
            steps.take()
        engine.wait()

    for _ in range(math.ceil(engine.workers * PREFETCH / LOG_STEPS)):
        take_round()  # uses up the workers' head start
    return statistics.fmean(_times(take_round, seconds)) / LOG_STEPS


def median_seconds(work: Callable[[], object], seconds: float) -> float:
    """Of as many calls as fill `seconds`. Call `work` once before, to warm it up."""
    return statistics.median(_times(work, seconds))


def _times(work: Callable[[], object], seconds: float) -> list[float]:
    taken: list[float] = []
    while sum(taken) < seconds:
        start = time.perf_counter()
        work()
        taken.append(time.perf_counter() - start)
    return taken
