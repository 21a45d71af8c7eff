import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pytest

from evalbench import UserError, schema


@dataclass(frozen=True, slots=True)
class Lens:
    width: float
    channels: Literal[1, 3] = 1

    def __post_init__(self):
        if self.width < 0:
            raise ValueError("the width is negative")


@dataclass(frozen=True)
class Camera:
    name: str = ""
    on: bool = False
    size: tuple[int, int] = (1, 1)
    lenses: dict[str, tuple[Lens | None, ...]] = field(default_factory=dict)


def test_values_become_the_types_of_the_fields():
    camera = schema.load(Camera, {"size": [2, 3], "lenses": {"a": [{"width": 2}, None]}}, "file")
    assert repr(camera) == repr(Camera(size=(2, 3), lenses={"a": (Lens(2.0), None)}))


@pytest.mark.parametrize("name", [Path("a/b"), "caf\udce9.png"], ids=["path", "not UTF-8"])
def test_text_may_be_any_file_name(name):
    assert schema.load(Camera, {"name": name}, "file").name == os.fspath(name)


def lens(**values):
    return {"lenses": {"a": [None, values]}}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([], "expected a table, found []"),
        ({"name": "a\0"}, r"name: expected text, found 'a\x00'"),
        ({"on": 1}, "on: expected true or false, found 1"),
        ({"size": [1]}, "size: expected a list of 2, found [1]"),
        ({"size": {1, 2}}, "size: expected a list of 2, found {1, 2}"),
        ({"size": [1, True]}, "size.1: expected a whole number, found True"),
        (lens(), "lenses.a.1: the key 'width' is missing"),
        (lens(widht=1), "lenses.a.1: Unknown key 'widht'. Did you mean width?"),
        (lens(width="1"), "lenses.a.1.width: expected a number, found '1'"),
        (lens(width=float("nan")), "lenses.a.1.width: expected a number, found nan"),
        (lens(width=1, channels=True), "lenses.a.1.channels: expected 1 or 3, found True"),
        (lens(width=-1), "lenses.a.1: the width is negative"),
    ],
)
def test_a_mistake_is_named_with_its_place(values, message):
    with pytest.raises(UserError) as refusal:
        schema.load(Camera, values, "file")
    assert str(refusal.value) == f"file: {message}"
