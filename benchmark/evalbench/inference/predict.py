"""Predictions on images, folders, videos and volumes, at their own size."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from evalbench.datasets.meaning.legend import MASKS_FOLDER, Legend
from evalbench.datasets.own.inventory import Found, volumes_among, walk
from evalbench.errors import UserError, some
from evalbench.files import cache_folder, locked
from evalbench.formats.images import IMAGE_SUFFIXES
from evalbench.formats.reading import Reading
from evalbench.formats.video import VIDEO_SUFFIXES, is_video
from evalbench.formats.volumes import is_volume, open_volume, volume_stem, volume_suffix
from evalbench.hashing import digest
from evalbench.inference.outputs import OVERLAYS_FOLDER, Outputs, writing_outputs
from evalbench.inference.pupil_table import PUPIL_FILE
from evalbench.inference.trained import Trained
from evalbench.progress import Progress
from evalbench.tasks.track import find_track
from evalbench.training.method import Setup

CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 1 << 17, 1 << 21  # a CPU is quickest within its cache
PIXELS_AT_ONCE = 1 << 25


@dataclass(frozen=True)
class Predicted:
    out: str
    frames: int
    seconds: float
    pupil_table: str | None = None


@dataclass(frozen=True)
class Prediction:
    """A track's work for `predict`, checked and ready to start."""

    inputs: dict[str, Path]  # that get a mask, by name
    write: Callable[[Outputs], int]  # returns the number of frames


def predict_files(
    model: Trained,
    source: Path,
    out: Path,
    prompts: Path | None,
    overlays: bool,
    force: bool,
    progress: Progress,
) -> Predicted:
    inputs, start = list_inputs(source, out, model.card.reading, progress), time.perf_counter()
    prediction = find_track(model.record.track).prediction(model, inputs, prompts, progress)
    legend = Legend(classes=model.card.classes, truth=model.card.marking)
    turn = cache_folder() / "predicting" / digest(str(out.resolve()))  # they share pupil.csv
    with (
        locked(turn, lambda: progress.say(f"Waiting for another command that writes to {out}")),
        writing_outputs(out, prediction.inputs, legend, overlays, force) as outputs,
    ):
        frames = prediction.write(outputs)
    table = str(out / PUPIL_FILE) if outputs.pupils else None
    return Predicted(str(out), frames, time.perf_counter() - start, table)


def list_inputs(source: Path, out: Path, reading: Reading, progress: Progress) -> dict[str, Path]:
    if source.is_file():
        return {volume_stem(source) if is_volume(source) else source.stem: source}
    if not source.is_dir():
        raise UserError(f"{source} does not exist.")
    ours = {(out / name).resolve() for name in (MASKS_FOLDER, OVERLAYS_FOLDER)}
    files = [(name, path) for name, path in walk(source.resolve()) if ours.isdisjoint(path.parents)]
    found = [one for one in files if one[1].suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES]
    if reading.volumes or not found:  # among images, an HDF5 file is more often something else
        found += _single_volumes(volumes_among(files), reading, progress)
    if not found:
        raise UserError(f"{source} holds no image or video, and no volume.")
    counts = Counter(name.casefold() for name, _ in found)
    folders = {name.rpartition("/")[0].casefold() for name, _ in found}
    counts.update(
        name.casefold() for name, path in found if is_video(path) and name.casefold() in folders
    )
    return {
        name + (volume_suffix(path) or path.suffix) * (counts[name.casefold()] > 1): path
        for name, path in found
    }


def _single_volumes(found: Found, reading: Reading, progress: Progress) -> Found:
    series = {path for _, path in found if open_volume(path).planes > 1 and not reading.planes}
    if series:
        progress.say(f"Left out, as series of volumes along a fourth axis: {some(sorted(series))}")
    return [(name, path) for name, path in found if path not in series]


def frames_per_stage(pixels: Iterable[int]) -> int:
    """How many frames of these sizes each stage of reading, predicting and writing may hold."""
    return max(1, PIXELS_AT_ONCE // max(1, *pixels))


def frames_per_batch(setup: Setup) -> int:
    pixels = CPU_BATCH_PIXELS if setup.engine.device.type == "cpu" else GPU_BATCH_PIXELS
    return max(1, min(32, pixels // math.prod(setup.budget.size))) if setup.engine.tuned else 1
