import os
from dataclasses import replace
from pathlib import Path

import pytest

import evalbench
from evalbench.errors import UserError
from evalbench.runs.methods import Entry, find_method, named_methods
from helpers import methods_as_cases, start, write
from stages import ONE_OF_EACH

FAULTY = """
    import random, time
    from dataclasses import dataclass
    import torch
    from evalbench.kit import FewLabelMethod

    class Faulty(FewLabelMethod):
        calls = 0

        @dataclass(frozen=True)
        class Config(FewLabelMethod.Config):
            {setting}

        def loss(self, batch, step):
            self.calls += 1
            images, masks = self.labelled(batch, step)
            return {{"supervised": self.supervised_loss(self.net(images + {noise}), masks)}}
"""


# A variant differs only in settings, and test_recorded_steps.py runs each.
@pytest.mark.parametrize("name", methods_as_cases(ONE_OF_EACH))
def test_every_built_in_method_passes_the_check(name):
    if name.startswith("sam2"):
        pytest.importorskip("transformers")
    report = evalbench.check(name)
    assert report["problems"] == [] and len(report["passed"]) == 4


@pytest.mark.parametrize(
    ("setting", "noise", "words"),
    [
        ("weight: float = 1.0", "time.time() % 1", "two results"),
        ("weight: float = 1.0", "self.calls / 9", "resumed run"),
        ("weight = 1.0", "0", "weight: float = 1.0"),
        ("weight: float", "0", "line 10"),
        ("weight: float = 1.0", "torch.zeros(32, 32)", "line 17"),
        ("weight: float = 1.0", "(", "line 17"),
    ],
)
def test_the_check_finds_each_kind_of_fault(cli, setting, noise, words):
    assert cli("check", write("faulty.py", FAULTY.format(setting=setting, noise=noise))).refuses(
        words
    )


def test_an_error_in_a_run_shows_the_users_line(cli, inp):
    method = write("faulty.py", FAULTY.format(setting="pass", noise="undefined_name"))
    answer = cli("run --task inp-4 --budget smoke --method", method, "--data", inp)
    assert answer.refuses("faulty.py", "line 17", "self.net(images + undefined_name)", "NameError")
    assert "loop.py" not in answer.err


@pytest.mark.parametrize("like", ["s_l", "lumen", "eyeguide_blur", "hull"])
def test_a_new_method_works_as_it_is(cli, like):
    assert cli("new method my-idea.py --like", like).status == 0
    assert len(Path("my-idea.py").read_text().splitlines()) <= 40
    assert cli("check my-idea.py").status == 0
    with pytest.raises(UserError, match="exists already"):
        evalbench.new_method("my-idea.py")


def test_an_installed_package_registers_methods_and_tasks():
    write("site/lab/__init__.py", "")
    write("site/lab/idea.py", "from evalbench_methods.s_l import SupervisedOnly as Idea")
    write("site/lab/two.toml", 'extends = "inp-4"\nlabels = 2')
    write("site/lab-1.0.dist-info/METADATA", "Name: lab\nVersion: 1.0")
    points = "[evalbench.methods]\nidea = lab.idea:Idea\n[evalbench.tasks]\nlab = lab"
    write("site/lab-1.0.dist-info/entry_points.txt", points)
    env = os.environ | {"PYTHONPATH": os.environ["PYTHONPATH"] + os.pathsep + "site"}
    out, err = start(
        "run --task two --method idea --budget smoke --data synthetic --json", env=env
    ).communicate()
    assert '"labelled": 2' in out and '"method": "idea"' in out, err


def test_a_methods_hash_covers_the_built_ins_it_uses_and_no_library(monkeypatch, tmp_path):
    evalbench.new_method("mine.py", like="ssl_ss")
    assert [file.stem for file in find_method("mine.py").source_files()] == ["mine"]
    before, methods = find_method("mine.py").code().hash, named_methods()
    monkeypatch.setitem(methods, "lumen", replace(methods["lumen"], version=99))
    assert find_method("mine.py").code().hash == before
    monkeypatch.setitem(methods, "s_l", replace(methods["s_l"], version=99))
    assert find_method("mine.py").code().hash != before
    write("site/neighbour/__init__.py", "")
    write("site/plug/__init__.py", "")
    write("site/plug/idea.py", "import neighbour\nfrom . import helper")
    write("site/plug/helper.py", "")
    monkeypatch.syspath_prepend(tmp_path / "site")
    files = Entry("idea", "plug.idea:Idea").source_files()
    assert [file.stem for file in files] == ["idea", "helper"]
