"""Finding methods by name or file. Nothing here imports torch until a method is loaded."""

import errno
import importlib
import inspect
import tomllib
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalbench import schema
from evalbench.errors import RunFailedError, UserError, unknown
from evalbench.hashing import digest
from evalbench.runs.folder import SOURCE_FOLDER
from evalbench.runs.installed import Installed, find_installed
from evalbench.runs.method_files import class_in_file, copy_alone, extend_import_path
from evalbench.runs.record import RECORD_FILE
from evalbench.source import code_hash, import_root, module_file, plug_ins, with_imports
from evalbench.tasks.budgets import BudgetRule
from evalbench.tasks.task import Task

if TYPE_CHECKING:
    from evalbench.training.method import AnyMethod

PACKAGES = ("evalbench_methods", "evalbench_baselines")


@dataclass(frozen=True)
class Code:
    hash: str  # for a user's method, boards pool runs by it
    behind: str  # the hash of what else a user's method runs: built-in methods and libraries
    own_files: list[Path]  # the user's


@dataclass(frozen=True)
class Entry:
    """A named method: a class, and the settings that make it this variant."""

    name: str
    target: str  # module:Class, or the path of a file
    version: int | None = None  # only built-in methods declare one
    track: str | None = None  # unknown for a file until it is loaded
    summary: str = ""
    trains: bool = True  # so that it has a step to time
    settings: dict[str, Any] = field(default_factory=dict)
    paper: BudgetRule = field(default_factory=BudgetRule)  # its own paper's epochs and batch

    @property
    def is_file(self) -> bool:
        return self.target.lower().endswith(".py")

    @property
    def built_in(self) -> bool:
        return self.version is not None

    def source_files(self) -> list[Path]:
        """Its module and its own imports: those beside a file, or those within a package."""
        return with_imports(self._module_file(), self._own_root)

    @property
    def source_root(self) -> Path:
        """The folder from which its source is imported."""
        if self.is_file:
            return Path(self.target).parent
        return import_root(self.target.partition(":")[0].partition(".")[0])

    def code(self) -> Code:
        """Follows imports into the built-in methods, and into the user's own packages."""
        installed: dict[str, Installed] = {}
        if self.is_file:
            extend_import_path(self.source_files())

        def root_of(name: str) -> Path | None:
            if name in PACKAGES:
                return module_file(name).parents[1]
            if self.built_in or name == "evalbench":
                return None
            if root := self._own_root(name):
                return root
            if name not in installed:
                installed[name] = find_installed(name)
            return installed[name].root

        files = with_imports(self._module_file(), root_of)
        libraries = {name: one.release for name, one in installed.items() if one.release}
        settings = (self.settings, schema.changed_fields(self.paper))
        if self.built_in:
            return Code(digest(code_hash(files), *settings, self.version), "", [])
        homes = [module_file(package).parent for package in PACKAGES]
        borrowed = [file for file in files if file.parent in homes]
        own = [file for file in files if file not in borrowed]
        # Built-in methods count by version here, so that rewording one makes no new row.
        versions = sorted(
            (entry.name, entry.version)
            for entry in named_methods().values()
            if entry.built_in and entry._module_file() in borrowed
        )
        behind = digest(code_hash(borrowed), libraries)
        return Code(digest(code_hash(own), *settings, *versions), behind, own)

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Turn an error that passed through the user's own source into a message with its lines."""
        try:
            yield
        except (UserError, RunFailedError):
            raise
        except Exception as error:
            own = set(map(str, self.code().own_files))
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in own]
            if not frames or getattr(error, "errno", None) == errno.ENOSPC:
                raise
            lines = "".join(traceback.format_list(frames[-3:]))
            raise UserError(f"in {self.name}:\n{lines}{type(error).__name__}: {error}") from error

    def load(self) -> "type[AnyMethod]":
        with self.blame():
            if self.is_file:
                return _with_sound_config(class_in_file(Path(self.target), self.code().own_files))
            module, _, name = self.target.partition(":")
            return _with_sound_config(getattr(importlib.import_module(module), name))

    def configure(
        self,
        kind: "type[AnyMethod]",
        settings: dict[str, object],
        domain: str = Task.domain,
        budget: str = "quick",
    ) -> Any:
        """The user's `settings` win over the variant's, and those over the domain's."""
        asked = self.settings | schema.from_text(kind.Config, settings)
        values = kind.defaults_in(domain, budget) | asked
        return schema.load(kind.Config, values, f"Settings of {self.name}")

    def changes(
        self, kind: "type[AnyMethod]", settings: dict[str, object], *protocol: str
    ) -> dict[str, Any]:
        """Those of `settings` that differ from this variant's own, in that domain and budget."""
        own, asked = (asdict(self.configure(kind, given, *protocol)) for given in ({}, settings))
        return {key: asked[key] for key in sorted(asked) if asked[key] != own[key]}

    def _module_file(self) -> Path:
        if self.is_file:
            return Path(self.target)
        place = self.source_root.joinpath(*self.target.partition(":")[0].split("."))
        return place / "__init__.py" if place.is_dir() else place.with_suffix(".py")

    def _own_root(self, name: str) -> Path | None:
        """`source_root`, if the top-level `name` is the method's own."""
        if not self.is_file:
            own = name == self.target.partition(":")[0].split(".")[0]
            return self.source_root if own else None
        place = self.source_root / name
        beside = place.with_suffix(".py").is_file() or any(place.rglob("*.py"))
        return self.source_root if beside and name not in ("evalbench", *PACKAGES) else None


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
        entry, run = Entry(file.stem, str(file)), file.parent.parent
        is_in_a_run = file.parent.name == SOURCE_FOLDER and (run / RECORD_FILE).exists()
        return apart_from(entry, run) if is_in_a_run else entry
    key = name.lower().replace("-", "_")
    if key not in named_methods():
        raise UserError(unknown("method", name, named_methods()))
    return named_methods()[key]


def apart_from(entry: Entry, received: Path) -> Entry:
    """A method file within a `received` folder runs as a copy, away from whatever else is there."""
    if entry.is_file and Path(entry.target).is_relative_to(received.resolve()):
        return replace(entry, target=str(copy_alone(entry.source_files())))
    return entry


def _with_sound_config(kind: "type[AnyMethod]") -> "type[AnyMethod]":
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
