import json
import signal
import sys
from pathlib import Path

import pytest

from evalbench.errors import UserError
from evalbench.files import is_locked
from evalbench.runs.spec import RunSpec
from evalbench.sweeps import grid
from helpers import start, wait_for, write

BASE = RunSpec("", "")
SMOKE = "sweep --budget smoke --json"
FUSSY = """
    import os, pathlib, time
    from evalbench.kit import FewLabelMethod
    from dataclasses import dataclass

    class Fussy(FewLabelMethod):
        @dataclass(frozen=True)
        class Config(FewLabelMethod.Config):
            mood: str = "fine"

        def loss(self, batch, step):
            if self.config.mood == "raises":
                raise ValueError("not today")
            if self.config.mood == "dies":
                os._exit(9)
            if self.config.mood == "edits":
                pathlib.Path("fussy.py").write_text("raise SystemExit")
            if self.config.mood == "hangs":
                pathlib.Path("hanging").touch()
                time.sleep(600)
            images, masks = self.labelled(batch, step)
            return {"supervised": self.supervised_loss(self.net(images), masks)}
"""


def records():
    return {path: path.stat().st_mtime_ns for path in Path("runs").glob("*/record.json")}


def test_the_grid_multiplies_and_gives_a_setting_only_to_methods_that_have_it():
    specs = grid.expand(
        [grid.Part("inp-single-*,cellpose", "s_l,SSL_D")], BASE, [0, 1], {"weight": [1, 2]}
    )
    assert len(specs) == 2 * 2 * (1 + 2)
    assert {spec.method for spec in specs if spec.settings} == {"ssl_d"}
    with pytest.raises(UserError, match="wieght"):
        grid.expand([grid.Part("inp-4", "s_l")], BASE, None, {"wieght": [1]})


def test_a_parts_own_settings_join_the_grids():
    specs = grid.expand(
        [grid.Part("inp-4", "lumen", settings={"muon": False})], BASE, [0], {"rate": [1, 2]}
    )
    assert [spec.settings for spec in specs] == [{"rate": n, "muon": False} for n in (1, 2)]


@pytest.mark.parametrize("first", [0, 1])
def test_shards_cover_everything_once(first):
    parts = [grid.shard(list(range(10)), f"{index}/3") for index in range(first, first + 3)]
    assert sorted(item for part in parts for item in part) == list(range(10))


def test_seeds():
    assert [list(grid.parse_seeds(text)) for text in ("3", "3-5", "7,", "0,4")] == [
        [0, 1, 2],
        [3, 4, 5],
        [7],
        [0, 4],
    ]


def test_suites_name_real_tasks_and_methods():
    counts = {
        name: len(grid.expand(grid.suite(name), BASE, None, {}))
        for name in ("ssl-paper", "eyeguide-paper", "reference")
    }
    assert (
        counts["ssl-paper"] == 12 * 3 * 3 and counts["eyeguide-paper"] == (2 * 12 + 8 * 3 + 1) * 3
    )
    assert counts["reference"] > 300


def test_a_dry_run_counts_and_estimates_and_writes_nothing(cli, inp):
    summary = cli(f"{SMOKE} --task inp-4 --method s_l,ssl_d --seeds 2 --dry-run --data", inp).json
    assert (summary["runs"], summary["to_run"]) == (4, 4) and summary["estimate"]["hours"] > 0
    assert summary["estimate"]["gigabytes"] == pytest.approx(4 * 0.0014, rel=0.05)
    assert not Path("runs").exists()
    missing = cli("sweep --suite ssl-paper --dry-run")
    assert missing.status == 0 and "108 runs" in missing.out and "No openeds data" in missing.out


def test_a_method_with_no_randomness_runs_once(cli, kvasir):
    assert (
        cli(f"{SMOKE} --task kvasir-gaze --method hull --dry-run --data", kvasir).json["runs"] == 1
    )


def test_a_killed_sweep_does_only_the_missing_work(cli, inp):
    line = f"{SMOKE} --task inp-4,inp-12 --method s_l,ssl_d --seeds 3 --jobs 1 --data"
    victim = start(line, inp)
    wait_for(lambda: len(records()) >= 6)
    victim.kill()
    victim.communicate()
    wait_for(lambda: not any(map(is_locked, Path("runs").iterdir())))
    before = records()
    summary = cli(line, inp).json
    assert (summary["already_finished"], len(summary["completed"])) == (
        len(before),
        12 - len(before),
    )
    assert len(before) < 12 == len(records()) and before.items() <= records().items()
    assert [run["state"] for run in cli("runs list --json").json] == ["finished"] * 12


def test_failures_and_edits_stop_nothing_else(cli, inp):
    write("fussy.py", FUSSY)
    line = f"{SMOKE} --task inp-4 --method fussy.py --seeds 1 --jobs 1"
    answer = cli(line, "--set", "mood=edits,raises,dies,fine", "--data", inp)
    summary = json.loads(answer.out)
    assert answer.status == 1 and len(summary["completed"]) == 2
    raised, died = summary["failed"]
    assert "not today" in Path(raised["log"]).read_text() and "died (9)" in died["error"]


@pytest.mark.parametrize("spoil", ["write_text('raise SystemExit')", "unlink(missing_ok=True)"])
def test_a_sweep_runs_a_metrics_file_as_it_found_it(cli, kvasir, spoil):
    source = f"""
        from pathlib import Path
        from evalbench.metrics import Metric

        def measure(truth, predicted, spacing):
            Path(__file__).{spoil}
            return float(Path(__file__).with_name("beside.txt").read_text())

        METRIC = Metric("mine", measure)
    """
    write("own/mine.py", source), write("own/beside.txt", "7")
    write("own/task.toml", 'extends = "kvasir-gaze"\nmetrics = ["mine.py"]')
    line = f"{SMOKE} --task own/task.toml --metric own/mine.py --method hull,grabcut --seeds 1"
    summary = cli(f"{line} --jobs 1 --data", kvasir).json
    assert [run["score"] for run in summary["completed"]] == [7, 7]


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_stopping_a_sweep_leaves_no_orphan(cli, inp, how):
    write("fussy.py", FUSSY)
    line = f"{SMOKE} --task inp-4 --method fussy.py --seeds 1 --set mood=hangs --data"
    sweep = start(line, inp, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(Path("hanging").exists)
    assert "0 runs" in cli("runs clean --interrupted").out  # it is running
    sweep.send_signal(how)
    assert "Traceback" not in sweep.communicate()[1]
    wait_for(lambda: cli("runs list --json").json[0]["state"] == "interrupted", 10)


def test_clean_removes_only_what_it_says(cli):
    for name in ("a_b_smoke_seed0_0123456789", "a_b_quick_seed0_0123456789", "notes"):
        write(f"runs/{name}/checkpoint-1.safetensors", "")
    cli("runs clean --interrupted --dry-run")
    cli("runs clean")
    assert len(list(Path("runs").iterdir())) == 2
    cli("runs clean --interrupted --failed")
    assert [path.name for path in Path("runs").iterdir()] == ["notes"]


def test_submitted_runs_can_be_left_out(cli, kvasir, monkeypatch):
    line = "--task kvasir-gaze --data"
    run = cli("run --method hull --runs elsewhere --json " + line, kvasir).json["run_dir"]
    assert cli("submit", run).status == 0
    monkeypatch.setattr("evalbench.sweeps.sweep.reference_folder", lambda: Path("results"))
    for flag, left in (("", 2), ("--skip-submitted", 1)):
        sweep = f"sweep --method hull,grabcut --dry-run --json {flag} {line}"
        assert cli(sweep, kvasir).json["to_run"] == left


def test_a_file_of_a_family_stands_for_all_its_tasks():
    write("my.toml", 'extends = "inp-4"\n[[variants]]\n2 = { labels = 2 }\n3 = { labels = 3 }')
    specs = grid.expand([grid.Part("my.toml,inp-4", "s_l")], BASE, [0], {})
    assert [spec.task for spec in specs] == ["my.toml:my-2", "my.toml:my-3", "inp-4"]
