"""What a sweep will cost, from a few timed steps of each method on this machine."""

import math
from dataclasses import dataclass, replace

from evalbench.progress import Progress
from evalbench.runs.execute import build_method
from evalbench.runs.plan import Plan
from evalbench.training.engine import Engine
from evalbench.training.method import StepMethod
from evalbench.training.step_time import step_seconds, warm_steps

OTHER_FILES_BYTES = 400_000  # the picture, the record and the per-sample scores


@dataclass(frozen=True)
class Cost:
    hours: float = 0.0  # of training, one run after another
    gigabytes: float = 0.0
    untimed: int = 0  # runs whose method takes no plain training steps


def estimate_cost(plans: list[Plan], progress: Progress) -> Cost:
    measured: dict[str, tuple[float | None, int]] = {}
    seconds, size, untimed = 0.0, 0, 0
    with progress.bar("Timing a few steps", len(plans)) as advance:
        for plan in plans:
            which = repr(
                (plan.entry.name, plan.changed_settings, plan.budget.size, plan.budget.batch)
            )
            if which not in measured:
                measured[which] = _measure(plan)
            step, weights = measured[which]
            seconds += (step or 0) * plan.budget.steps
            size += weights + OTHER_FILES_BYTES
            untimed += step is None
            advance()
    return Cost(seconds / 3600, size / 1e9, untimed)


def _measure(plan: Plan) -> tuple[float | None, int]:
    # Compiling would take longer than all the timing.
    engine = replace(Engine.start(plan.spec.device, plan.spec.engine), fusing_steps=math.inf)
    method = build_method(plan, engine)
    size = sum(value.nbytes for value in method.state_dict().values())
    if isinstance(method, StepMethod) and type(method).fit is StepMethod.fit:
        stage = method.stage(plan.problem.training_data(method.needs_for(method.config)))
        with warm_steps(stage, method, engine) as steps:
            return step_seconds(steps, engine, seconds=0.1), size
    return None, size
