"""UniMatch (Yang et al. 2023): FixMatch with two strong views and a stream of dropped features."""

from collections.abc import Callable

import torch
from torch import Tensor

from evalbench.kit import (
    Inputs,
    Network,
    Step,
    Terms,
)
from evalbench_baselines.fixmatch import FixMatch, strong_pairs

FEATURE_DROPOUT = 0.5


class UniMatch(FixMatch):
    strong_views = 2

    def device_loss(self, inputs: Inputs, step: Step) -> Terms:
        weak = self.as_input(inputs["weak"])
        terms = unimatch_terms(self.net, weak, inputs, self.config.pseudo_label_loss)
        terms["supervised"] = self.labelled_loss(self.net(self.as_input(inputs["images"])), inputs)
        return {name: term / 2 for name, term in terms.items()}


def unimatch_terms(
    net: Network,
    weak: Tensor,
    inputs: Inputs,
    loss: Callable[[Tensor, Tensor], Tensor],
    as_input: Callable[[Tensor], Tensor] = lambda images: images,
) -> Terms:
    """`as_input` turns a view in [-1, 1] into the network's input."""
    with torch.no_grad():
        pseudo_labels = net(as_input(weak)).softmax(1) * inputs["valid"]
    views, targets = strong_pairs(weak, pseudo_labels, inputs)
    strong = net(as_input(views))
    dropped = net.with_feature_dropout(as_input(weak), FEATURE_DROPOUT)
    return {"strong": loss(strong, targets) / 2, "feature": loss(dropped, pseudo_labels) / 2}
