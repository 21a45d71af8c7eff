"""Lumen's augmentation: other poses and other lighting, batched on the device.

Randomness is torch's, which the loop seeds at every step.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional


def random_grids(like: Tensor, size: tuple[int, int], strength: float) -> Tensor:
    """(N, h, w, 2) places to read from: a flip, turn, zoom, stretch, shift and elastic bend."""
    turn, zoom, stretch, across, down, flip = uniform(like, 6).flatten(1).T * strength
    cos, sin = (0.45 * turn).cos(), (0.45 * turn).sin()
    wide, tall = (0.35 * zoom + 0.15 * stretch).exp(), (0.35 * zoom - 0.15 * stretch).exp()
    wide = torch.where(flip < 0, -wide, wide)
    rows = [wide * cos, -tall * sin, 0.25 * across, wide * sin, tall * cos, 0.25 * down]
    theta = torch.stack(rows, 1).reshape(-1, 2, 3)
    grids = functional.affine_grid(theta, [len(like), 1, *size], align_corners=False)
    return grids + 0.05 * strength * _smooth_noise(like, 2, 5, size).permute(0, 2, 3, 1)


def turned(places: Tensor) -> Tensor:
    """(N, h, w, 2) places, each image's turned about its middle by any angle."""
    angle, aspect = math.pi * uniform(places, 1)[:, 0], places.shape[1] / places.shape[2]
    cos, sin, (x, y) = angle.cos(), angle.sin(), places.unbind(3)
    return torch.stack([x * cos - y * sin * aspect, x * sin / aspect + y * cos], 3)


def sample(images: Tensor, grids: Tensor, outside: str = "reflection") -> Tensor:
    return functional.grid_sample(images, grids, padding_mode=outside, align_corners=False)


def relight(images: Tensor, strength: float) -> Tensor:
    """For images in [0, 1]: gamma, uneven light, exposure that may clip, haze, blur and noise."""
    gamma, gain, haze, blur, noise = uniform(images, 5).split(1, 1)
    size = (images.shape[2], images.shape[3])
    light = (
        0.5 * gain
        + 0.25 * _smooth_noise(images, 1, 4, size)
        + 0.1 * _smooth_noise(images, 1, 9, size)
    )
    x: Tensor = (images + 1e-4) ** (0.5 * strength * gamma).exp() * (strength * light).exp()
    x = x.lerp(functional.avg_pool2d(x, 3, 1, 1, count_include_pad=False), blur.clamp(min=0))
    x = x + strength * (0.15 * haze.clamp(min=0) + 0.01 * noise * torch.randn_like(x))
    return x.clamp(0, 1)


def uniform(like: Tensor, count: int) -> Tensor:
    """(N, count, 1, 1), from -1 to 1."""
    return like.new_empty(len(like), count, 1, 1).uniform_(-1, 1)


def _smooth_noise(like: Tensor, channels: int, cells: int, size: tuple[int, int]) -> Tensor:
    coarse = like.new_empty(len(like), channels, cells, cells).normal_()
    return functional.interpolate(coarse, size, mode="bilinear", align_corners=True)
