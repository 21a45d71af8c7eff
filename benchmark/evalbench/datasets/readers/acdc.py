"""ACDC's 100 training patients, two frames each, in any of the three forms that users hold.

WSL4MIS's HDF5 files, SSL4MIS's and the official NIfTI files give the same pixels and ids.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from evalbench.arrays import Array
from evalbench.datasets.catalogue import ACDC_FILE
from evalbench.datasets.own.inventory import walk
from evalbench.datasets.samples import Decoded, Listing, Sample, Series
from evalbench.errors import UserError, some
from evalbench.formats.reading import Reading
from evalbench.formats.volumes import open_volume, read_intensities, read_label_volume, scale_volume

PATIENTS, FRAMES, CLASSES = 100, 2, 4
# WSL4MIS clipped its files near the 99th percentile, never below 98.8. All forms agree below that.
READING = Reading(channels=1, volumes=True, white_percentile=98.5)


@dataclass(frozen=True)
class Scan:
    """One frame of one patient. It has no spacing, since the field measures in voxels."""

    patient: int
    frame: int  # 1 at end-diastole and 2 at end-systole, as in SSL4MIS's lists
    count: int
    read: Callable[[], tuple[Array, Array]]  # intensities and labels
    files: tuple[Path, ...] = ()
    split = None

    @property
    def group(self) -> str:
        return f"patient{self.patient:03}"

    @property
    def id(self) -> str:
        return f"{self.group}_frame{self.frame:02}"

    def samples(self) -> Iterator[Sample]:
        intensities, labels = self.read()
        for number, image in enumerate(scale_volume(intensities, READING)):
            place = {"volume": self.id, "slice": number}
            read = partial(Decoded, image[..., None], labels[number].astype(np.int16), place)
            yield Sample(f"{self.id}/{number}", self.group, read, self.files)


def list_samples(folder: Path) -> Listing:
    found: dict[int, dict[int, list[tuple[re.Match[str], Path]]]] = defaultdict(dict)
    for _, path in walk(folder):
        if name := re.fullmatch(ACDC_FILE, path.name):
            found[int(name["patient"])].setdefault(int(name["frame"]), []).append((name, path))
    if not found:
        raise UserError(
            f"{folder} holds no file of ACDC's patients 1 to {PATIENTS}, such as "
            "patient001_frame01.h5 or patient001_frame01.nii.gz."
        )
    scans: list[Series] = []
    for patient, frames in sorted(found.items()):
        if len(frames) != FRAMES:
            advice = "Is the copy complete?" if len(frames) < FRAMES else "Keep one form of ACDC."
            raise UserError(
                f"{folder} has frame {some(sorted(frames))} of patient{patient:03}, where ACDC has "
                f"{FRAMES} frames of each patient. {advice}"
            )
        scans += [_scan(patient, n, frames[key]) for n, key in enumerate(sorted(frames), 1)]
    notes = () if len(found) == PATIENTS else (f"{len(found)} patients, where ACDC has {PATIENTS}",)
    return Listing("acdc", [], folder, notes=notes, series=scans, reading=READING)


def _scan(patient: int, frame: int, files: list[tuple[re.Match[str], Path]]) -> Scan:
    whole = [path for name, path in files if not (name["mask"] or name["slice"])]
    masks = [path for name, path in files if name["mask"]]
    if twice := next((paths for paths in (whole, masks) if len(paths) > 1), None):
        raise UserError(f"{twice[0]} and {twice[1]} are the same scan. Keep one form of ACDC.")
    slices = sorted((int(name["slice"]), path) for name, path in files if name["slice"])
    if not (whole or slices):
        raise UserError(f"The image of {masks[0]} is missing. Restore it.")
    images = whole or _in_sequence(slices)
    if images[0].suffix.lower() == ".h5":
        masks = images
    elif not masks:
        expected = images[0].name.replace(".", "_gt.", 1)
        raise UserError(f"{expected} is missing: it is the mask of {images[0]}. Restore it.")
    count = open_volume(whole[0]).shape[0] if whole else len(images)
    paths = tuple(dict.fromkeys(images + masks))
    return Scan(patient, frame, count, partial(_read, images, masks), paths)


def _in_sequence(slices: list[tuple[int, Path]]) -> list[Path]:
    """WSL4MIS counts slices from 0, and SSL4MIS from 1."""
    numbers = [number for number, _ in slices]
    if numbers not in (list(range(len(numbers))), list(range(1, len(numbers) + 1))):
        raise UserError(
            f"The volume of {slices[0][1]} is not there, and its slices {some(numbers, 20)} do not "
            "make a whole one. Is the copy complete?"
        )
    return [path for _, path in slices]


def _read(images: list[Path], masks: list[Path]) -> tuple[Array, Array]:
    """Masks are matched voxel by voxel, whatever their headers say, as in the field's scripts."""
    intensities = [read_intensities(open_volume(path)) for path in images]
    labels = list(map(read_label_volume, masks))
    for image, mask, values, classes in zip(images, masks, intensities, labels, strict=True):
        if classes.shape != values.shape or values.shape[1:] != intensities[0].shape[1:]:
            other = image if classes.shape != values.shape else images[0]
            raise UserError(f"{mask} and {other} differ in size. Fetch them again.")
        if strays := sorted(set(np.unique(classes).tolist()) - set(range(CLASSES))):
            raise UserError(f"{mask} holds {some(strays)}, but ACDC's classes are 0 to 3.")
    return np.concatenate(intensities), np.concatenate(labels)
