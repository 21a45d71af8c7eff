import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from evalbench.cli import main
from helpers import ROOT, write_inp, write_kvasir, write_openeds

REAL_DATA = os.environ.get("EVALBENCH_DATA")


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="for test_devices.py: cuda or mps")


def pytest_configure():
    if "PYTEST_XDIST_WORKER" in os.environ:
        os.environ["OMP_NUM_THREADS"] = "1"  # workers that spin on each other's cores crawl


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ["EVALBENCH_CACHE"] = str(shared / "cache")
    os.environ["EVALBENCH_DATA"] = str(shared / "no-data")
    os.environ["EVALBENCH_DEVICE"] = "cpu"  # where a seed has one result; test_devices.py goes on
    sources = [str(ROOT / name) for name in ("benchmark", "methods", "baselines")]
    os.environ["PYTHONPATH"] = os.pathsep.join(sources)


@pytest.fixture(autouse=True)
def empty_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    def find(name):
        if not REAL_DATA or not (Path(REAL_DATA) / name).exists():
            pytest.skip(f"needs the real {name} data under EVALBENCH_DATA")
        return Path(REAL_DATA) / name

    return find


@pytest.fixture
def inp(tmp_path):
    return write_inp(tmp_path / "inp")


@pytest.fixture
def openeds(tmp_path):
    return write_openeds(tmp_path / "openeds")


@dataclass
class Answer:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refuses(self, *words):
        assert self.status == 2, self.out + self.err
        assert "Traceback" not in self.err
        for word in words:
            assert str(word) in self.err
        return True


@pytest.fixture
def cli(capsys, monkeypatch):
    """Calls the command line in this process: `cli("run --task inp-4", "--data", path)`."""

    def call(line, *more):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["evalbench", *line.split(), *map(str, more)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Answer(stop.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def kvasir(tmp_path):
    return write_kvasir(tmp_path / "kvasir")


@pytest.fixture
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    program = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    )
    if not program:
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
