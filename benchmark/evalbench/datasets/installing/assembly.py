"""Which of the offered files make up a data set, and where each belongs in its folder."""

import filecmp
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import Path, PurePosixPath

from evalbench.datasets.catalogue import SOURCES, Source
from evalbench.errors import UserError, some
from evalbench.formats.archives import ARCHIVE_SUFFIXES, Offered


@dataclass(frozen=True)
class Assembly:
    files: dict[str, Path]  # by their paths in the data set's folder
    left_out: list[str]  # files, and folders of which nothing is taken


def recognise(offered: list[Offered]) -> Source:
    roots = {source: _marked_folders(source, offered) for source in SOURCES}
    found: list[Source] = []
    for source in SOURCES:  # a folder of masks within another data set is not Kvasir's
        taken = {root for other in found for root in roots[other]}
        if any(taken.isdisjoint([root, *root.parents]) for root in roots[source]):
            found.append(source)
    if not found:
        raise _not_held(offered, "a data set that evalbench knows")
    if len(found) > 1:
        raise UserError(
            f"{_origins(offered)}: there seem to be several data sets here, "
            f"{some((source.name for source in found), len(found))}. Name the one to install, as "
            f"in: evalbench data add {found[0].name} PATH"
        )
    return found[0]


def assemble(source: Source, offered: list[Offered]) -> Assembly:
    """Parts are merged. Two different files for one place are refused."""
    roots = _roots(source, offered)
    placed: dict[str, Offered] = {}
    files: dict[str, Path] = {}
    used, unused = set[PurePosixPath](), []
    for one in offered:
        if one.file is None or (place := _place(source, one, roots)) is None:
            unused.append(one.name)
            continue
        first = placed.setdefault(place, one)
        if first is not one and not filecmp.cmp(files[place], one.file, shallow=False):
            raise UserError(
                f"{first.name} from {first.origin} and {one.name} from {one.origin} differ, and "
                f"both would become {source.name}'s {place}. Give only the one that you mean."
            )
        files.setdefault(place, one.file)
        used.update(one.name.parents)
    if not files:
        raise _not_held(offered, f"{source.name} ({source.layout})")
    return Assembly(files, sorted({_largest_unused(name, used) for name in unused}))


def _roots(source: Source, offered: list[Offered]) -> set[PurePosixPath]:
    """The folders whose contents become the data set's."""
    parts = [
        _marked_folders(source, list(part)) for _, part in groupby(offered, lambda one: one.origin)
    ]
    marked = set[PurePosixPath]().union(*parts)
    roots = {root for root in marked if root.name == source.usual_folder}
    roots = roots or {root for root in marked if root.name not in source.lookalikes}
    if marked and not roots:
        raise UserError(
            f"{_origins(offered)}: found {some(sorted(f'{root}/' for root in marked))}, but "
            f"{source.name}'s tasks use {source.usual_folder}/. Give that too, or instead."
        )
    if not roots:
        raise _not_held(offered, f"{source.name} ({source.layout})")
    # Within one part, a root below another is only a folder of the upper one.
    return {
        root for part in parts for root in part & roots if (part & roots).isdisjoint(root.parents)
    }


def _marked_folders(source: Source, offered: list[Offered]) -> set[PurePosixPath]:
    names = {one.name for one in offered}
    names |= {
        above for folder in {name.parent for name in names} for above in (folder, *folder.parents)
    }
    last = source.marker.rpartition("/")[2]
    return {
        name.parents[source.marker.count("/")]
        for name in names
        if fnmatchcase(name.name, last) and name.match(source.marker)
    }


def _place(source: Source, one: Offered, roots: set[PurePosixPath]) -> str | None:
    if source.members:
        return one.name.name if re.fullmatch(source.members, one.name.name) else None
    if one.is_loose or (source.companion and fnmatchcase(one.name.name, source.companion)):
        return one.name.name
    root = next((folder for folder in one.name.parents if folder in roots), None)
    return None if root is None else str(one.name.relative_to(root))


def _largest_unused(name: PurePosixPath, used: set[PurePosixPath]) -> str:
    return next(
        (f"{folder}/" for folder in reversed(name.parents) if folder not in used), str(name)
    )


def _origins(offered: list[Offered]) -> str:
    return some(dict.fromkeys(one.origin for one in offered))


def _not_held(offered: list[Offered], wanted: str) -> UserError:
    packed = [one.name for one in offered if one.name.suffix.lower() in ARCHIVE_SUFFIXES]
    advice = (
        f"Archives within it are not opened, so name them themselves: {some(packed)}."
        if packed
        else "For your own data, see: evalbench new task"
    )
    return UserError(f"{_origins(offered)} does not hold {wanted}. {advice}")
