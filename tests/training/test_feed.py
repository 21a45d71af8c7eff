"""Workers give what the training thread would, or else stand down."""

import multiprocessing
import os
import random
import sys
import time
from contextlib import closing

import numpy as np
import pytest
import torch

from evalbench.errors import UserError
from evalbench.kit import FewLabelMethod, Step
from evalbench.training.engine import Engine
from evalbench.training.feed import Feed
from evalbench.training.prepared import pack
from stages import TRAINED, built, small

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")
STEPS = 21


def fed(make, workers, between=lambda method, index: None):
    method, stage = make(Engine.start("cpu"))
    said, batches = [], []
    with closing(Feed(stage.loss, method, workers, said.append)) as feed:
        for index in range(STEPS):
            inputs = feed(Step(index, STEPS, 0)).inputs()
            batches.append({name: value.numpy().tobytes() for name, value in inputs.items()})
            between(method, index)
    assert multiprocessing.active_children() == []
    return batches, said


def preparing(value):
    def prepare(self, batch, step):
        return {"value": value(self, step)}

    return lambda engine: small(type("Own", (FewLabelMethod,), {"prepare": prepare}), engine)


@pytest.mark.parametrize("name", TRAINED)
def test_workers_give_the_same_batches(name):
    assert fed(lambda e: built(name, e), 3) == (fed(lambda e: built(name, e), 0)[0], [])


def test_all_but_the_first_step_come_from_other_processes():
    makers = [one["value"] for one in fed(preparing(lambda *_: os.getpid()), 2)[0]]
    assert makers.count(np.array(os.getpid()).tobytes()) == 1 and len(set(makers)) == 3


def test_every_generator_is_seeded_for_the_step():
    def draws(self, step):
        return np.array([random.random(), np.random.rand(), torch.rand(()), step.rng.random()])

    batches, said = fed(preparing(draws), 2)
    assert batches == fed(preparing(draws), 0)[0] and said == []
    assert len(np.unique([np.frombuffer(one["value"], np.float32) for one in batches])) == 4 * STEPS


def counts_late(self, step):
    if step.index > 12:
        self.count = getattr(self, "count", 0) + 1
    return getattr(self, "count", 0)


def train(method, index):
    method.net.module[0].bias.data.fill_(index)


def set_late(method, index):
    if index == 12:
        method.count = 5


@pytest.mark.parametrize(
    ("value", "between", "reason"),
    [
        (counts_late, lambda *_: None, "changes an attribute"),
        (lambda self, _: getattr(self, "count", 0), set_late, "attribute of the method changed"),
        (lambda self, step: self.net.module[0].bias if step.index > 12 else 0, train, "a weight"),
    ],
)
def test_what_a_worker_cannot_know_is_prepared_without_it(value, between, reason):
    batches, (line,) = fed(preparing(value), 2, between)
    assert reason in line and batches == fed(preparing(value), 0, between)[0]
    assert batches[0] != batches[-1]


def test_an_error_in_prepare_is_raised_at_its_own_line():
    with pytest.raises(ZeroDivisionError) as caught:
        fed(preparing(lambda self, step: 1 / (step.index - 11)), 2)
    assert caught.traceback[-1].name == "<lambda>" and multiprocessing.active_children() == []


def test_a_batch_too_large_for_the_workers_is_prepared_without_them():
    make = preparing(lambda self, step: np.ones(20_000_000 if step.index == 9 else 1, bool))
    batches, (line,) = fed(make, 2)
    assert "bytes" in line and batches == fed(make, 0)[0]


def test_workers_leave_a_batch_alone_while_it_is_in_use():
    method, stage = preparing(lambda self, step: step.index)(Engine.start("cpu"))
    with closing(Feed(stage.loss, method, 2, print)) as feed:
        for index in range(STEPS):
            packed = feed(Step(index, STEPS, 0))
            time.sleep(0.02)
            assert packed.inputs()["value"] == index


@pytest.mark.parametrize("seed", range(20))
def test_arrays_come_out_of_a_block_as_they_went_in(seed):
    rng, arrays = np.random.default_rng(seed), {}
    for name in "abcde":
        kind = rng.choice(["bool", "uint8", "int16", "int64", "float16", "float32"])
        arrays[name] = np.array(rng.integers(0, 99, rng.integers(0, 5, rng.integers(4))), kind).T
    inputs = pack(arrays | {"number": 0.1}).inputs()
    for name, array in arrays.items():
        np.testing.assert_array_equal(inputs[name].numpy(), array, strict=True)
    assert (inputs["number"].item(), inputs["number"].ndim) == (np.float32(0.1), 0)


def test_writing_to_one_input_leaves_the_gradient_through_another():
    inputs, weight = pack({"a": 2.0, "b": 3.0}).inputs(), torch.ones((), requires_grad=True)
    product = weight * inputs["a"]
    inputs["b"].mul_(2)
    assert torch.autograd.grad(product, weight) == (2,)


@pytest.mark.parametrize("prepared", [[1], {"names": ["a"]}, {"names": np.array(["a"])}])
def test_what_is_no_array_is_refused(prepared):
    with pytest.raises(UserError, match="prepare"):
        pack(prepared)


@pytest.mark.parametrize(("name", "value"), [("WORKERS", "-1"), ("CAPTURE", "yes")])
def test_a_wrong_variable_is_named(name, value, monkeypatch):
    monkeypatch.setenv(f"EVALBENCH_{name}", value)
    with pytest.raises(UserError, match=f"EVALBENCH_{name}"):
        Engine.start("cpu")
