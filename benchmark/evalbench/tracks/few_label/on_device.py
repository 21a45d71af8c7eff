"""From scores to labels and counts on an accelerator, so that the scores never leave it.

A CPU is quicker with `arrays.label_map` and `overlap.count`. The results differ only at pixels
whose two best classes are within rounding of each other.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from evalbench.arrays import VOID, Array, Size
from evalbench.training.engine import to_device

PIXELS_AT_ONCE = 1 << 23  # of enlarged maps, at about 30 bytes each


def label_maps(scores: Tensor, images: Iterable[Array]) -> Iterator[tuple[Array, Array]]:
    """Each image or mask, and its labels at its size, from (N, classes, h, w) scores."""
    for part, labels in _labelled(scores, images):
        yield from zip(part, labels.cpu().numpy().astype(np.int16), strict=True)


def counts(scores: Tensor, truths: Iterable[Array]) -> Iterator[tuple[Array, Array]]:
    """Each truth, and its (classes, 3) true positives, false positives and false negatives."""
    for part, labels in _labelled(scores, truths):
        found = _count(to_device(np.stack(part), scores.device), labels, scores.shape[1])
        yield from zip(part, found.cpu().numpy(), strict=True)


def _labelled(scores: Tensor, images: Iterable[Array]) -> Iterator[tuple[list[Array], Tensor]]:
    """Neighbours of one size go together, since the host waits for the device after each part."""
    start = 0
    for (height, width), alike in groupby(images, lambda image: image.shape[:2]):
        while part := list(islice(alike, max(1, PIXELS_AT_ONCE // (height * width)))):
            yield part, _labels(scores[start : start + len(part)], (height, width))
            start += len(part)


def _labels(scores: Tensor, size: Size) -> Tensor:
    """One class at a time, so that memory does not grow with their number."""
    planes = (interpolate(plane, size, mode="bilinear") for plane in scores.split(1, 1))
    best = next(planes)
    labels = torch.zeros_like(best, dtype=torch.uint8 if scores.shape[1] <= 256 else torch.int16)
    for label, plane in enumerate(planes, 1):
        labels.masked_fill_(plane > best, label)
        best = torch.maximum(best, plane)
    return labels[:, 0]


def _count(truth: Tensor, labels: Tensor, classes: int) -> Tensor:
    """(N, classes, 3). Each image has a bin for each class, and a last one for what is left out."""
    truth, labels, bins = truth.int(), labels.int(), classes + 1
    first = torch.arange(len(truth), dtype=torch.int32, device=truth.device)[:, None, None] * bins

    def histogram(values: Tensor, counted: Tensor) -> Tensor:
        index = values.masked_fill(~counted, classes) + first
        return torch.bincount(index.flatten(), minlength=len(truth) * bins).view(-1, bins)[:, :-1]

    labelled = truth > VOID
    hits = histogram(truth, truth == labels)
    return torch.stack(
        [hits, histogram(labels, labelled) - hits, histogram(truth, labelled) - hits], 2
    )
