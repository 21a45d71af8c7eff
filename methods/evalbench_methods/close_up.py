"""Lumen's second look: a window round the foreground, which the network sees enlarged."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from evalbench_methods.lumen_augment import sample, uniform

CELLS = 32  # a side of the grid on which a window is placed
DEVIATIONS = 3  # of the foreground's pixels, from a window's centre to its edge
MIN_REACH = 0.38  # so that a small object keeps its surroundings
STRAY_SHARE, STRAY_REACH = 0.25, 0.6
TRUST = 0.6  # in the close-up, against the whole frame
RIM = 0.05  # of a window, where the network sees too little


@dataclass(frozen=True)
class Windows:
    """One in each frame, and of its shape. A frame runs from -1 to 1 along x and y."""

    centres: Tensor  # (N, 1, 1, 2)
    reaches: Tensor  # (N, 1, 1, 1), from the centre to the edge

    @classmethod
    def around(cls, foreground: Tensor) -> "Windows":
        """`foreground` is (N, 1, H, W), from 0 to 1. Where there is none, the frame's middle."""
        weights = functional.interpolate(foreground, (4 * CELLS,) * 2, mode="bilinear")
        weights = functional.avg_pool2d(weights, 4).permute(0, 2, 3, 1) ** 3  # doubt counts little
        places = _places(foreground, (CELLS, CELLS))

        def mean(values: Tensor) -> Tensor:
            total = weights.sum((1, 2), keepdim=True)
            return (weights * values).sum((1, 2), keepdim=True) / (total + 1e-4)

        centres = mean(places)
        deviations = mean((places - centres).square()).amax(3, keepdim=True).sqrt()
        return cls(centres, (DEVIATIONS * deviations).clamp(MIN_REACH, 1.0))

    def some_astray(self) -> "Windows":
        """A share moved anywhere, so that the network learns to reject a wrong first look."""
        chance, anywhere = uniform(self.centres, 3).permute(0, 2, 3, 1).split([1, 2], 3)
        astray = chance.abs() < STRAY_SHARE
        return Windows(torch.where(astray, STRAY_REACH * anywhere, self.centres), self.reaches)

    def in_frame(self, places: Tensor) -> Tensor:
        """(N, h, w, 2) places in the windows, as places in the frames."""
        return self.centres + self.reaches * places

    def cut(self, frames: Tensor, size: tuple[int, int]) -> Tensor:
        return sample(frames, self.in_frame(_places(frames, size)))

    def merge(self, whole: Tensor, close: Tensor, size: tuple[int, int]) -> Tensor:
        """Scores of the frames at `size`, from those of the frames and of the windows."""
        places = (_places(whole, size) - self.centres) / self.reaches
        across, down = (places.abs() < 1 - RIM).unbind(3)
        whole = functional.interpolate(whole, size, mode="bilinear")
        return whole + TRUST * (across & down)[:, None] * (sample(close, places, "zeros") - whole)


def _places(like: Tensor, size: tuple[int, int]) -> Tensor:
    """(1, h, w, 2): the middles of the pixels."""
    y, x = ((2 * torch.arange(side, device=like.device) + 1) / side - 1 for side in size)
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), 2)[None]
