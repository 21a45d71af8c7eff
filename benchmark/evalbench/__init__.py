"""evalbench: how much segmentation quality does a method get from a given human effort?

The jobs of the command line are functions here. Methods import `evalbench.kit`.
"""

from evalbench.api.benchmarking import run, speed, sweep, verify
from evalbench.api.boards import compare, leaderboard, report, submit
from evalbench.api.data import add_data, get_data
from evalbench.api.gaze import gaze_fixations, gaze_import, gaze_recorder, gaze_stats
from evalbench.api.listing import list_data, list_methods, list_tasks
from evalbench.api.models import export, predict
from evalbench.api.own import check, new_method, new_task
from evalbench.api.scoring import score
from evalbench.errors import MissingDataError, RunFailedError, UserError
from evalbench.version import __version__

__all__ = [
    "MissingDataError",
    "RunFailedError",
    "UserError",
    "__version__",
    "add_data",
    "check",
    "compare",
    "export",
    "gaze_fixations",
    "gaze_import",
    "gaze_recorder",
    "gaze_stats",
    "get_data",
    "leaderboard",
    "list_data",
    "list_methods",
    "list_tasks",
    "new_method",
    "new_task",
    "predict",
    "report",
    "run",
    "score",
    "speed",
    "submit",
    "sweep",
    "verify",
]
