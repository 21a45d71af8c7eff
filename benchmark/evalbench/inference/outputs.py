"""The folder that `predict` fills. What is in it from other inputs, or from the user, stays."""

import errno
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import numpy as np

from evalbench import schema
from evalbench.arrays import Array
from evalbench.datasets.meaning.legend import LEGEND_FILE, MASKS_FOLDER, Legend, read_legend
from evalbench.errors import UserError, some
from evalbench.files import file_hash, naming
from evalbench.formats.video import is_video
from evalbench.formats.volumes import (
    VOLUME_SUFFIXES,
    Volume,
    encode_labels,
    is_volume,
    volume_suffix,
)
from evalbench.inference.pupil_table import PUPIL_FILE, PupilTable
from evalbench.metrics.pupil import pupil_class
from evalbench.owned import Staging, changed_files, require_unchanged, staged
from evalbench.pictures import overlay
from evalbench.threads import in_threads

OVERLAYS_FOLDER = "overlays"
INPUTS_FILE = ".evalbench-inputs.json"  # the hash of the input behind each name


class Outputs:
    def __init__(self, staging: Staging, overlays: bool) -> None:
        self._staging, self._overlays = staging, overlays
        self._film: _Film | None = None
        self.pupils: PupilTable | None = None

    def add_image(self, name: str, image: Array, labels: Array) -> None:
        """Like `add_mask`, it may be called from several threads."""
        self.add_mask(name, labels)
        if self._overlays:
            self._write(f"{OVERLAYS_FOLDER}/{name}.jpg", _bgr_overlay(image, labels))

    def add_mask(self, name: str, labels: Array) -> None:
        depth = np.uint8 if labels.max() < 256 else np.uint16
        self._write(f"{MASKS_FOLDER}/{name}.png", labels.astype(depth))

    def add_volume(self, name: str, like: Volume, labels: Array) -> None:
        self._staging.write(_volume_file(name, like.path), encode_labels(labels, like))

    def add_slice_overlay(self, volume: str, number: int, image: Array, labels: Array) -> None:
        if self._overlays:
            self._write(f"{OVERLAYS_FOLDER}/{volume}/{number:04}.jpg", _bgr_overlay(image, labels))

    def film_frame(self, image: Array, labels: Array) -> Array | None:
        """For `add_to_film`, if overlays are wanted. It may be called from several threads."""
        return _bgr_overlay(image, labels) if self._overlays else None

    def add_to_film(self, video: str, number: int, rate: float, picture: Array) -> None:
        """A video's overlay, frame after frame."""
        if number == 0:
            self.end_film()
            name = f"{OVERLAYS_FOLDER}/{video}.mp4"
            self._film = _Film(self._staging, name, rate, picture.shape[:2])
        if self._film:
            self._film.add(picture)

    def end_film(self) -> None:
        film, self._film = self._film, None
        if film:
            film.end()

    def _write(self, name: str, pixels: Array) -> None:
        self._staging.write(name, cv2.imencode(Path(name).suffix, pixels)[1].tobytes())


@contextmanager
def writing_outputs(
    folder: Path, inputs: Mapping[str, Path], legend: Legend, overlays: bool, force: bool
) -> Iterator[Outputs]:
    """Refuses before any work is done. The files appear only when the block has ended well."""
    earlier = _earlier_inputs(folder)
    hashes = _hashes(inputs)
    replaced = [file for name in inputs for file in _files_of(folder, name, inputs[name])]
    has_pupil = pupil_class(legend.classes) is not None
    if not force:
        _require_no_mixing(folder, inputs, hashes, earlier, legend)
    require_unchanged(folder, [*replaced, LEGEND_FILE, *[PUPIL_FILE] * has_pupil], force)
    with staged(folder, force) as staging, ExitStack() as stack:
        outputs = Outputs(staging, overlays)
        if has_pupil:
            stack.enter_context(naming(folder / PUPIL_FILE, unless_named=True))
            file = staging.path(PUPIL_FILE).open("w", newline="", encoding="utf-8")
            outputs.pupils = PupilTable(stack.enter_context(file))
            if (folder / PUPIL_FILE).is_file():
                outputs.pupils.carry_over(folder / PUPIL_FILE, inputs.keys())
                if earlier.keys() - inputs.keys() and changed_files(folder, [PUPIL_FILE]):
                    staging.share(PUPIL_FILE)
        yield outputs
        outputs.end_film()
        staging.remove(replaced)
        staging.write(LEGEND_FILE, legend.text())
        staging.write(INPUTS_FILE, json.dumps(earlier | hashes))


def _hashes(inputs: Mapping[str, Path]) -> dict[str, str]:
    """A video may take long, so it is read on this thread, which Ctrl-C interrupts."""
    others = {name: path for name, path in inputs.items() if not is_video(path)}
    known = dict(zip(others, in_threads(file_hash, others.values()), strict=True))
    return {name: known.get(name) or file_hash(path) for name, path in inputs.items()}


def _earlier_inputs(folder: Path) -> dict[str, str]:
    """Those whose masks, or rows of measurements, may still be there."""
    path, masks = folder / INPUTS_FILE, folder / MASKS_FOLDER
    try:
        hashes = schema.load(dict[str, str], json.loads(path.read_bytes()), path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    if (folder / PUPIL_FILE).is_file():
        return hashes
    endings = ("", ".png", *VOLUME_SUFFIXES)
    return {n: h for n, h in hashes.items() if any((masks / (n + e)).exists() for e in endings)}


def _volume_file(name: str, source: Path) -> str:
    suffix = volume_suffix(source)
    return f"{MASKS_FOLDER}/{name.removesuffix(suffix)}{suffix.lower()}"


def _files_of(folder: Path, name: str, source: Path) -> list[str]:
    """What an earlier prediction of this name may have left."""
    names = [f"{MASKS_FOLDER}/{name}.png", f"{OVERLAYS_FOLDER}/{name}.jpg"]
    if is_video(source):
        frames = (folder / MASKS_FOLDER / name).glob("[0-9]*.png")
        names = [f"{MASKS_FOLDER}/{name}/{frame.name}" for frame in frames if frame.stem.isdigit()]
        names.append(f"{OVERLAYS_FOLDER}/{name}.mp4")
    elif is_volume(source):
        slices = (folder / OVERLAYS_FOLDER / name).glob("[0-9]" * 4 + ".jpg")
        names = [
            _volume_file(name, source),
            *(f"{OVERLAYS_FOLDER}/{name}/{s.name}" for s in slices),
        ]
    return [one for one in names if os.path.lexists(folder / one)]


def _require_no_mixing(
    folder: Path,
    inputs: Mapping[str, Path],
    hashes: dict[str, str],
    earlier: dict[str, str],
    legend: Legend,
) -> None:
    advice = "Choose another --out, or add --force."
    if not earlier and any((folder / MASKS_FOLDER).rglob("[!.]*.*")):
        raise UserError(
            f"{folder / MASKS_FOLDER} exists and is not an earlier prediction. {advice}"
        )
    subfolders = {name.rpartition("/")[0] for name in earlier}
    if clashes := [
        path
        for name, path in inputs.items()
        if earlier.get(name, hashes[name]) != hashes[name]
        or (is_video(path) and name in subfolders)
        or (name.rpartition("/")[0] in earlier and name.rpartition("/")[2].isdigit())
    ]:
        raise UserError(
            f"{folder} holds the results of another file with the name of {some(clashes)}. {advice}"
        )
    stored = folder / LEGEND_FILE
    if earlier.keys() - inputs.keys() and stored.is_file() and read_legend(stored) != legend:
        raise UserError(f"{folder} holds masks whose values mean other things. {advice}")


def _bgr_overlay(image: Array, labels: Array) -> Array:
    picture = overlay(image, labels)
    return cv2.cvtColor(picture, cv2.COLOR_RGB2BGR, picture)


class _Film:
    def __init__(self, staging: Staging, name: str, rate: float, size: tuple[int, ...]) -> None:
        self._path, self._shown = str(staging.path(name).resolve()), staging.folder / name
        self._writer = cv2.VideoWriter(
            self._path, cv2.VideoWriter.fourcc(*"mp4v"), rate, size[::-1]
        )
        self._frames = 0
        if not self._writer.isOpened():
            raise UserError(f"{self._shown} cannot be written. Try --no-overlays.")

    def add(self, frame: Array) -> None:
        self._writer.write(frame)
        self._frames += 1

    def end(self) -> None:
        """OpenCV reports no failed write, so the file is opened again."""
        self._writer.release()
        capture = cv2.VideoCapture(self._path)
        written = capture.get(cv2.CAP_PROP_FRAME_COUNT)
        capture.release()
        if written != self._frames:
            raise OSError(errno.ENOSPC, "It could not be written whole", str(self._shown))
