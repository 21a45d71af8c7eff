"""Finding source code, and fingerprints of it that ignore comments, docstrings and layout."""

import ast
import hashlib
import importlib.util
import pkgutil
import sys
import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalbench.errors import UserError, unknown
from evalbench.hashing import digest

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

PACKAGE = Path(__file__).parent


@cache
def suite_hash(*parts: str) -> str:
    """The code of some of this package's modules and subpackages, as this process first saw it."""
    # By its bytes, since parsing it would take a third of the time of reusing a run.
    files = (file for part in parts for file in _files_of(part))
    return digest(sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in files))


def _files_of(part: str) -> list[Path]:
    return [*(PACKAGE / part).rglob("*.py"), *PACKAGE.glob(f"{part}.py")]


def code_hash(files: Iterable[Path]) -> str:
    return digest(sorted(_read(file)[0] for file in files))


def with_imports(file: Path, root_of: Callable[[str], Path | None]) -> list[Path]:
    """`file` and the modules that it imports, directly or not, from where `root_of` says.

    `root_of` gives the folder that holds a top-level name, or None to leave that name alone.
    """
    files = [file]
    for current in files:  # grows as it is walked
        for level, name in _read(current)[1]:
            parts = list(filter(None, name.split(".")))
            place = (
                current.parents[min(level, len(current.parents)) - 1]
                if level
                else root_of(parts[0])
            )
            if place is None:
                continue
            for part in parts:
                place /= part
                for module in (place.with_name(f"{part}.py"), place / "__init__.py"):
                    if module not in files and module.is_file():
                        files.append(module)
    return files


def package_hash(module: str) -> str:
    """The code of a plug-in's module, and of what it imports from its own package."""
    package = module.partition(".")[0]
    root = import_root(package)
    return code_hash(
        with_imports(module_file(module), lambda top: root if top == package else None)
    )


def import_root(package: str) -> Path:
    origin = module_file(package)
    return origin.parents[1] if origin.name == "__init__.py" else origin.parent


def _read(file: Path) -> tuple[str, list[tuple[int, str]]]:
    try:
        return _analyse(file.read_bytes())
    except SyntaxError as error:
        line = (error.text or "").strip()
        raise UserError(f"{file}, line {error.lineno}: {error.msg}\n    {line}") from None


@cache
def _analyse(source: bytes) -> tuple[str, list[tuple[int, str]]]:
    """The hash of a module's syntax tree, and its imports as (level, dotted name)."""
    imports: list[tuple[int, str]] = []

    # ast.dump differs between Python versions; leaving out empty fields removes the difference.
    def canonical(node: object) -> object:
        if isinstance(node, list):
            return [canonical(item) for item in node if not _is_inert(item)]
        if not isinstance(node, ast.AST):
            return ascii(node)
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
            imports.extend((level, f"{module}.{alias.name}") for alias in node.names)
        elif isinstance(node, ast.Call) and (called := _imported_by_call(node)):
            imports.append((0, called))
        fields = {
            name: form
            for name, value in ast.iter_fields(node)
            if value is not None and (form := canonical(value)) != []
        }
        if isinstance(node, ast.JoinedStr):  # some parsers pad f-strings with empty text
            fields["values"] = [canonical(v) for v in node.values if getattr(v, "value", 0) != ""]
        return [type(node).__name__, fields]

    return digest(canonical(ast.parse(source))), imports


def _imported_by_call(call: ast.Call) -> str:
    function = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    first = call.args[0] if call.args and function in ("import_module", "__import__") else None
    return str(first.value).strip(".") if isinstance(first, ast.Constant) else ""


def _is_inert(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def run_file(file: Path, prefix: str, copy: Path | None = None) -> types.ModuleType:
    """Executes a file that the user has named, as a module whose name starts with `prefix`.

    A `copy` is run in its place, and still finds the data that lie beside `file`.
    """
    module = types.ModuleType(prefix + digest(str(file)))
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    exec(compile((copy or file).read_bytes(), file, "exec"), module.__dict__)
    return module


def module_file(module: str) -> Path:
    spec = importlib.util.find_spec(module)
    if not (spec and spec.origin):
        raise UserError(f"The package {module} cannot be found. Install it again.")
    return Path(spec.origin)


def plug_ins(group: str) -> "list[EntryPoint]":
    return sorted(_entry_points().select(group=group), key=lambda point: point.name)


def registered(kind: str) -> "dict[str, EntryPoint]":
    """The tracks, domains or metrics that packages add, by lower-case name."""
    return {point.name.lower(): point for point in plug_ins(f"evalbench.{kind}s")}


def find_plug_in(kind: str, name: str, built_in: Iterable[str]) -> "EntryPoint":
    points = registered(kind)
    if name.lower() not in points:
        raise UserError(unknown(kind, name, [*built_in, *points]))
    return points[name.lower()]


@cache
def _entry_points() -> Any:  # of another type in Python 3.11 than later
    """Finding them reads a file of every installed package, so all groups share one search."""
    from importlib.metadata import entry_points

    return entry_points()


@dataclass(frozen=True)
class Lazy:
    """The function `module:name`, imported when it is first called."""

    target: str

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return pkgutil.resolve_name(self.target)(*arguments, **keywords)
