"""Dropout followed by LeakyReLU, in place and without drawing a random number per element."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

OFFSETS = 1 << 20
_windows = True


@contextmanager
def as_on_a_gpu() -> Iterator[None]:
    """Within it a CPU uses stock dropout too. A graph would freeze the window's place."""
    global _windows
    _windows = False
    try:
        yield
    finally:
        _windows = True


def drop_and_activate_(x: Tensor, p: float, slope: float) -> Tensor:
    """`leaky_relu(dropout(x, p), slope)`. Overwrites `x`, which must be dense in memory."""
    if p == 0 or not (x.is_cpu and _windows):  # accelerators have a quick dropout of their own
        return functional.leaky_relu_(functional.dropout(x, p) if p else x, slope)
    # A window at a random place in a long run of coin tosses is itself a run of coin tosses.
    tosses = _tosses(-(-x.numel() // OFFSETS) + 1, p, x.dtype)
    mask = tosses.as_strided(x.shape, x.stride(), int(torch.randint(OFFSETS, ())))
    result: Tensor = _MaskedLeakyRelu.apply(x, mask, slope)
    return result


@lru_cache(maxsize=16)
def _tosses(blocks: int, p: float, dtype: torch.dtype) -> Tensor:
    # Longer runs begin with the shorter ones, so a mask depends on its offset alone.
    kept = np.random.default_rng(0).random(blocks * OFFSETS, np.float32) >= p
    return torch.from_numpy(kept).to(dtype).div_(1 - p)


class _MaskedLeakyRelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: Tensor, slope: float) -> Tensor:
        functional.leaky_relu_(x.mul_(mask), slope)
        ctx.mark_dirty(x)
        ctx.save_for_backward(x, mask)
        ctx.slope = slope
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        result, mask = ctx.saved_tensors
        through = torch.ops.aten.leaky_relu_backward(gradient, result, ctx.slope, True)
        return through.mul_(mask), None, None
