"""Running a method's Python file, and only the code that was named."""

import hashlib
import importlib
import importlib.util
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from evalbench.errors import UserError, some
from evalbench.files import cache_folder, write_atomically
from evalbench.hashing import digest
from evalbench.source import run_file

if TYPE_CHECKING:
    from evalbench.training.method import AnyMethod

MODULE_PREFIX = "evalbench_user_"
EDITS_PATH = re.compile(rb"\bsys\.path\b|\baddsitedir\b")

_path_after: dict[object, set[str]] = {}  # by a method's source: sys.path once it had run


def class_in_file(file: Path, sources: list[Path]) -> "type[AnyMethod]":
    """Runs the file and the user's modules behind it afresh, so that an edit is never missed."""
    from evalbench.training.method import Method

    _put_before_other_methods(file.parent, sources)
    _forget_modules(sources)
    module = run_file(file, MODULE_PREFIX)
    defined = {
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Method)
        if value.__module__ == module.__name__
    }
    final = [kind for kind in defined if not any(kind in other.__mro__[1:] for other in defined)]
    if len(final) != 1:
        found = some(sorted(kind.__name__ for kind in final)) or "none"
        raise UserError(f"{file} must define one subclass of evalbench.kit.Method; found {found}.")
    return final[0]


def extend_import_path(sources: list[Path]) -> None:
    """A method that changes `sys.path` must run before what it imports can be found."""
    contents = tuple((source, source.read_bytes()) for source in sources)
    in_effect = contents in _path_after and _path_after[contents] <= set(sys.path)
    if not in_effect and any(EDITS_PATH.search(content) for _, content in contents):
        with suppress(Exception):  # loading it for use reports the error, with the user's lines
            class_in_file(sources[0], sources)
        _path_after[contents] = set(sys.path)


def _forget_modules(sources: list[Path]) -> None:
    paths = set(map(str, sources))
    for name, file in _loaded_files().items():
        if file in paths:
            del sys.modules[name]
    for source in sources:  # byte code is trusted if size and second match, as after a quick edit
        with suppress(OSError):
            Path(importlib.util.cache_from_source(str(source))).unlink()
    importlib.invalidate_caches()


def copy_alone(sources: list[Path]) -> Path:
    """A copy of a method's file, `sources[0]`, with nothing beside it but the other `sources`.

    A method's folder joins the import path, where any library's optional import could find a
    stranger's file.
    """
    contents = {file.relative_to(sources[0].parent): file.read_bytes() for file in sources}
    hashes = {name.as_posix(): hashlib.sha256(text).hexdigest() for name, text in contents.items()}
    folder = cache_folder().resolve() / "methods" / digest(hashes)
    for name, content in contents.items():
        write_atomically(folder / name, content)
    return folder / sources[0].name


def _method_folders() -> set[str]:
    """Of the method files that this process has run."""
    files = (file for name, file in _loaded_files().items() if name.startswith(MODULE_PREFIX))
    return {str(Path(file).parent) for file in files}


def _put_before_other_methods(folder: Path, sources: list[Path]) -> None:
    """Two methods may each have a `utils.py`. Installed packages still come first."""
    others = _method_folders() - {str(folder)}
    places = [place for place, entry in enumerate(sys.path) if entry in others]
    if str(folder) not in sys.path[: min(places, default=None)]:
        sys.path.insert(min(places, default=len(sys.path)), str(folder))
    names = [source.relative_to(folder) for source in sources if source.is_relative_to(folder)]
    namesakes = {str(other / name) for other in map(Path, others) for name in names}
    for name, file in _loaded_files().items():
        if file in namesakes and not name.startswith(MODULE_PREFIX):
            del sys.modules[name]


def _loaded_files() -> dict[str, str]:
    # Through __dict__, since asking a lazy module for an attribute would import it.
    modules = list(sys.modules.items())
    return {n: f for n, module in modules if (f := getattr(module, "__dict__", {}).get("__file__"))}
