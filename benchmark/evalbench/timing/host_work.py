"""What a step costs the host, which sets the pace on a fast GPU. Any machine can measure it."""

import math
import time
from dataclasses import replace

import torch

from evalbench.errors import RunFailedError
from evalbench.networks.fast_dropout import as_on_a_gpu
from evalbench.training.graphs import Work
from evalbench.training.method import AnyStepMethod
from evalbench.training.stage import SplitLoss, Stage
from evalbench.training.step_time import FIRST, median_seconds, step_seconds, warm_steps

STEPS = 200


def time_host_work(stage: Stage, method: AnyStepMethod) -> dict[str, float | None]:
    loss, engine = stage.loss, method.setup.engine
    if not isinstance(loss, SplitLoss):
        raise RunFailedError("The method has no prepare().")
    steps = (replace(FIRST, index=index) for index in range(FIRST.index, FIRST.total))
    loss.packed(next(steps))
    return {
        "prepare_seconds": median_seconds(lambda: loss.packed(next(steps)), seconds=1),
        "thread_seconds": _thread_seconds(stage, method),
        "device_share": None if engine.on_cpu else _device_share(stage, loss, method),
    }


def _thread_seconds(stage: Stage, method: AnyStepMethod) -> float:
    """The training thread's CPU time with workers, and a graph whose replay does nothing."""
    engine, replays = method.setup.engine, 0

    def record_nothing(work: Work) -> Work:
        def replay() -> None:
            nonlocal replays
            if (replays := replays + 1) == 1:  # the one that is checked
                work()

        return replay

    workers, threads = max(1, engine.workers), torch.get_num_threads()
    engine = replace(engine, workers=workers, record=record_nothing, fusing_steps=math.inf)
    with as_on_a_gpu(), warm_steps(stage, method, engine) as steps:
        if not replays:
            raise RunFailedError("The method's step cannot be captured; evalbench check says why.")
        torch.set_num_threads(1)  # else it spins while others copy the batch, as no GPU's host does
        try:
            start = time.thread_time()
            for _ in range(STEPS):
                steps.take()
            return (time.thread_time() - start) / STEPS
        finally:
            torch.set_num_threads(threads)


def _device_share(stage: Stage, loss: SplitLoss, method: AnyStepMethod) -> float:
    """A step on one batch that is always ready, over a step that waits for its workers."""
    engine, ready = method.setup.engine, loss.prepare(FIRST)
    unfed = replace(stage, loss=replace(loss, prepare=lambda step: ready))
    times = []
    for one, its_engine in ((unfed, replace(engine, workers=0)), (stage, engine)):
        with warm_steps(one, method, its_engine) as steps:
            times.append(step_seconds(steps, its_engine, seconds=2))
    return min(1.0, times[0] / times[1])
