"""Noticing a change in what Python holds of a method, which no worker and no graph would see."""

import io
import pickle
from collections.abc import Mapping, Sized
from itertools import chain
from operator import is_not
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer

OF_EVERY_MODULE = frozenset(vars(nn.Module()))
LIBRARIES = {"builtins", "typing", "torch", "evalbench", "evalbench_methods", "evalbench_baselines"}
MAX_ITEMS = 4096  # a larger collection is known by its length alone


class HostState:
    """The attributes of a module and its parts as they are now, but not their tensors' values."""

    def __init__(self, module: nn.Module, optimizer: Optimizer | None = None) -> None:
        self._groups = optimizer.param_groups if optimizer else []
        self._tables: list[dict[str, Any]] = [
            *(t for one in module.modules() for t in (vars(one), one._buffers, one._parameters)),
            *(optimizer.state.values() if optimizer else ()),
        ]
        self._namespaces = _users_namespaces(type(module))
        own = (one for t in self._tables for name, one in t.items() if name not in OF_EVERY_MODULE)
        mutable = {id(one): one for one in (*own, *self._shared()) if not _is_opaque(one)}.values()
        self._tables += [vars(one) for one in mutable if _is_flat(one)]
        self._mutable = [one for one in mutable if not _is_flat(one)]
        self._values, self._contents = self._current(), list(map(_contents, self._mutable))

    def changed(self) -> bool:
        now = self._current()
        rebound = len(now) != len(self._values) or any(map(is_not, now, self._values))
        return rebound or self._contents != list(map(_contents, self._mutable))

    def tensors(self) -> list[Tensor]:
        return list({id(one): one for one in self._values if isinstance(one, Tensor)}.values())

    def _current(self) -> list[object]:
        settings = [value for group in self._groups for key, value in group.items() if key != "lr"]
        return [*chain.from_iterable(map(dict.values, self._tables)), *settings, *self._shared()]

    def _shared(self) -> list[object]:
        items = chain.from_iterable(space.items() for space in self._namespaces)
        return [value for name, value in items if not name.startswith("__")]


def _users_namespaces(kind: type) -> list[Mapping[str, object]]:
    """The attributes of a user's classes, and the globals of their files."""
    own = [vars(one) for one in kind.__mro__ if one.__module__.partition(".")[0] not in LIBRARIES]
    functions = (one for space in own for one in space.values() if isinstance(one, FunctionType))
    return [*own, *{id(one.__globals__): one.__globals__ for one in functions}.values()]


def _is_opaque(value: object) -> bool:
    """It cannot change in place, or only in ways that are not Python's."""
    if isinstance(value, tuple | frozenset):
        return all(map(_is_opaque, value))
    frozen = getattr(getattr(value, "__dataclass_params__", None), "frozen", False)
    plain = isinstance(value, Tensor | ModuleType | int | float | str | None)
    return plain or frozen or callable(value) or type(value).__module__ == "torch"


def _is_flat(value: object) -> bool:
    """Its attributes are all its state, and none changes in place, so it needs no pickling."""
    kind = type(value)
    plain = kind.__new__ is object.__new__ and not hasattr(kind, "__slots__")
    return plain and hasattr(value, "__dict__") and all(map(_is_opaque, vars(value).values()))


class _Contents(pickle.Pickler):
    def persistent_id(self, obj: object) -> object:
        if isinstance(obj, Tensor) or (callable(obj) and not isinstance(obj, type)):
            return str(id(obj))
        size = (
            obj.size if isinstance(obj, np.ndarray) else len(obj) if isinstance(obj, Sized) else 0
        )
        return f"{id(obj)} {size}" if size > MAX_ITEMS else None


def _contents(value: object) -> bytes:
    """Only ever compared. What cannot be pickled, such as an open file, counts as unchanged."""
    pickler = _Contents(written := io.BytesIO())
    pickler.fast = True  # the memo would make the bytes depend on which objects are shared
    try:
        pickler.dump(value)
    except Exception:
        return b""
    return written.getvalue()
