"""UniMatch's use of unlabelled images on lumen's recipe, which separates the two."""

from dataclasses import dataclass

from torch.nn.functional import avg_pool2d

from evalbench.kit import (
    Array,
    FewLabelBatch,
    Inputs,
    Prepared,
    Step,
    Terms,
    eye_augment,
)
from evalbench_baselines.fixmatch import strong_draws
from evalbench_baselines.unimatch import UniMatch, unimatch_terms
from evalbench_methods.lumen import DETAIL, Lumen, log_standardised, soft_loss


class LumenUniMatch(Lumen):
    tuning = "None of its own: lumen's settings and UniMatch's confidence."

    @dataclass(frozen=True)
    class Config(Lumen.Config):
        confidence: float = UniMatch.Config.confidence

    config: Config

    def prepare_weak_view(self, batch: FewLabelBatch, step: Step) -> Array:
        (mirrored,) = eye_augment.random_flip(step.rng, batch.unlabelled)
        return self.resized(mirrored, self.inference_size)

    def prepare(self, batch: FewLabelBatch, step: Step) -> Prepared:
        prepared, count = super().prepare(batch, step), len(batch.unlabelled)
        if "unlabelled" in prepared:
            prepared |= strong_draws(UniMatch.strong_views, count, self.setup, step.rng)
        return prepared

    def device_loss(self, inputs: Inputs, step: Step) -> Terms:
        views, targets = self.labelled_views(inputs)
        terms = {"supervised": soft_loss(self.net(views), targets)}
        if "unlabelled" not in inputs:
            return terms
        weak = 2 * avg_pool2d(self.detailed(inputs["unlabelled"]), DETAIL) - 1
        return terms | unimatch_terms(
            self.net, weak, inputs, self.config.confidence, lambda x: log_standardised((x + 1) / 2)
        )
