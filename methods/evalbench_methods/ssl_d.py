"""SSL_D of Chaudhary et al. 2021: two lightings of an image must get the same, confident labels.

As in the released code, pseudo-labels are made in training mode and sharpened.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from evalbench.kit import (
    FewLabelBatch,
    Inputs,
    Prepared,
    Step,
    Supervision,
    Terms,
)
from evalbench_methods.s_l import SupervisedOnly

WARM_UP = 0.02  # the paper's first 5 of 250 epochs


class DomainConsistency(SupervisedOnly):
    needs = frozenset({Supervision.MASKS, Supervision.UNLABELLED})

    @dataclass(frozen=True)
    class Config(SupervisedOnly.Config):
        weight: float = 5.0  # lambda_u at the end; it grows linearly
        temperature: float = 0.5  # 1 is the paper's plain average

        def __post_init__(self) -> None:
            super().__post_init__()
            if self.temperature <= 0:
                raise ValueError("temperature must be above 0")

    config: Config

    def prepare(self, batch: FewLabelBatch, step: Step) -> Prepared:
        labelled = self.prepare_labelled(batch, step)
        if step.fraction < WARM_UP:
            return labelled
        *frames, valid = self.domain.two_views(batch.unlabelled, step.rng)
        return labelled | {
            "views": np.stack([self.resized(view) for view in frames]),
            "valid": self.resized_valid(valid),
            "weight": self.config.weight * step.fraction,
        }

    def device_loss(self, inputs: Inputs, step: Step) -> Terms:
        if "views" not in inputs:
            return super().device_loss(inputs, step)
        views, valid = [self.as_input(view) for view in inputs["views"]], inputs["valid"].float()
        with torch.no_grad():
            targets = self.pseudo_labels(views, inputs)
        *view_logits, logits = self.net.separately(*views, self.as_input(inputs["images"]))
        probabilities = torch.stack([each.softmax(1) for each in view_logits])
        terms = {"supervised": self.labelled_loss(logits, inputs)}
        for name, (target, pixel_weights) in targets.items():
            weights = pixel_weights * valid / valid.mean()
            terms[name] = inputs["weight"] * ((probabilities - target).square() * weights).mean()
        return terms

    def pseudo_labels(
        self, views: list[Tensor], inputs: Inputs
    ) -> dict[str, tuple[Tensor, Tensor | float]]:
        """For each term, its target and the weight of its pixels."""
        return {"lighting": (self.sharpened_mean(self.probabilities(views)), 1.0)}

    def probabilities(self, batches: list[Tensor]) -> list[Tensor]:
        return [logits.softmax(1) for logits in self.net.separately(*batches)]

    def sharpened_mean(self, maps: list[Tensor]) -> Tensor:
        """Any factor that a pixel's classes share cancels, so weighted maps need no division."""
        powers = torch.stack(maps).mean(0) ** (1 / self.config.temperature)
        return powers / powers.sum(1, keepdim=True).clamp(min=1e-30)
