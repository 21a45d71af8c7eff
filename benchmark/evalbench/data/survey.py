"""Looking over a user's files to find out how they should be read."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from evalbench.data.annotations import IGNORED_LABEL, Drawing, read_labelme
from evalbench.data.cache import in_threads
from evalbench.data.files import BY_FOLDER, Files
from evalbench.data.images import IMAGE_SUFFIXES, read_stored, turned
from evalbench.data.masks import COLOUR_BASE, MASK_SUFFIXES, code_text, hardened, read_codes
from evalbench.data.pairing import person_of, walk
from evalbench.data.store import to_runs
from evalbench.errors import UserError

IMAGE_ENDINGS = ("", "_img", "_image")
MASK_ENDINGS = ("", "_mask", "_masks", "_seg", "_label", "_labels", "_gt", "-mask", ".mask", "m")
NAME_PREFIX = "^([^_]+)_"
HOT_PIXEL_FACTOR = 8  # a maximum this far above the 99.9th percentile is not signal
USUAL_VOID = 255


@dataclass
class MaskSurvey:
    areas: Counter[int] = field(default_factory=Counter)  # by code
    labels: set[str] = field(default_factory=set)  # in outline files
    two_tone: bool = True  # no mask has two codes beside 0
    palette: tuple[int, ...] = ()
    painted: set[tuple[int, int]] = field(
        default_factory=set
    )  # palette indices in use, with colour
    by_colour: bool = False


def guess_suffixes(files: Files) -> Files:
    """The endings under which most masks find an image."""
    if Path(files.masks).is_file():
        return files

    def by_stem(found: list[tuple[str, Path]], ending: str) -> dict[str, Path]:
        return {
            n.rpartition("/")[2].removesuffix(ending).casefold(): p
            for n, p in found
            if n.endswith(ending)
        }

    images = walk(Path(files.images).resolve(), IMAGE_SUFFIXES)
    masks = walk(Path(files.masks).resolve(), (*MASK_SUFFIXES, ".json"))
    masks.sort(key=lambda found: found[1].suffix.lower() not in IMAGE_SUFFIXES)
    counts = {}
    for image_ending in [files.image_suffix] if files.image_suffix else IMAGE_ENDINGS:
        photos = by_stem(images, image_ending)
        for ending in [files.mask_suffix] if files.mask_suffix else MASK_ENDINGS:
            counts[image_ending, ending] = sum(
                photos.get(n, p) != p for n, p in by_stem(masks, ending).items()
            )
    image_suffix, mask_suffix = max(counts, key=counts.__getitem__)
    return replace(files, image_suffix=image_suffix, mask_suffix=mask_suffix)


def guess_person(ids: Iterable[str]) -> str | None:
    """A rule that finds several people among labelled `ids`, and one for each."""
    names = list(ids)
    for rule in (BY_FOLDER, NAME_PREFIX):
        people = {person_of(name, rule) for name in names}
        # A prefix that no two names share is more likely a frame's number than a person.
        if None not in people and 1 < len(people) <= len(names) - (rule == NAME_PREFIX):
            return rule
    return None


def survey_images(files: Files, paths: Sequence[Path]) -> tuple[Files, tuple[int, int]]:
    """`files` with channels and intensity range filled in, and the median image size."""

    def look(path: Path) -> tuple[float, ...]:
        pixels, orientation = read_stored(path, files.planes)
        coloured = pixels.ndim == 3 and (pixels != pixels[..., :1]).any()
        levels = (
            np.nanpercentile(pixels, (0, 99.9, 100)) if pixels.dtype != np.uint8 else [np.nan] * 3
        )
        return (*turned(pixels, orientation).shape[:2], coloured, pixels.dtype.kind == "f", *levels)

    rows = np.array(list(in_threads(look, paths)))
    files = replace(files, channels=3 if rows[:, 2].any() else 1)
    if len(deep := rows[~np.isnan(rows[:, 4])]):
        lowest, bright, highest = deep[:, 4].min(), deep[:, 5].max(), deep[:, 6].max()
        top = highest if highest <= HOT_PIXEL_FACTOR * bright else bright
        if lowest < 0 or top > lowest > top / 2:  # a narrow band, which 8 bits would flatten
            files = replace(files, black=float(lowest), white=float(top))
        elif deep[:, 3].any() and top <= 1:
            files = replace(files, white=1.0)
        else:
            files = replace(files, white=2.0 ** max(8, math.ceil(math.log2(top + 1))) - 1)
    height, width = np.median(rows[:, :2], 0).astype(int).tolist()
    return files, (height, width)


def survey_masks(
    sources: Sequence[Path | Drawing], threshold: float | None, by_colour: bool = False
) -> MaskSurvey:
    def look(source: Path | Drawing) -> MaskSurvey:
        if isinstance(source, Path) and source.suffix.lower() != ".json":
            codes, areas = read_codes(source, by_colour), Counter[int]()
            for code, length in to_runs(hardened(source, codes, threshold))[:, 1:].T.tolist():
                areas[code] += length
            painted = {(i, colour) for i, colour in enumerate(codes.palette) if i in areas}
            two_tone = len(areas.keys() - {0}) < 2
            return MaskSurvey(areas, set(), two_tone, codes.palette, painted)
        drawing = read_labelme(source) if isinstance(source, Path) else source
        return MaskSurvey(
            labels={s.label for s in drawing.shapes} - {IGNORED_LABEL}, two_tone=False
        )

    whole = MaskSurvey(by_colour=by_colour)
    for one in in_threads(look, sources):
        whole.areas.update(one.areas)
        whole.labels |= one.labels
        whole.two_tone &= one.two_tone
        whole.palette = whole.palette or one.palette
        whole.painted |= one.painted
    # An optimiser gives each file a palette of its own; then only the colours mean anything.
    indices, colours = ({pair[side] for pair in whole.painted} for side in (0, 1))
    shuffled = len(whole.painted) > len(indices) >= len(colours)
    if shuffled or (
        0 in colours and (0, 0) not in whole.painted and len(colours) == len(indices) == 2
    ):
        return survey_masks(sources, threshold, by_colour=True)
    return whole


def class_codes(
    survey: MaskSurvey, void: int | None, stated: int = 0
) -> tuple[list[int], int | None]:
    """The code of each class, background first, and that of void. `stated` is a class count."""
    codes = sorted(survey.areas.keys() - {void})
    numbers = [code for code in codes if code != USUAL_VOID]
    counted = min(numbers, default=-1) >= 0 and 0 < max(numbers) < max(stated, 2 * len(numbers), 21)
    if void is None and USUAL_VOID in codes and counted and len(codes) != stated:
        if survey.two_tone and len(numbers) == 2:
            raise UserError(
                f"Some masks mark the object {numbers[1]} and others 255. Save them all one way, "
                "or give --void 255 if 255 means unlabelled."
            )
        codes, void = numbers, USUAL_VOID
    if void is None and codes and codes[0] < 0:
        codes, void = codes[1:], codes[0]
    if codes and codes[-1] >= COLOUR_BASE:  # colours have no order but their share of the pixels
        return sorted(codes, key=lambda code: (code != 0, -survey.areas[code])), void
    if counted and codes[-1] < stated:
        return list(range(stated)), void
    return codes, void


def code_texts(codes: Iterable[int]) -> tuple[str, ...]:
    return tuple(map(code_text, codes))
