"""Several small runs on one GPU, with stand-ins for what the machine says of itself."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from evalbench.progress import SILENT
from evalbench.runs.plan import make_plan
from evalbench.runs.spec import RunSpec
from evalbench.sweeps import placement, room
from evalbench.sweeps.threads import THREAD_VARIABLES
from helpers import write

GB = 1 << 30
FREE = "Default, 80000"
CRAMPED = """
    import os, pathlib, time, torch
    from dataclasses import dataclass
    from evalbench.kit import FewLabelMethod

    class Cramped(FewLabelMethod):
        @dataclass(frozen=True)
        class Config(FewLabelMethod.Config):
            fate: str = "fine"

        def fit(self, data, trainer):
            fate, shares = self.config.fate, os.environ["OMP_NUM_THREADS"] == "1"
            with open("attempts", "a") as file:
                print(fate, "sharing" if shares else "alone", file=file)
            deadline = time.time() + 120
            while len(pathlib.Path("attempts").read_text().splitlines()) < 4:
                assert time.time() < deadline, "the four did not start together"
                time.sleep(0.05)
            if fate == "buggy":
                raise ValueError("a bug")
            if fate == "huge" or (fate == "starved" and shares):
                raise torch.OutOfMemoryError("CUDA out of memory.")
            if fate == "killed" and shares:
                os._exit(9)
"""


@pytest.fixture
def machine(monkeypatch):
    """Each GPU is a row of nvidia-smi's, which lists them in another order than torch does."""

    def describe(gpus=(FREE,), cores=16, host_gb=128):
        for name in (*THREAD_VARIABLES, "CUDA_VISIBLE_DEVICES"):
            monkeypatch.delenv(name, raising=False)
        table = "\n".join(f"GPU-ab{i}, {gpus[i]}" for i in reversed(range(len(gpus))))
        monkeypatch.setattr(room, "NVIDIA_SMI", (sys.executable, "-c", f"print({table!r})"))
        monkeypatch.setattr("torch.cuda.device_count", lambda: len(gpus))
        monkeypatch.setattr(
            "torch.cuda.get_device_properties", lambda i: SimpleNamespace(uuid=f"ab{i}")
        )
        monkeypatch.setattr(placement, "usable_cores", lambda: cores)
        monkeypatch.setattr(placement, "allowed_cores", lambda: cores)
        monkeypatch.setattr(placement, "free_host_bytes", lambda: host_gb * GB)

    return describe


def plan(method="ssl_ss", budget="quick", **options):
    return make_plan(RunSpec("inp-4", method, budget, data="synthetic", **options), SILENT)


def threads(placed):
    """Of each worker on each GPU, when most are at work."""
    return [
        [int(one["OMP_NUM_THREADS"]) for one in lane.sharing or [lane.alone]]
        for lane in placed.lanes
    ]


@pytest.mark.parametrize(
    ("described", "runs", "expected"),
    [
        ({}, 5, [[3] * 5]),
        ({"cores": 8}, 5, [[1] * 5]),
        ({}, 50, [[2] * 8]),
        ({"cores": 2}, 5, [[1, 1]]),
        ({"host_gb": 12}, 5, [[5, 5, 5]]),
        ({"host_gb": 0}, 5, [[16]]),
        ({"gpus": ["Default, 5000"]}, 5, [[8, 8]]),
        ({"gpus": ["Default, 300"]}, 5, [[16]]),
        ({"gpus": ["Exclusive_Process, 80000"]}, 5, [[16]]),
        ({"gpus": ["Default, [N/A]"]}, 5, [[16]]),
        ({"gpus": [FREE] * 2}, 5, [[3] * 3, [3] * 2]),
        ({"gpus": [FREE] * 4}, 2, [[8], [8]]),
        ({"gpus": ["Exclusive_Process, 80000", FREE]}, 4, [[8], [4] * 3]),
    ],
)
def test_the_default_follows_memory_and_cores(machine, described, runs, expected):
    machine(**described)
    assert threads(placement.place([plan()] * runs, None, "cuda", "quick")) == expected


def test_a_gpu_that_nvidia_smi_does_not_describe_takes_one_run(machine, monkeypatch):
    machine()
    monkeypatch.setattr("torch.cuda.get_device_properties", lambda i: SimpleNamespace(uuid="mig"))
    assert room.shareable_gpu_bytes([0]) == [0]
    monkeypatch.setattr(room, "NVIDIA_SMI", (str(Path("nvidia-smi").resolve()),))
    assert room.shareable_gpu_bytes([0]) == [0]


def test_only_small_runs_share(machine):
    machine()
    deep, shallow = ({"network": "fcn", "backbone": f"resnet{n}"} for n in (101, 18))
    plans = [plan(), plan("s_l", settings=deep), plan(size=256), plan("s_l", settings=shallow)]
    placed = placement.place(plans, None, "cuda", "quick")
    assert placed.small == {0, 3} and threads(placed) == [[8, 8]]
    assert placed.lanes[0].alone["OMP_NUM_THREADS"] == "16"
    assert threads(placement.place([plan(budget="paper", size=64)] * 5, None, "cuda", "paper")) == [
        [16]
    ]


def test_a_named_gpu_and_asked_threads_are_respected(machine, monkeypatch):
    machine(["Default, 300", FREE])
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    placed = placement.place([plan()] * 9, None, "cuda:1", "quick")
    assert threads(placed) == [[4] * 4] and "CUDA_VISIBLE_DEVICES" not in placed.lanes[0].alone


def test_jobs_share_cores_and_take_gpus_in_turn(machine, monkeypatch):
    machine([FREE] * 2, cores=8)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    placed = placement.place([plan()] * 100, 4, "cuda", "quick")
    assert [lane.alone["CUDA_VISIBLE_DEVICES"] for lane in placed.lanes] == ["5", "7"] * 2
    assert threads(placed) == [[2]] * 4 and not placed.small


def test_a_run_that_lacked_room_is_repeated_alone_once(machine, monkeypatch, cli, inp):
    machine(cores=4)
    monkeypatch.setattr(placement, "device_name", lambda asked: "cuda")  # the workers use the CPU
    fates = ("starved", "killed", "huge", "buggy", "fine")
    line = f"sweep --budget smoke --json --task inp-4 --seeds 1 --set fate={','.join(fates)}"
    summary = json.loads(cli(line, "--method", write("cramped.py", CRAMPED), "--data", inp).out)
    attempts = Path("attempts").read_text().splitlines()
    assert set(attempts[:5]) == {f"{fate} sharing" for fate in fates}
    assert sorted(attempts[5:]) == ["huge alone", "killed alone", "starved alone"]
    assert [set(one) for one in summary["completed"]] == [{"run", "score"}] * 3
    bug, huge = summary["failed"]
    assert "a bug" in bug["error"] and "out of memory" in huge["error"]
    assert set(huge) == {"run", "error", "log"}


@pytest.mark.parametrize(
    ("membership", "files", "gigabytes", "cores"),
    [
        ("0::/", {"memory.max": "max", "cpu.max": "max 100000"}, 100, 64),
        (
            "0::/",  # a container
            {
                "memory.max": 8 * GB,
                "memory.stat": f"anon {GB}\nfile {6 * GB}\nshmem {GB}",
                "cpu.max": "250000 100000",
            },
            6,
            3,
        ),
        (
            "0::/slurm/job_7/step_0",  # the limit is the job's, above the process's own group
            {"slurm/job_7/memory.max": 16 * GB, "slurm/job_7/step_0/memory.max": "max"},
            16,
            64,
        ),
        (
            "5:memory:/docker/f00\n2:cpu,cpuacct:/docker/f00\n1:name=systemd:/",  # version 1
            {
                "memory/memory.limit_in_bytes": 4 * GB,
                "memory/memory.stat": f"rss 0\nshmem 0\ntotal_rss {GB}\ntotal_shmem 0",
                "cpu/cpu.cfs_quota_us": 400000,
                "cpu/cpu.cfs_period_us": 100000,
            },
            3,
            4,
        ),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 100, 64),
    ],
)
def test_limits_of_containers_and_jobs(monkeypatch, membership, files, gigabytes, cores):
    monkeypatch.setattr(room, "PROC", Path("proc"))
    monkeypatch.setattr(room, "CGROUPS", Path("cgroup"))
    monkeypatch.setattr(room, "usable_cores", lambda: 64)
    assert (room.free_host_bytes(), room.allowed_cores()) == (0, 64)  # as on Windows
    write("proc/meminfo", f"MemTotal: {128 << 20} kB\nMemAvailable:   {100 << 20} kB\n")
    write("proc/self/cgroup", membership)
    for name, content in files.items():
        write(f"cgroup/{name}", str(content))
    assert (room.free_host_bytes(), room.allowed_cores()) == (gigabytes * GB, cores)
