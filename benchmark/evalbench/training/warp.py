"""A batch of invertible warps: apply to images, then bring predictions back."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor
from torch.nn import functional

from evalbench.arrays import Array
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

    def apply(self, images: Tensor, fill: float = 0.0) -> Tensor:
        grid = _grid(np.linalg.inv(self.matrices), images)
        return functional.grid_sample(images - fill, grid, align_corners=False) + fill

    def undo(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """The maps where they began, and (N, 1, H, W): which pixels had stayed in the frame."""
        grid = _grid(self.matrices, maps)
        # Border padding by hand, since MPS lacks it before torch 2.13.
        edge = to_device(1 - 1 / np.array(maps.shape[:1:-1]), maps.device)
        back = functional.grid_sample(maps, grid.clamp(-edge, edge), align_corners=False)
        return back, ((grid[..., 0].abs() <= 1) & (grid[..., 1].abs() <= 1))[:, None]


def _grid(matrices: Array, like: Tensor) -> Tensor:
    """Where each pixel reads from, in grid_sample's units."""
    to_pixels = np.diag([like.shape[3] / 2, like.shape[2] / 2, 1])
    theta = to_device((np.linalg.inv(to_pixels) @ matrices @ to_pixels)[:, :2], like.device)
    return functional.affine_grid(theta, list(like.shape), align_corners=False)
