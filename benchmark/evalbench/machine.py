"""Facts about the machine, and settings for the whole process."""

import atexit
import ctypes
import gc
import os
import platform
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
PR_SET_PDEATHSIG = 1  # from Linux's prctl.h
MADV_HUGEPAGE = 14  # from Linux's mman.h
HUGE_PAGE, HUGE_HEAP = 1 << 21, 1 << 31  # bytes; what is never touched costs no memory


def usable_cores() -> int:
    """A cluster's job may use fewer cores than its node has."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def die_with_parent() -> None:
    """Even if the parent is killed outright. A forked child would go on holding its locks."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def collect_garbage_seldom() -> None:
    """Importing torch makes many objects and no garbage, and walking them all takes a second."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 500)
    atexit.register(gc.freeze)


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """For work that makes many objects and no cycles, which the collector would walk repeatedly."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # moves them to the oldest generation without a walk
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


@cache
def keep_freed_memory() -> None:
    """By default glibc returns each large array to the system, and faults it in again."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, -1)
    # The heap now keeps this block, so the arrays that follow lie in it, on huge pages.
    libc.malloc.restype = ctypes.c_void_p
    if block := libc.malloc(ctypes.c_size_t(HUGE_HEAP + HUGE_PAGE)):
        start = ctypes.c_void_p(block + -block % HUGE_PAGE)
        libc.madvise(start, ctypes.c_size_t(HUGE_HEAP), MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(block))
