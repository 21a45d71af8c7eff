"""A batch of invertible warps: apply to images, then bring predictions back."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor
from torch.nn import functional

from evalbench.arrays import Array, Size
from evalbench.training.engine import to_device


@dataclass(frozen=True)
class Warp:
    """A (3, 3) matrix an image, which moves (x, y, 1), in pixels from the image's centre."""

    matrices: Array

    @classmethod
    def rigid(cls, degrees: Array, shifts: Array) -> "Warp":
        """Turn about the centre, then move by (N, 2) `shifts`."""
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        matrices = np.tile(np.eye(3), (len(degrees), 1, 1))
        matrices[:, :2, :2] = np.stack([cos, -sin, sin, cos], 1).reshape(-1, 2, 2)
        matrices[:, :2, 2] = shifts
        return cls(matrices)

    def thetas(self, size: Size) -> Array:
        """(2, N, 2, 3), for `DeviceWarp`: where pixels read from, in applying and in undoing."""
        to_pixels = np.diag([size[1] / 2, size[0] / 2, 1])
        both = np.stack([np.linalg.inv(self.matrices), self.matrices])
        thetas: Array = (np.linalg.inv(to_pixels) @ both @ to_pixels)[..., :2, :]
        return thetas

    def apply(self, images: Tensor, fill: float = 0.0) -> Tensor:
        return self._beside(images).apply(images, fill)

    def undo(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        return self._beside(maps).undo(maps)

    def _beside(self, like: Tensor) -> "DeviceWarp":
        return DeviceWarp(to_device(self.thetas((like.shape[2], like.shape[3])), like.device))


@dataclass(frozen=True)
class DeviceWarp:
    """A `Warp` whose `thetas` have been prepared."""

    thetas: Tensor

    def apply(self, images: Tensor, fill: float = 0.0) -> Tensor:
        grid = functional.affine_grid(self.thetas[0], list(images.shape), align_corners=False)
        return functional.grid_sample(images - fill, grid, align_corners=False) + fill

    def undo(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """The maps where they began, and (N, 1, H, W): which pixels had stayed in the frame."""
        grid = functional.affine_grid(self.thetas[1], list(maps.shape), align_corners=False)
        seen = (grid[..., 0].abs() <= 1) & (grid[..., 1].abs() <= 1)
        # Border padding by hand, since MPS lacks it before torch 2.13.
        for axis, side in enumerate(maps.shape[:1:-1]):
            grid[..., axis].clamp_(1 / side - 1, 1 - 1 / side)
        return functional.grid_sample(maps, grid, align_corners=False), seen[:, None]
