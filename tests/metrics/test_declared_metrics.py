"""A task's metrics, from its file to the record."""

import csv
import json
from dataclasses import replace
from importlib.metadata import EntryPoint, EntryPoints
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import evalbench
from evalbench.metrics import registry
from evalbench.tasks.registry import find_task
from evalbench.tracks.few_label.scorer import SemanticScorer
from helpers import ROOT, ball, save, write

AREA = """
    from pathlib import Path
    from evalbench.metrics import Metric

    Path("ran").touch()
    AREA = Metric("area", lambda truth, found, spacing: 1000 + abs(int(truth.sum()) - found.sum()),
                  title="Area error", unit="px", lower_is_better=True)
"""
SMOKE = {"budget": "smoke", "data": "synthetic"}


def task(metrics, name="own", extends="inp-4"):
    return write(f"tasks/{name}.toml", f'extends = "{extends}"\nmetrics = {json.dumps(metrics)}')


def test_a_task_ranks_by_a_users_metric_which_a_record_never_runs(cli):
    write("tasks/area.py", AREA)
    file = task(["area.py", "HD95"])
    assert find_task(str(file)).metrics[1] == "hd95" and not Path("ran").exists()
    assert cli("run --method s_l --data synthetic --task", file).refuses("--metric", "area.py")
    assert not Path("ran").exists()
    run = evalbench.run(file, "s_l", metric="tasks/area.py", **SMOKE)
    record = run.record
    assert (record.metric, record.info.lower_is_better) == ("area", True) and run.score >= 1000
    assert record.metric_info["hd95"].unit == "px" and "tasks" not in record.text()
    rows = list(csv.DictReader((run.folder / "samples.csv").read_text().splitlines()))
    for name, score in (("area", run.score), ("dice", record.metrics["dice"])):
        assert np.nanmean([float(row[name]) for row in rows]) == pytest.approx(score, abs=1e-3)
    assert record.scored_by("dice").test_standard_error > 0
    assert (
        "Area error (px) ↓"
        in cli("run --method s_l --budget smoke --data synthetic --task", file).out
    )
    assert cli("runs list --json").json[0]["metric"] == "area"
    assert evalbench.verify(run.folder, task=file).agrees

    Path("ran").unlink()
    registry._in_file.cache_clear()
    for changes in (
        {"task": str(file)},
        {"task": "inp-4", "overrides": {"task.metrics": ["tasks/area.py"]}},
    ):
        replace(record, **changes).write(Path("received.json"))
        assert cli("verify received.json").refuses()
    assert cli("leaderboard --task own --metric area").status == 0
    assert not Path("ran").exists()


def test_more_metrics_keep_the_board_and_the_score():
    plain = evalbench.run("inp-4", "s_l", **SMOKE)
    assert evalbench.run("inp-4", "s_l", metric="dice", **SMOKE).reused
    more = evalbench.run("inp-4", "s_l", metric="asd", **SMOKE)
    assert more.score == plain.score and more.record.protocol_hash == plain.record.protocol_hash
    assert more.record.metrics.keys() - plain.record.metrics.keys() == {"asd"}


def test_on_the_prompt_track_dice_is_by_object():
    run = evalbench.run(task(["dice", "hd95"], extends="cellpose"), "hull", **SMOKE)
    rows = csv.DictReader((run.folder / "samples.csv").read_text().splitlines())
    ious = np.array([float(row["iou"]) for row in rows])
    assert run.score == pytest.approx(np.mean(200 * ious / (100 + ious)), abs=1e-3)
    assert run.record.metrics["iou"] == pytest.approx(ious.mean(), abs=1e-3)
    assert run.record.breakdowns["hd95"].jackknives["all"].samples == len(ious)


def test_only_the_ranking_metric_and_its_code_are_part_of_the_protocol():
    def protocol(metrics):
        return find_task(str(task(metrics))).protocol_hash("quick")

    assert protocol(["iou", "hd95"]) == find_task("inp-4").protocol_hash("quick")
    assert protocol("dice") == protocol(["dice", "asd"]) != protocol(["iou"])
    write("tasks/a.py", AREA), write("b.py", AREA), write("c.py", AREA.replace("1000", "1"))
    assert protocol(["a.py"]) == protocol(["../b.py"]) != protocol(["../c.py"])


@pytest.mark.parametrize(
    ("metrics", "source", "words"),
    [
        (["dyce"], "", "Did you mean dice?"),
        ([], "", "at least one"),
        ([3], "", "expected text"),
        (["gone.py"], "", "gone.py does not exist"),
        (["pupil_centre_error"], "", "needs a class named pupil"),
        (["m.py"], "x = 1", "found none"),
        (["m.py"], "def f(:", "line 2"),
        (["m.py"], "M = Metric('iou', max)", "uses the name iou"),
        (["m.py"], "M = Metric('My metric', max)", "only a-z"),
        (["m.py"], "M = Metric('m', lambda *_: 1 / 0)", "ZeroDivisionError"),
        (["m.py"], "M = Metric('m', lambda *_: float('inf'))", "finite"),
        (["m.py"], "M = Metric('m', lambda *_: float('nan'))", "leaves out every"),
    ],
)
def test_a_faulty_metric_gives_a_message(cli, metrics, source, words):
    write("tasks/m.py", f"from evalbench.metrics import Metric\n{source}")
    file = task(metrics, extends="cellpose")
    registry.trust(["tasks/m.py"])
    assert cli("run --method hull --budget smoke --data synthetic --task", file).refuses(words)


def test_a_package_registers_a_metric_whose_hash_covers_its_helpers(monkeypatch):
    write("site/area_lab/__init__.py", ""), write("site/area_lab/helper.py", "GAIN = 1")
    write("site/area_lab/area.py", AREA + "    from . import helper")
    monkeypatch.syspath_prepend(Path("site").resolve())
    point = EntryPoint("area", "area_lab.area:AREA", "evalbench.metrics")
    monkeypatch.setattr("evalbench.source._entry_points", lambda: EntryPoints([point]))
    run = evalbench.run(task(["area"], extends="cellpose"), "hull", **SMOKE)
    assert run.score >= 1000 and registry.find_metric("area").code == run.record.info.code
    write("site/area_lab/helper.py", "GAIN = 2")
    assert registry.find_metric("area").code != run.record.info.code


def test_the_manuals_metric_scores_files():
    page = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
    file = write("area_error.py", page.split("```python\n")[1].split("```")[0])
    columns = np.indices((20, 20))[1]
    save(Path("truth/a.png"), columns < 8), save(Path("pred/a.png"), columns < 6)
    assert evalbench.score("truth", "pred", metric=file)["score"] == 25


@pytest.mark.parametrize("stored_scale", [1, 2])
def test_slices_are_scored_as_their_volume(stored_scale):
    """medpy's values for the whole volume, from slices in any order and scored at another size."""
    truth = ball((9, 40, 50), (4, 20, 22), (5, 11, 15)).astype(np.int16)
    found = ball((9, 40, 50), (3, 17, 28), (3, 9, 14))
    order = np.random.default_rng(0).permutation(9).tolist()
    spacing = [10, 1.5 / stored_scale, 1.25 / stored_scale]
    dataset = SimpleNamespace(
        ids=list(map(str, order)),
        groups=["anna"] * 9,
        images=[found[k, ..., None] for k in order],
        metadata=[{"volume": "heart", "slice": k, "spacing": spacing} for k in order],
        has_volumes=True,
        has_labels=lambda position: True,
        labels=lambda position: np.zeros((40 * stored_scale, 50 * stored_scale)),
    )
    problem = SimpleNamespace(
        dataset=dataset,
        task=SimpleNamespace(metrics=("dice", "hd95"), classes=("background", "heart")),
        test=list(range(9)),
        classes=2,
        truth=lambda position: truth[order[position]],
    )
    scorer = SemanticScorer(problem, lambda images: np.stack([~images[..., 0], images[..., 0]], 1))
    result = scorer.evaluate()
    scores = [scorer.score(), result.score, *(one.score for one in result.others.values())]
    assert scores == pytest.approx([47.7557622, 47.7557622, 22.6398432, 31.3678619])
    assert [row["id"] for row in result.samples] == ["heart"]
    assert result.jackknives["all"].sample_unit == "volumes"
    assert scorer.example(0).truth.any()
