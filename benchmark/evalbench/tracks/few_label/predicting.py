"""Class masks for images, videos and volumes, at their own size and one file at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evalbench.arrays import Array, label_map
from evalbench.errors import UserError
from evalbench.formats.images import lanczos, pixel_count, read_upright
from evalbench.formats.reading import Reading
from evalbench.formats.video import Video, is_video
from evalbench.formats.volumes import Volume, is_volume, open_volume, read_slices
from evalbench.inference.outputs import Outputs
from evalbench.inference.predict import Prediction, frames_per_batch, frames_per_stage
from evalbench.inference.trained import Trained
from evalbench.metrics.pupil import Ellipse, fit_ellipse, pupil_class
from evalbench.progress import Progress
from evalbench.threads import Stream, ahead, in_threads, in_turn
from evalbench.tracks.few_label.labels import is_tensor, label_maps


@dataclass(frozen=True)
class Frame:
    source: str
    number: int | None  # within a video or a volume
    rate: float
    image: Array
    volume: Volume | None = None


Batch = tuple[Sequence[Frame], Array]  # and their pixels at the model's frame size


class Written(NamedTuple):
    frame: Frame
    part: Array | None  # of a larger file: a volume's labels, or a video's overlay
    pupil: Ellipse | None


def prediction(
    model: Trained, inputs: dict[str, Path], prompts: Path | None, progress: Progress
) -> Prediction:
    if prompts:
        raise UserError(f"{model.record.method} takes no prompts.")
    return Prediction(inputs, lambda outputs: _predict_classes(model, inputs, outputs, progress))


def _extent(path: Path) -> tuple[int, int]:
    """A file's frames, and the pixels of each, from its header."""
    if is_video(path):
        video = Video(path)
        return video.count, next(video.frames(1))[1].size
    if is_volume(path):
        slices, rows, columns = open_volume(path).shape
        return slices, rows * columns
    return 1, pixel_count(path)


def _frame_readers(inputs: dict[str, Path], reading: Reading) -> Iterator[Callable[[], Frame]]:
    def still(name: str, path: Path) -> Frame:
        return Frame(name, None, 1, read_upright(path, reading)[0])

    for name, path in inputs.items():
        if is_video(path):
            video = Video(path)
            for number, image in video.frames(reading.channels):
                yield partial(Frame, name, number, video.rate, image)
        elif is_volume(path):
            volume = open_volume(path)
            for number, image in enumerate(read_slices(volume, reading)):
                yield partial(Frame, name, number, 1, image, volume)
        else:
            yield partial(still, name, path)


def _batches(model: Trained, inputs: dict[str, Path], room: int, size: int) -> Stream[Batch]:
    def shrunk(read: Callable[[], Frame]) -> tuple[Frame, Array]:
        assert model.card.frame_size
        return (frame := read()), lanczos(frame.image, model.card.frame_size)

    with closing(in_threads(shrunk, _frame_readers(inputs, model.card.reading), room)) as ready:
        while batch := list(islice(ready, size)):
            frames, pixels = zip(*batch, strict=True)
            yield frames, np.stack(pixels)


def _predicted(model: Trained, batches: Iterable[Batch]) -> Iterator[tuple[Frame, Array]]:
    """An accelerator gives each frame's labels. A CPU gives scores, to enlarge on all cores."""
    for frames, pixels in batches:
        found = model.predict.on_device(pixels)
        if is_tensor(found):
            found = (labels for _, labels in label_maps(found, (one.image for one in frames)))
        yield from zip(frames, found, strict=True)


class _Writer:
    def __init__(self, outputs: Outputs, pupil: int | None) -> None:
        self._outputs, self._pupil, self._slices = outputs, pupil, list[Array]()

    def in_any_order(self, predicted: tuple[Frame, Array]) -> Written:
        (frame, found), outputs, picture = predicted, self._outputs, None
        labels = found if found.ndim == 2 else label_map(found, frame.image.shape[:2])
        if frame.number is None:
            outputs.add_image(frame.source, frame.image, labels)
        elif frame.volume:
            outputs.add_slice_overlay(frame.source, frame.number, frame.image, labels)
        else:
            outputs.add_mask(f"{frame.source}/{frame.number:06}", labels)
            picture = outputs.film_frame(frame.image, labels)
        ellipse = fit_ellipse(labels == self._pupil) if outputs.pupils else None
        return Written(frame, labels if frame.volume else picture, ellipse)

    def finish(self, written: Iterable[Written], behind: int) -> Stream[None]:
        """`behind` is 0 for images, whose one row each costs less than handing it to a thread."""
        if behind:
            return in_turn(self._in_order, written, behind)
        return (done for done in map(self._in_order, written))

    def _in_order(self, written: Written) -> None:
        (frame, part, ellipse), outputs = written, self._outputs
        if part is not None and frame.volume:
            self._slices.append(part)
            if len(self._slices) == frame.volume.shape[0]:
                outputs.add_volume(frame.source, frame.volume, np.stack(self._slices))
                self._slices.clear()
        elif part is not None and frame.number is not None:
            outputs.add_to_film(frame.source, frame.number, frame.rate, part)
        if outputs.pupils:
            outputs.pupils.add(frame.source, frame.number, frame.rate, ellipse)


def _predict_classes(
    model: Trained, inputs: dict[str, Path], outputs: Outputs, progress: Progress
) -> int:
    """This thread runs only the network. Others read the next batch, and write the last."""
    writer, done = _Writer(outputs, pupil_class(model.card.classes)), 0
    counts, sizes = zip(*map(_extent, inputs.values()), strict=True)
    room = frames_per_stage(sizes)
    batch = min(room, frames_per_batch(model.method.setup))
    with (
        progress.bar("Predicting", sum(counts)) as advance,
        closing(ahead(_batches(model, inputs, room, batch))) as batches,
        closing(
            in_threads(writer.in_any_order, _predicted(model, batches), room, batch)
        ) as written,
        closing(writer.finish(written, batch if max(counts) > 1 else 0)) as finished,
    ):
        for _ in finished:
            done += 1
            advance()
    return done
