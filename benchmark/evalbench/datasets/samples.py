"""What a reader gives: a list of samples that are decoded only on demand."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, Protocol

from evalbench.arrays import Array
from evalbench.errors import UserError
from evalbench.formats.reading import Reading
from evalbench.formats.video import Video

UNKNOWN = "?"  # the person in an image whose name does not say
OfficialSplit = Literal["train", "val", "test"]


@dataclass(frozen=True)
class Decoded:
    image: Array
    labels: Array | None  # class indices or instance ids, at the image's size
    metadata: dict[str, Any] = field(default_factory=dict)  # anything else, as JSON values


@dataclass(frozen=True)
class Sample:
    id: str
    group: str  # the person or scene; a group never sits on both sides of a split
    read: Callable[[], Decoded]
    files: tuple[Path, ...] = ()  # all that `read` opens, the image first
    split: OfficialSplit | None = None  # where the data set's own split puts it


class Series(Protocol):
    """Samples that are decoded together: the frames of a video, or the slices of a volume."""

    @property
    def id(self) -> str: ...
    @property
    def group(self) -> str: ...
    @property
    def split(self) -> OfficialSplit | None: ...
    @property
    def files(self) -> tuple[Path, ...]: ...
    @property
    def count(self) -> int: ...
    def samples(self) -> Iterator[Sample]: ...


@dataclass(frozen=True)
class Clip:
    """A video of unlabelled frames."""

    id: str
    group: str
    video: Video
    channels: int
    step: int
    split = None

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.video.path,)

    @property
    def count(self) -> int:
        return -(-self.video.count // self.step)

    def samples(self) -> Iterator[Sample]:
        for number, frame in self.video.frames(self.channels, self.step):
            yield Sample(
                f"{self.id}/{number}", self.group, partial(Decoded, frame, None), self.files
            )


@dataclass(frozen=True)
class Listing:
    name: str
    samples: list[Sample]
    folder: Path | None = None
    generator: str | None = None  # version and seed: generated pixels may differ by machine
    part: str = ""  # names a selection of the samples, which then has a cache of its own
    notes: tuple[str, ...] = ()  # what a reader of the board must be told
    series: list[Series] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # faults found without decoding
    reading: Reading | None = None  # how a built-in data set's models must read new files


def files_by_stem(folder: Path, *suffixes: str) -> dict[str, Path]:
    """The visible files in `folder` with one of `suffixes`, whatever their letter case."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Is the copy of the data set complete?")
    found: dict[str, Path] = {}
    for name in sorted(os.listdir(folder)):  # noqa: PTH208 - far quicker on large folders
        stem, _, suffix = name.rpartition(".")
        if f".{suffix.lower()}" in suffixes and not name.startswith("."):
            if stem in found:
                raise UserError(f"{found[stem]} and {name} have the same name. Remove one.")
            found[stem] = folder / name
    if not found:
        raise UserError(f"{folder} holds no {' or '.join(suffixes)} files. Copy them there.")
    return found


def partner(image: Path, files: dict[str, Path], expected: Path) -> Path:
    """The mask that belongs to `image`."""
    if expected.stem not in files:
        raise UserError(f"{expected} is missing: it is the mask of {image.name}. Restore it.")
    return files[expected.stem]
