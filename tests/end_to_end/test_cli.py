import json
import pkgutil
from pathlib import Path

import pytest

import evalbench
from evalbench.cli import run as run_command
from helpers import modules_imported_by

HEAVY = {"torch", "pandas", "scipy", "matplotlib", "numpy", "cv2"}


@pytest.mark.parametrize("line", ["--help", "list", "list tasks --json", "data list", "run --help"])
def test_quick_questions_import_nothing_heavy(line):
    answer, modules = modules_imported_by(line)
    assert answer.returncode == 0 and "evalbench.cli" in modules
    assert not modules & HEAVY


def test_missing_data_is_explained_at_once():
    answer, modules = modules_imported_by("run --task openeds-48 --method ssl_ss")
    assert answer.returncode == 2 and not modules & HEAVY
    for words in ("Meta", "no-data", "--data synthetic"):
        assert words in answer.stderr


def test_a_terminal_is_offered_generated_data(cli, monkeypatch):
    monkeypatch.setattr(run_command, "can_ask", lambda: True)
    monkeypatch.setattr("typer.confirm", lambda question, **_: "generated" in question)
    panel = cli("run --task inp-4 --method s_l --budget smoke").out
    assert "synthetic" in panel and "Not ranked" in panel and "predictions.png" in panel


@pytest.mark.parametrize(
    ("missed", "line"), [(0, None), (4, "4.0%; the rest are off by 8.1 px")], ids=["none", "some"]
)
def test_the_panel_shows_the_pupil_centre_error_once(cli, missed, line):
    command = "run --task inp-4 --method s_l --budget smoke --data synthetic"
    file = Path(cli(f"{command} --json").json["run_dir"]) / "record.json"
    record = json.loads(file.read_text())
    record["metrics"] |= {"pupils_missed_percent": missed, "pupil_centre_error_px": 8.1}
    file.write_text(json.dumps(record))
    panel = cli(command).out
    assert panel.count("centre error") == 1
    assert line in panel if line else "missed" not in panel


def test_lists_have_names(cli):
    assert {"openeds-p2-66", "inp-single-12"} <= {t["name"] for t in cli("list tasks --json").json}
    assert {"s_l", "ssl_d", "ssl_ss"} <= set(evalbench.list_methods()["name"])
    assert not evalbench.list_data()["present"].any()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--task inp4", "Did you mean inp-4"),
        ("--method sslss", "Did you mean ssl_ss"),
        ("--method absent.py", "absent.py is not a file"),
        ("--budget long", "'smoke' or 'quick' or 'standard' or 'paper'"),
        ("--seed -1", "0 or more"),
        ("--steps 0", "at least 1"),
        ("--size 100000", "32 to 2048"),
        ("--set rate", "KEY=VALUE"),
        ("--set rat=1", "Did you mean rate"),
        ("--set rate=fast", "expected a number"),
        ("--set rate=nan", "expected a number"),
        ("--set rate=-1", "above 0"),
        ("--set task.labels=9999", "needs 9999 labelled"),
        ("--device abacus", "--device cpu"),
        ("--data .", "is empty"),
    ],
)
def test_mistakes_exit_2_with_advice(cli, arguments, words):
    line = f"run --task inp-4 --method s_l --budget smoke --data synthetic {arguments}"
    assert cli(line).refuses(words)


def test_no_subpackage_hides_a_function_of_the_api():
    parts = {module.name for module in pkgutil.iter_modules(evalbench.__path__)}
    assert parts.isdisjoint(evalbench.__all__)
