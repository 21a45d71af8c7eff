import numpy as np
import pytest
import torch

from evalbench.kit import FewLabelBatch, Setup, Step, Warp
from evalbench.tasks.budgets import Budget
from evalbench.training.engine import Engine
from evalbench_methods.ssl_ss import SpatialConsistency


def build(**settings):
    setup = Setup(1, 2, Budget("smoke", (32, 32), 8, 2, "", 0), Engine.start("cpu", "float32"))
    return SpatialConsistency(SpatialConsistency.Config(**settings), setup)


def test_labels_are_averaged_then_sharpened():
    maps = [torch.tensor([p, 1 - p]).reshape(1, 2, 1, 1) for p in (0.9, 0.6)]
    assert build().sharpened_mean(maps).ravel().tolist() == pytest.approx([0.9, 0.1])
    assert build(temperature=1.0).sharpened_mean(maps).ravel().tolist() == pytest.approx(
        [0.75, 0.25]
    )


def test_unlabelled_terms_start_after_two_percent_and_grow_linearly():
    rng, method = np.random.default_rng(0), build()
    images = rng.integers(0, 256, (2, 32, 32, 1), np.uint8)
    batch = FewLabelBatch(images, (images[..., 0] > 99).astype(np.int16), images)

    def terms(total):
        torch.manual_seed(0)
        return {name: term.item() for name, term in method.loss(batch, Step(10, total, 0)).items()}

    assert list(terms(1000)) == ["supervised"]
    for name in ("lighting", "spatial"):
        assert terms(20)[name] == pytest.approx(5 * terms(100)[name])
        assert terms(20)[name] > 0


def test_warped_pseudo_labels_come_back_in_place_and_lost_pixels_do_not_count():
    method = build(temperature=1.0)
    warps = [Warp.rigid(np.zeros(1), np.array([[shift, 0]])).thetas((32, 32)) for shift in (4, 8)]
    method.probabilities = lambda batches: [torch.cat([x, 1 - x], 1) for x in batches]
    view = torch.rand(1, 1, 32, 32)
    target, weights = method.pseudo_labels(
        [view, view], {"warps": torch.tensor(np.stack(warps)).float()}
    )["spatial"]
    torch.testing.assert_close(target[:, :1, :, :28], view[..., :28])
    assert not weights[..., 28:].any()
    assert weights.mean() == pytest.approx(0.1)
