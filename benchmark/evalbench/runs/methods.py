"""Finding methods by name or file. Nothing here imports torch until a method is loaded."""

import importlib
import importlib.util
import sys
import tomllib
import types
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalbench import schema
from evalbench.errors import UserError, some, unknown
from evalbench.hashing import digest
from evalbench.source import code_hash, with_local_imports
from evalbench.tasks.budgets import BudgetRule

if TYPE_CHECKING:
    from evalbench.training.method import Method

PACKAGES = ("evalbench_methods", "evalbench_baselines")


@dataclass(frozen=True)
class Entry:
    """A named method: a class, and the settings that make it this variant."""

    name: str
    target: str  # module:Class, or the path of a file
    track: str | None = None  # unknown for a file until it is loaded
    summary: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    paper: BudgetRule = field(default_factory=BudgetRule)  # its own paper's epochs and batch

    @property
    def is_file(self) -> bool:
        return self.target.lower().endswith(".py")

    def source_files(self) -> list[Path]:
        if self.is_file:
            return with_local_imports(Path(self.target), self.source_root)
        place = self.source_root.joinpath(*self.target.partition(":")[0].split("."))
        file = place / "__init__.py" if place.is_dir() else place.with_suffix(".py")
        return with_local_imports(file, self.source_root)

    @property
    def source_root(self) -> Path:
        """The folder from which its source is imported."""
        if self.is_file:
            return Path(self.target).parent
        origin = _origin(self.target.partition(":")[0].partition(".")[0])
        return origin.parents[1] if origin.name == "__init__.py" else origin.parent

    def code_hash(self) -> str:
        return digest(
            code_hash(self.source_files()), self.settings, schema.changed_fields(self.paper)
        )

    def load(self) -> "type[Method]":
        if self.is_file:
            return _class_in_file(Path(self.target), self.source_files())
        module, _, name = self.target.partition(":")
        found: type[Method] = getattr(importlib.import_module(module), name)
        return found

    def configure(self, kind: "type[Method]", settings: dict[str, object]) -> Any:
        values = self.settings | schema.from_text(kind.Config, settings)
        return schema.load(kind.Config, values, f"Settings of {self.name}")

    def changes(self, kind: "type[Method]", settings: dict[str, object]) -> dict[str, Any]:
        """Those of `settings` that differ from this variant's own."""
        own, asked = asdict(self.configure(kind, {})), asdict(self.configure(kind, settings))
        return {key: asked[key] for key in sorted(asked) if asked[key] != own[key]}


@cache
def named_methods() -> dict[str, Entry]:
    entries = {}
    for package in PACKAGES:
        table = _origin(package).parent / "methods.toml"
        for name, values in tomllib.loads(table.read_text(encoding="utf-8")).items():
            full = values | {"name": name, "target": f"{package}.{values['target']}"}
            entries[name] = schema.load(Entry, full, table)
    return entries


def describe_methods() -> list[dict[str, object]]:
    entries = named_methods().values()
    return [{"name": one.name, "track": one.track, "summary": one.summary} for one in entries]


def find_method(name: str) -> Entry:
    if name.lower().endswith(".py"):
        file = Path(name).resolve()
        if not file.is_file():
            raise UserError(f"{name} is not a file. Give a method's name or its Python file.")
        return Entry(file.stem, str(file))
    key = name.lower().replace("-", "_")
    if key not in named_methods():
        raise UserError(unknown("method", name, named_methods()))
    return named_methods()[key]


def _origin(module: str) -> Path:
    spec = importlib.util.find_spec(module)
    if not (spec and spec.origin):
        raise UserError(f"The package {module} cannot be found. Install it again.")
    return Path(spec.origin)


def _class_in_file(file: Path, sources: list[Path]) -> "type[Method]":
    """Runs the file and its local imports afresh, so that an edit is never missed."""
    from evalbench.training.method import Method

    paths = set(map(str, sources))
    for name, loaded in list(sys.modules.items()):
        if getattr(loaded, "__dict__", {}).get("__file__") in paths:
            del sys.modules[name]
    for source in sources:  # byte code is trusted if size and second match, as after a quick edit
        Path(importlib.util.cache_from_source(str(source))).unlink(missing_ok=True)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    importlib.invalidate_caches()
    module = types.ModuleType(f"evalbench_user_{digest(str(file))}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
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
