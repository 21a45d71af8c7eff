"""Writing files so that a crash or a full disk loses nothing, and where caches live."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("EVALBENCH_CACHE") or user_cache_path("evalbench", appauthor=False))


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put `path` on any OSError: a failed write() does not say which file it was."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def write_atomically(path: Path, content: bytes | str) -> None:
    """Afterwards `path` holds either all of `content` or what it held before."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    with naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """Be the only process at work in `folder`. The system frees the lock if its holder dies."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        on_wait()
        lock.acquire()
    try:
        for abandoned in folder.glob(".*.partial"):
            abandoned.unlink()
        yield
    finally:
        lock.release()
