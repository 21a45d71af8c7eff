"""A local run is repeated when any code, weights or data behind it change."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import evalbench
from evalbench.boards.board import build_boards
from evalbench.runs.collection import collect
from evalbench.runs.methods import find_method
from helpers import ROOT, modules_imported_by, start, write

SCALED = """
    from evalbench_methods.s_l import SupervisedOnly
    from {helper} import SCALE

    class Scaled(SupervisedOnly):
        tuning = str(SCALE)
"""
BORROWING = """
    from evalbench.kit import pretrained_file
    from evalbench_methods.s_l import SupervisedOnly

    class Borrowing(SupervisedOnly):
        @classmethod
        def is_pretrained(cls, config):
            return True

        def __init__(self, config, setup):
            super().__init__(config, setup)
            self.tuning = pretrained_file("lab/net", "weights.txt").read_text()
"""


@pytest.fixture
def run(inp):
    return lambda method, **more: evalbench.run("inp-4", method, budget="smoke", data=inp, **more)


def labels(*runs):
    return [row.label for board in build_boards(one.record for one in runs) for row in board.rows]


@pytest.mark.parametrize("installed", ["on the path", "by pip from a folder"])
def test_an_edit_to_the_users_own_package_is_a_new_run_and_a_new_row(run, monkeypatch, installed):
    name = f"lab{len(installed)}"
    write(f"site/{name}/__init__.py", "from .numbers import SCALE")
    helper = write(f"site/{name}/numbers.py", "SCALE = 1")
    if "pip" in installed:
        write(f"site/{name}-1.dist-info/RECORD", f"{name}/__init__.py,,\n")
        write(f"site/{name}-1.dist-info/direct_url.json", "{}")
    monkeypatch.syspath_prepend("site")
    method = write("methods/scaled.py", SCALED.format(helper=name))
    first = run(method)
    assert run(method).reused
    helper.write_text("SCALE = 2")
    second = run(method)
    assert (first.record.tuning, second.record.tuning, len(labels(first, second))) == ("1", "2", 2)


def test_a_new_release_of_a_library_is_a_new_run_in_the_same_row(run, monkeypatch):
    write("site/library/__init__.py", "SCALE = 1")
    listed = write("site/Other_Name-1.dist-info/RECORD", "library/__init__.py,sha256=a,9\n")
    monkeypatch.syspath_prepend("site")
    first = run(method := write("methods/scaled.py", SCALED.format(helper="library")))
    listed.write_text("library/__init__.py,sha256=b,9\n")
    assert not (second := run(method)).reused and labels(first, second) == ["scaled"]


def test_two_methods_each_get_their_own_helper_of_one_name(run):
    for scale in (1, 2):
        write(f"idea{scale}/shared_name.py", f"SCALE = {scale}")
        write(f"idea{scale}/scaled.py", SCALED.format(helper="shared_name"))
    found = [run(f"idea{scale}/scaled.py", seed=seed) for seed, scale in enumerate((1, 2, 1))]
    assert [one.record.tuning for one in found] == ["1", "2", "1"]


def test_replaced_pretrained_weights_are_a_new_run_and_a_new_row(run, monkeypatch, tmp_path):
    monkeypatch.setenv("EVALBENCH_DATA", str(tmp_path))
    weights, method = write("models/lab/net/weights.txt", "old"), write("borrowing.py", BORROWING)
    first = run(method)
    assert run(method).reused
    weights.write_text("new")
    second = run(method)
    assert second.record.tuning == "new" and len(labels(first, second)) == 2


@pytest.mark.parametrize("damage", ["zeros", "cut short", "gone"])
def test_any_damaged_file_of_the_cache_is_made_again(run, monkeypatch, tmp_path, damage):
    monkeypatch.setenv("EVALBENCH_CACHE", str(tmp_path / "cache"))
    first = run("lumen", steps=1)
    names = {path.name for path in Path("cache").rglob("*.*") if path.is_file()} - {".lock"}
    assert "images.bin" in names
    for place, name in enumerate(sorted(names)):
        file = next(Path("cache").rglob(name))
        size = file.stat().st_size
        file.unlink()
        if damage != "gone":
            file.write_bytes(bytes(size if damage == "zeros" else size // 2))
        again = run("lumen", steps=1, runs=f"runs{place}")
        assert (again.record.key, again.score) == (first.record.key, first.score)


def test_a_finished_run_is_found_without_torch_even_with_an_empty_cache(run, inp, monkeypatch):
    run("s_l")
    monkeypatch.setenv("EVALBENCH_CACHE", "empty")
    answer, modules = modules_imported_by(
        "run --task inp-4 --method s_l --budget smoke --data", inp
    )
    assert "finished earlier" in answer.stdout and "torch" not in modules


def test_reworded_code_runs_again_and_changes_no_board(run, inp):
    first = run("ssl_d")
    for package in ("benchmark/evalbench", "methods/evalbench_methods"):
        shutil.copytree(ROOT / package, Path("copy", Path(package).name))
    env = os.environ | {"PYTHONPATH": "copy" + os.pathsep + os.environ["PYTHONPATH"]}
    edits = {
        "evalbench/runs/execute.py": "Run fewer",
        "evalbench_methods/ssl_d.py": "must be above",
    }
    for count, (name, words) in enumerate(edits.items(), 2):
        file = Path("copy", name)
        file.write_text(file.read_text("utf-8").replace(words, words.upper()), "utf-8")
        start("run --task inp-4 --method ssl_d --budget smoke --data", inp, env=env).communicate()
        assert len(list(Path("runs").glob("*/record.json"))) == count
    rows = evalbench.leaderboard(reference=False)
    assert rows["method"].tolist() == ["ssl_d"] and rows["mean"][0] == pytest.approx(
        first.score, 0.02
    )


def test_a_run_on_another_copy_of_a_data_set_says_why_it_stands_apart(cli, inp):
    cli("sweep --task inp-4 --method s_l --budget smoke --seeds 1 --data", inp)
    assert "not the reference copy" in cli("leaderboard --task inp-4").out
    assert "not the reference copy" in cli("check inp-4 --data", inp).out


@pytest.mark.parametrize(
    ("helper", "lines"),
    [
        ("lib/far.py", "import sys; sys.path.insert(0, 'lib'); from far import SCALE"),
        ("near.py", "import importlib; SCALE = importlib.import_module('near').SCALE"),
    ],
)
def test_an_edit_is_seen_however_the_helper_is_imported(run, monkeypatch, helper, lines):
    monkeypatch.setattr(sys, "path", list(sys.path))
    file = write("mine.py", SCALED.replace("from {helper} import SCALE", lines))
    for scale in "12":
        write(helper, f"SCALE = {scale}")
        assert run(file).record.tuning == scale


def test_a_method_that_edits_the_path_is_run_once_to_find_its_code(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write("lib/counted.py", "SCALE = 1")
    lines = "import sys; sys.path.append('lib'); import os; os.mkdir(f'ran{len(os.listdir())}')"
    entry = find_method(str(write("mine.py", f"{lines}\nimport counted")))
    first = entry.code()
    assert entry.code() == first and [file.stem for file in first.own_files] == ["mine", "counted"]
    assert len(list(Path().glob("ran*"))) == 1
    sys.path.remove("lib")
    assert entry.code() == first


def test_after_an_edit_is_undone_the_plain_name_is_the_present_codes(run, monkeypatch):
    file, moments = write("mine.py", SCALED.format(helper="knob")), iter("123")
    for place in ("execute", "runner"):
        monkeypatch.setattr(f"evalbench.runs.{place}.timestamp", lambda: f"203{next(moments)}")
    for scale in "121":
        write("knob.py", f"SCALE = {scale}"), run(file)
    (board,) = build_boards(collect(Path("runs"), reference=False).records)
    assert [row.first.tuning for row in board.rows if row.label == "mine"] == ["1"]


def test_a_run_that_lost_its_methods_source_is_made_again(run):
    write("knob.py", "SCALE = 1")
    file = write("mine.py", SCALED.format(helper="knob"))
    shutil.rmtree(run(file).folder / "method")
    assert (run(file).folder / "method/mine.py").is_file()


def test_a_start_from_a_model_of_everything_is_noted(run):
    def says_so(origin):
        return "these test images" in str(run("s_l", init=origin.folder).record.notes)

    assert says_so(run("s_l", split="all")) and not says_so(run("s_l"))
