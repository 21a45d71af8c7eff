"""Facts about the machine, and settings for a process of our own."""

import atexit
import gc
import os
import sys


def usable_cores() -> int:
    """A cluster's job may use fewer cores than its node has."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def collect_garbage_seldom() -> None:
    """Importing torch makes many objects and no garbage, and walking them all takes a second."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 500)
    atexit.register(gc.freeze)
