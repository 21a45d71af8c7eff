"""Boards pool runs by declared versions, so behaviour must not change under an unchanged one."""

import json
import os

import pytest

from evalbench.domains import eye_augment
from evalbench.kit import Method
from evalbench.progress import SILENT
from evalbench.runs.collection import collect
from evalbench.runs.methods import named_methods
from evalbench.runs.plan import make_plan
from evalbench.runs.record import board_key, read_record, version_key
from evalbench.runs.spec import RunSpec
from evalbench.tasks.registry import find_task
from helpers import ROOT, methods_as_cases
from recorded_steps import FILE, KIT, observe, versions

RECORDED = json.loads(FILE.read_bytes())
REFERENCE = {r.task: r for r in collect(ROOT / "results", reference=False).records if r.seed == 0}
# Over three times what arithmetic without any vector instructions moves them. Deep ResNets with
# tiny batches magnify rounding.
INPUT_TOLERANCE, TOLERANCE, DEEP_TOLERANCE = 0.002, 0.015, 0.12
PREDICTION_TOLERANCE = 0.05  # Adam magnifies rounding: CPUs differ by up to half of this
DEEP = ("eyeguide_fcn50", "eyeguide_fcn101", "eyeguide_deeplab")


def differences(name):
    then, now = RECORDED[name], observe(name)
    tolerance = DEEP_TOLERANCE if name in DEEP else TOLERANCE

    def near(values, share):
        return pytest.approx(values, abs=share * max(map(abs, values), default=0))

    expected = {
        "batches": then["batches"],
        "inputs": [near(step, INPUT_TOLERANCE) for step in then["inputs"]],
        "losses": [pytest.approx(step, rel=tolerance, abs=1e-5) for step in then["losses"]],
        "prediction": near(then["prediction"], max(tolerance, PREDICTION_TOLERANCE)),
    }
    return [part for part in expected if now[part] != expected[part]]


def test_every_version_is_recorded():
    recorded = {name: one["version"] for name, one in RECORDED.items()}
    assert recorded == versions(), "run python tests/recorded_steps.py"


@pytest.mark.parametrize("name", [*methods_as_cases(named_methods()), KIT])
def test_a_method_takes_its_recorded_steps(name):
    if name.startswith("sam2"):
        pytest.importorskip("transformers")
    assert differences(name) == [], "raise its version, then run python tests/recorded_steps.py"


@pytest.mark.parametrize("name", ["s_l", "lumen", "eyeguide"])
def test_predicting_in_training_mode_is_noticed(name, monkeypatch):
    monkeypatch.setattr(Method, "eval", lambda method: method)
    assert "prediction" in differences(name)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MAX_SHIFT", 30),
        ("CLAHE_CLIPS", (1.0, 1.2, 1.5, 1.5, 1.5, 4.0)),
        ("_blur", lambda image, rng: image if rng.integers(2, 7) else None),
    ],
)
def test_a_changed_augmentation_is_noticed(name, value, monkeypatch):
    monkeypatch.setattr(eye_augment, name, value)
    assert "inputs" in differences("s_l")


@pytest.mark.parametrize("name", sorted(REFERENCE))
def test_a_task_gives_the_board_and_the_draw_of_its_reference_records(name, real_data):
    record = REFERENCE[name]
    if record.task_version != find_task(name).version:
        pytest.skip("its version has risen since")
    data = "synthetic" if record.data == "synthetic" else str(real_data(record.dataset))
    method = "hull" if record.prompt else "s_l"
    now = make_plan(RunSpec(name, method, record.budget, data=data), SILENT).description
    assert (board_key(now), now["draw_hash"]) == (board_key(vars(record)), record.draw_hash)


@pytest.mark.skipif(not os.environ.get("CI"), reason="downloads pretrained weights; set CI=true")
def test_a_new_pretrained_run_joins_its_reference_row():
    now = make_plan(RunSpec("inp-4", "lumen_pretrained", data="synthetic"), SILENT).description
    then = read_record(next((ROOT / "results/inp-4").glob("lumen_pretrained_*")))
    assert version_key(now) == version_key(vars(then))
