"""Scores that stay on their device. `.ci/gpu` runs these on an accelerator, through --device."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

import evalbench
from evalbench.errors import RunFailedError, UserError
from evalbench.inference.trained import load_run
from evalbench.runs.execute import Predictor
from evalbench.tracks.few_label import labels, on_device
from evalbench.tracks.few_label.scorer import SemanticScorer
from helpers import save, write_eyes

SIZES = [(40, 24), (40, 24), (40, 24), (13, 57), (5, 4), (9, 7), (40, 24)]


@pytest.fixture
def device(request):
    return request.config.getoption("--device")


def scorer_of(truths, metadata, metrics, predict):
    """Each image is its own number."""
    count = len(truths)
    dataset = SimpleNamespace(
        ids=list(map(str, range(count))),
        groups=["anna"] * count,
        images=np.arange(count, dtype=np.uint8).reshape(-1, 1, 1, 1),
        metadata=metadata,
    )
    task = SimpleNamespace(metrics=metrics, classes=("background", "wall", "cavity"))
    problem = SimpleNamespace(
        dataset=dataset, task=task, test=list(range(count)), classes=3, truth=truths.__getitem__
    )
    return SemanticScorer(problem, lambda images: predict(images.ravel().tolist()))


def test_counts_by_hand(device):
    found = torch.tensor([[[0, 1, 1], [2, 1, 0]]])
    scores = torch.nn.functional.one_hot(found, 4).permute(0, 3, 1, 2).float().to(device)
    ((_, counts),) = labels.counts(scores, [np.int16([[0, 1, 2], [-1, 0, -1]])])
    assert counts.tolist() == [[1, 0, 1], [1, 2, 0], [0, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize("classes", [1, 2, 5, 256, 300])
def test_labels_and_counts_are_the_hosts(classes, device, monkeypatch):
    monkeypatch.setattr(on_device, "PIXELS_AT_ONCE", 2000)  # two of the largest
    rng = np.random.default_rng(classes)
    scores = rng.normal(size=(len(SIZES), classes, 9, 7)).astype(np.float32)
    scores[0, -1, :4] = 9
    scores[1] = 0  # in an exact tie the first class wins
    truths = [rng.integers(-1, classes, size, np.int16) for size in SIZES]
    truths[2][:] = -1
    there = torch.from_numpy(scores).to(device)
    differing = [
        (ours != theirs).sum()
        for (_, ours), (_, theirs) in zip(
            labels.label_maps(there, truths), labels.label_maps(scores, truths), strict=True
        )
    ]
    assert sum(differing) <= 2  # where two classes are within rounding
    counted = zip(labels.counts(there, truths), labels.counts(scores, truths), strict=True)
    for ties, ((_, ours), (_, theirs)) in zip(differing, counted, strict=True):
        assert abs(ours - theirs).sum() <= 3 * ties


@pytest.mark.parametrize("metrics", [("iou",), ("dice", "hd95")])
@pytest.mark.parametrize("volumes", [False, True])
def test_an_evaluation_is_the_hosts(metrics, volumes, device, monkeypatch):
    monkeypatch.setattr("evalbench.tracks.few_label.scorer.BATCH_PIXELS", 3)  # across volumes
    rng = np.random.default_rng(0)
    scores = rng.integers(0, 64, (7, 3, 6, 5)).astype(np.float32)  # which enlarge with no rounding
    truths = [rng.integers(-1, 3, (24, 20) if n < 4 else (12, 10), np.int16) for n in range(7)]
    places = zip("aaaabbb", (5, 0, 1, 3, 0, 1, 2), strict=True)
    metadata = [{"volume": name, "slice": number} if volumes else {} for name, number in places]
    host = scorer_of(truths, metadata, metrics, lambda rows: scores[rows])
    there = scorer_of(truths, metadata, metrics, lambda rows: torch.tensor(scores[rows]).to(device))
    assert there.evaluate() == host.evaluate()
    assert np.array_equal(there.example(1).predicted, host.example(1).predicted)
    monkeypatch.delattr(on_device, "label_maps")  # the curve's IoU or Dice needs none
    assert there.score() == host.score()


def test_bad_scores_are_refused(device):
    truths = [np.zeros((4, 4), np.int16)]
    with pytest.raises(RunFailedError, match="NaN"):
        bad = torch.full((1, 3, 2, 2), torch.nan, device=device)
        scorer_of(truths, [{}], (), lambda rows: bad).score()
    with pytest.raises(UserError, match=r"gave shape \(1, 2, 2\) "):
        scorer_of(truths, [{}], (), lambda rows: bad[:, 0]).score()


def test_a_runs_score_is_that_of_its_predicted_files(device, monkeypatch):
    if device == "cpu":
        monkeypatch.setattr(Predictor, "on_device", lambda one, x: torch.from_numpy(one(x)))
    frames = write_eyes()
    evalbench.new_task("own.toml", "frames", "masks", classes=("background", "iris", "pupil"))
    options = {"device": device, "engine": "float32"}
    run = evalbench.run("own.toml", "s_l", budget="smoke", steps=30, split="all", **options)
    scores = load_run(run.folder, device, "float32").predict.on_device(frames[0][None, ..., None])
    assert scores.device.type == device
    evalbench.predict(run.folder, "frames", "out", **options)
    assert evalbench.score("masks", "out/masks")["score"] == pytest.approx(run.score, abs=0.1)
    save(Path("frames/large.png"), np.kron(frames[0], np.ones((3, 2), np.uint8)))
    evalbench.predict(run.folder, "frames", "out", **options)
    assert Image.open("out/masks/large.png").size == Image.open("frames/large.png").size


def test_looking_at_the_gpus_makes_no_context_there(device):
    if device != "cuda":
        pytest.skip("only CUDA's GPUs are shared")
    code = (
        "import torch; from evalbench.sweeps.room import shareable_gpu_bytes as free; "
        "print(free([0])); assert not torch._C._cuda_hasPrimaryContext(0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
