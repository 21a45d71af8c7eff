"""`pupil.csv`: the pupil's ellipse in each frame."""

import csv
import statistics
from collections import deque
from collections.abc import Set
from pathlib import Path
from typing import TextIO

from evalbench.files import as_cell
from evalbench.metrics.pupil import Ellipse

PUPIL_FILE = "pupil.csv"
HEADER = ["source", "frame", "seconds", "x", "y", "major", "minor", "angle", "blink"]
BLINK_SHARE = 0.4  # of the pupil's recent area; no pupil shrinks that fast
RECENT_FRAMES = 60


class PupilTable:
    """A row for each frame. A blink has no ellipse, since a half-hidden pupil gives a false one."""

    def __init__(self, file: TextIO) -> None:
        self._writer, self._areas = csv.writer(file), deque[float](maxlen=RECENT_FRAMES)
        self._writer.writerow(HEADER)

    def carry_over(self, earlier: Path, replaced: Set[str]) -> None:
        """Keep an earlier table's rows, but for the sources that are predicted again."""
        gone = set(map(as_cell, replaced))
        with earlier.open(newline="", encoding="utf-8-sig", errors="replace") as file:
            rows = csv.reader(file)
            if next(rows, None) == HEADER:
                self._writer.writerows(row for row in rows if row and row[0] not in gone)

    def add(self, source: str, number: int | None, rate: float, found: Ellipse | None) -> None:
        if not number:
            self._areas.clear()
        usual = statistics.median(self._areas or [0])
        cells: list[object] = [""] * 5 + [1]
        if found:
            self._areas.append(found.area)
            if found.area >= BLINK_SHARE * usual:
                cells = [
                    *(
                        f"{v:.2f}"
                        for v in (found.x, found.y, found.major, found.minor, found.angle)
                    ),
                    0,
                ]
        seconds = "" if number is None else f"{number / rate:.4f}"
        self._writer.writerow([as_cell(source), number, seconds, *cells])
