"""Data sets decoded once, checked, fingerprinted, and memory-mapped from then on."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from evalbench.arrays import Array, Size
from evalbench.data.samples import Listing, Sample
from evalbench.data.store import Store, from_runs, to_runs, writing_store
from evalbench.files import cache_folder, locked, write_atomically
from evalbench.hashing import digest
from evalbench.machine import usable_cores
from evalbench.progress import SILENT, Progress
from evalbench.source import suite_hash

T = TypeVar("T")
R = TypeVar("R")


class Dataset:
    """Images at one size or at their own, and label maps always at their own."""

    def __init__(self, listing: Listing, folder: Path) -> None:
        self.name, self.notes, self.folder = listing.name, listing.notes, folder
        self.synthetic = listing.generator is not None
        self.ids = [sample.id for sample in listing.samples]
        self.groups = [sample.group for sample in listing.samples]
        self.sides = [sample.side for sample in listing.samples]
        self.images, self._runs = Store(folder / "images.bin"), Store(folder / "labels.bin")
        index = json.loads((folder / "index.json").read_bytes())
        self.facts: list[dict[str, Any]] = index["facts"]
        content = listing.generator or index["contents"]
        self.fingerprint = digest(self.ids, self.groups, content)

    def has_labels(self, position: int) -> bool:
        return self._runs[position].size > 0

    def labels(self, position: int, dtype: type[np.generic] = np.int16) -> Array:
        return from_runs(self._runs[position], dtype)

    def mask(self, position: int, label: int) -> Array:
        runs = self._runs[position].copy()
        runs[0, 1:] = runs[0, 1:] == label
        return from_runs(runs, np.bool_)


def load(listing: Listing, size: Size | None, progress: Progress = SILENT) -> Dataset:
    place = listing.generator or str(listing.folder and listing.folder.resolve())
    slot = cache_folder() / "decoded" / f"{listing.name}-{digest(place, size, listing.part)}"
    stamps = [(s.id, [_stamp(file) for file in s.files]) for s in listing.samples]
    version = digest(stamps, suite_hash("arrays", "data"))
    folder = built_once(slot, version, lambda to: _decode(listing, size, to, progress), progress)
    return Dataset(listing, folder)


def built_once(slot: Path, version: str, build: Callable[[Path], None], progress: Progress) -> Path:
    """The folder `slot/version`, filled by `build` if it is not there. Other versions go."""
    folder = slot / version
    if folder.is_dir():
        return folder
    with locked(slot, lambda: progress.say("Waiting for another process to prepare the data")):
        if not folder.is_dir():
            for stale in filter(Path.is_dir, slot.iterdir()):
                shutil.rmtree(stale, ignore_errors=True)
            partial = slot / "partial"
            partial.mkdir(exist_ok=True)
            try:
                build(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


def in_threads(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map` on all cores, with few results held at once."""
    threads = min(usable_cores(), 16)
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(items), 16 * threads):
            yield from pool.map(work, items[start : start + 16 * threads])


def _stamp(file: Path) -> tuple[str, int, int, int]:
    status = file.stat()
    return file.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _decode(listing: Listing, size: Size | None, folder: Path, progress: Progress) -> None:
    def prepare(sample: Sample) -> tuple[Array, Array, str, dict[str, Any]]:
        decoded = sample.read()
        runs = np.empty(0) if decoded.labels is None else to_runs(decoded.labels)
        # JPEG decoders differ in the last bit, so only the file's bytes are the same everywhere.
        lossy = sample.files and sample.files[0].suffix.lower() in (".jpg", ".jpeg")
        content = hashlib.sha256(sample.files[0].read_bytes() if lossy else decoded.image.tobytes())
        content.update(runs.tobytes())
        image = decoded.image if size is None else _lanczos(decoded.image, size)
        return image, runs, digest(content.hexdigest(), decoded.facts), decoded.facts

    contents, facts = [], []
    verb = "Generating" if listing.generator else "Decoding"
    with (
        writing_store(folder / "images.bin") as images,
        writing_store(folder / "labels.bin") as labels,
        progress.bar(f"{verb} {listing.name} (once)", len(listing.samples)) as advance,
    ):
        for image, runs, content, found in in_threads(prepare, listing.samples):
            images.add(image)
            labels.add(runs)
            contents.append(content)
            facts.append(found)
            advance()
    index = {"contents": digest(contents), "facts": facts}
    write_atomically(folder / "index.json", json.dumps(index))


def _lanczos(image: Array, size: Size) -> Array:
    picture = Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)
    return np.asarray(picture.resize(size[::-1], Image.Resampling.LANCZOS)).reshape(*size, -1)
