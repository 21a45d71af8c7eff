"""One strict loader from TOML or JSON values to dataclasses: tasks, settings and records."""

import dataclasses
import os
import types
import typing
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal, TypeVar

from pydantic_core import CoreSchema, ErrorDetails, SchemaValidator, ValidationError
from pydantic_core import core_schema as core

from evalbench.errors import UserError, unknown

T = TypeVar("T")
LARGEST = 1e100
EXPECTED, UNKNOWN_KEY, MISSING_KEY = "expected", "unexpected_keyword_argument", "missing"


def load(kind: type[T], values: object, where: object) -> T:
    """Build `kind` from `values`, or raise a UserError that begins with `where`.

    A dataclass checks its own ranges by raising ValueError in `__post_init__`.
    """
    try:
        return typing.cast(T, _validator(typing.cast(Any, kind)).validate_python(values))
    except ValidationError as failure:
        # A misspelt key is also a missing one, and only the first says what to do.
        first = min(failure.errors(), key=lambda e: (len(e["loc"]), e["type"] != UNKNOWN_KEY))
        raise UserError(f"{where}: {_described(kind, first)}") from None


def from_text(kind: type, values: Mapping[str, object]) -> dict[str, object]:
    """Read command-line text as the types of `kind`'s fields. `load` then checks the result."""
    import json

    hints = typing.get_type_hints(kind)
    parsed = dict(values)
    for key, value in values.items():
        hint = hints.get(key, str)
        if isinstance(value, str) and hint is not str:
            try:
                parsed[key] = float(value) if hint is float else json.loads(value.lower())
            except ValueError:
                continue
    return parsed


def changed_fields(value: Any) -> dict[str, Any]:
    """Fields that differ from their defaults: a hash of them survives the adding of a field."""
    plain = dataclasses.asdict(value)
    return {
        field.name: plain[field.name]
        for field in dataclasses.fields(value)
        if getattr(value, field.name)
        != (field.default_factory() if callable(field.default_factory) else field.default)
    }


def _described(kind: Any, error: ErrorDetails) -> str:
    path = list(error["loc"])
    if error["type"] == UNKNOWN_KEY:
        problem = unknown("key", str(path.pop()), _keys_at(kind, path))
    elif error["type"] == MISSING_KEY:
        problem = f"the key {path.pop()!r} is missing"
    elif error["type"] in ("dict_type", "dataclass_type"):
        problem = f"expected a table, found {error['input']!r:.80}"
    elif error["type"] == EXPECTED:
        problem = f"expected {error['msg']}, found {error['input']!r:.80}"
    else:  # from __post_init__
        problem = str(error.get("ctx", {}).get("error", "")) or error["msg"].rstrip(", ")
    return f"{'.'.join(map(str, path))}: {problem}" if path else problem


def _keys_at(kind: Any, path: Sequence[str | int]) -> list[str]:
    """Of the dataclass that `path` leads to."""
    if inner := [one for one in typing.get_args(kind) if one is not ...]:
        if typing.get_origin(kind) is tuple:
            return _keys_at(inner[min(int(path[0]), len(inner) - 1)], path[1:])
        is_dict = typing.get_origin(kind) is dict
        return _keys_at(inner[1], path[1:]) if is_dict else _keys_at(inner[0], path)
    if path:
        return _keys_at(typing.get_type_hints(kind)[str(path[0])], path[1:])
    return [field.name for field in dataclasses.fields(kind)]


@cache
def _validator(kind: Any) -> SchemaValidator:
    return SchemaValidator(_schema(kind))


def _schema(kind: Any) -> CoreSchema:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return core.any_schema()
    if kind is bool:
        return _expecting("true or false", core.bool_schema(strict=True))
    if kind is int:
        return _expecting("a whole number", core.int_schema(strict=True))
    if kind is float:
        number = core.float_schema(strict=True, allow_inf_nan=False, ge=-LARGEST, le=LARGEST)
        return _expecting("a number", number)
    if kind is str:
        plain = core.str_schema(strict=True, pattern=r"^[^\x00]*$")  # no file name holds a NUL
        other = core.no_info_plain_validator_function(_path_text)
        return _expecting("text", core.union_schema([plain, other], mode="left_to_right"))
    if origin is Literal:
        choice = core.chain_schema([_schema(type(arguments[0])), core.literal_schema([*arguments])])
        return _expecting(" or ".join(map(repr, arguments)), choice)
    if origin in (types.UnionType, typing.Union) and arguments[1:] == (type(None),):
        return core.nullable_schema(_schema(arguments[0]))
    if origin is tuple:
        return _sequence(arguments)
    if origin is dict:
        return core.dict_schema(values_schema=_schema(arguments[1]), strict=True, fail_fast=True)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return _structure(kind)
    raise UserError(f"A setting cannot be of type {kind}. Use bool, int, float, str or a tuple.")


def _expecting(what: str, schema: CoreSchema) -> CoreSchema:
    return core.custom_error_schema(schema, EXPECTED, custom_error_message=what)


def _path_text(value: Any) -> str:
    """pydantic's own text takes no Path, nor a file name that is not UTF-8."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or "\0" in text:
        raise ValueError
    return text


def _sequence(arguments: tuple[Any, ...]) -> CoreSchema:
    ordered: CoreSchema = core.is_instance_schema((list, tuple))  # pydantic would take a set too
    if arguments[-1] is ...:
        items = core.tuple_schema([_schema(arguments[0])], variadic_item_index=0, fail_fast=True)
        return core.chain_schema([_expecting("a list", ordered), items])
    sized = core.chain_schema([ordered, core.tuple_schema([core.any_schema()] * len(arguments))])
    items = core.tuple_schema([_schema(argument) for argument in arguments])
    return core.chain_schema([_expecting(f"a list of {len(arguments)}", sized), items])


def _structure(kind: Any) -> CoreSchema:
    hints, fields = typing.get_type_hints(kind), []
    for field in dataclasses.fields(kind):
        schema = _schema(hints[field.name])
        if callable(field.default_factory):
            schema = core.with_default_schema(schema, default_factory=field.default_factory)
        elif field.default is not dataclasses.MISSING:
            schema = core.with_default_schema(schema, default=field.default)
        fields.append(core.dataclass_field(field.name, schema))
    return core.dataclass_schema(
        kind,
        core.dataclass_args_schema(kind.__name__, fields, extra_behavior="forbid"),
        [field["name"] for field in fields],
        post_init=hasattr(kind, "__post_init__"),
        slots=hasattr(kind, "__slots__"),
    )
