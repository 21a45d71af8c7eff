"""Facts about the machine."""

import os
import sys


def usable_cores() -> int:
    """A cluster's job may use fewer cores than its node has."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
