"""Training and scoring one planned run, and writing its folder."""

import math
import random
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from evalbench.errors import RunFailedError, UserError, some
from evalbench.files import csv_text, write_atomically
from evalbench.hashing import seed_from
from evalbench.metrics.evaluation import Evaluation
from evalbench.metrics.jackknife import WHOLE
from evalbench.metrics.registry import find_metric
from evalbench.pictures import predictions_png
from evalbench.progress import Progress
from evalbench.runs import environment
from evalbench.runs.card import store_card, store_source
from evalbench.runs.folder import PICTURE_FILE, SAMPLES_FILE, WEIGHTS_FILE, close, reopen
from evalbench.runs.plan import Plan, load_method
from evalbench.runs.record import RECORD_FILE, Breakdown, Record, timestamp
from evalbench.runs.reference_data import copy_notes
from evalbench.runs.watching import Watcher
from evalbench.training.checkpoint import save_weights, start_from
from evalbench.training.engine import Engine
from evalbench.training.loop import Trainer
from evalbench.training.memory import if_memory_runs_out
from evalbench.training.method import AnyMethod, Setup


class Predictor:
    """Calls `predict` without disturbing training, and times it."""

    def __init__(self, method: AnyMethod) -> None:
        self._method, self.seconds, self.samples = method, 0.0, 0

    def __call__(self, inputs: Any) -> Any:
        """A tensor comes as a float32 array."""
        return self._predict(inputs, lambda scores: scores.float().cpu().numpy())

    def on_device(self, inputs: Any) -> Any:
        """The same, except that a tensor on an accelerator stays there."""
        if self._method.setup.engine.device.type == "cpu":
            return self(inputs)
        return self._predict(inputs, lambda one: one.float().numpy() if one.is_cpu else one.float())

    def _predict(self, inputs: Any, convert: Callable[[Tensor], Any]) -> Any:
        modes = [(module, module.training) for module in self._method.modules()]
        start = time.perf_counter()
        self._method.eval()
        try:
            with torch.no_grad():
                result = self._method.predict(inputs)
        finally:
            for module, training in modes:
                module.training = training
        if isinstance(result, Tensor):
            result = convert(result)
        self._method.setup.engine.wait()
        self.seconds += time.perf_counter() - start
        self.samples += len(inputs)
        return result


def build_method(plan: Plan, engine: Engine) -> AnyMethod:
    kind, config = load_method(plan.entry, plan.spec, plan.task)
    seed = seed_from(plan.spec.seed, "initial weights")
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed % 2**32)
    problem = plan.problem
    setup = Setup(problem.channels, problem.classes, plan.budget, engine, plan.task.domain)
    return kind(config, setup).to(engine.device)


def execute(plan: Plan, progress: Progress, pause_at: int | None = None) -> Record:
    threads = torch.get_num_threads()
    try:
        with plan.entry.blame():
            return _execute(plan, progress, pause_at)
    finally:
        torch.set_num_threads(threads)  # a resumed run goes on with the count it began with


def _execute(plan: Plan, progress: Progress, pause_at: int | None) -> Record:
    engine = Engine.start(plan.spec.device, plan.spec.engine)
    advice = (
        f"{plan.entry.name} ran out of memory on {engine.hardware}. Run fewer --jobs, "
        "or use a smaller --size or --budget. Repeating the command resumes the run."
    )
    with if_memory_runs_out(advice):
        method = build_method(plan, engine)
    reopen(plan.folder, plan.spec.force)
    store_source(plan)
    if plan.spec.init and (fresh := start_from(Path(plan.spec.init) / WEIGHTS_FILE, method)):
        progress.say(f"Not in --init, or of another shape there, so started afresh: {some(fresh)}")
    try:
        with if_memory_runs_out(advice):
            results = _train_and_score(plan, method, progress, pause_at)
    except (UserError, OSError):
        raise  # about the request or the machine, not the method; the checkpoint stays
    except Exception as error:
        known = isinstance(error, RunFailedError)
        reason = str(error) if known else f"{type(error).__name__}: {error}"
        _record(plan, method, error=reason[:500]).write(plan.folder / RECORD_FILE)
        close(plan.folder)
        raise
    record = _record(plan, method, **results)
    record.write(plan.folder / RECORD_FILE)
    close(plan.folder)
    for checkpoint in plan.folder.glob("checkpoint-*.safetensors"):
        checkpoint.unlink()
    return record


def _train_and_score(
    plan: Plan, method: AnyMethod, progress: Progress, pause_at: int | None
) -> dict[str, Any]:
    needs, predict = method.needs_for(method.config), Predictor(method)
    scorer = plan.problem.scorer(needs, predict, method.threshold)
    data = plan.problem.training_data(needs)
    plan.problem.prompt_info(needs)  # makes the prompts now, off the training clock
    curve = () if plan.budget.name == "smoke" else scorer.curve_shares
    engine, folder = method.setup.engine, plan.folder
    title = f"{plan.entry.name} on {plan.task.name}, seed {plan.spec.seed}"
    metric, info = next(iter(plan.metric_info.items()))
    watcher = Watcher(folder, title, info.title)
    trainer = Trainer(
        method,
        plan.budget,
        engine,
        plan.spec.seed,
        folder,
        scorer.score,
        curve,
        progress,
        pause_at,
        watcher.update_if_due,
    )
    method.fit(data, trainer)
    position = trainer.finish()
    torch.manual_seed(seed_from(plan.spec.seed, "prediction"))
    predict.seconds, predict.samples = 0.0, 0
    evaluation = scorer.evaluate()
    predict_seconds = predict.seconds / predict.samples
    if math.isnan(evaluation.score):
        raise UserError(
            f"{info.title} leaves out every test sample of {plan.task.name}, so there is no score. "
            "Do the test masks show any foreground?"
        )
    save_weights(folder / WEIGHTS_FILE, method, {"card": store_card(plan)})
    write_atomically(folder / SAMPLES_FILE, csv_text(evaluation.samples + evaluation.other_samples))
    picture = predictions_png(evaluation.samples, scorer.example, metric, info.sign)
    write_atomically(folder / PICTURE_FILE, picture)
    whole = evaluation.jackknives[WHOLE]
    points = [*position.curve, (position.steps, position.seconds, evaluation.score)]
    if plan.budget.name != "smoke":  # whose few steps take less time than drawing them
        watcher.update(points)
    return {
        "score": round(evaluation.score, 4),
        **_other_metrics(plan, evaluation),
        "slices": _slices(evaluation),
        "test_standard_error": whole.standard_error and round(whole.standard_error, 4),
        "jackknives": evaluation.jackknives,
        "warnings": evaluation.warnings,
        "class_convexity": _rounded(evaluation.class_convexity),
        "notes": evaluation.notes,
        "test_groups": whole.groups,
        "curve": tuple(
            (step, round(at, 2), round(score, 4))
            for step, at, score in points
            if not math.isnan(score)
        ),
        "train_seconds": round(position.seconds, 2),
        "predict_seconds": round(predict_seconds, 6),
        "train_flops": float(f"{position.flops:.4g}"),
        "parameters": sum(parameter.numel() for parameter in method.parameters()),
    }


def _other_metrics(plan: Plan, evaluation: Evaluation) -> dict[str, Any]:
    """Those that gave a score. A scorer may add a metric that the task does not declare."""
    others = {name: one for name, one in evaluation.others.items() if not math.isnan(one.score)}
    scores = {name: round(one.score, 4) for name, one in others.items()}
    return {
        "metrics": scores | _rounded(evaluation.metrics),
        "breakdowns": {n: Breakdown(_slices(one), one.jackknives) for n, one in others.items()},
        "metric_info": {
            name: plan.metric_info.get(name) or find_metric(name).info()
            for name in (next(iter(plan.metric_info)), *others)
        },
    }


def _slices(evaluation: Evaluation) -> dict[str, dict[str, float]]:
    return {kind: _rounded(scores) for kind, scores in evaluation.slices.items()}


def _record(plan: Plan, method: AnyMethod, **results: Any) -> Record:
    engine = method.setup.engine
    return Record(
        **plan.description,
        metric=next(iter(plan.metric_info)),
        metric_info=results.pop("metric_info", plan.metric_info),
        prompt=plan.problem.prompt_info(method.needs_for(method.config)),
        notes=(
            *plan.problem.provenance.notes,
            *copy_notes(plan.task, plan.problem),
            *results.pop("notes", ()),
        ),
        settings=asdict(method.config),
        pretrained=method.is_pretrained(method.config),
        random=method.random,
        tuning=method.tuning,
        hardware=engine.hardware,
        device=engine.device.type,
        threads=torch.get_num_threads(),
        precision=engine.precision,
        versions=environment.versions(),
        commit=environment.commit(),
        finished=timestamp(),
        **results,
    )


def _rounded(scores: dict[str, float]) -> dict[str, float]:
    return {name: round(score, 3) for name, score in scores.items() if not math.isnan(score)}
