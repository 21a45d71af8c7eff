"""Downloading a data set: as one archive, or file by file with a checksum for each."""

from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from evalbench.datasets.catalogue import Source
from evalbench.errors import UserError, some
from evalbench.files import file_hash
from evalbench.formats.archives import ARCHIVE_SUFFIXES
from evalbench.progress import Progress

RETRIES = 2  # for each of many files, since one failure would lose them all


def fetch(source: Source, address: str, staging: Path, progress: Progress) -> Path:
    """The archive, or the folder of files, within `staging`."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        suffix = PurePosixPath(urlsplit(address).path).suffix.lower()
        checksums = {} if suffix in ARCHIVE_SUFFIXES else published_checksums(source)
        get = pooch.HTTPDownloader(progress.shown and not checksums, 1 << 20, timeout=60)
        if not checksums:
            return Path(
                pooch.retrieve(address, source.checksum, "download.tar", staging, None, get)
            )
        folder = staging / "download"
        files = pooch.Pooch(folder, f"{address.rstrip('/')}/", checksums, retry_if_failed=RETRIES)
        with progress.bar("Downloading", len(checksums)) as advance:
            for name in checksums:
                files.fetch(name, downloader=get)
                advance()
        return folder
    except (OSError, ValueError) as error:
        raise UserError(
            f"The download of {address} failed, and nothing was installed: {error!s:.300}\n"
            f"Try again, or fetch it another way and run: evalbench data add {source.name} PATH"
        ) from None


def published_checksums(source: Source) -> dict[str, str]:
    """SHA-256 by file name. Empty if the data set is published as an archive."""
    if not source.file_list:
        return {}
    lines = Path(__file__).with_name(source.file_list).read_text("ascii").splitlines()
    return {name: checksum for checksum, name in map(str.split, lines)}


def require_published(source: Source, copy: Path) -> None:
    """A mirror may pack the files into an archive, whose own checksum is unknown."""
    if wrong := [
        name
        for name, checksum in published_checksums(source).items()
        if not (copy / name).is_file() or file_hash(copy / name) != checksum
    ]:
        raise UserError(
            f"In the download, {some(wrong)} is missing or fails its SHA-256 checksum. To install "
            f"another form of {source.name}, run: evalbench data add {source.name} PATH"
        )
