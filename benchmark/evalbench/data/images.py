"""Reading image and mask files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from evalbench.arrays import Array
from evalbench.errors import UserError, some

MAX_PIXELS = 64_000_000
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise UserError(f"{path} cannot be read ({error}). Replace it with a good copy.") from None


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with _decoding(path), Image.open(path) as file:
        if file.width * file.height > MAX_PIXELS:
            raise UserError(
                f"{path} is {file.width} x {file.height} pixels; the limit is "
                f"{MAX_PIXELS // 10**6} megapixels. Cut it into tiles."
            )
        yield file


def read_image(path: Path, channels: int) -> Array:
    """(H, W, channels) uint8, grey or RGB, however the file stores it."""
    with _opened(path) as file:
        image: Image.Image = file
        if file.mode.startswith("I"):  # Pillow's own conversion would clip 16 bits at 255
            image = Image.fromarray((np.asarray(file) / 257).round().clip(0, 255).astype(np.uint8))
        pixels = np.asarray(image.convert("L" if channels == 1 else "RGB"))
    return pixels.reshape(*pixels.shape[:2], channels)


def read_indices(path: Path, image: Array) -> Array:
    """The whole numbers in `image`'s mask file. A palette gives indices, not brightness."""
    if path.suffix.lower() == ".npy":
        with _decoding(path):
            values = np.load(path, allow_pickle=False)
    else:
        with _opened(path) as file:
            values = np.asarray(file.convert(file.mode[:-1]) if "A" in file.mode else file)
    if values.ndim == 3 and (values == values[..., :1]).all():
        values = values[..., 0]
    if values.ndim != 2:
        raise UserError(f"{path} has several channels. Save it with one number a pixel.")
    kind = values.dtype.kind
    if kind not in "biuf" or (kind == "f" and (values % 1 != 0).any()):
        raise UserError(f"{path} holds values that are not whole numbers. Save it as integers.")
    _require_size(path, values, image)
    indices: Array = values.astype(np.int64) if kind in "bf" else values
    return indices


def read_classes(path: Path, image: Array, classes: int) -> Array:
    values = read_indices(path, image)
    if values.min() < 0 or values.max() >= classes:
        strays = np.unique(values[(values < 0) | (values >= classes)])
        raise UserError(
            f"{path} holds the value {some(strays)}, but the classes are 0 to {classes - 1}. "
            "Correct the mask."
        )
    return values


def read_binary(path: Path, image: Array) -> Array:
    """A two-tone mask as booleans. White may be 1, 255 or 65,535; JPEG noise is cut at half."""
    with _opened(path) as file:
        lossy = file.format == "JPEG"
        values = np.asarray(file if file.mode.startswith("I") else file.convert("L"))
    _require_size(path, values, image)
    if lossy:
        return values > 127
    white = values.max()
    if ((values != 0) & (values != white)).any():
        raise UserError(
            f"{path} holds the values {some(np.unique(values), 5)}, but this mask must have two: "
            "0 outside and one value, such as 255, inside. Correct the mask."
        )
    return values > 0


def _require_size(path: Path, mask: Array, image: Array) -> None:
    if mask.shape != image.shape[:2]:
        raise UserError(
            f"{path} is {mask.shape[1]} x {mask.shape[0]} pixels, but its image is "
            f"{image.shape[1]} x {image.shape[0]}. Save the mask at the image's size."
        )
