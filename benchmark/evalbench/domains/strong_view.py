"""The strong views and CutMix of UniMatch, on (N, channels, H, W) batches in [-1, 1]."""

import math

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from evalbench.arrays import Array, Size
from evalbench.domains.eye_augment import length_scale
from evalbench.training.engine import to_device


def draw_strong_view(count: int, channels: int, rng: Generator) -> Array:
    """Brightness, contrast, saturation and hue (80%), greyscale (20%), then blur (50%)."""

    def each(chosen: Array, low: float, high: float, otherwise: float) -> Array:
        return np.where(chosen, rng.uniform(low, high, count), otherwise)

    jittered = rng.random(count) < 0.8
    draws = [each(jittered, 0.5, 1.5, 1), each(jittered, 0.5, 1.5, 1)]
    if channels == 3:
        draws += [each(jittered, -math.pi / 2, math.pi / 2, 0), each(jittered, 0.5, 1.5, 1)]
        draws.append(each(rng.random(count) < 0.2, 0, 0, 1))
    return np.stack([*draws, each(rng.random(count) < 0.5, 0.1, 2, 0.01)])


def strong_view(images: Tensor, draws: Tensor | Generator) -> Tensor:
    """`draws` are those of `draw_strong_view`, or a generator to make them with."""
    if isinstance(draws, Generator):
        draws = to_device(draw_strong_view(len(images), images.shape[1], draws), images.device)
    brightness, contrast, *of_colour, blur = draws[..., None, None, None]
    x = ((images + 1) / 2 * brightness).clamp(0, 1)
    x = x.mean((1, 2, 3), keepdim=True).lerp(x, contrast).clamp(0, 1)
    if of_colour:
        grey, (turn, saturation, coloured) = x.mean(1, keepdim=True), of_colour
        across = (x.roll(1, 1) - x.roll(-1, 1)) / math.sqrt(3)
        colour = ((x - grey) * turn.cos() + across * turn.sin()) * saturation
        x = (grey + colour * coloured).clamp(0, 1)
    return 2 * _blurred(x, blur * length_scale(*x.shape[2:])) - 1


def draw_cutmix_boxes(count: int, size: Size, rng: Generator) -> Array:
    """(N, 1, H, W) booleans: for half of the images, a box of 2 to 40% of the area."""
    height, width = size
    boxes = np.zeros((count, 1, height, width), bool)
    for box in (box for box in boxes if rng.random() < 0.5):
        area, aspect = rng.uniform(0.02, 0.4) * height * width, rng.uniform(0.3, 1 / 0.3)
        rows = min(height, int((area * aspect) ** 0.5))
        columns = min(width, int((area / aspect) ** 0.5))
        top, left = rng.integers(0, (height - rows + 1, width - columns + 1))
        box[0, top : top + rows, left : left + columns] = True
    return boxes


def cutmix_boxes(like: Tensor, rng: Generator) -> Tensor:
    """Those of `draw_cutmix_boxes`, for this batch and on its device."""
    size = like.shape[2], like.shape[3]
    return to_device(draw_cutmix_boxes(len(like), size, rng), like.device)


def cutmix(batch: Tensor, boxes: Tensor) -> Tensor:
    """Inside its box, each sample shows its partner: the batch reversed."""
    return torch.where(boxes, batch.flip(0), batch)


def _blurred(images: Tensor, sigmas: Tensor) -> Tensor:
    count, channels, height, width = images.shape
    reach = math.ceil(5 * length_scale(height, width))
    offsets = torch.arange(-reach, reach + 1, device=images.device)
    taps = (-0.5 * (offsets / sigmas.repeat_interleave(channels, 0)) ** 2).softmax(3)
    x = functional.pad(images.reshape(1, -1, height, width), (reach,) * 4, mode="replicate")
    for kernel in (taps, taps.transpose(2, 3)):
        x = functional.conv2d(x, kernel, groups=count * channels)
    return x.reshape(images.shape)
