"""Data sets decoded once, checked, fingerprinted, and memory-mapped from then on."""

import hashlib
import json
import shutil
from collections import defaultdict
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from evalbench.arrays import Array, Size
from evalbench.datasets.duplicates import thumbnail
from evalbench.datasets.samples import Listing, Sample
from evalbench.datasets.store import ArrayFile, writing_store
from evalbench.errors import UserError
from evalbench.files import cache_folder, file_hash, file_name, locked, write_atomically
from evalbench.formats.images import lanczos
from evalbench.formats.video import is_video
from evalbench.hashing import digest
from evalbench.progress import SILENT, Progress
from evalbench.run_lengths import from_runs, to_runs
from evalbench.source import suite_hash
from evalbench.threads import in_threads

SEAL_FILE = ".seal"


class Dataset:
    """Images at one size or at their own, and label maps always at their own."""

    def __init__(self, listing: Listing, folder: Path) -> None:
        self.name, self.notes, self.folder = listing.name, listing.notes, folder
        self.synthetic, self.reading = listing.generator is not None, listing.reading
        self.images, self._runs = ArrayFile(folder / "images.bin"), ArrayFile(folder / "labels.bin")
        index = json.loads((folder / "index.json").read_bytes())
        self.ids: list[str] = index["ids"]
        self.groups: list[str] = index["groups"]
        self.splits: list[str | None] = index["splits"]
        self.metadata: list[dict[str, Any]] = index["metadata"]
        self.has_volumes = "volume" in self.metadata[0]  # then its images are their slices
        content = listing.generator or index["contents"]
        self.fingerprint = digest(self.ids, self.groups, content)

    @property
    def thumbnails(self) -> Array:
        return ArrayFile(self.folder / "thumbnails.bin")[0]

    def has_labels(self, position: int) -> bool:
        return self._runs[position].size > 0

    def labels(self, position: int, dtype: type[np.generic] = np.int16) -> Array:
        return from_runs(self._runs[position], dtype)

    def mask(self, position: int, label: int) -> Array:
        runs = self._runs[position].copy()
        runs[0, 1:] = runs[0, 1:] == label
        return from_runs(runs, np.bool_)


def load(listing: Listing, size: Size | None, progress: Progress = SILENT) -> Dataset:
    if listing.problems:
        more = "\nevalbench check TASK lists all problems." if listing.problems[1:] else ""
        raise UserError(listing.problems[0] + more)
    place = listing.generator or str(listing.folder and listing.folder.resolve())
    slot = (
        cache_folder()
        / "decoded"
        / f"{file_name(listing.name)}-{digest(place, size, listing.part)}"
    )
    stamps = [
        (one.id, one.group, one.split, [_stamp(file) for file in one.files])
        for part in (listing.samples, listing.series)
        for one in part
    ]
    version = digest(stamps, suite_hash("arrays", "datasets", "formats", "run_lengths"))
    folder = built_once(slot, version, lambda to: _decode(listing, size, to, progress), progress)
    return Dataset(listing, folder)


def built_once(slot: Path, version: str, build: Callable[[Path], None], progress: Progress) -> Path:
    """The folder `slot/version`, filled by `build` unless it is there and whole. Others go."""
    folder = slot / version
    if _is_whole(folder):
        return folder
    with locked(slot, lambda: progress.say("Waiting for another process to prepare the data")):
        if not _is_whole(folder):
            for stale in filter(Path.is_dir, slot.iterdir()):
                shutil.rmtree(stale, ignore_errors=True)
            partial = slot / "partial"
            partial.mkdir(exist_ok=True)
            try:
                build(partial)
                write_atomically(partial / SEAL_FILE, _seal(partial))
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


def _seal(folder: Path) -> str:
    """Any write to a file changes its stamp, and looking at stamps reads no data."""
    files = (path for path in sorted(folder.glob("[!.]*")) if path.is_file())
    return digest([_stamp(file) for file in files])


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / SEAL_FILE).read_bytes() == _seal(folder).encode()
    except OSError:
        return False


def _stamp(file: Path) -> tuple[str, int, int, int]:
    status = file.stat()
    return file.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _decode(listing: Listing, size: Size | None, folder: Path, progress: Progress) -> None:
    def prepare(sample: Sample) -> tuple[Array, Array, Array, dict[str, Any]]:
        decoded = sample.read()
        runs = np.empty(0) if decoded.labels is None else to_runs(decoded.labels)
        content = hashlib.sha256(_identifying_bytes(sample, decoded.image) + runs.tobytes())
        image = decoded.image if size is None else lanczos(decoded.image, size)
        entry = {
            "ids": sample.id,
            "groups": sample.group,
            "splits": sample.split,
            "metadata": decoded.metadata,
        }
        return (
            image,
            runs,
            thumbnail(image),
            entry | {"contents": digest(content.hexdigest(), decoded.metadata)},
        )

    index: dict[str, Any] = defaultdict(list)
    samples, thumbnails = chain(listing.samples, *(one.samples() for one in listing.series)), []
    total = len(listing.samples) + sum(one.count for one in listing.series)
    verb = "Generating" if listing.generator else "Decoding"
    with (
        writing_store(folder / "images.bin") as images,
        writing_store(folder / "labels.bin") as labels,
        writing_store(folder / "thumbnails.bin") as small,
        progress.bar(f"{verb} {listing.name} (once)", total) as advance,
    ):
        for image, runs, detail, entry in in_threads(prepare, samples):
            images.add(image)
            labels.add(runs)
            thumbnails.append(detail)
            for key, value in entry.items():
                index[key].append(value)
            advance()
        small.add(np.stack(thumbnails))
    videos = [file for one in listing.series for file in one.files if is_video(file)]
    index["contents"] = digest(index["contents"], *map(file_hash, videos))
    write_atomically(folder / "index.json", json.dumps(index))


def _identifying_bytes(sample: Sample, image: Array) -> bytes:
    """Lossy decoders differ in the last bit, so only their files are the same everywhere."""
    if sample.files and is_video(sample.files[0]):
        return b""
    lossy = sample.files and sample.files[0].suffix.lower() in (".jpg", ".jpeg")
    return sample.files[0].read_bytes() if lossy else image.tobytes()
