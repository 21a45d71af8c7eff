"""Captured steps. On a CPU a trace stands in for the CUDA graph: it freezes the same things."""

import itertools
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import evalbench
from evalbench.checks.template import method_source
from evalbench.kit import FewLabelMethod, Step
from evalbench.networks.fast_dropout import as_on_a_gpu
from evalbench.training import capture
from evalbench.training.engine import Engine
from evalbench.training.steppers import fastest_stepper
from helpers import write
from stages import TRAINED, built, small

STEPS = 30
TOLERANCE = 0.02  # a rate or a decay rounds otherwise as a tensor, and training magnifies that
CALLS = []


def traced_graph(work):
    return torch.no_grad()(make_fx(work)())


@pytest.fixture(autouse=True)
def _stock_dropout():
    with as_on_a_gpu():
        yield


@pytest.fixture
def engine(request):
    started = Engine.start(request.config.getoption("--device"), "float32")
    return replace(started, record=started.record or traced_graph)


def train(make, engine, steps=STEPS):
    """The losses of each step, what was said, and how many steps were replays."""
    said, replays, record = [], [], engine.record

    def counting(work):
        replay = record(work)
        return lambda: replays.append(replay())

    engine = replace(engine, record=record and counting)
    method, stage = make(engine)
    with fastest_stepper(stage, method, method.setup.budget, engine, said.append) as stepper:
        terms = [stepper(Step(index, steps, 0)) for index in range(steps)]
    return [{name: float(one) for name, one in step.items()} for step in terms], said, len(replays)


def assert_eager_losses(losses, make, engine, tolerance=0.0):
    eager = train(make, replace(engine, record=None), len(losses))[0]
    if not engine.on_cpu:  # whose sums come in any order, so that runs soon part
        losses, eager, tolerance = losses[:5], eager[:5], 0.05
    assert losses == [pytest.approx(step, rel=tolerance, abs=tolerance / 100) for step in eager]


def replays_its_eager_steps(make, engine):
    losses, said, replays = train(make, engine)
    assert said == [] and replays >= STEPS - 4  # two phases have two eager steps each
    assert_eager_losses(losses, make, engine, tolerance=TOLERANCE)


@pytest.mark.parametrize("name", TRAINED)
def test_a_built_in_method_replays_its_eager_steps(name, engine):
    replays_its_eager_steps(lambda engine: built(name, engine), engine)


@pytest.mark.parametrize(
    ("name", "domain"), [("s_l", "photo"), ("bcp", "medical"), ("lumen", "medical")]
)
def test_each_domain_replays(name, domain, engine):
    replays_its_eager_steps(lambda engine: built(name, engine, {"task.domain": domain}), engine)


@pytest.mark.parametrize("like", ["lumen", "glance"])
def test_a_new_method_replays(like, engine, tmp_path):
    file = write("mine.py", method_source(tmp_path / "mine.py", like))
    _, said, replays = train(lambda engine: built(str(file), engine), engine, steps=10)
    assert said == [] and replays >= 6


class Plain(FewLabelMethod):
    def weight(self, inputs, step):
        return 1 + step.ramp(0.5) + step.fraction + step.index / 10

    def device_loss(self, inputs, step):
        loss = self.labelled_loss(self.net(self.as_input(inputs["images"])), inputs)
        return {"supervised": self.weight(inputs, step) * loss}


def weighted(weight):
    return type("Weighted", (Plain,), {"weight": weight})


def counts(self, inputs, step):
    self.count = getattr(self, "count", 0) + 1
    return 1 + (self.count > 20)


def queues(self, inputs, step):
    self.__dict__.setdefault("queue", []).append(None)
    return 1 + (len(self.queue) > 20)


def averages(self, inputs, step):
    self.mean = 0.9 * getattr(self, "mean", 0) + inputs["masks"].float().mean()
    return self.mean


def uses_a_global(self, inputs, step):
    CALLS.append(None)
    return 1


BROKEN = {
    "draws from step.rng at test_capture.py": lambda self, inputs, step: step.rng.random(),
    "reads a tensor back at test_capture.py": lambda self, inputs, _: inputs["masks"].sum().item(),
    "branches on the step": lambda self, inputs, step: 1 if step.fraction < 0.5 else 2,
    "reads a tensor back at": lambda self, inputs, step: float(step.index),
    "calls step.pick": lambda self, inputs, step: 1 + step.pick(5, 1, "weights")[0],
    "Python's or numpy's generator": lambda *_: 1 + (random.random() < 0.1),
    "numpy's generator": lambda *_: 1 + (np.random.rand() < 0.1),
    "shape depends on values": lambda self, inputs, _: len(inputs["masks"].nonzero()) / 100,
    "host": lambda self, inputs, _: self.setup.tensor(np.ones(3)).sum(),
    "an attribute": counts,
    "an attribute of": queues,
    "an attribute of the": averages,
    "keeps changing": uses_a_global,
}


@pytest.mark.parametrize("reason", BROKEN)
def test_a_broken_rule_is_named_and_the_run_is_the_eager_one(reason, engine):
    def make(engine):
        return small(weighted(BROKEN[reason]), engine)

    losses, (line,), replays = train(make, engine)
    assert "uncaptured" in line and reason in line and replays == 0
    assert_eager_losses(losses, make, engine)


@pytest.mark.parametrize("reason", list(BROKEN)[:3])
def test_the_replay_test_fails_for_a_broken_rule(reason, engine):
    with pytest.raises(AssertionError):
        replays_its_eager_steps(lambda engine: small(weighted(BROKEN[reason]), engine), engine)


def test_the_replay_test_sees_a_frozen_rate(engine, monkeypatch):
    load = capture._Graph.load
    monkeypatch.setattr(capture._Graph, "load", lambda *given: load(*given[:3], [0.05]))

    class Falling(Plain):
        def rate_factor(self, fraction):
            return 50 * (fraction < 0.1)

    losses, said, _ = train(lambda engine: small(Falling, engine), engine)
    assert said == []
    with pytest.raises(AssertionError):
        assert_eager_losses(losses, lambda engine: small(Falling, engine), engine, TOLERANCE)


def test_the_steps_place_reaches_a_graph(engine):
    replays_its_eager_steps(lambda engine: small(Plain, engine), engine)


def test_a_frozen_number_that_no_rule_sees_fails_the_comparison(engine):
    outside = itertools.count(1)
    _, (line,), replays = train(lambda e: small(weighted(lambda *_: next(outside)), e), engine)
    assert "differs from an eager one" in line and replays == 1


def test_an_attribute_that_changes_late_gets_a_new_graph(engine):
    class Late(weighted(lambda self, *_: self.factor)):
        factor = 1

        def prepare(self, batch, step):
            if step.index == 20:
                self.factor = 3
            return super().prepare(batch, step)

    replays_its_eager_steps(lambda engine: small(Late, engine), engine)


def test_a_rule_broken_after_the_weights_moved_takes_no_step_twice(engine):
    class Shrinking(Plain):
        def after_step(self, step):
            for weight in self.parameters():
                weight.data.mul_(0.5 if step.index < 5 else 1)

    losses, (line,), _ = train(lambda engine: small(Shrinking, engine), engine)
    assert "branches" in line
    assert_eager_losses(losses, lambda engine: small(Shrinking, engine), engine)


def test_shapes_that_keep_changing_run_uncaptured(engine):
    class Ragged(Plain):
        def prepare(self, batch, step):
            return super().prepare(batch, step) | {"points": np.zeros(step.index)}

    _, (line,), replays = train(lambda engine: small(Ragged, engine), engine)
    assert "shapes" in line and replays == 0


def test_an_optimiser_that_is_not_fused_is_named(engine):
    class Stock(Plain):
        def optimizer(self):
            return torch.optim.Adam(self.trainable())

    assert "fused=True" in train(lambda engine: small(Stock, engine), engine)[1][0]


def test_a_failed_capture_leaves_the_eager_run(engine):
    record = engine.record

    def failing(work):
        def waits():
            work()
            if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
                torch.cuda.synchronize()  # CUDA itself then invalidates the capture

        record(waits)
        raise RuntimeError("no graph today\nsecond line")

    def make(engine):
        return built("s_l", engine)

    losses, (line,), _ = train(make, replace(engine, record=failing), steps=6)
    assert "uncaptured" in line and "second" not in line
    assert_eager_losses(losses, make, engine)


def test_without_a_compiler_the_step_is_still_captured(engine, monkeypatch):
    def compile_nothing(*_, **__):
        raise RuntimeError("Cannot find a working triton installation")

    monkeypatch.setattr(torch, "compile", compile_nothing)
    _, said, replays = train(lambda e: small(Plain, e), replace(engine, fusing_steps=0))
    assert "uncompiled: Cannot find" in said[-1] and replays == STEPS - 2


@pytest.mark.parametrize("name", ["ssl_ss", "lumen"])
def test_a_network_compiles_whole(name, engine, monkeypatch):
    compile_whole, graphs = torch.compile, []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    if engine.on_cpu:
        engine = replace(engine, record=lambda work: work)
        options = {"backend": backend, "fullgraph": True}
        monkeypatch.setattr(torch, "compile", lambda f, **k: compile_whole(f, **k, **options))
    _, said, replays = train(lambda e: built(name, e), replace(engine, fusing_steps=0), steps=4)
    assert [line[:9] for line in said] == ["Compiling"] and replays == 1
    assert graphs or not engine.on_cpu


def test_check_says_on_a_cpu_what_a_gpu_would():
    source = method_source(write("mine.py", ""), "lumen").replace("step.ramp(0.5)", "{}")
    ramps = write("ramps.py", source.replace("{}", "step.ramp(0.5)"))
    draws = write("draws.py", source.replace("{}", "step.rng.random()"))
    assert evalbench.check(ramps)["notes"] == []
    (note,) = (report := evalbench.check(draws))["notes"]
    assert "draws from step.rng at draws.py:" in note and report["problems"] == []
