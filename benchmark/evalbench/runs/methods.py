"""Finding methods by name or file. Nothing here imports torch until a method is loaded."""

import errno
import importlib
import importlib.util
import inspect
import sys
import tomllib
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalbench import schema
from evalbench.errors import RunFailedError, UserError, some, unknown
from evalbench.hashing import digest
from evalbench.source import code_hash, module_file, plug_ins, with_imports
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
    trains: bool = True  # so that it has a step to time
    settings: dict[str, Any] = field(default_factory=dict)
    paper: BudgetRule = field(default_factory=BudgetRule)  # its own paper's epochs and batch

    @property
    def is_file(self) -> bool:
        return self.target.lower().endswith(".py")

    def source_files(self, with_built_ins: bool = False) -> list[Path]:
        """Its module and its own imports: those beside a file, or those within a package."""
        module, root = self.target.partition(":")[0].split("."), self.source_root

        def root_of(name: str) -> Path | None:
            if name in PACKAGES and with_built_ins:
                return module_file(name).parents[1]
            if self.is_file:
                return None if name in ("evalbench", *PACKAGES) else root
            return root if name == module[0] else None

        if self.is_file:
            return with_imports(Path(self.target), root_of)
        place = root.joinpath(*module)
        return with_imports(
            place / "__init__.py" if place.is_dir() else place.with_suffix(".py"), root_of
        )

    @property
    def source_root(self) -> Path:
        """The folder from which its source is imported."""
        if self.is_file:
            return Path(self.target).parent
        origin = module_file(self.target.partition(":")[0].partition(".")[0])
        return origin.parents[1] if origin.name == "__init__.py" else origin.parent

    def code_hash(self) -> str:
        code = code_hash(self.source_files(with_built_ins=True))
        return digest(code, self.settings, schema.changed_fields(self.paper))

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Turn an error that passed through the user's own source into a message with its lines."""
        own = set() if self.target.startswith(PACKAGES) else set(map(str, self.source_files()))
        try:
            yield
        except (UserError, RunFailedError):
            raise
        except Exception as error:
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in own]
            if not frames or getattr(error, "errno", None) == errno.ENOSPC:
                raise
            lines = "".join(traceback.format_list(frames[-3:]))
            raise UserError(f"in {self.name}:\n{lines}{type(error).__name__}: {error}") from error

    def load(self) -> "type[Method]":
        with self.blame():
            if self.is_file:
                return _with_sound_config(_class_in_file(Path(self.target), self.source_files()))
            module, _, name = self.target.partition(":")
            return _with_sound_config(getattr(importlib.import_module(module), name))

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
        table = module_file(package).parent / "methods.toml"
        for name, values in tomllib.loads(table.read_text(encoding="utf-8")).items():
            full = values | {"name": name, "target": f"{package}.{values['target']}"}
            entries[name] = schema.load(Entry, full, table)
    for point in plug_ins("evalbench.methods"):
        name = point.name.lower().replace("-", "_")
        entries.setdefault(name, Entry(name, point.value, summary=f"From {point.module}"))
    return entries


def describe_methods() -> list[dict[str, object]]:
    entries = named_methods().values()
    return [{"name": one.name, "track": one.track or "", "summary": one.summary} for one in entries]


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


def _with_sound_config(kind: "type[Method]") -> "type[Method]":
    """A setting that is no dataclass field would be missing from `--set` and from the record."""
    decorated = "__dataclass_fields__" in vars(kind.Config)
    declared = inspect.get_annotations(kind.Config) if decorated else {}
    for name, value in vars(kind.Config).items():
        plain = not name.startswith("_") and isinstance(value, int | float | str | tuple)
        if plain and name not in declared:
            raise UserError(
                f"{kind.__name__}.Config.{name} is not a setting. Give it a type, as in "
                f"`{name}: {type(value).__name__} = {value!r}`, and put "
                "@dataclass(frozen=True) above the class."
            )
    return kind
