"""A sweep respects the thread counts that the user set."""

import shutil
import subprocess

import pytest

from evalbench.sweeps import placement
from evalbench.sweeps.slurm import Cluster, setup_lines

LIBRARIES = ("OMP", "MKL", "OPENBLAS")


@pytest.fixture
def ask(monkeypatch):
    for library in LIBRARIES:
        monkeypatch.delenv(f"{library}_NUM_THREADS", raising=False)
    return lambda asked: [monkeypatch.setenv(f"{k}_NUM_THREADS", v) for k, v in asked.items()]


@pytest.mark.parametrize(
    ("asked", "jobs", "workers", "threads"),
    [
        ({}, None, 8, "2 2 2"),
        ({"OMP": "4"}, None, 4, "4 4 4"),
        ({"OMP": "1"}, 2, 2, "1 1 1"),
        ({"OMP": "32"}, None, 1, "32 32 32"),
        ({"OMP": "8,2"}, None, 2, "8,2 8 8"),
        ({"MKL": "5"}, None, 3, "5 5 5"),
        ({"OPENBLAS": "1"}, 2, 2, "8 8 1"),
        ({"OMP": "", "MKL": "0"}, None, 8, "2 2 2"),
    ],
)
def test_on_sixteen_cores(ask, monkeypatch, asked, jobs, workers, threads):
    ask(asked)
    monkeypatch.setattr(placement, "usable_cores", lambda: 16)
    settings = [lane.alone for lane in placement.place([None] * 100, jobs, "cpu", "quick").lanes]
    given = [" ".join(one[f"{name}_NUM_THREADS"] for name in LIBRARIES) for one in settings]
    assert given == [threads] * workers


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a shell")
@pytest.mark.parametrize(
    ("asked", "setup", "threads"),
    [
        ({}, (), "6"),
        ({"OMP": "2"}, (), "2"),
        ({"MKL": "2"}, (), "2"),
        ({"OMP": "2"}, ("export OMP_NUM_THREADS=3",), "3"),
    ],
)
def test_in_a_slurm_job(ask, asked, setup, threads):
    ask(asked)
    script = "\n".join([*setup_lines(Cluster(cpus=6, setup=setup), {}), "echo $OMP_NUM_THREADS"])
    shown = subprocess.check_output([shutil.which("sh"), "-c", script], env={}, text=True)
    assert shown.strip() == threads
