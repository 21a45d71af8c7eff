"""From a batch of scores to label maps or counts, wherever the scores are.

Planning a run imports this, so torch is imported only once there is a tensor.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

import numpy as np

from evalbench.arrays import Array, label_map
from evalbench.metrics.overlap import count

if TYPE_CHECKING:
    from torch import Tensor

Scores: TypeAlias = "Array | Tensor"  # (N, classes, h, w)


def is_tensor(scores: Scores) -> "TypeGuard[Tensor]":
    return hasattr(scores, "is_cuda")


def has_nan(scores: Scores) -> bool:
    return bool(scores.isnan().any() if is_tensor(scores) else np.isnan(scores).any())


def label_maps(scores: Scores, images: Iterable[Array]) -> Iterator[tuple[Array, Array]]:
    """Each image or mask, and its labels at its size."""
    if is_tensor(scores):
        from evalbench.tracks.few_label import on_device

        return on_device.label_maps(scores, images)
    each = zip(images, np.asarray(scores, np.float32), strict=True)
    return ((image, label_map(planes, image.shape[:2])) for image, planes in each)


def counts(scores: Scores, truths: Iterable[Array]) -> Iterator[tuple[Array, Array]]:
    """Each truth, and its (classes, 3) true positives, false positives and false negatives."""
    if is_tensor(scores):
        from evalbench.tracks.few_label import on_device

        return on_device.counts(scores, truths)
    classes = len(scores[0])
    return ((truth, count(truth, labels, classes)) for truth, labels in label_maps(scores, truths))
