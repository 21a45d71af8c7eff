import numpy as np
import pytest
import torch

from evalbench.kit import Fixations, Prompt, PromptedImage, Setup, maps
from evalbench.tasks.budgets import Budget
from evalbench.training.engine import Engine
from evalbench_methods.close_up import Windows
from evalbench_methods.glance import Glance, looks
from evalbench_methods.lumen import Lumen, soft_loss
from evalbench_methods.lumen_augment import turned
from evalbench_methods.muon import Muon, all_orthogonalised
from helpers import blob


def build(kind, channels, classes, **settings):
    budget = Budget("quick", (64, 64), 10, 2, "", 0)
    return kind(kind.Config(**settings), Setup(channels, classes, budget, Engine.start("cpu")))


def viewed(*places):
    rows = np.array([(*place, 0, 0.3) for place in places], float)
    return PromptedImage(np.zeros((600, 800, 3), np.uint8), "", Prompt(Fixations.from_rows(rows)))


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_muon_keeps_directions_and_evens_out_sizes(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrices = [left * torch.logspace(0, -1.3, 8) @ right, torch.randn(12, 12), torch.randn(3, 50)]
    alone, padded = (all_orthogonalised(matrices, torch.float32, one) for one in (False, True))
    torch.testing.assert_close(padded, alone, atol=1e-4, rtol=0)
    sizes = left.T @ alone[0] @ right.T
    torch.testing.assert_close(sizes, sizes.diag().diag(), atol=1e-4, rtol=0)
    assert sizes.diag().min() > 0.6 and sizes.diag().max() < 1.3


@pytest.mark.parametrize("shape", [(16, 16, 3, 3), (48, 16, 1, 1)])
def test_muon_moves_filters_as_torchs_moves_matrices_and_the_rest_as_adamw(shape):
    torch.manual_seed(0)
    starts = torch.randn(shape), torch.randn(5)
    filters, bias = (torch.nn.Parameter(start.clone()) for start in starts)
    matrix, other = (
        torch.nn.Parameter(start.clone()) for start in (starts[0].flatten(1), starts[1])
    )
    rates = {"lr": 0.1, "weight_decay": 0.2}
    groups = [{"params": [filters], "muon": True} | rates, {"params": [bias]} | rates]
    optimizers = (
        Muon(groups, torch.float32),
        torch.optim.Muon(
            [matrix], momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw", **rates
        ),
        torch.optim.AdamW([other], **rates),
    )
    for _ in range(4):
        filters.grad, bias.grad = torch.randn(shape), torch.randn(5)
        matrix.grad, other.grad = filters.grad.flatten(1).clone(), bias.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    # torch's orthogonalises in bfloat16. A step moves a weight by about 0.02.
    torch.testing.assert_close(filters.flatten(1), matrix, atol=0.004, rtol=0)
    torch.testing.assert_close(bias, other)


@pytest.mark.parametrize("more", [{}, {"close_up": True, "upright": False}])
def test_lumen_warps_labels_with_their_image(more):
    torch.manual_seed(0)
    disc = torch.from_numpy(blob(np.random.default_rng(0), (128, 128))[1]).float()
    disc = disc.expand(8, 1, -1, -1)
    views, targets = build(Lumen, 1, 2, **more).warped(disc, torch.cat([1 - disc, disc], 1))
    assert len(views) == (16 if more else 8) and not torch.equal(targets[0], targets[1])
    torch.testing.assert_close(views, targets[:, 1:])


def square(top, left, side, size=(128, 256)):
    mask = torch.zeros(1, 1, *size)
    mask[..., top : top + side, left : left + side] = 1
    return mask


def test_a_window_reaches_three_deviations_from_the_foregrounds_middle():
    shapes = [square(32, 64, 64), square(0, 0, 8), square(0, 0, 0), square(0, 0, 256)]
    windows = Windows.around(torch.cat(shapes))
    expected = torch.tensor([[-0.25, 0], [-31 / 32, -15 / 16], [0, 0], [0, 0]])
    torch.testing.assert_close(windows.centres.flatten(1), expected, atol=1e-3, rtol=0)
    # An even spread over a length of 1 has the deviation 1 / sqrt(12).
    assert windows.reaches.flatten() == pytest.approx([3 / 12**0.5, 0.38, 0.38, 1], abs=0.01)


def test_a_close_up_returns_to_its_place_and_changes_nothing_else():
    mask = square(40, 180, 16)
    windows = Windows.around(mask)
    close = windows.cut(mask, (128, 256))
    assert close.sum() == pytest.approx(16**2 / 0.38**2, rel=0.01)
    merged = windows.merge(torch.full((1, 1, 32, 64), -0.5), 2 * close - 1, (128, 256))
    assert torch.equal(merged > 0, mask > 0) and (merged[..., :128] == -0.5).all()


def test_a_turn_keeps_distances_in_an_oblong_frame():
    torch.manual_seed(0)
    places, pixels = torch.rand(5, 30, 80, 2) - 0.5, torch.tensor([80, 30])
    moved = turned(places)
    torch.testing.assert_close((moved * pixels).norm(dim=3), (places * pixels).norm(dim=3))
    assert (moved - places).abs().mean() > 0.1


def test_every_look_of_lumen_is_brought_back_to_the_frame():
    method = build(Lumen, 1, 2, close_up=True, upright=False, logarithm=False)
    method.net.forward = lambda x: 9 * torch.cat([1 - x, x - 1], 1)  # finds what is bright
    mask = square(16, 80, 24, (128, 128))
    found = method.infer(255 * mask)[:, 1:] > 0.5
    assert not (found < mask).any() and not (found > square(14, 78, 28, (128, 128))).any()


def test_lumens_input_ignores_exposure_and_its_loss_ignores_void():
    images, normalised = torch.rand(2, 1, 8, 8) / 2 + 0.3, build(Lumen, 1, 2).normalised
    torch.testing.assert_close(normalised(images), normalised(1.2 * images), atol=0.03, rtol=0)
    logits, targets = torch.randn(1, 2, 1, 2, requires_grad=True), torch.zeros(1, 2, 1, 2)
    targets[0, 1, 0, 0] = 1
    soft_loss(logits, targets).backward()
    assert logits.grad[..., 0].all() and not logits.grad[..., 1].any()


def test_glances_crop_grows_with_the_gaze_and_shrugs_off_a_stray_look():
    method, ring = build(Glance, 3, 1), np.array([(1, 0), (0, 1), (-1, 0), (0, -1)] * 3)

    def width(places):
        return method.crop(viewed(*places), *looks(viewed(*places))).width

    assert width(200 + 40 * ring) == pytest.approx(4 * width(200 + 10 * ring), rel=0.2)
    assert width([*(200 + 10 * ring), (700, 500)]) < 1.15 * width(200 + 10 * ring)


@pytest.mark.parametrize("seed", range(5))
def test_glances_views_keep_gaze_on_its_pixel(seed):
    method, one = build(Glance, 3, 1), viewed((190, 200), (210, 190), (205, 210))
    point = np.array([[205.0, 195]])
    spot = (255 * maps.heat_map(point, (600, 800), 5)).astype(np.uint8)
    matrix = method.random_view(method.crop(one, *looks(one)), np.random.default_rng(seed))
    seen = method.view(spot, matrix)[..., 0]
    centre = [np.average(axis, weights=seen) for axis in np.indices(seen.shape)[::-1]]
    assert centre == pytest.approx(matrix @ [*point[0], 1], abs=0.1)
