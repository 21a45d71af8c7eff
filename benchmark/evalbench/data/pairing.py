"""Which of a user's files are images, which mask belongs to each, and who is in it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from evalbench.data.annotations import Drawing, read_coco
from evalbench.data.files import BY_FOLDER, Files
from evalbench.data.images import IMAGE_SUFFIXES
from evalbench.data.masks import MASK_SUFFIXES
from evalbench.errors import UserError

MAX_FILES = 1_000_000


@dataclass
class Pairing:
    images: dict[str, Path] = field(default_factory=dict)  # by id: the path less its ending
    masks: dict[str, Path | Drawing] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def walk(folder: Path, suffixes: tuple[str, ...]) -> list[tuple[str, Path]]:
    """Visible files at any depth, each with its path below `folder` less the extension."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. A task's paths start from the task file.")
    found = []
    for place, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        here = Path(place)
        prefix = "" if here == folder else here.relative_to(folder).as_posix() + "/"
        for name in sorted(names):
            stem, _, suffix = name.rpartition(".")
            if f".{suffix.lower()}" in suffixes and not name.startswith("."):
                found.append((prefix + stem, here / name))
        if len(found) > MAX_FILES:
            raise UserError(f"{folder} holds over {MAX_FILES:,} files, which is the limit.")
    return found


def pair(files: Files) -> Pairing:
    root, pairing = Path(files.images), Pairing()
    mask_files: list[tuple[str, Path]] = []
    if not Path(files.masks).is_file():
        mask_files = _mask_files(files)
    taken = {os.path.abspath(path) for _, path in mask_files}  # noqa: PTH100 - resolve() is slow
    for name, path in walk(root, IMAGE_SUFFIXES):
        if name.endswith(files.image_suffix) and os.path.abspath(path) not in taken:  # noqa: PTH100
            _add(pairing.images, name.removesuffix(files.image_suffix), path, pairing.problems)
    if not pairing.images:
        raise UserError(f"{root} holds no {', '.join(IMAGE_SUFFIXES)} image that is not a mask.")
    sources: list[tuple[str, Path | Drawing]] = [*mask_files]
    if Path(files.masks).is_file():
        stems = (
            (name.rpartition(".")[0], one) for name, one in read_coco(Path(files.masks)).items()
        )
        sources = [(stem.removesuffix(files.image_suffix), one) for stem, one in stems]
    owners = _owners(pairing.images)
    masks: dict[str, Path] = {}
    for name, source in sources:
        path = source if isinstance(source, Path) else Path(f"{source.path} ({name})")
        owner = owners.get(name.casefold()) or owners.get(name.rpartition("/")[2].casefold())
        if owner is None:
            pairing.problems.append(f"{path} has no image of that name in {root}.")
        elif _add(masks, owner, path, pairing.problems):
            pairing.masks[owner] = source
    if not sources:
        pairing.problems.append(
            f"{files.masks} holds no mask whose name ends in {files.mask_suffix!r}."
        )
    return pairing


def person_of(name: str, rule: str | None) -> str | None:
    """`name` is an id. None if the rule does not say."""
    if rule == BY_FOLDER:
        return name.partition("/")[0] if "/" in name else None
    found = re.search(rule, name.rpartition("/")[2]) or re.search(rule, name) if rule else None
    return found[1] if found else None


def _mask_files(files: Files) -> list[tuple[str, Path]]:
    beside = Path(files.masks).resolve() == Path(files.images).resolve()
    # Beside the images and with no suffix of their own, only these kinds can be masks.
    suffixes = (".npy", ".json") if beside and not files.mask_suffix else (*MASK_SUFFIXES, ".json")
    found = walk(Path(files.masks), suffixes)
    return [
        (n.removesuffix(files.mask_suffix), p) for n, p in found if n.endswith(files.mask_suffix)
    ]


def _owners(images: dict[str, Path]) -> dict[str, str | None]:
    """An id by its whole name, or by its last part where that is unique."""
    owners: dict[str, str | None] = {}
    for name in images:
        short = name.rpartition("/")[2].casefold()
        owners[short] = None if short in owners else name
    return owners | {name.casefold(): name for name in images}


def _add(found: dict[str, Path], name: str, path: Path, problems: list[str]) -> bool:
    if name in found:
        problems.append(f"{found[name]} and {path} have the same name. Remove one.")
    return found.setdefault(name, path) is path
