"""Boards, verdicts and pivots by metrics other than IoU."""

import shutil
import subprocess
from pathlib import Path

import pytest

import evalbench
from evalbench.metrics.jackknife import Jackknife
from evalbench.metrics.metric import MetricInfo
from evalbench.metrics.registry import BUILT_IN
from evalbench.runs.record import Breakdown
from helpers import record, store

INFO = {"gap": MetricInfo("Gap", "mm", True, "code"), "dice": MetricInfo("Dice", "%")}
OWN = "--no-reference"


def runs(method, gap, dice, task="toy-4"):
    """Ranked by a metric that is not installed, in which lower is better."""
    whole = {"all": Jackknife(50, 6, "people", dict.fromkeys("abcdef", 0.1))}
    return [
        record(
            method,
            seed,
            gap + seed * gap / 100,
            task=task,
            metric="gap",
            metric_info=INFO,
            metrics={"dice": dice + seed * dice / 100},
            jackknives=whole,
            breakdowns={"dice": Breakdown(jackknives=whole)},
        )
        for seed in range(3)
    ]


@pytest.fixture(autouse=True)
def stored():
    for task, more in (("toy-4", 0), ("toy-12", 10)):
        store(runs("near", 100 - more, 50 + more, task) + runs("far_&_50%", 200, 80, task))


def test_lower_is_better_on_the_board_and_in_the_standing(cli):
    board = cli("leaderboard --task toy-4 --json", OWN).json[0]
    assert (board["metric"], board["unit"], board["lower_is_better"]) == ("gap", "mm", True)
    found = [(r["method"], r["rank"], r["mean"], r["best_on_test"]) for r in board["rows"]]
    assert found == [("near", 1, 101, 50.5), ("far_&_50%", 2, 202, 101)]
    standing = cli("leaderboard --format md", OWN).out.partition("Overall")[2]
    assert "Mean Gap (mm) ↓" in standing and "| 1 | near | 95.95 " in standing
    page = cli("leaderboard --format html", OWN).out
    assert "<strong>near</strong>" in page and "IoU" not in page


def test_another_metric_turns_the_ranks_and_the_verdict(cli):
    frame = evalbench.leaderboard("toy-4", reference=False, metric="dice")
    assert list(frame.method) == ["far_&_50%", "near"] and list(frame["rank"]) == [1, 2]
    lines = cli("compare near far_&_50% --task toy-4 --metric gap,DICE --json", OWN).json
    assert [(one["metric"], one["difference"], one["verdict"]) for one in lines] == [
        ("gap", pytest.approx(-101), "near is better"),
        ("dice", pytest.approx(-30.3), "far_&_50% is better"),
    ]


def test_a_metric_that_runs_lack_is_named_with_the_way_to_get_it(cli):
    store([record("old", seed) for seed in range(3)])
    assert cli("leaderboard --metric hd95", OWN).refuses("did not record hd95", "--metric hd95")
    assert cli("leaderboard --metric dyce", OWN).refuses("Did you mean dice?")
    assert cli("compare old near --metric dice", OWN).refuses("old did not record dice")
    assert "old did not record dice" in cli("leaderboard --metric dice", OWN).out
    assert cli("leaderboard --papers --metric dice", OWN).refuses("in IoU")


def test_the_pivot_marks_the_best_of_each_column_in_every_format(cli):
    line = "leaderboard --pivot --metric gap,dice,hd95 --no-reference --format"
    assert "| near | **101.00 ± 2.48** | 50.5 ± 1.2 | - | **90.90 ± 2.24** |" in cli(line, "md").out
    assert r"202.00 $\pm$ 4.97 & \textbf{80.8 $\pm$ 2.0} & -" in cli(line, "latex").out
    assert cli(line, "html").out.count("<strong>") == cli(line, "table").out.count("*") == 4
    assert "toy-4 gap; toy-12 gap" in cli(line, "csv").out
    near = next(row for row in cli(line, "json").json[0]["rows"] if row["method"] == "near")
    assert [(c["mean"], c["best"]) for c in near["cells"][:3]] == [
        (101, True),
        (50.5, False),
        (None, False),
    ]
    frame = evalbench.leaderboard(reference=False, pivot=True).set_index("method")
    assert frame.loc["near", "toy-12 gap"] == pytest.approx(90.9)


def test_a_row_with_a_failed_seed_is_not_bold_and_budgets_stand_apart(cli):
    failed = record("near", 3, None, error="NaN", metric="gap", metric_info=INFO)
    store([failed, record("near", budget="smoke")])
    text = cli("leaderboard --task toy-4 --pivot --format md", OWN).out
    assert "| 101.00 ± 2.48 (1 failed) |" in text and "**202.00 ± 4.97**" in text
    assert text.count("###") == 2 and "Not ranked" in text


def test_the_pivot_sets_published_figures_beside_ours(cli):
    about = {"metric": "dice", "metric_info": {"dice": BUILT_IN["dice"].info()}}
    store([record(task=task, **about) for task in ("acdc-3", "acdc-7")])
    text = cli("leaderboard --task acdc-* --pivot --no-reference --format md").out
    assert "not ranked" in text and "TraCoCo) | 87.59 | 88.84 |" in text


def test_the_reference_records_get_no_invented_dice():
    frame = evalbench.leaderboard("inp-*", runs="none", metric="iou,dice", pivot=True)
    old = frame[frame.notes.str.contains("did not record dice")]
    assert old["inp-4 iou"].notna().any() and old["inp-4 dice"].isna().all()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_pivot_compiles(cli):
    assert cli("leaderboard --pivot --metric gap,dice --out table.tex", OWN).status == 0
    subprocess.run(["pdflatex", "-halt-on-error", "table.tex"], check=True, capture_output=True)
    assert Path("table.pdf").exists()
