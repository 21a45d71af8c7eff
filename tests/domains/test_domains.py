"""The domains' parts, against their sources' rules."""

import math

import numpy as np
import pytest
import torch
from torch import nn

from evalbench.kit import (
    VOID,
    Eye,
    Medical,
    NetworkChoice,
    Photo,
    Setup,
    colour_jitter,
    losses,
    warp_each,
)
from evalbench.tasks.budgets import Budget
from evalbench.training.engine import Engine


def budget(name="paper"):
    return Budget(name, (32, 32), 100, 2, "resnet18", 0.25)


def patches(count, size, channels=1):
    """Images whose level is 50 times one more than their label, with no symmetry."""
    rows, columns = np.indices(size)
    mask = ((rows >= size[0] // 4) + 2 * (columns >= size[1] // 3)).astype(np.int16)
    image = np.repeat(50 * (mask[..., None] + 1), channels, 2).astype(np.uint8)
    return np.stack([image] * count), np.stack([mask] * count)


@pytest.mark.parametrize("kind", [Photo, Medical])
@pytest.mark.parametrize(("size", "channels"), [((64, 64), 1), ((47, 90), 3)])
def test_masks_move_with_their_images_and_the_outside_is_void(kind, size, channels):
    images, masks = kind(budget()).move(*patches(40, size, channels), np.random.default_rng(0))
    assert images.shape == (40, *size, channels) and set(np.unique(masks)) == {VOID, 0, 1, 2, 3}
    assert (images[..., 0] == 50 * (masks + 1)).mean((1, 2)).min() > 0.85  # edges are blended
    assert (masks[images[..., 0] == 0] == VOID).all()


def test_a_warp_by_hand():
    images, masks = patches(1, (8, 12))
    moved, labels = warp_each(images, masks, lambda size: np.array([[-1, 0, 0], [0, 1, 2]]))
    assert np.array_equal(moved[0, 2:], images[0, :-2, ::-1]) and not moved[0, :2].any()
    assert np.array_equal(labels[0, 2:], masks[0, :-2, ::-1]) and (labels[0, :2] == VOID).all()


def test_half_of_the_slices_are_turned_and_flipped_and_a_quarter_rotated():
    images, masks = patches(400, (48, 48))
    _, moved = Medical(budget()).move(images, masks, np.random.default_rng(0))

    def share(mask):
        return (moved == mask).all((1, 2)).mean()

    for turns in range(4):
        assert share(np.flip(np.rot90(masks[0], turns), 0)) == pytest.approx(1 / 8, abs=0.05)
    assert share(masks[0]) == pytest.approx(1 / 4, abs=0.06)
    # A square turned by 20 degrees keeps 2 / (1 + sin + cos) = 87.7% of its area.
    assert (moved == VOID).mean((1, 2)).max() == pytest.approx(0.123, abs=0.01)


def test_an_oblong_slice_on_its_side_is_stretched_and_loses_nothing():
    images, masks = patches(60, (24, 48))
    _, moved = Medical(budget()).move(images, masks, np.random.default_rng(0))
    assert (moved == masks[0].T[::2].repeat(2, 1)).all((1, 2)).any()


@pytest.mark.parametrize(("name", "low", "high"), [("paper", 0.5, 2), ("quick", 0.8, 1.25)])
def test_photos_are_rescaled_and_half_are_mirrored(name, low, high):
    columns = np.broadcast_to(np.arange(100, dtype=np.int16), (300, 60, 100))
    images = np.zeros((*columns.shape, 1), np.uint8)
    _, moved = Photo(budget(name)).move(images, columns, np.random.default_rng(0))
    lines = [line[line != VOID] for line in moved[:, 30]]
    scales = np.array([1 / np.polyfit(range(len(line)), line, 1)[0] for line in lines])
    assert (abs(scales).min(), abs(scales).max()) == pytest.approx((low, high), abs=0.03)
    assert 0.4 < (scales < 0).mean() < 0.6
    assert (moved != VOID).mean((1, 2)) == pytest.approx(np.minimum(scales**2, 1), abs=0.03)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_jitter_keeps_grey_grey_and_within_a_quarter(channels):
    images = colour_jitter(np.full((200, 4, 4, channels), 100, np.uint8), np.random.default_rng(0))
    assert (int(images.min()), int(images.max())) == pytest.approx((75, 125), abs=1)
    assert not np.ptp(images, (1, 2, 3)).any()


@pytest.mark.parametrize("kind", [Photo, Medical])
def test_two_views_differ_in_light_alone(kind):
    images, _ = patches(8, (32, 32))
    first, second, valid = kind(budget()).two_views(images, np.random.default_rng(0))
    assert not np.array_equal(first, second) and not valid.all()
    for one, other in zip(first, second, strict=True):
        assert np.corrcoef(one.ravel(), other.ravel())[0, 1] > 0.99


def test_the_losses_by_hand():
    logits = torch.tensor([[0.8, 0.4, 0.1], [0.2, 0.6, 0.9]]).log().reshape(1, 2, 1, 3)
    masks = {"masks": torch.tensor([[[0, 1, VOID]]])}
    cross_entropy = -math.log(0.8 * 0.6) / 2
    dice = 1 - (1.6 / (0.64 + 0.16 + 1) + 1.2 / (0.04 + 0.36 + 1)) / 2
    assert Photo(budget()).loss(logits, masks) == pytest.approx(cross_entropy)
    expected = pytest.approx((cross_entropy + dice) / 2, abs=1e-5)
    assert Medical(budget()).loss(logits, masks) == expected
    assert Medical(budget()).loss(logits, {"masks": torch.full((1, 1, 3), VOID)}) == 0
    assert losses.cross_entropy(logits, torch.full((1, 1, 3), VOID)) == 0


@pytest.mark.parametrize("fused", [False, True])
def test_sgd_by_hand_with_a_weight_that_joins_late(fused):
    early, late = weights = [nn.Parameter(torch.full((1,), 100.0)) for _ in range(2)]
    optimizer = Medical(budget()).optimizer(weights, 0.1, fused)
    early.grad = torch.ones(1)
    optimizer.step()
    late.grad = torch.ones(1)
    optimizer.step()
    assert late.item() == pytest.approx(100 - 0.101)
    assert early.item() == pytest.approx(100 - 0.101 - 0.1 * (0.9 * 1.01 + 1.00999))


def test_the_schedules():
    assert Medical(budget()).rate_factor(0.5) == pytest.approx(0.535887)
    assert [Eye(budget()).rate_factor(done) for done in (0.5, 0.875)] == [1, 0.5]


def test_the_medical_network_has_the_published_size_and_one_result_on_both_paths():
    pixels, results = torch.randn(2, 1, 40, 24), []
    for mode in ("plain", "float32"):
        torch.manual_seed(0)
        setup = Setup(1, 4, budget(), Engine.start("cpu", mode))
        net = setup.network(NetworkChoice("ssl4mis_unet"))
        results.append(net.eval()(pixels))
        assert not torch.equal(net.train()(pixels), net(pixels))  # dropout
    # By hand, from SSL4MIS's layers: the encoder, the decoder and the head.
    assert sum(weight.numel() for weight in net.parameters()) == 1_180_464 + 632_720 + 580
    torch.testing.assert_close(*results)
