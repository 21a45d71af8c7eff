"""Saying what to do when memory runs out."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from evalbench.errors import UserError

# Only CUDA's allocator has an exception of its own. The others say this in a RuntimeError.
EXHAUSTION_SIGNS = ("DefaultCPUAllocator", "out of memory", "STATUS_ALLOC_FAILED")


@contextmanager
def if_memory_runs_out(message: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if typed or any(sign in str(error) for sign in EXHAUSTION_SIGNS):
            raise UserError(message) from error
        raise
