"""Leaderboards, comparisons and submitting records."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from evalbench.api import Metrics, PathLike, frame, metric_list
from evalbench.owned import require_unchanged, write_output, write_outputs

if TYPE_CHECKING:
    from pandas import DataFrame

    from evalbench.boards.report import Report


def leaderboard(
    task: PathLike = "*",
    runs: PathLike = "runs",
    reference: bool = True,
    metric: Metrics = (),
    pivot: bool = False,
) -> "DataFrame":
    """One row for each method on each board. Compare only rows with the same `board`.

    With `pivot`, one row for each method, and a column for each task and metric.
    """
    return frame(_warned(read_report(task, runs, reference, metric, pivot)).flat_rows())


def report(
    file_format: str,
    task: PathLike = "*",
    runs: PathLike = "runs",
    reference: bool = True,
    papers: bool = False,
    claims: bool = False,
    pictures: bool = False,
    metric: Metrics = (),
    pivot: bool = False,
) -> str:
    """The leaderboard as md, csv, json, latex or html. `pictures` puts your images in the html."""
    found = _warned(read_report(task, runs, reference, metric, pivot))
    return found.text(file_format, papers, pictures, claims)


def compare(
    first: str,
    second: str,
    task: PathLike = "*",
    by: str | None = None,
    runs: PathLike = "runs",
    reference: bool = True,
    metric: Metrics = (),
) -> "DataFrame":
    """`first` minus `second`, paired by seed, on every board that has both."""
    return frame(_warned(read_report(task, runs, reference, metric)).compare(first, second, by))


def read_report(
    task: PathLike, runs: PathLike, reference: bool, metric: Metrics, pivot: bool = False
) -> "Report":
    """The boards behind `leaderboard`, `report` and `compare`. The caller shows its warnings."""
    from evalbench.boards.report import Report

    return Report.of(Path(runs), os.fspath(task), reference, metric_list(metric), pivot)


def save_report(
    found: "Report", text: str, out: Path | None, figures: Path | None, force: bool
) -> None:
    """Write `text` to the file `out`, and the boards' charts into the folder `figures`."""
    if out and figures:  # before either is written
        require_unchanged(out.parent, [out.name], force)
    if figures:
        from evalbench.boards.charts import charts
        from evalbench.boards.drawing import draw

        plots = {f"{chart.name}.pdf": draw(chart, "pdf") for chart in charts(found.boards)}
        write_outputs(figures, plots, force)
    if out:
        write_output(out, text, force)


def submit(*runs: PathLike, results: PathLike = "results", force: bool = False) -> list[Path]:
    """Check the runs' records and copy them into `results`. Returns the new files."""
    from evalbench.boards import submission

    return submission.submit([Path(one) for one in runs], Path(results), force)


def check_submitted(results: Path) -> int:
    from evalbench.boards.submission import check_results

    return check_results(results)


def _warned(found: "Report") -> "Report":
    for warning in found.warnings:
        warnings.warn(warning, stacklevel=3)
    return found
