import math
import os

import numpy as np
import pytest
import torch
from torch import nn

import evalbench
from evalbench.kit import (
    VOID,
    FewLabelBatch,
    Network,
    Setup,
    Step,
    Teacher,
    cutmix_boxes,
    strong_view,
)
from evalbench.networks.tuned_ritnet import TunedRITnet
from evalbench.tasks.budgets import Budget
from evalbench.training.engine import Engine
from evalbench_baselines import bcp, fixmatch
from evalbench_baselines.cps import cross_supervision
from evalbench_baselines.mean_teacher import gaussian_ramp
from evalbench_baselines.unimatch_v2 import complementary_gains


def test_the_teacher_is_a_plain_mean_at_first_and_then_forgets():
    student = nn.BatchNorm1d(1)
    teacher = Teacher(student, decay=0.9)
    for step, value, expected in ((0, 2.0, 2), (1, 4.0, 3), (2, 9.0, 5), (500, 15.0, 6)):
        student.weight.data.fill_(value), student.running_mean.fill_(value)
        teacher.follow(student, step)
        assert (teacher.net.weight.item(), teacher.net.running_mean.item()) == pytest.approx(
            (expected,) * 2
        )
    assert not any(parameter.requires_grad for parameter in teacher.parameters())
    assert (gaussian_ramp(0), gaussian_ramp(1)) == pytest.approx((math.exp(-5), 1))


def test_cutmix_mixes_two_images_and_their_labels_alike(monkeypatch):
    monkeypatch.setattr(fixmatch, "strong_view", lambda images, rng: images)
    images = torch.arange(8.0).reshape(8, 1, 1, 1).expand(8, 1, 32, 32)
    boxes = cutmix_boxes(images, np.random.default_rng(0))
    mixed, labels = fixmatch.strong_pairs(images, 10 * images, {"strong": [None], "boxes": [boxes]})
    assert torch.equal(labels, 10 * mixed)
    contents = [set(image.unique().tolist()) for image in mixed]
    assert all(found in ({own}, {own, 7 - own}) for own, found in enumerate(contents))
    assert any(len(found) == 2 for found in contents)


def test_cutmix_boxes_cover_2_to_40_percent_of_half_the_images():
    areas = (
        cutmix_boxes(torch.empty(400, 1, 100, 100), np.random.default_rng(0))
        .float()
        .mean((1, 2, 3))
    )
    assert 0.4 < (areas > 0).float().mean() < 0.6
    assert 0.015 < areas[areas > 0].min() < 0.03 and 0.35 < areas.max() <= 0.4


def test_only_confident_pixels_count_but_all_divide():
    pseudo_labels = torch.tensor([[0.96, 0.94, 0.02, 0.5], [0.04, 0.06, 0.98, 0.5]]).reshape(
        1, 2, 1, 4
    )
    loss = fixmatch.confident_loss(torch.zeros(1, 2, 1, 4), pseudo_labels, 0.95)
    assert loss.item() == pytest.approx(2 / 4 * math.log(2))


def test_dice_on_pseudo_labels_leaves_out_doubtful_and_void_pixels():
    pseudo_labels = torch.tensor([[0.96, 0.94, 0.02, 0], [0.04, 0.06, 0.98, 0]]).reshape(1, 2, 1, 4)
    loss = fixmatch.confident_dice(torch.zeros(1, 2, 1, 4), pseudo_labels, 0.95)
    assert loss.item() == pytest.approx(1 - 2 * 0.5 / (2 * 0.25 + 1), abs=1e-4)


def test_bcp_pastes_both_ways_and_teaches_each_pixel_from_its_own_image(monkeypatch):
    method, seen, targets = on_scans(bcp.BidirectionalCopyPaste), [], []
    method.net.register_forward_pre_hook(lambda net, inputs: seen.append(inputs[0][:, 0] > 0))
    monkeypatch.setattr(bcp, "both_directions_loss", lambda _, masks: targets.append(masks) or 1)
    method.domain.move = lambda images, masks, rng: (images, masks)
    white, masks = np.full((2, 48, 48, 1), 255, np.uint8), np.ones((2, 48, 48), np.int16)
    terms = method.loss(FewLabelBatch(white, masks, 0 * white), Step(50, 100, 0))
    (labelled,), (of_masks, of_teacher) = seen, targets
    assert labelled.sum((1, 2)).tolist() == [32 * 32, 48 * 48 - 32 * 32]
    assert torch.equal(of_masks == 1, labelled) and torch.equal(of_teacher == VOID, labelled)
    assert terms == {"supervised": 1, "teacher": 0.5}


def test_bcps_teacher_starts_from_the_pre_trained_student():
    method = on_scans(bcp.BidirectionalCopyPaste)
    for index, value, expected in ((248, 5.0, 5), (249, 1.0, 1), (250, 101.0, 2)):
        method.net.module.head.bias.data.fill_(value)
        method.after_step(Step(index, 1000, 0))
        assert method.teacher.net.module.head.bias.tolist() == pytest.approx([expected] * 2)


def on_scans(kind):
    setup = Setup(1, 2, Budget("quick", (48, 48), 10, 2, "", 0), Engine.start("cpu"), "medical")
    return kind(kind.Config(**kind.defaults_in("medical")), setup)


def test_unimatch_v2s_views_share_out_the_channels_of_half_the_images():
    first, second = np.split(complementary_gains(6, 200, np.random.default_rng(0))[..., 0, 0], 2)
    whole = (first == 1).all(1)
    assert whole.sum() == 3 and (first + second == 2).all()
    assert set(first[~whole].flat) == {0, 2} and 0.4 < (first[~whole] == 0).mean() < 0.6


def test_each_network_learns_the_others_label():
    first, second = (torch.tensor(p).log().reshape(1, 2, 1, 1) for p in ([0.8, 0.2], [0.4, 0.6]))
    loss = cross_supervision(first, second, torch.ones(1, 1, 1, 1))
    assert loss.item() == pytest.approx(-math.log(0.2 * 0.4))


def test_feature_dropout_reaches_every_map_that_the_decoder_reads():
    network, x = Network(TunedRITnet(), torch.float32, True, 16).eval(), torch.randn(2, 1, 32, 32)
    torch.testing.assert_close(network.with_feature_dropout(x, 0.0), network(x))
    assert not network.with_feature_dropout(x, 1.0).any()  # biases start at zero


@pytest.mark.parametrize("channels", [1, 3])
def test_colour_changes_stay_in_range_and_in_place(channels):
    images = torch.full((16, channels, 32, 32), -0.6)
    images[..., 16:] = 0.4
    changed = strong_view(images, np.random.default_rng(0))
    assert changed.abs().max() <= 1 + 1e-6 and not torch.equal(changed, images)
    assert (changed[..., :14].amax((1, 2, 3)) < changed[..., 18:].amin((1, 2, 3))).all()


@pytest.mark.skipif(not os.environ.get("CI"), reason="downloads SAM; set CI=true to run it")
def test_sam_finds_plain_discs_in_images_that_are_not_square(kvasir):
    pytest.importorskip("transformers")
    assert evalbench.run("kvasir-gaze", "sam2", data=kvasir).score > 90
