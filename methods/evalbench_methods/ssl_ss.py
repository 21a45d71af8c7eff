"""SSL_SS of Chaudhary et al. 2021: SSL_D, plus pseudo-labels from warped copies and warped back.

Departures from the released code: the term compares with the unwarped views, as the paper says,
and pixels that a warp pushed out of the frame are left out, not taken for background.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from torch import Tensor

from evalbench.kit import (
    DeviceWarp,
    FewLabelBatch,
    Inputs,
    Prepared,
    Step,
    Warp,
    eye_augment,
)
from evalbench_methods.ssl_d import DomainConsistency

BLACK = -1.0


class SpatialConsistency(DomainConsistency):
    @dataclass(frozen=True)
    class Config(DomainConsistency.Config):
        spatial_share: float = 0.1  # lambda_ss over lambda_u

    config: Config

    def prepare(self, batch: FewLabelBatch, step: Step) -> Prepared:
        prepared, size = super().prepare(batch, step), self.setup.budget.size
        if "views" in prepared:
            warps = [random_warp(len(batch.unlabelled), size, step.rng) for _ in range(2)]
            prepared["warps"] = np.stack([warp.thetas(size) for warp in warps])
        return prepared

    def pseudo_labels(
        self, views: list[Tensor], inputs: Inputs
    ) -> dict[str, tuple[Tensor, Tensor | float]]:
        warps = [DeviceWarp(thetas) for thetas in inputs["warps"]]
        warped = [warp.apply(view, BLACK) for warp, view in zip(warps, views, strict=True)]
        first, second, *moved = self.probabilities(views + warped)
        (back1, seen1), (back2, seen2) = map(DeviceWarp.undo, warps, moved)
        valid = (seen1 | seen2).float()
        return {
            "lighting": (self.sharpened_mean([first, second]), 1.0),
            "spatial": (
                self.sharpened_mean([back1 * seen1, back2 * seen2]),
                self.config.spatial_share * valid / valid.mean(),
            ),
        }


def random_warp(count: int, size: tuple[int, int], rng: Generator) -> Warp:
    reach = round(20 * eye_augment.length_scale(*size))
    active = rng.random(count) < 0.5
    degrees = rng.uniform(-5, 5, count) * (active & (rng.random(count) < 0.5))
    shifted = active & (rng.random(count) < 0.8)
    return Warp.rigid(degrees, rng.integers(-reach, reach + 1, (count, 2)) * shifted[:, None])
