"""What must hold on any device. `.ci/gpu` runs these on an accelerator, through --device."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import evalbench
from evalbench.errors import UserError
from evalbench.inference.trained import load_run
from evalbench.networks.factory import NetworkChoice
from evalbench.progress import SILENT
from evalbench.runs.execute import execute
from evalbench.tasks.budgets import Budget
from evalbench.timing import inputs
from evalbench.timing.networks import time_network
from evalbench.training.engine import Engine, device_name, to_device
from evalbench.training.loop import PausedError
from evalbench.training.memory import if_memory_runs_out
from evalbench.training.method import Setup
from evalbench.training.stage import Stepper
from evalbench.training.step import Step
from helpers import relative_error
from stages import TRAINED, built, plan_of

LATE = Step(90, 100, 0)  # every loss term is on


@pytest.fixture
def device(request):
    return request.config.getoption("--device")


def stage_of(name, engine):
    method, stage = built(name, engine)
    return stage, method.setup.budget


@pytest.mark.parametrize("method", TRAINED)
def test_a_loss_reads_nothing_back_from_its_device(method):
    # A meta tensor has no values, so reading one fails, and so does mixing it with the host's.
    stage, _ = stage_of(method, Engine(torch.device("meta"), torch.float32, True))
    total = sum(stage.loss(LATE).values())
    total.backward()
    assert total.is_meta


@pytest.mark.parametrize("method", TRAINED)
def test_a_whole_step_never_makes_the_host_wait(method, device):
    if device != "cuda":
        pytest.skip("only CUDA reports its waits")
    step = Stepper(*stage_of(method, Engine.start(device)))
    step(LATE)
    torch.cuda.set_sync_debug_mode("error")
    try:
        terms = step(replace(LATE, index=91))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(term.isfinite() for term in terms.values())


@pytest.mark.parametrize("network", ["ritnet", "fcn", "psp"])
def test_the_tuned_path_gives_the_plain_cpus_outputs_and_gradients(network, device):
    budget = Budget("smoke", (48, 48), 1, 4, "resnet18", 0)
    pixels, results = np.random.default_rng(0).normal(size=(4, 3, 48, 48)), []
    for engine in (Engine.start("cpu", "plain"), Engine.start(device, "float32")):
        torch.manual_seed(0)
        net = Setup(3, 2, budget, engine).network(NetworkChoice(network)).eval()
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            logits = net(to_device(pixels, engine.device))
            logits.square().mean().backward()
        gradients = [p.grad.flatten() for p in net.parameters() if p.requires_grad]
        results.append((logits.cpu(), torch.cat(gradients).cpu()))
    for plain, tuned in zip(*results, strict=True):
        assert relative_error(tuned, plain) < 2e-3


@pytest.mark.parametrize("method", ["ssl_ss", "lumen", "dextr"])
def test_a_run_resumes_on_the_device_and_predicts_on_a_cpu(method, device):
    plan = plan_of(method, device)
    plan.folder.mkdir(parents=True)
    with pytest.raises(PausedError):
        execute(plan, SILENT, pause_at=2)
    record = execute(plan, SILENT)
    assert record.device == device and record.curve[-1][0] == plan.budget.steps
    assert all(p.is_cpu for p in load_run(plan.folder, "cpu", "tuned").method.parameters())


def test_running_out_of_the_devices_memory_gives_advice(device):
    if device == "mps":
        pytest.skip("MPS refuses so large a buffer before it looks for memory")
    with pytest.raises(UserError, match="advice"), if_memory_runs_out("advice"):
        torch.empty(2**58, device=device)


def test_auto_takes_cuda_then_mps_unless_told(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.mps.is_available", lambda: True)
    assert (device_name("auto"), device_name("CUDA:1")) == ("cpu", "cuda:1")
    monkeypatch.delenv("EVALBENCH_DEVICE")
    assert device_name("auto") == "mps"
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert device_name("auto") == "cuda"


def test_gains_and_the_ceiling_from_known_times(monkeypatch):
    def worker(name, request):
        seconds = {"plain": 12.0, "float32": 4.0, "tuned": 2.0}
        same = {"flops_per_second": 100.0, "precision": "bfloat16", "hardware": "A CPU"}
        engines = [spec["engine"] for spec in request[1]]
        return [same | {"seconds": seconds[e], "flops": 7 if e == "tuned" else 50} for e in engines]

    monkeypatch.setattr("evalbench.timing.networks.ask_worker", worker)
    row = time_network("s_l/quick", "cpu")
    assert (row["float32_speedup"], row["speedup"], row["ceiling"]) == (3, 6, 24)


def test_the_speed_table_has_each_kind_of_row(cli, device):
    only = "s_l/quick/host,s_l/quick/predict,start-up"
    host, step, job = cli(f"speed --only {only} --json --device {device}").json
    assert min(host["prepare_seconds"], host["thread_seconds"]) > 0
    assert min(step[f"{path}_seconds"] for path in ("plain", "float32", "tuned")) > 0
    assert len(job["cli_seconds"]) == len(job["api_seconds"]) == 1
    assert cli("speed --device abacus").refuses("--device")
    with pytest.raises(UserError, match="gaze/filter"):
        evalbench.speed("start-up,gaze/filtre")


@pytest.mark.parametrize("write_task", [inputs.eye_task, inputs.object_task])
def test_the_timed_jobs_tasks_are_sound_though_their_pictures_repeat(write_task):
    report = evalbench.check(write_task(Path("job"), 90))
    assert report["problems"] == [] and not report["duplicates"]
