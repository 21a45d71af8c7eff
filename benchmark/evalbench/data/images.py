"""Reading image files: any common format and depth, to 8-bit grey or RGB."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageFile

from evalbench.arrays import Array, Size
from evalbench.data.files import Reading
from evalbench.errors import UserError

MAX_PIXELS = 64_000_000
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
# Pillow goes by content, not by name, and would hand some other formats to outside programs.
FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "PPM")
GREY, COLOUR = Reading(channels=1, white=65535), Reading(channels=3, white=65535)
EXIF_ORIENTATION = 0x0112
# For each EXIF orientation: quarter turns to the left, then whether to mirror.
TURNS = {
    2: (0, True),
    3: (2, False),
    4: (2, True),
    5: (3, True),
    6: (3, False),
    7: (1, True),
    8: (1, False),
}


class ManyPlanesError(UserError):
    """A TIFF has several pages or channels, and none was chosen."""


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise _too_large(path, "far more") from None
    except UserError:
        raise
    except Exception as error:  # on a damaged file, the decoders raise errors of every kind
        raise UserError(f"{path} cannot be read ({error}). Replace it with a good copy.") from None


@contextmanager
def opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # we refuse those
    with decoding(path), Image.open(path, formats=FORMATS) as file:
        require_pixels(path, file.height, file.width)
        yield file


def require_pixels(path: Path, height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise _too_large(path, f"{width} x {height}")


def read_image(path: Path, reading: Reading) -> Array:
    """(H, W, channels) uint8, as the file stores it: EXIF rotation is not applied."""
    return to_8_bits(path, read_stored(path, reading.planes)[0], reading)


def read_upright(path: Path, reading: Reading) -> tuple[Array, int]:
    """As a viewer shows it, and the EXIF orientation that made it so."""
    pixels, orientation = read_stored(path, reading.planes)
    return turned(to_8_bits(path, pixels, reading), orientation), orientation


def read_stored(path: Path, planes: tuple[int, ...] = ()) -> tuple[Array, int]:
    """(H, W) or (H, W, 3) at the file's own depth, and its EXIF orientation."""
    if (chosen := tiff_planes(path, planes)) is not None:
        return chosen, 1
    with opened(path) as file:
        deep_colour = is_deep_colour(file)
        file.load()  # which turns a TIFF upright and drops its tag
        orientation = int(file.getexif().get(EXIF_ORIENTATION, 1))
        if deep_colour:
            pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
            return np.atleast_3d(np.asarray(pixels))[..., 2::-1], orientation
        plain = file.mode in ("L", "RGB", "F") or file.mode.startswith("I")
        grey = file.mode in ("1", "LA")
        return np.asarray(file if plain else file.convert("L" if grey else "RGB")), orientation


def is_deep_colour(file: ImageFile.ImageFile) -> bool:
    """Pillow would cut such a file to 8 bits."""
    return file.mode.startswith("RGB") and any(";16" in str(tile[3]) for tile in file.tile)


def tiff_planes(path: Path, planes: tuple[int, ...]) -> Array | None:
    """The chosen pages or channels of a TIFF that is not one plain picture; else None."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        return None
    import tifffile

    with decoding(path), tifffile.TiffFile(path) as file:
        series = file.series[0]
        sizes = dict(zip(series.axes, series.shape, strict=True))
        require_pixels(path, sizes["Y"], sizes["X"])
        count = series.size // (sizes["Y"] * sizes["X"])
        is_colour = series.keyframe.photometric not in (0, 1) and count == sizes.get("S", 1) <= 4
        if len(file.series) == 1 and (count == 1 or (is_colour and not planes)):
            return None
        count *= len(file.series)
        if not planes or max(planes) >= count:
            raise ManyPlanesError(
                f"{path} has {count} pages or channels. Say which to use, counted from 0: "
                "--planes 0 or --planes 0,1,2 (in a task file, planes = [0])."
            )
        stacks = (
            np.moveaxis(s.asarray(), [s.axes.index(a) for a in "YX"], [-2, -1]) for s in file.series
        )
        flat = [plane for stack in stacks for plane in stack.reshape(-1, *stack.shape[-2:])]
        return flat[planes[0]] if len(planes) == 1 else np.dstack([flat[index] for index in planes])


def to_8_bits(path: Path, pixels: Array, reading: Reading) -> Array:
    if pixels.dtype != np.uint8:
        if reading.white is None:
            raise UserError(
                f"{path} is deeper than 8 bits (its values reach {pixels.max():g}), and no scaling "
                "is known. In the task's [files], say which value is white, as in white = 4095."
            )
        scaled = (pixels.astype(np.float32) - reading.black) * (
            255 / (reading.white - reading.black)
        )
        pixels = np.nan_to_num(scaled).round().clip(0, 255).astype(np.uint8)
    if (pixels.ndim == 3) != (reading.channels == 3):
        pixels = cv2.cvtColor(
            pixels, cv2.COLOR_RGB2GRAY if pixels.ndim == 3 else cv2.COLOR_GRAY2RGB
        )
    return pixels.reshape(*pixels.shape[:2], reading.channels)


def turned(array: Array, orientation: int) -> Array:
    quarters, mirror = TURNS.get(orientation, (0, False))
    upright = np.rot90(array, quarters)
    return np.ascontiguousarray(upright[:, ::-1] if mirror else upright)


def lanczos(image: Array, size: Size) -> Array:
    if image.shape[:2] == size:
        return image
    picture = Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)
    return np.asarray(picture.resize(size[::-1], Image.Resampling.LANCZOS)).reshape(*size, -1)


def _too_large(path: Path, size: str) -> UserError:
    limit = MAX_PIXELS // 10**6
    return UserError(f"{path} has {size} pixels; the limit is {limit} million. Cut it into tiles.")
