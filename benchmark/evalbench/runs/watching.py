"""Showing a run as it trains: a picture in its folder, and TensorBoard events."""

import csv
import io
import time
import warnings
from collections import defaultdict
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from evalbench.files import write_atomically
from evalbench.runs.folder import EVENTS_FOLDER, LOSSES_FILE, TRAINING_PICTURE

Curve = Sequence[tuple[int, float, float]]  # step, training seconds, score
Series = dict[int, float]  # by step

SECONDS_BETWEEN_UPDATES = 30
MAX_POINTS, MAX_TERMS = 300, 10


class Watcher:
    """Works from the loss log alone, so a resumed run shows all of its steps, each once."""

    def __init__(self, folder: Path, title: str, metric: str) -> None:
        self._folder, self._title, self._metric = folder, title, metric
        self._due = time.perf_counter() + SECONDS_BETWEEN_UPDATES
        self._losses = defaultdict[str, Series](dict)
        self._unsent: list[tuple[str, int, float]] = []
        self._bytes_read = self._scores_sent = 0
        for events in (folder / EVENTS_FOLDER).glob("events.out.*"):
            events.unlink()

    def update_if_due(self, curve: Curve) -> None:
        if time.perf_counter() >= self._due:
            self.update(curve)

    def update(self, curve: Curve) -> None:
        fresh = self._new_losses()
        for term, step, loss in fresh:
            self._losses[term][step] = loss
        self._unsent += fresh
        # One point makes no curve, and loading the libraries would outlast so short a run.
        if all(len(series) < 2 for series in self._losses.values()):
            return
        scores = {step: score for step, _, score in curve}
        picture = training_png(self._title, self._losses, self._metric, scores)
        write_atomically(self._folder / TRAINING_PICTURE, picture)
        if find_spec("tensorboard"):
            scalars = [(f"loss/{term}", step, loss) for term, step, loss in self._unsent]
            scalars += [(self._metric, step, s) for step, _, s in curve[self._scores_sent :]]
            _write_events(self._folder / EVENTS_FOLDER, scalars)
        self._unsent, self._scores_sent = [], len(curve)
        self._due = time.perf_counter() + SECONDS_BETWEEN_UPDATES

    def _new_losses(self) -> list[tuple[str, int, float]]:
        if not (self._folder / LOSSES_FILE).is_file():
            return []
        with (self._folder / LOSSES_FILE).open("rb") as file:
            file.seek(self._bytes_read)
            rows = csv.reader(io.StringIO(file.read().decode(), newline=""))
            self._bytes_read = file.tell()
        return [(term, int(step), float(loss)) for step, term, loss in rows if step.isdigit()]


def training_png(title: str, losses: dict[str, Series], metric: str, scores: Series) -> bytes:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    picture = io.BytesIO()
    with rc_context({"text.parse_math": False}), warnings.catch_warnings(action="ignore"):
        figure = Figure((9, 3.6))
        left, right = figure.subplots(1, 2, sharex=True)
        for term in list(losses)[:MAX_TERMS]:
            left.plot(*thinned(losses[term]), label=f" {term:.40}")  # "_" would hide a name
        left.set(title="Losses", xlabel="Step", xlim=(0, None))
        left.legend(frameon=False, loc="upper right")
        right.plot(list(scores), list(scores.values()), "o-", clip_on=False)
        right.set(title=metric, xlabel="Step")
        for axes in (left, right):
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(alpha=0.25)
        figure.suptitle(title)
        figure.subplots_adjust(left=0.07, bottom=0.14, right=0.97, top=0.82)
        figure.savefig(picture, format="png")
    return picture.getvalue()


def thinned(series: Series) -> tuple[list[float], list[float]]:
    """Steps and values, averaged over stretches where there are too many to draw."""
    parts = np.array_split(np.array(list(series.items())), min(len(series), MAX_POINTS))
    steps, values = np.array([part.mean(0) for part in parts]).T.tolist()
    return steps, values


def _write_events(folder: Path, scalars: list[tuple[str, int, float]]) -> None:
    from tensorboard.summary import Writer

    writer = Writer(str(folder))
    for tag, step, value in scalars:
        writer.add_scalar(tag, value, step)
    writer.close()
