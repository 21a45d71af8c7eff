"""Predictions on an image, a folder or a video, at their own size and in constant memory."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from evalbench.arrays import Array
from evalbench.data.cache import in_threads
from evalbench.data.files import Reading
from evalbench.data.images import IMAGE_SUFFIXES, lanczos, read_upright
from evalbench.data.pairing import walk
from evalbench.data.video import VIDEO_SUFFIXES, Video, is_video
from evalbench.errors import UserError, some
from evalbench.models.outputs import PUPIL_FILE, Outputs, PupilTable
from evalbench.models.trained import Trained
from evalbench.progress import Progress
from evalbench.prompts.prompt import Prompt, PromptedImage
from evalbench.prompts.recording import read_recordings
from evalbench.scoring.pupil import pupil_class
from evalbench.scoring.semantic import label_map
from evalbench.tasks.recorded import prompt_from
from evalbench.training.method import Setup

CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 1 << 17, 1 << 21  # a CPU is quickest within its cache
MAX_INSTANCE_ID = 65535


@dataclass(frozen=True)
class Predicted:
    out: str
    frames: int
    seconds: float
    pupil_table: str | None = None


@dataclass(frozen=True)
class Frame:
    source: str
    number: int | None  # within a video
    rate: float
    image: Array


Scored = tuple[Frame, Array]


def predict_files(
    model: Trained,
    source: Path,
    out: Path,
    prompts: Path | None,
    overlays: bool,
    progress: Progress,
) -> Predicted:
    inputs, start = list_inputs(source, out), time.perf_counter()
    if (model.record.track == "prompt") != (prompts is not None):
        raise UserError(
            f"{model.record.method} takes no prompts."
            if prompts
            else f"{model.record.method} needs a prompt for each object. Give --prompts FILE: "
            "a CSV with "
            "the columns image, instance, x and y, or a recording."
        )
    with closing(Outputs(out, overlays)) as outputs:
        if prompts:
            frames = _predict_objects(model, inputs, prompts, outputs, progress)
        else:
            frames = _predict_classes(model, inputs, outputs, progress)
    table = None if pupil_class(model.card.classes) is None else str(out / PUPIL_FILE)
    return Predicted(str(out), frames, time.perf_counter() - start, table)


def list_inputs(source: Path, out: Path) -> dict[str, Path]:
    if source.is_file():
        return {source.stem: source}
    if not source.is_dir():
        raise UserError(f"{source} does not exist.")
    ours = {(out / name).resolve() for name in ("masks", "overlays")}
    found = walk(source.resolve(), IMAGE_SUFFIXES + VIDEO_SUFFIXES)
    found = [(name, path) for name, path in found if ours.isdisjoint(path.parents)]
    if not found:
        raise UserError(f"{source} holds no image or video.")
    counts = Counter(name.casefold() for name, _ in found)
    return {name + path.suffix * (counts[name.casefold()] > 1): path for name, path in found}


def frames_per_batch(setup: Setup) -> int:
    pixels = CPU_BATCH_PIXELS if setup.engine.device.type == "cpu" else GPU_BATCH_PIXELS
    return max(1, min(32, pixels // math.prod(setup.budget.size))) if setup.engine.tuned else 1


def _frame_readers(inputs: dict[str, Path], reading: Reading) -> Iterator[Callable[[], Frame]]:
    def still(name: str, path: Path) -> Frame:
        return Frame(name, None, 1, read_upright(path, reading)[0])

    for name, path in inputs.items():
        if is_video(path):
            video = Video(path)
            for number, image in video.frames(reading.channels):
                yield partial(Frame, name, number, video.rate, image)
        else:
            yield partial(still, name, path)


def _scored(model: Trained, inputs: dict[str, Path]) -> Iterator[Scored]:
    def shrunk(read: Callable[[], Frame]) -> tuple[Frame, Array]:
        assert model.card.frame_size
        return (frame := read()), lanczos(frame.image, model.card.frame_size)

    ready = in_threads(shrunk, _frame_readers(inputs, model.card.reading))
    while batch := list(islice(ready, frames_per_batch(model.method.setup))):
        frames, pixels = zip(*batch, strict=True)
        yield from zip(frames, model.predict(np.stack(pixels)), strict=True)


def _predict_classes(
    model: Trained, inputs: dict[str, Path], outputs: Outputs, progress: Progress
) -> int:
    """Files take longer than the network, so they are read and written on all cores."""

    def written(scored: Scored) -> tuple[Frame, Array]:
        frame, planes = scored
        labels = label_map(planes, frame.image.shape[:2])
        if frame.number is None:
            outputs.add_image(frame.source, frame.image, labels)
        else:
            outputs.add_mask(f"{frame.source}/{frame.number:06}", labels)
        return frame, labels

    pupil, done = pupil_class(model.card.classes), 0
    total = sum(Video(path).count if is_video(path) else 1 for path in inputs.values())
    with ExitStack() as stack:
        advance = stack.enter_context(progress.bar("Predicting", total))
        if pupil is not None:
            file = (outputs.folder / PUPIL_FILE).open("w", newline="", encoding="utf-8")
            table = PupilTable(stack.enter_context(file))
        for frame, labels in in_threads(written, _scored(model, inputs)):
            if frame.number is not None:
                outputs.add_to_film(frame.source, frame.number, frame.rate, frame.image, labels)
            if pupil is not None:
                table.add(frame.source, frame.number, frame.rate, labels == pupil)
            done += 1
            advance()
    return done


def _predict_objects(
    model: Trained, inputs: dict[str, Path], file: Path, outputs: Outputs, progress: Progress
) -> int:
    """One map of instance ids an image. Where objects overlap, the likelier one wins."""
    needs = model.method.needs_for(model.method.config)
    names = {
        key.casefold(): name
        for name, path in inputs.items()
        for key in (path.stem.removesuffix(model.card.image_suffix), path.stem, path.name, name)
    }
    prompts: dict[str, dict[int, Prompt]] = {}
    for (stated, instance), recordings in read_recordings(file).items():
        name = names.get(stated.casefold())
        if name and not 0 < instance <= MAX_INSTANCE_ID:
            raise UserError(f"{file}: instance {instance} must be 1 to {MAX_INSTANCE_ID:,}.")
        if name:
            prompts.setdefault(name, {})[instance] = prompt_from(recordings, needs)
    if not prompts:
        raise UserError(
            f"{file} has no prompt for {some(inputs)}. Its image column must name them."
        )
    if len(prompts) < len(inputs):
        progress.say(f"No prompt for {some(inputs.keys() - prompts.keys())}: left out.")
    with progress.bar("Predicting", len(prompts)) as advance:
        for name, objects in prompts.items():
            image = read_upright(inputs[name], model.card.reading)[0]
            best = np.full(image.shape[:2], model.method.threshold)
            labels = np.zeros(image.shape[:2], np.int32)
            for instance, prompt in objects.items():
                (values,) = model.predict([PromptedImage(image, name, prompt)])
                labels[values > best] = instance
                best = np.maximum(best, values)
            outputs.add_image(name, image, labels)
            advance()
    return len(prompts)
