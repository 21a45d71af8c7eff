"""Times one piece of work. It runs in a process of its own, so that no engine inherits another's
allocator settings or warm kernels."""

import json
import sys
from collections.abc import Callable

import torch
from torch.utils.flop_counter import FlopCounterMode

from evalbench import schema
from evalbench.models.predict import frames_per_batch
from evalbench.progress import SILENT
from evalbench.runs.execute import Predictor, build_method
from evalbench.runs.plan import Plan, make_plan
from evalbench.runs.spec import RunSpec
from evalbench.runs.step_time import median_seconds, step_taker
from evalbench.training.engine import Engine
from evalbench.training.method import Method, StepMethod

MATRIX_SIDE = {"cpu": 2048, "cuda": 8192, "mps": 4096}


def time_work(kind: str, spec: RunSpec) -> dict[str, object]:
    plan, engine = make_plan(spec, SILENT), Engine.start(spec.device, spec.engine)
    work, units = _work(kind, plan, build_method(plan, engine))
    result = {"seconds": median_seconds(work, seconds=2, repeats=2) / units}
    if spec.engine == "tuned":
        with FlopCounterMode(display=False) as counter:
            work()
        result["ceiling_seconds"] = counter.get_total_flops() / units / _flops_per_second(engine)
    return {**result, "precision": engine.precision, "hardware": engine.hardware}


def _work(kind: str, plan: Plan, method: Method) -> tuple[Callable[[], object], int]:
    """What to call, and how many steps or frames one call does."""
    if kind == "step":
        assert isinstance(method, StepMethod)
        return step_taker(plan, method), 1
    data, predict = plan.problem.training_data(method.needs_for(method.config)), Predictor(method)
    frames = data.images.take(range(frames_per_batch(method.setup)))
    return lambda: predict(frames), len(frames)


def _flops_per_second(engine: Engine) -> float:
    side = MATRIX_SIDE[engine.device.type]
    matrix = torch.randn(side, side, dtype=engine.dtype, device=engine.device)
    return 2 * side**3 / median_seconds(lambda: float((matrix @ matrix)[0, 0]), 0.3, 3)


if __name__ == "__main__":
    case = schema.load(RunSpec, json.loads(sys.argv[2]), "The case")
    print(json.dumps(time_work(sys.argv[1], case)))
