import shutil
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import evalbench
from evalbench import pictures as picture
from evalbench.errors import UserError
from evalbench.inference.export import onnx_graph
from evalbench.metrics.pupil import fit_ellipse
from helpers import save, write, write_eyes, write_video

DARK_IS_PUPIL = """
    import torch
    from evalbench.kit import FewLabelMethod

    class Darkness(FewLabelMethod):
        equalises = False
        inference_size = (48, 64)

        def fit(self, data, trainer):
            pass

        def infer(self, pixels):
            return -torch.cat([(pixels - level).abs() for level in (220, 120, 20)], 1)
"""


@pytest.fixture
def known_model():
    """A run on 12-bit frames whose predictions are known: each class is a grey level."""
    frames = write_eyes()
    for path in Path("frames").iterdir():
        save(path, np.asarray(Image.open(path)).astype(np.uint16) * 16)
    evalbench.new_task("own.toml", "frames", "masks", classes=("background", "iris", "pupil"))
    return evalbench.run("own.toml", write("dark.py", DARK_IS_PUPIL), budget="smoke"), frames


def test_an_ellipse_is_recovered():
    mask = cv2.ellipse(np.zeros((200, 300), np.uint8), ((140, 90), (120, 60), 30), 1, -1)
    mask[:3, :3] = 1
    found = fit_ellipse(mask > 0)
    assert (found.x, found.y, found.angle) == pytest.approx((140, 90, 30), abs=0.5)
    assert (found.major, found.minor) == pytest.approx((121, 61), abs=1.5)


def test_predictions_use_the_stored_intensity_scale_and_the_original_size(cli, known_model):
    run, frames = known_model
    assert (run.score, run.record.metrics["pupil_centre_error_px"]) == (100, 0)
    save(Path("frames/large.png"), np.kron(frames[0], np.ones((3, 3), np.uint8)))
    assert cli("predict", run.folder, "frames", "--out", "out", "--json").json["frames"] == 13
    assert evalbench.score("masks", "out/masks")["score"] == 100
    assert (
        Image.open("out/masks/large.png").size
        == Image.open("out/overlays/large.jpg").size
        == (192, 144)
    )
    assert cli("predict", run.folder, "frames", "--out", ".").refuses("masks exists")


def test_a_video_gives_an_ellipse_for_each_frame_and_marks_blinks(known_model):
    frames = [
        cv2.circle(np.full((48, 64), 220, np.uint8), (20 + n, 24), 8, 20, -1) for n in range(9)
    ]
    frames[4][:30], frames[5][:] = 220, 220
    evalbench.predict(known_model[0].folder, write_video("eye.avi", frames), "out")
    table = pd.read_csv("out/pupil.csv")
    assert table["blink"].tolist() == [0, 0, 0, 0, 1, 1, 0, 0, 0]
    assert (
        table["x"].dropna().tolist() == [20, 21, 22, 23, 26, 27, 28] and table["seconds"][5] == 0.2
    )
    assert (
        len(list(Path("out/masks/eye").iterdir()))
        == cv2.VideoCapture("out/overlays/eye.mp4").get(7)
        == 9
    )


def test_code_in_a_run_from_elsewhere_is_not_executed_unasked(cli, known_model):
    copy = shutil.copytree(known_model[0].folder, Path("theirs"))
    source = copy / "method/dark.py"
    source.write_text(source.read_text() + "\nopen('executed', 'w')")
    assert (
        cli("predict theirs frames --out out").refuses("--method") and not Path("executed").exists()
    )
    assert cli("predict theirs frames --out out --method", source).status == 0


def test_init_starts_from_another_runs_weights_and_never_ranks(cli):
    write_eyes(), evalbench.new_task("own.toml", "frames", "masks")
    first = evalbench.run("own.toml", "lumen", steps=60)
    options = {"steps": 1, "settings": {"rate": 1e-9}}
    again = evalbench.run("own.toml", "lumen", init=first.folder, **options)
    assert again.score > first.score - 15 > evalbench.run("own.toml", "lumen", **options).score
    assert again.record.overrides["init"] == first.record.key
    assert cli("run --task own.toml --method s_l --init", first.folder).refuses("another network")


def test_a_prompt_method_predicts_from_a_plain_table(cli, kvasir):
    run = evalbench.run("kvasir-gaze", "hull", data=kvasir, settings={"prompt": "box"})
    write("boxes.csv", "Image;Instance;X;Y\npolyp1.jpg;300;9,0;5\npolyp1.jpg;300;2;20\n")
    assert cli("predict", run.folder, kvasir / "images", "--out", "out").refuses("--prompts")
    evalbench.predict(run.folder, kvasir / "images", "out", prompts="boxes.csv")
    expected = np.zeros((60, 80))
    expected[5:21, 2:10] = 300
    assert np.array_equal(Image.open("out/masks/polyp1.png"), expected)


@pytest.mark.parametrize(("task", "method"), [("inp-4", "lumen"), ("cellpose", "glance")])
def test_other_methods_export(task, method):
    pytest.importorskip("onnxscript")
    run = evalbench.run(task, method, budget="smoke", data="synthetic", steps=60)
    assert evalbench.export(run.folder, "model.onnx").agreement > 99
    assert str(Path(evalbench.__file__).parent).encode() not in Path("model.onnx").read_bytes()


def test_frames_of_another_depth_are_refused_until_their_range_is_given(cli, known_model):
    run, frames = known_model
    save(Path("deep/anna_0.tif"), frames[0].astype(np.uint16) * 256)
    assert cli("predict", run.folder, "deep", "--out", "out").refuses("anna_0.tif", "--white 65535")
    assert cli("predict", run.folder, "deep", "--out", "out", "--white", 65535).status == 0
    assert np.array_equal(Image.open("out/masks/anna_0.png"), Image.open("masks/anna_0.png"))


def test_score_gives_a_models_own_predictions_the_runs_score_whatever_the_masks_values():
    write_eyes()
    for path in Path("masks").iterdir():
        save(path, np.uint8([1, 2, 7])[np.asarray(Image.open(path))])
    evalbench.new_task("own.toml", "frames", "masks")
    run = evalbench.run("own.toml", write("dark.py", DARK_IS_PUPIL), budget="smoke")
    evalbench.predict(run.folder, "frames", "out")
    assert np.unique(Image.open("out/masks/anna_0.png")).tolist() == [0, 1, 2]
    assert evalbench.score("masks", "out/masks")["score"] == run.score == 100


def test_an_overlay_has_no_seam_between_its_strips(monkeypatch):
    rng = np.random.default_rng(0)
    image, labels = rng.integers(0, 255, (50, 40, 1), np.uint8), rng.integers(0, 3, (10, 8))
    whole = picture.overlay(image, labels := np.kron(labels, np.ones((5, 5), int)))
    monkeypatch.setattr(picture, "STRIP", 7)
    assert np.array_equal(picture.overlay(image, labels), whole)


def test_a_prompt_that_could_be_for_two_images_is_refused(cli, kvasir):
    run = evalbench.run("kvasir-gaze", "hull", data=kvasir, settings={"prompt": "box"})
    for day in ("monday", "tuesday"):
        save(Path("in", day, "a.png"), np.zeros((30, 30, 3), np.uint8))
    write("boxes.csv", "image,instance,x,y\na,1,9,5\na,1,2,20\n")
    line = ("predict", run.folder, "in", "--out", "out", "--prompts", "boxes.csv")
    assert cli(*line).refuses("monday/a, tuesday/a")


def test_a_model_that_onnx_cannot_express_is_refused_plainly():
    pytest.importorskip("onnxscript")

    class Branching(torch.nn.Module):
        def forward(self, x):
            return x if x.sum() > 0 else -x

    with pytest.raises(UserError, match="ONNX cannot express"):
        onnx_graph(Branching(), torch.ones(2, 3), "x", ["y"])
