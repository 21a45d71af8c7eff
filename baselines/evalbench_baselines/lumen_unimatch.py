"""UniMatch's use of unlabelled images on lumen's recipe, which separates the two."""

from dataclasses import dataclass

import torch

from evalbench.kit import FewLabelBatch, Inputs, Prepared, Step, Terms
from evalbench_baselines.fixmatch import PseudoLabelLoss, strong_draws
from evalbench_baselines.unimatch import UniMatch, unimatch_terms
from evalbench_methods.lumen import Lumen, soft_loss


class LumenUniMatch(Lumen):
    """The weak views are lumen's warps, without its changes of lighting."""

    domain_settings = UniMatch.domain_settings
    tuning = "None of its own: lumen's settings and UniMatch's."

    @dataclass(frozen=True)
    class Config(PseudoLabelLoss, Lumen.Config):
        pass

    config: Config

    def prepare(self, batch: FewLabelBatch, step: Step) -> Prepared:
        prepared = super().prepare(batch, step)
        if "unlabelled" in prepared:
            views = len(batch.unlabelled) * (1 + self.config.close_up)
            prepared |= strong_draws(UniMatch.strong_views, views, self.setup, step.rng)
        return prepared

    def device_loss(self, inputs: Inputs, step: Step) -> Terms:
        views, targets = self.labelled_views(inputs)
        terms = {"supervised": soft_loss(self.net(views), targets)}
        if "unlabelled" not in inputs:
            return terms
        frames = self.detailed(inputs["unlabelled"])
        guide = torch.ones_like(frames[:, :1])
        if self.config.close_up:  # a first look places the windows
            with torch.no_grad():
                guide = self.net(self.plain_input(frames)).softmax(1)
        weak, guide = self.warped(frames, guide)
        return terms | unimatch_terms(
            self.net,
            2 * weak - 1,
            {**inputs, "valid": guide.sum(1, keepdim=True) > 0.5},
            self.config.pseudo_label_loss,
            lambda views: self.normalised((views + 1) / 2),
        )
