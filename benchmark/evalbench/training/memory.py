"""Making allocation cheap, and saying what to do when memory runs out."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from evalbench.errors import UserError

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
MADV_HUGEPAGE = 14  # from Linux's mman.h
HUGE_PAGE, HUGE_HEAP = 1 << 21, 1 << 31  # bytes; what is never touched costs no memory
# Only CUDA's allocator has an exception of its own. The others say this in a RuntimeError.
EXHAUSTION_SIGNS = ("DefaultCPUAllocator", "out of memory", "STATUS_ALLOC_FAILED")


@cache
def keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the system, and faults it in again."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, -1)
    # The heap now keeps this block, so the tensors that follow lie in it, on huge pages.
    libc.malloc.restype = ctypes.c_void_p
    if block := libc.malloc(ctypes.c_size_t(HUGE_HEAP + HUGE_PAGE)):
        start = ctypes.c_void_p(block + -block % HUGE_PAGE)
        libc.madvise(start, ctypes.c_size_t(HUGE_HEAP), MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(block))


@contextmanager
def if_memory_runs_out(message: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if typed or any(sign in str(error) for sign in EXHAUSTION_SIGNS):
            raise UserError(message) from error
        raise
