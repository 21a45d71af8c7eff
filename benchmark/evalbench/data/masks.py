"""Reading mask files. A pixel's "code" is the number or the colour that the file gives it."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from evalbench.arrays import Array
from evalbench.data.images import (
    EXIF_ORIENTATION,
    IMAGE_SUFFIXES,
    ManyPlanesError,
    decoding,
    is_deep_colour,
    opened,
    read_stored,
    require_pixels,
    tiff_planes,
)
from evalbench.errors import UserError, some

MASK_SUFFIXES = (*IMAGE_SUFFIXES, ".npy")
COLOUR_BASE = 1 << 40  # colours are coded above every id; a grey is coded as its level


@dataclass(frozen=True)
class Codes:
    values: Array  # (H, W) integers
    orientation: int = 1
    lossy: bool = False
    palette: tuple[int, ...] = ()  # the colour's code for each index


def parse_code(text: str) -> int:
    if text.startswith("#"):
        return int(_colour_codes(np.array([[list(bytes.fromhex(text[1:]))]]))[0, 0])
    return int(text)


def code_text(code: int) -> str:
    return f"#{code - COLOUR_BASE:06x}" if code >= COLOUR_BASE else str(code)


def distinct(values: Array) -> list[int]:
    flat = values.ravel()
    found: list[int] = np.unique(np.append(flat[:1], flat[1:][flat[1:] != flat[:-1]])).tolist()
    return found


def read_codes(path: Path, palette_colours: bool = False) -> Codes:
    """A palette gives indices, unless its colours are asked for. What is transparent is 0."""
    if path.suffix.lower() == ".npy":
        with decoding(path):
            mapped = np.load(path, mmap_mode="r", allow_pickle=False)
            require_pixels(path, 1, mapped.size)
            values = np.array(mapped)
        return Codes(
            _whole_numbers(
                path, values[0] if values.shape[:1] == (1,) and values.ndim == 3 else values
            )
        )
    try:
        tiff_planes(path, ())
    except ManyPlanesError:
        raise UserError(f"{path} has several pages or channels; a mask must have one.") from None
    with opened(path) as file:
        if is_deep_colour(file):
            return Codes(_whole_numbers(path, read_stored(path)[0]))
        lossy = file.format in ("JPEG", "MPO")
        values = np.asarray(file.convert("L") if lossy or file.mode == "1" else file)
        colours = np.array(file.getpalette() or [] if file.mode == "P" else []).reshape(1, -1, 3)
        orientation = int(file.getexif().get(EXIF_ORIENTATION, 1))
        if file.mode in ("LA", "RGBA"):
            paint, opaque = values[..., :-1], values[..., -1:] > 0
            drawn_by_alpha = not opaque.all() and not (paint * opaque).any()
            values = values[..., -1] if drawn_by_alpha else paint * opaque
    palette = tuple(_colour_codes(colours)[0].tolist())
    if palette and palette_colours:
        return Codes(np.take(palette, values, mode="clip"), orientation)
    return Codes(_whole_numbers(path, values), orientation, lossy, palette)


def hardened(path: Path, codes: Codes, threshold: float | None) -> Array:
    """The codes, cut in two where that is asked for or safe. Soft edges are never classes."""
    values = codes.values
    if threshold is not None:
        return np.where(values > threshold, 255, 0)
    if codes.lossy:
        # In a two-tone JPEG, greys are a thin rim; a third class would fill an area.
        grey = cv2.erode(((values > 32) & (values < 224)).view(np.uint8), np.ones((5, 5), np.uint8))
        faint = 0 < values.max() < 128
        if not (grey.any() or faint):
            return np.where(values > 127, 255, 0)
        cause = "is a JPEG with more than black and white, so its classes cannot be told from noise"
    else:
        found = distinct(values)
        thin = len(found) - len(_solid_codes(values)) if len(found) > 4 else 0
        if (
            thin < 3
            or 2 * thin <= len(found)
            or (found == list(range(len(found))) and len(found) < 32)
        ):
            return values
        cause = f"has {len(found)} values, most only along edges, as a blur leaves them"
    raise UserError(
        f"{path} {cause}. Save it as PNG with hard edges; or, if it has two classes, give "
        "--threshold 127 (in a task file, threshold = 127)."
    )


def read_indices(path: Path, image: Array) -> Array:
    """The whole numbers in `image`'s mask file."""
    values = read_codes(path).values
    require_size(path, values, image)
    if values.max() >= COLOUR_BASE:
        raise UserError(f"{path} holds colours. Save it with a palette, or one number a pixel.")
    return values


def read_classes(path: Path, image: Array, classes: int) -> Array:
    values = read_indices(path, image)
    if values.min() < 0 or values.max() >= classes:
        strays = [code for code in distinct(values) if not 0 <= code < classes]
        raise UserError(
            f"{path} holds the value {some(strays)}, but the classes are 0 to {classes - 1}. "
            "Correct the mask."
        )
    return values


def read_binary(path: Path, image: Array) -> Array:
    """A two-tone mask as booleans. White may be any one value or colour."""
    codes = read_codes(path)
    if 0 in codes.palette[1:2] and codes.palette[0]:  # a palette that starts with white
        codes = read_codes(path, palette_colours=True)
    require_size(path, codes.values, image)
    values = hardened(path, codes, None) if codes.lossy else codes.values
    if len(set(found := distinct(values)) - {0}) > 1:
        raise UserError(
            f"{path} holds the values {some(map(code_text, found), 5)}, but this mask must have "
            "two: 0 outside and one value, such as 255, inside. Correct the mask."
        )
    return np.asarray(values > 0)


def require_size(path: Path, mask: Array, image: Array) -> None:
    if mask.shape != image.shape[:2]:
        raise UserError(
            f"{path} is {mask.shape[1]} x {mask.shape[0]} pixels, but its image is "
            f"{image.shape[1]} x {image.shape[0]}. Save the mask at the image's size."
        )


def _whole_numbers(path: Path, values: Array) -> Array:
    kind = values.dtype.kind
    if kind not in "biuf" or (kind == "f" and (values % 1 != 0).any()):
        raise UserError(f"{path} holds values that are not whole numbers. Save it as integers.")
    if values.ndim == 3 and (values == values[..., :1]).all():
        values = values[..., 0]
    elif values.ndim == 3 and values.shape[2] == 3 and values.dtype == np.uint8:
        values = _colour_codes(values)
    if values.ndim != 2 or not values.size:
        raise UserError(f"{path} has the shape {values.shape}. Save it with one number a pixel.")
    return values.astype(np.int64) if kind in "bf" else values


def _colour_codes(colours: Array) -> Array:
    red, green, blue = np.moveaxis(colours.astype(np.int64), -1, 0)
    packed = COLOUR_BASE + (red << 16 | green << 8 | blue)
    return np.asarray(np.where((red == green) & (red == blue), red, packed))


def _solid_codes(values: Array) -> list[int]:
    """Those that fill a 3 x 3 square somewhere."""
    runs = (values[:, :-2] == values[:, 1:-1]) & (values[:, 2:] == values[:, 1:-1])
    middle = values[1:-1, 1:-1]
    solid = (
        runs[:-2]
        & runs[1:-1]
        & runs[2:]
        & (values[:-2, 1:-1] == middle)
        & (values[2:, 1:-1] == middle)
    )
    return distinct(middle[solid])
