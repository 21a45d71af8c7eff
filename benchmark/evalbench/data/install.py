"""Putting a data set in its place: all of it and checked, or none of it."""

import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO

from evalbench.data.cache import in_threads
from evalbench.data.catalogue import SOURCES, Source, data_root, has_content
from evalbench.errors import UserError
from evalbench.files import locked, naming
from evalbench.progress import Progress

MAX_UNPACKED_BYTES = 200 * 10**9
ARCHIVE_SUFFIXES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz")


def download(source: Source, url: str | None, replace: bool, progress: Progress) -> Source:
    import pooch

    if not (address := url or source.url):
        raise UserError(
            f"{source.name} cannot be downloaded without agreeing to its terms: {source.obtain}\n"
            f"Then run: evalbench data add {source.name} PATH"
        )
    _require_room(source, replace)
    progress.say(f"Downloading {address}\nCredit and terms: {source.terms}")
    pooch.get_logger().setLevel("WARNING")
    with _staging(progress) as staging:
        try:
            fetch = pooch.HTTPDownloader(progressbar=progress.shown, timeout=60, chunk_size=1 << 20)
            archive = pooch.retrieve(
                address, source.checksum, "download.tar", staging, downloader=fetch
            )
        except (OSError, ValueError) as error:
            raise UserError(
                f"The download of {address} failed, and nothing was installed: {error!s:.300}\n"
                f"Try again, or fetch it another way and run: evalbench data add {source.name} PATH"
            ) from None
        return _install(source, [Path(archive)], staging, replace, progress)


def add(source: Source | None, paths: list[Path], replace: bool, progress: Progress) -> Source:
    """Install from archives, folders and single files."""
    if absent := [path for path in paths if not path.exists()]:
        raise UserError(f"{absent[0]} does not exist.")
    if source:
        _require_room(source, replace)
    with _staging(progress) as staging:
        return _install(source, paths, staging, replace, progress)


def unpack(archive: Path, into: Path) -> None:
    """Plain files only, and only below `into`."""
    total = 0
    try:
        for name, size, content in _members(archive):
            parts = PureWindowsPath(name)  # which splits on either kind of slash
            if parts.anchor or ".." in parts.parts or ":" in name:
                raise UserError(f"{archive} holds {name!r}, which points outside its folder.")
            if (total := total + size) > MAX_UNPACKED_BYTES:
                raise UserError(f"{archive} unpacks to over {MAX_UNPACKED_BYTES // 10**9} GB.")
            target = into.joinpath(*parts.parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with naming(target), target.open("wb") as file:
                shutil.copyfileobj(content, file)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(
            f"{archive} is damaged or is no archive ({reason}). Fetch it again."
        ) from None


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if not tarfile.is_tarfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    with zipped.open(entry) as content:
                        yield entry.filename, entry.file_size, content
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() and (stream := tar.extractfile(member)):
                yield member.name, member.size, stream
        tar.fileobj.seek(tar.offset)  # a tar cut between two files would otherwise pass for whole
        if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it is cut short")


@contextmanager
def _staging(progress: Progress) -> Iterator[Path]:
    area = data_root() / ".staging"
    with locked(area, lambda: progress.say("Waiting for another install")):
        for abandoned in area.glob("new-*"):
            shutil.rmtree(abandoned)
        with tempfile.TemporaryDirectory(dir=area, prefix="new-") as folder:
            yield Path(folder)


def _require_room(source: Source, replace: bool) -> None:
    if has_content(source.folder) and not replace:
        raise UserError(
            f"{source.folder} already holds data. Add --replace to put this in its place."
        )


def _install(
    source: Source | None, paths: list[Path], staging: Path, replace: bool, progress: Progress
) -> Source:
    tree, loose = staging / "tree", []
    tree.mkdir()
    for path in paths:
        progress.say(f"Unpacking {path.name}")
        if path.is_dir():
            ignore = shutil.ignore_patterns(".*")
            shutil.copytree(
                path,
                tree / path.resolve().name,
                ignore=ignore,
                copy_function=shutil.copyfile,
                dirs_exist_ok=True,
            )
        elif path.suffix.lower() in ARCHIVE_SUFFIXES:
            unpack(path, tree)
        else:
            loose.append(path)
    for folder in filter(Path.is_dir, tree.rglob("*")):
        folder.chmod(0o755)  # a copy of a read-only folder could not be moved or removed
    source, root = _find_root(source, tree, paths)
    _require_room(source, replace)
    for path in loose:
        shutil.copyfile(path, root / path.name)
    samples = [s for s in source.listing(root).samples if any(map(Path.exists, s.files))]
    if not samples:
        raise UserError(f"{paths[0]} holds no image of {source.name}.")
    with progress.bar("Checking", len(samples)) as advance:
        for _ in in_threads(lambda sample: sample.read(), samples):
            advance()
    if source.folder.exists():
        source.folder.rename(staging / "replaced")
    root.rename(source.folder)
    return source


def _find_root(source: Source | None, tree: Path, paths: list[Path]) -> tuple[Source, Path]:
    for candidate in [source] if source else SOURCES:
        marks = [mark for mark in tree.rglob(candidate.marker) if "__MACOSX" not in mark.parts]
        if marks:  # the shallowest, and of those the last: Cellpose's train/ before its test/
            mark = max(marks, key=lambda path: (-len(path.parts), str(path)))
            return candidate, mark.parents[candidate.marker.count("/")]
    wanted = f"{source.name} ({source.layout})" if source else "a data set that evalbench knows"
    raise UserError(
        f"{paths[0]} does not hold {wanted}. For your own data, see: evalbench new task"
    )
