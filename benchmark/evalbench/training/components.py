"""Connected components of label maps, in a fixed number of operations that a graph can hold."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad


def largest_parts(labels: Tensor, classes: int) -> Tensor:
    """(N, H, W) labels, with background in place of all but each class's largest part in an image.

    Pixels that touch at a corner are connected. Negative labels, such as VOID, stay.
    """
    flat, roots = labels.flatten(1).long(), _roots(labels)
    sizes = torch.zeros_like(roots).scatter_add_(1, roots, torch.ones_like(roots)).gather(1, roots)
    rank, kind = sizes * roots.shape[1] + roots, flat.clamp(min=0)  # the root settles a tie
    best = rank.new_zeros(len(rank), classes).scatter_reduce_(1, kind, rank, "amax")
    return labels * ((rank == best.gather(1, kind)) | (flat < 0)).view_as(labels)


def _roots(labels: Tensor) -> Tensor:
    """(N, H * W): the last pixel of each pixel's part, by the hooking of Shiloach and Vishkin."""
    count, height, width = labels.shape
    alike = [one == labels for one in _neighbours(labels)]
    parents = torch.arange(height * width, device=labels.device).repeat(count, 1)
    for _ in range(math.ceil(math.log2(height * width))):
        highest = parents.view_as(labels).int()
        for neighbour, joined in zip(_neighbours(highest), alike, strict=True):
            highest = torch.maximum(highest, neighbour * joined)
        parents = parents.scatter_reduce(1, parents, highest.flatten(1).long(), "amax")
        for _ in range(2):
            parents = parents.gather(1, parents)
    return parents


def _neighbours(maps: Tensor) -> list[Tensor]:
    """The maps moved by a pixel in each of eight directions, with zeros from outside."""
    (height, width), padded = maps.shape[1:], pad(maps, (1, 1, 1, 1))
    moves = ((down, across) for down in range(3) for across in range(3) if (down, across) != (1, 1))
    return [padded[:, down : down + height, across : across + width] for down, across in moves]
