"""Times a training step or a prediction, on each of the engines that it is asked for."""

import json
import sys

import torch
from torch.utils.flop_counter import FlopCounterMode

from evalbench import schema
from evalbench.inference.predict import frames_per_batch
from evalbench.machine import collect_garbage_seldom
from evalbench.progress import SILENT
from evalbench.runs.execute import Predictor, build_method
from evalbench.runs.plan import Plan, make_plan
from evalbench.runs.spec import RunSpec
from evalbench.timing.host_work import time_host_work
from evalbench.training.engine import Engine
from evalbench.training.method import AnyMethod, StepMethod
from evalbench.training.step_time import median_seconds, step_seconds, warm_steps

MATRIX_SIDE = {"cpu": 2048, "cuda": 8192, "mps": 4096}


def time_work(kind: str, spec: RunSpec) -> dict[str, object]:
    plan, engine = make_plan(spec, SILENT), Engine.start(spec.device, spec.engine)
    method = build_method(plan, engine)
    if kind == "predict":
        seconds, flops = _time_prediction(plan, method)
    else:
        assert isinstance(method, StepMethod)
        stage = method.stage(plan.problem.training_data(method.needs_for(method.config)))
        if kind == "host":
            return {**time_host_work(stage, method), "hardware": engine.hardware}
        with warm_steps(stage, method, engine) as steps:
            seconds, flops = step_seconds(steps, engine, seconds=2), steps.flops
    return {
        "seconds": seconds,
        "flops": flops,
        "flops_per_second": _flops_per_second(engine) if spec.engine == "tuned" else None,
        "precision": engine.precision,
        "hardware": engine.hardware,
    }


def _time_prediction(plan: Plan, method: AnyMethod) -> tuple[float, float]:
    """Seconds and FLOPs for one frame."""
    frames, predict = plan.problem.test_frames(frames_per_batch(method.setup)), Predictor(method)
    assert frames is not None
    with FlopCounterMode(display=False) as counter:  # this is also the warm-up
        predict(frames)
    seconds = median_seconds(lambda: predict(frames), seconds=2)
    return seconds / len(frames), counter.get_total_flops() / len(frames)


def _flops_per_second(engine: Engine) -> float:
    side = MATRIX_SIDE.get(engine.device.type, MATRIX_SIDE["cpu"])
    matrix = torch.randn(side, side, dtype=engine.dtype, device=engine.device)

    def multiply() -> float:
        return float((matrix @ matrix)[0, 0])

    multiply()
    return 2 * side**3 / median_seconds(multiply, seconds=0.3)


if __name__ == "__main__":
    collect_garbage_seldom()
    asked, cases = json.loads(sys.argv[1])
    print(json.dumps([time_work(asked, schema.load(RunSpec, one, "The case")) for one in cases]))
