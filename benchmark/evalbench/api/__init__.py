"""The command line's jobs as functions. Each imports what it needs only when it is called.

Where a public function gives a pandas frame, the command calls the function beneath it, since
importing pandas takes longer than most commands do.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame

PathLike = str | os.PathLike[str]
Metrics = PathLike | Sequence[PathLike]  # names or .py files: a list, or text with commas


def metric_list(metric: Metrics) -> tuple[str, ...]:
    if isinstance(metric, str):
        return tuple(filter(None, map(str.strip, metric.split(","))))
    return tuple(map(str, [metric] if isinstance(metric, os.PathLike) else metric or ()))


def frame(rows: Iterable[Mapping[str, object]]) -> "DataFrame":
    import pandas

    return pandas.DataFrame(list(rows))
