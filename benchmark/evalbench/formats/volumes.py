"""Volumes, as (slices, rows, columns): NIfTI, and HDF5 with the keys `image` and `label`."""

import gzip
import io
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evalbench.arrays import Array
from evalbench.errors import UserError, some
from evalbench.formats.depth import to_8_bits
from evalbench.formats.raster import decoding, require_pixels
from evalbench.formats.reading import Reading

HDF5_SUFFIXES = (".h5", ".hdf5")
VOLUME_SUFFIXES = (".nii.gz", ".nii", *HDF5_SUFFIXES)
IMAGE_KEY, LABEL_KEY = "image", "label"
MAX_VOXELS, MAX_SLICES = 1 << 30, 10_000
PERCENTILES = (0.5, 99.5)  # of a volume's intensities, which become black and white
ROUND_UP = 0.5 + 2**-14  # a half rounds up even if float32 has left it slightly short
THICK_SLICES = 2  # an axis with this many times the spacing of both others is the one to cut across
MILLIMETRES = {1: 1000.0, 3: 0.001}  # by NIfTI's code for metres and micrometres; else 1


@dataclass(frozen=True, eq=False)
class Volume:
    """What a file's header says."""

    path: Path
    shape: tuple[int, ...]  # slices, rows, columns
    spacing: tuple[float, ...] | None = None  # in mm, in the same order
    planes: int = 1  # along a fourth axis: times or channels
    has_image: bool = True
    has_labels: bool = False  # beside the image, in the same file
    axes: tuple[int, ...] = (0, 1, 2)  # the file's axis for slices, rows and columns
    affine: Array | None = None  # from the file's voxels to the scanner, if it says


def volume_suffix(path: Path) -> str:
    """As the name spells it; empty if the file is no volume."""
    name = path.name.lower()
    return next((path.name[-len(one) :] for one in VOLUME_SUFFIXES if name.endswith(one)), "")


def is_volume(path: Path) -> bool:
    return bool(volume_suffix(path))


def volume_stem(path: Path) -> str:
    return path.name.removesuffix(volume_suffix(path))


def open_volume(path: Path) -> Volume:
    """Reads the header alone, so a huge or foreign file is refused at once."""
    with decoding(path):
        volume = _open_hdf5(path) if _is_hdf5(path) else _open_nifti(path)
    if min(volume.shape) < 1:
        raise UserError(f"{path} holds no voxels. Replace it with a good copy.")
    require_pixels(path, *volume.shape[1:])
    if math.prod(volume.shape) > MAX_VOXELS or volume.shape[0] > MAX_SLICES:
        raise UserError(
            f"{path} has {_size(volume.shape)} voxels; the limits are {MAX_VOXELS:,} voxels and "
            f"{MAX_SLICES:,} slices. Crop it, or cut it into parts."
        )
    return volume


def chosen_planes(volume: Volume, reading: Reading) -> tuple[int, ...]:
    """Refuses a volume that `read_slices` could not read."""
    if not volume.has_image:
        raise UserError(f"{volume.path} has no array named {IMAGE_KEY!r}.")
    chosen = reading.planes if volume.planes > 1 else (0,)
    if not chosen or max(chosen) >= volume.planes or len(chosen) > reading.channels:
        raise UserError(
            f"{volume.path} holds {volume.planes} volumes, along a fourth axis. Choose one or "
            f"three of 0 to {volume.planes - 1} with new task's --planes, or save each on its own."
        )
    return chosen


def read_slices(volume: Volume, reading: Reading) -> Array:
    """(slices, rows, columns, channels) uint8, scaled by the volume's own intensities."""
    chosen = chosen_planes(volume, reading)
    planes = [scale_volume(_voxels(volume, IMAGE_KEY, plane), reading) for plane in chosen]
    return np.stack(planes * (reading.channels // len(planes)), -1)


def read_intensities(volume: Volume) -> Array:
    """(slices, rows, columns), as they are stored."""
    if not volume.has_image or volume.planes > 1:
        raise UserError(
            f"{volume.path} does not hold one image volume. Replace it with a good copy."
        )
    return _voxels(volume, IMAGE_KEY, 0)


def read_label_volume(path: Path, like: Volume | None = None) -> Array:
    """(slices, rows, columns) whole numbers, on the grid of the volume that they belong to."""
    volume = open_volume(path)
    if volume.planes > 1:
        raise UserError(f"{path} has a fourth axis. Save it with one number a voxel.")
    if _is_hdf5(path) and not volume.has_labels:
        raise UserError(f"{path} has no array named {LABEL_KEY!r}.")
    values = _voxels(volume, LABEL_KEY, 0)
    if like and not (_is_hdf5(path) or _is_hdf5(like.path)):
        values = _reoriented(values.transpose(np.argsort(volume.axes)), volume, like)
        values = values.transpose(like.axes)
    if values.shape != (like or volume).shape:
        raise UserError(
            f"{path} has labels for {_size(values.shape)} voxels, but {(like or volume).path} has "
            f"{_size((like or volume).shape)}. Save them on the same grid."
        )
    if values.dtype.kind in "iu":
        return np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    whole: Array = np.rint(np.nan_to_num(values).clip(-(2**30), 2**30)).astype(np.int32, order="C")
    # A scale factor in the header leaves whole numbers slightly off.
    if not all((np.abs(a - b) <= 0.01).all() for a, b in zip(values, whole, strict=True)):
        raise UserError(f"{path} holds values that are not whole numbers. Save it as integers.")
    return whole


def encode_labels(labels: Array, like: Volume) -> bytes:
    """A file of (slices, rows, columns) labels in the format and geometry of `like`."""
    labels = labels.astype(np.uint8 if labels.max() < 256 else np.uint16, copy=False)
    if _is_hdf5(like.path):
        import h5py

        with h5py.File(like.path, "r") as source, h5py.File(memory := io.BytesIO(), "w") as file:
            shaped = labels.reshape(source[IMAGE_KEY if like.has_image else LABEL_KEY].shape)
            file.create_dataset(LABEL_KEY, data=shaped, compression="gzip", track_times=False)
        return memory.getvalue()
    source = _nifti(like.path)
    stored = labels.transpose(np.argsort(like.axes))
    # With no affine given, the header's two transforms and their codes stay as they are.
    image = type(source)(
        stored.reshape(source.shape[: 3 if like.planes > 1 else None]), None, source.header
    )
    image.set_data_dtype(labels.dtype)
    image.header["cal_min"] = image.header["cal_max"] = 0  # the image's display window
    image.header.extensions.clear()
    content: bytes = image.to_bytes()
    return gzip.compress(content, 1, mtime=0) if like.path.suffix.lower() == ".gz" else content


def _is_hdf5(path: Path) -> bool:
    return path.suffix.lower() in HDF5_SUFFIXES


def _nifti(path: Path) -> Any:
    import nibabel

    return nibabel.load(path, mmap=False)


def _open_nifti(path: Path) -> Volume:
    from nibabel.openers import ImageOpener

    image = _nifti(path)
    with ImageOpener(str(path)) as file:  # loading turns an unknown spacing, 0, into 1
        stated = type(image.header).from_fileobj(file, check=False)["pixdim"][1:4].tolist()
    header, sides = image.header, (*image.shape, 1, 1)[:3]
    _require_numbers(path, header.get_data_dtype())
    unit = MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
    steps = [float(f"{abs(step) * unit:.7g}") for step in stated]
    steps[2] = steps[2] or float(sides[2] == 1)  # a single slice needs none
    known = all(0 < step < math.inf for step in steps)
    thick = known and min(sides) > 1 and max(steps) >= THICK_SLICES * sorted(steps)[1]
    across = steps.index(max(steps)) if thick else 2
    axes = (across, *(axis for axis in (2, 1, 0) if axis != across))  # rows and columns as in ITK
    placed = (header["sform_code"] or header["qform_code"]) and np.isfinite(image.affine).all()
    return Volume(
        path,
        tuple(int(sides[axis]) for axis in axes),
        tuple(steps[axis] for axis in axes) if known else None,
        math.prod(map(int, image.shape[3:])),
        axes=axes,
        affine=image.affine if placed else None,
    )


def _open_hdf5(path: Path) -> Volume:
    import h5py

    with h5py.File(path, "r") as file:
        keys = [key for key in (IMAGE_KEY, LABEL_KEY) if isinstance(file.get(key), h5py.Dataset)]
        if not keys:
            raise UserError(
                f"{path} holds {some(file, 8) or 'nothing'}. An HDF5 volume needs an array named "
                f"{IMAGE_KEY!r}, and its mask one named {LABEL_KEY!r}."
            )
        shape = file[keys[0]].shape
        for key in keys:
            _require_numbers(path, file[key].dtype)
            if file[key].shape != shape or len(shape) not in (2, 3):
                raise UserError(
                    f"{path}: {key!r} has the shape {file[key].shape}. Save the image and its "
                    "labels with one shape: slices, rows, columns."
                )
    return Volume(path, (1, *shape)[-3:], has_image=IMAGE_KEY in keys, has_labels=LABEL_KEY in keys)


def _require_numbers(path: Path, dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf":
        raise UserError(f"{path} holds values of the type {dtype}. Save one real number a voxel.")


def _voxels(volume: Volume, key: str, plane: int) -> Array:
    with decoding(volume.path):
        if _is_hdf5(volume.path):
            import h5py

            with h5py.File(volume.path, "r") as file:
                return np.asarray(file[key]).reshape(volume.shape)
        stored = _nifti(volume.path).dataobj
        values = stored.reshape((*(*stored.shape, 1, 1)[:3], volume.planes))[..., plane]
        return np.asarray(values).transpose(volume.axes)


def scale_volume(values: Array, reading: Reading) -> Array:
    """To uint8."""
    black, white = reading.black, reading.white
    if white is None or not (reading.volumes or reading.clip):  # else it is a window, as for CT
        if reading.white_percentile:
            return _scaled_by_rank(values, reading.white_percentile)
        finite = values[np.isfinite(values)].astype(np.float32, copy=False)
        levels = np.percentile(finite, (*PERCENTILES, 0, 100)).tolist() if finite.size else [0] * 4
        black, white = levels[:2] if levels[0] < levels[1] else levels[2:]
    if white <= black:
        return np.zeros(values.shape, np.uint8)
    window = Reading(black=black, white=white)
    return np.stack([to_8_bits(one.astype(np.float32), window) for one in values])


def _scaled_by_rank(values: Array, percentile: float) -> Array:
    """The same pixels from a scanner's whole numbers as from any rescaled float32 copy of them."""
    finite = values[np.isfinite(values)].astype(np.float32, copy=False)
    ranks = (0, percentile, 100)
    levels = np.percentile(finite, ranks, method="lower").tolist() if finite.size else [0] * 3
    black, white = levels[0], levels[1] if levels[1] > levels[0] else levels[2]
    factor, scaled = 255 / (white - black or 1), np.empty(values.shape, np.uint8)
    for plane, one in zip(scaled, values, strict=True):
        plane[:] = np.nan_to_num((one.astype(float) - black) * factor + ROUND_UP).clip(0, 255)
    return scaled


def _reoriented(values: Array, own: Volume, like: Volume) -> Array:
    """In the order of `like`'s file. Some editors save a mask with its axes flipped or swapped."""
    from nibabel import orientations

    if own.affine is None or like.affine is None:
        return values
    ours, theirs = map(orientations.io_orientation, (own.affine, like.affine))
    if np.array_equal(ours, theirs, equal_nan=True) or np.isnan([ours, theirs]).any():
        return values
    change = orientations.ornt_transform(ours, theirs)
    moved = own.affine @ orientations.inv_ornt_aff(change, values.shape)
    if np.allclose(moved, like.affine, atol=0.1 * min(like.spacing or (1,))):
        return np.asarray(orientations.apply_orientation(values, change))
    if np.array_equal(np.abs(own.affine), np.eye(4)):  # as a script saves a bare array
        return values
    raise UserError(
        f"{own.path} and {like.path} differ in orientation and in position, so their voxels "
        "cannot be matched. Save the mask with its image's header."
    )


def _size(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape[::-1]))
