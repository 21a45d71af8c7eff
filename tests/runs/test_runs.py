import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import evalbench
from evalbench.training import loop
from helpers import modules_imported_by, save, start, wait_for, write

SMOKE = "run --task inp-4 --budget smoke --json"
OWN_METHOD = """
    import os
    from evalbench.kit import FewLabelMethod
    from {helper} import SCALE

    class Own(FewLabelMethod):
        def loss(self, batch, step):
            print("a method may print")
            if step.index == int(os.environ.get("STOP_AT", -1)):
                raise KeyboardInterrupt
            images, masks = self.labelled(batch, step)
            scale = float(os.environ.get("SCALE", SCALE))
            return {{"supervised": scale * self.supervised_loss(self.net(images), masks)}}
"""
TWO_STAGES = """
    import copy, os, torch
    from evalbench.kit import FewLabelMethod, Stage

    class Distil(FewLabelMethod):
        '''A teacher, then a second network that learns the teacher's labels.'''

        def __init__(self, config, setup):
            super().__init__(config, setup)
            self.teacher = setup.network(config)

        def fit(self, data, trainer):
            images, masks = self.as_input(data.images.take(range(4))), data.masks.take(range(4))
            masks = self.setup.tensor(masks[:, 4::6, 4::6][:, :32, :32]).long()
            trainer.train(self.imitate(self.teacher, images, masks))
            with torch.no_grad():
                labels = copy.deepcopy(self.teacher).eval()(images).softmax(1)
            trainer.train(self.imitate(self.net, images, labels))

        def imitate(self, net, images, labels):
            def loss(step):
                if net is self.net and step.index == int(os.environ.get("STOP_AT", -1)):
                    raise KeyboardInterrupt
                return {"ce": torch.nn.functional.cross_entropy(net(images), labels)}

            return Stage(loss, torch.optim.AdamW(net.parameters(), fused=True), share=0.5)
"""


@pytest.fixture
def own_method(tmp_path):
    helper = f"helper_{tmp_path.name}"
    write(f"{helper}.py", "SCALE = 1.0")
    return write("own.py", OWN_METHOD.format(helper=helper)), tmp_path / f"{helper}.py"


@pytest.fixture
def frequent_checkpoints(monkeypatch):
    monkeypatch.setattr(loop, "MIN_SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(loop, "MAX_CHECKPOINT_SHARE", 1e9)


def weights(result):
    return (Path(result["run_dir"]) / "weights.safetensors").read_bytes()


def test_a_run_gives_the_documented_keys_and_files_and_is_then_reused(cli, inp):
    first = cli(SMOKE, "--method", "SSL_SS", "--data", inp).json
    stated = {"task": "inp-4", "method": "ssl_ss", "seed": 0, "budget": "smoke", "data": "inp"}
    assert stated.items() <= first.items()
    assert 0 < first["score"] < 100 and first["train_seconds"] > 0 and first["train_flops"] > 0
    files = {path.name for path in Path(first["run_dir"]).glob("[!.]*")}
    assert files == {
        "record.json",
        "weights.safetensors",
        "probe.safetensors",
        "samples.csv",
        "losses.csv",
        "predictions.png",
    }
    answer, modules = modules_imported_by(SMOKE, "--method", "ssl_ss", "--data", inp)
    assert json.loads(answer.stdout) == first | {"reused": True}
    assert "torch" not in modules


@pytest.mark.parametrize("engine", ["tuned", "plain"])
def test_it_learns_from_two_labels_and_a_closed_eye(inp, engine):
    for folder in ("IrisEye", "PupilEye"):
        save(inp / folder / "5_Left_0m.png", np.zeros((50, 50), np.uint8))
    save(inp / "IrisEye" / "5_Left_0.png", np.full((50, 50), 220, np.uint8))
    options = {"steps": 100, "size": 32, "settings": {"task.labels": 2}, "engine": engine}
    run = evalbench.run("inp-4", "s_l", data=inp, **options)
    assert run.score > 70
    assert [step for step, _, _ in run.record.curve] == [12, 25, 50, 75, 100]
    assert run.record.overrides == {"steps": 100, "size": 32, "task.labels": 2}


@pytest.mark.parametrize("workers", ["0", "2"] if sys.platform == "linux" else ["0"])
def test_a_killed_run_resumes_to_the_same_weights(inp, workers):
    line = (
        "run --task inp-all --method ssl_ss --budget smoke --steps 100 --json --device cpu --data"
    )
    eager = "from evalbench.training import loop; loop.MIN_SECONDS_BETWEEN_CHECKPOINTS = 0"
    program = [sys.executable, "-c", f"{eager}; from evalbench.cli import main; main()"]
    env = os.environ | {"EVALBENCH_WORKERS": workers}
    victim = subprocess.Popen([*program, *line.split(), inp], env=env, stdout=subprocess.PIPE)
    wait_for(lambda: any(Path("runs").glob("*/checkpoint-*")))
    victim.kill()
    victim.communicate(timeout=60)  # a worker that lived on would hold the pipe open
    out, err = start(line, inp, env=env).communicate()
    resumed, whole = (
        json.loads(out),
        json.loads(start(line, inp, "--runs", "other").communicate()[0]),
    )
    assert "Resuming" in err and "step 100" not in err
    assert weights(resumed) == weights(whole) and resumed["score"] == whole["score"]
    logs = {(Path(run["run_dir"]) / "losses.csv").read_text() for run in (resumed, whole)}
    assert len(logs) == 1


def test_a_second_stage_resumes_too(cli, inp, monkeypatch, frequent_checkpoints):
    line = f"{SMOKE} --device cpu --steps 24 --method {write('two.py', TWO_STAGES).name} --data"
    whole = cli(line, inp, "--runs", "other").json
    monkeypatch.setenv("STOP_AT", "9")
    assert cli(line, inp).status == 130
    monkeypatch.delenv("STOP_AT")
    resumed = cli(line, inp)
    assert "Resuming at step 20" in resumed.err
    assert weights(resumed.json) == weights(whole)


def test_two_copies_of_a_run_train_once(inp):
    copies = [start(SMOKE, "--method", "s_l", "--data", inp) for _ in range(2)]
    results = [json.loads(copy.communicate()[0]) for copy in copies]
    assert sorted(result["reused"] for result in results) == [False, True]


def test_test_masks_change_no_weight(cli, inp):
    line = "run --task inp-4 --method ssl_ss --steps 8 --size 32 --device cpu --json --data"
    before = cli(line, inp).json
    for person in (5, 8, 37):
        for mask in inp.glob(f"*/{person}_*m.png"):
            save(mask, np.random.default_rng(person).random((50, 50)) < 0.3)
    after = cli(line, inp).json
    assert weights(after) == weights(before)
    assert after["score"] != before["score"]
    assert after["data_fingerprint"] != before["data_fingerprint"]


def test_an_edit_to_code_runs_again_and_an_edit_to_words_does_not(cli, inp, own_method):
    method, helper = own_method
    first = cli(SMOKE, "--method", method, "--data", inp).json
    method.write_text(f'"""Words."""\n# More words.\n{method.read_text()}')
    write("README.md", "Words.")
    assert cli(SMOKE, "--method", method, "--data", inp).json["reused"]
    helper.write_text("SCALE = 0.0")
    edited = cli(SMOKE, "--method", method, "--data", inp).json
    assert not edited["reused"] and weights(edited) != weights(first)


def test_a_setting_at_its_default_is_the_same_run(cli, inp):
    cli(SMOKE, "--method", "s_l", "--data", inp)
    assert cli(SMOKE, "--method", "s_l", "--data", inp, "--set", "rate=1e-3").json["reused"]
    changed = cli(SMOKE, "--method", "s_l", "--data", inp, "--set", "rate=.01").json
    assert changed["changed_settings"] == {"rate": 0.01} and not changed["reused"]


def test_a_nan_fails_the_run_shows_on_the_board_and_is_not_cached(
    cli, inp, own_method, monkeypatch
):
    monkeypatch.setenv("SCALE", "nan")
    failed = cli(SMOKE, "--method", own_method[0], "--data", inp)
    assert failed.status == 1 and "'supervised' became nan" in failed.err
    assert "seed 0 failed" in cli("leaderboard").out
    monkeypatch.delenv("SCALE")
    assert cli(SMOKE, "--method", own_method[0], "--data", inp).json["score"] > 0


def test_a_full_disk_is_named_and_loses_no_training(cli, inp, monkeypatch):
    real_replace = Path.replace

    def replace(self, target):
        if target.name == "weights.safetensors":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real_replace(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        assert cli(SMOKE, "--method", "s_l", "--data", inp).refuses("weights.safetensors", "space")
    assert not list(Path("runs").glob("*/.*.partial"))
    assert "Resuming at step 8" in cli(SMOKE, "--method", "s_l", "--data", inp).err


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_while_decoding_leaves_no_broken_cache(cli, inp):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    cramped = start(SMOKE, "--method", "s_l", "--data", inp, preexec_fn=limit)
    err = cramped.communicate()[1]
    assert cramped.returncode == 2 and "images.bin" in err and "Traceback" not in err
    assert cli(SMOKE, "--method", "s_l", "--data", inp).status == 0


def test_running_out_of_memory_gives_advice(cli, inp, own_method):
    method = own_method[0]
    method.write_text(
        method.read_text().replace("print(", "__import__('torch').empty(2**60); print(")
    )
    assert cli(SMOKE, "--method", method, "--data", inp).refuses("out of memory", "--size")
