"""Putting a data set in its place: all of it and checked, or none of it."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from evalbench.datasets.catalogue import Source, data_root, has_content
from evalbench.datasets.installing.assembly import assemble, recognise
from evalbench.datasets.installing.fetching import fetch, require_published
from evalbench.errors import UserError, some
from evalbench.files import locked, naming
from evalbench.formats.archives import offered_files
from evalbench.owned import LEDGER, note_written, require_unchanged
from evalbench.progress import Progress
from evalbench.threads import in_threads

EARLIER = "earlier-"  # before a data set's name, while its copy stands aside for a new one


def download(
    source: Source, url: str | None, replace: bool, force: bool, progress: Progress
) -> Source:
    if not (address := url or source.url):
        raise UserError(
            f"{source.name} cannot be downloaded without agreeing to its terms: {source.obtain}\n"
            f"Then run: evalbench data add {source.name} PATH"
        )
    _require_room(source, replace, force)
    progress.say(f"Downloading {address}\nCredit and terms: {source.terms}")
    with _staging(progress) as staging:
        fetched = fetch(source, address, staging, progress)
        return _install(source, [fetched], staging, replace, force, progress, published=True)


def add(
    source: Source | None, paths: list[Path], replace: bool, force: bool, progress: Progress
) -> Source:
    """Install from archives, folders and single files."""
    if absent := [path for path in paths if not path.exists()]:
        raise UserError(f"{absent[0]} does not exist.")
    if source:
        _require_room(source, replace, force)
    with _staging(progress) as staging:
        return _install(source, paths, staging, replace, force, progress)


@contextmanager
def _staging(progress: Progress) -> Iterator[Path]:
    area = data_root() / ".staging"
    with locked(area, lambda: progress.say("Waiting for another install")):
        _recover(area)
        for abandoned in area.glob("new-*"):
            shutil.rmtree(abandoned)
        with tempfile.TemporaryDirectory(dir=area, prefix="new-") as folder:
            try:
                yield Path(folder)
            finally:
                _recover(area)


def _recover(area: Path) -> None:
    """A copy that stood aside goes back, unless the new one has taken its place."""
    for earlier in area.glob(f"{EARLIER}*"):
        home = data_root() / earlier.name.removeprefix(EARLIER)
        if home.exists():
            with tempfile.TemporaryDirectory(dir=area, prefix="new-") as discarded:
                earlier.rename(Path(discarded, earlier.name))  # which copes with read-only files
        else:
            earlier.rename(home)


def _require_room(source: Source, replace: bool, force: bool) -> None:
    folder = source.folder
    if force:
        return
    if has_content(folder) and not replace:
        raise UserError(f"{folder} already holds data. Add --replace to put this in its place.")
    if folder.is_symlink() or not folder.is_dir():
        require_unchanged(folder.parent, [folder.name], force)
    else:
        held = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
        names = {path.relative_to(folder).as_posix() for path in held} - {LEDGER}
        require_unchanged(folder, sorted(names), force)


def _install(
    source: Source | None,
    paths: list[Path],
    staging: Path,
    replace: bool,
    force: bool,
    progress: Progress,
    published: bool = False,
) -> Source:
    offered = []
    for number, path in enumerate(paths):
        progress.say(f"Reading {path.name or path}")
        if not (found := offered_files(path, staging / str(number))):
            raise UserError(f"{path} holds no files.")
        offered += found
    if source is None:
        _require_room(source := recognise(offered), replace, force)
    assembly, copy = assemble(source, offered), staging / source.name
    if assembly.left_out:
        notice = f"Left out, as {source.name} does not use them: {some(assembly.left_out, 20)}"
        if progress.shown:
            progress.say(notice)
        else:
            warnings.warn(notice, stacklevel=4)
    for name, file in assembly.files.items():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        if file.is_relative_to(staging):
            file.rename(copy / name)
        else:
            with file.open("rb") as content, naming(copy / name), (copy / name).open("wb") as to:
                shutil.copyfileobj(content, to)
    _check(source, copy, published, progress)
    note_written(copy, assembly.files)
    _require_room(source, replace, force)  # again: files may have changed meanwhile
    if os.path.lexists(source.folder):
        source.folder.rename(staging.parent / f"{EARLIER}{source.name}")
    copy.rename(source.folder)
    return source


def _check(source: Source, copy: Path, published: bool, progress: Progress) -> None:
    try:
        if published:
            require_published(source, copy)
        listing = source.listing(copy)
        samples = [sample for sample in listing.samples if any(map(Path.exists, sample.files))]
        if not (samples or listing.series):
            raise UserError(f"There is no image of {source.name}.")
        total = len(samples) + sum(one.count for one in listing.series)
        every = chain(samples, *(one.samples() for one in listing.series))
        with progress.bar("Checking", total) as advance:
            for _ in in_threads(lambda sample: sample.read(), every):
                advance()
    except UserError as error:
        finding = str(error).replace(f"{copy.parent}{os.sep}", "")
        raise UserError(
            f"{finding}\nNothing was installed. If it comes in parts, give all parts together."
        ) from None
