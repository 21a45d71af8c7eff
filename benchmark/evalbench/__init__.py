"""evalbench: how much segmentation quality does a method get from a given human effort?

The jobs of the command line are functions here. Methods import `evalbench.kit`.
"""

from evalbench.api import (
    compare,
    gaze_stats,
    leaderboard,
    list_data,
    list_methods,
    list_tasks,
    report,
    run,
    speed,
    submit,
    sweep,
    verify,
)
from evalbench.errors import MissingDataError, RunFailedError, UserError
from evalbench.version import __version__

__all__ = [
    "MissingDataError",
    "RunFailedError",
    "UserError",
    "__version__",
    "compare",
    "gaze_stats",
    "leaderboard",
    "list_data",
    "list_methods",
    "list_tasks",
    "report",
    "run",
    "speed",
    "submit",
    "sweep",
    "verify",
]
