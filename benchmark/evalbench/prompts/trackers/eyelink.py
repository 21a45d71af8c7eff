"""EyeLink's ASC text: samples among event lines, in blocks from START to END."""

import io
import re
import statistics
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas

from evalbench.arrays import Array
from evalbench.errors import UserError
from evalbench.prompts.trackers.track import Answers, Track, Trial

SCREEN = re.compile(r"(?:DISPLAY|GAZE)_COORDS[\s=]+([\d.]+),?\s+([\d.]+),?\s+([\d.]+),?\s+([\d.]+)")
PICTURE = re.compile(r"([^\s/\\]+\.(?:png|jpe?g|bmp|tiff?))\b", re.IGNORECASE)
RESOLUTION = re.compile(r"\bRES\s+(\d+(?:\.\d+)?)\s")


@dataclass
class _Block:
    eyes: int
    names: list[str]  # shared with the other blocks of its trial; the last is the best
    lines: list[str] = field(default_factory=list)


def is_eyelink(path: Path) -> bool:
    return path.suffix.lower() == ".asc"


def read_eyelink(path: Path, answers: Answers) -> Track:
    blocks, names, screen, resolutions = list[_Block](), [""], None, []
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in file:
            if line[:1].isdigit():
                if blocks:
                    blocks[-1].lines.append(line)
                continue
            words = line.upper().split()
            if words[:1] == ["START"]:
                blocks.append(_Block(max(1, len({"LEFT", "RIGHT"} & set(words))), names))
            elif words[:1] == ["SAMPLES"] and "GAZE" not in words:
                raise UserError(
                    f"{path} holds samples that are not screen gaze. Convert with edf2asc -sg."
                )
            elif words[:1] == ["END"] and (found := RESOLUTION.search(line.replace(",", "."))):
                resolutions.append(float(found[1]))
            elif "TRIALID" in words:
                names = [" ".join(line.split()[words.index("TRIALID") + 1 :])]
            elif {"IMGLOAD", "TRIAL_VAR"} & set(words) and (found := PICTURE.search(line)):
                names.append(found[1])
            elif found := SCREEN.search(line):
                screen = _screen(path, found.groups())
    blocks = [block for block in blocks if block.lines]
    if not blocks:
        raise UserError(
            f"{path} holds no samples between START and END. Convert it with samples on."
        )
    parts = [_samples(path, block) for block in blocks]
    ends = np.cumsum([len(part) for part in parts]).tolist()
    trials = [
        Trial(b.names[-1], slice(end - len(p), end))
        for b, p, end in zip(blocks, parts, ends, strict=True)
    ]
    rows = np.concatenate(parts)
    degree = statistics.median(resolutions) if resolutions else None
    times, eyes = (rows[:, 0] - rows[0, 0]) / 1000, [rows[:, 1:3], rows[:, 3:5]]
    return Track(
        path,
        "EyeLink ASC",
        times,
        eyes,
        trials,
        answers,
        answers.screen or screen,
        pixels_per_degree=degree,
    )


def _screen(path: Path, texts: tuple[str, ...]) -> tuple[int, int]:
    try:
        left, top, right, bottom = map(float, texts)
    except ValueError:
        raise UserError(
            f"{path} gives the screen as {' '.join(texts)}, which are not numbers."
        ) from None
    return round(right - left + 1), round(bottom - top + 1)


def _samples(path: Path, block: _Block) -> Array:
    """(n, 5): milliseconds, then x and y of each eye; one eye stands for both."""
    text, wanted = "".join(block.lines).replace(",", "."), [0, 1, 2, 4, 5][: 1 + 2 * block.eyes]
    block.lines.clear()
    try:
        frame = pandas.read_csv(
            io.StringIO(text), sep=r"\s+", header=None, usecols=wanted, na_values=["."], dtype=float
        )
        rows: Array = frame.to_numpy(float, copy=True)[:, [0, 1, 2, -2, -1]]
    except ValueError as error:
        raise UserError(f"{path} has a sample line that cannot be read: {error}") from None
    if not np.isfinite(rows[:, 0]).all():
        raise UserError(f"{path} has a sample line that does not start with a time.")
    rows[1:, 0] += 0.5 * (np.diff(rows[:, 0]) == 0)  # at 2,000 Hz each millisecond comes twice
    return rows
