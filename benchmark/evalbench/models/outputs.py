"""The folder that `predict` fills: masks, overlays and the pupil's table."""

import csv
import statistics
from collections import deque
from pathlib import Path
from typing import TextIO

import cv2
import numpy as np

from evalbench.arrays import Array
from evalbench.errors import UserError
from evalbench.files import as_cell, naming
from evalbench.scoring.picture import overlay
from evalbench.scoring.pupil import fit_ellipse

MARK = ".evalbench-predictions"
PUPIL_FILE = "pupil.csv"
BLINK_SHARE = 0.4  # of the pupil's recent area; no pupil shrinks that fast
RECENT_FRAMES = 60


class Outputs:
    def __init__(self, folder: Path, overlays: bool) -> None:
        ours = (folder / name for name in ("masks", "overlays", PUPIL_FILE))
        if not (folder / MARK).exists() and (taken := next(filter(Path.exists, ours), None)):
            raise UserError(
                f"{taken} exists and is not an earlier prediction. Choose another --out."
            )
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MARK).touch()
        self.folder, self._overlays = folder, overlays
        self._film: cv2.VideoWriter | None = None

    def add_image(self, name: str, image: Array, labels: Array) -> None:
        """Like `add_mask`, it may be called from several threads."""
        self.add_mask(name, labels)
        if self._overlays:
            self._write(f"overlays/{name}.jpg", overlay(image, labels)[..., ::-1])

    def add_mask(self, name: str, labels: Array) -> None:
        depth = np.uint8 if labels.max() < 256 else np.uint16
        self._write(f"masks/{name}.png", labels.astype(depth))

    def add_to_film(
        self, video: str, number: int, rate: float, image: Array, labels: Array
    ) -> None:
        """A video's overlay, frame after frame."""
        if self._overlays and number == 0:
            self.close()
            (path := self.folder / "overlays" / f"{video}.mp4").parent.mkdir(
                parents=True, exist_ok=True
            )
            self._film = cv2.VideoWriter(
                str(path.resolve()), cv2.VideoWriter.fourcc(*"mp4v"), rate, labels.shape[::-1]
            )
            if not self._film.isOpened():
                raise UserError(f"{path} cannot be written. Try --no-overlays.")
        if self._film:
            self._film.write(cv2.cvtColor(overlay(image, labels), cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        if self._film:
            self._film.release()

    def _write(self, name: str, pixels: Array) -> None:
        with naming(path := self.folder / name):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())


class PupilTable:
    """A row for each frame. A blink has no ellipse, since a half-hidden pupil gives a false one."""

    def __init__(self, file: TextIO) -> None:
        self._writer, self._areas = csv.writer(file), deque[float](maxlen=RECENT_FRAMES)
        self._writer.writerow(
            ["source", "frame", "seconds", "x", "y", "major", "minor", "angle", "blink"]
        )

    def add(self, source: str, number: int | None, rate: float, pupil: Array) -> None:
        if not number:
            self._areas.clear()
        found, usual = fit_ellipse(pupil), statistics.median(self._areas or [0])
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
