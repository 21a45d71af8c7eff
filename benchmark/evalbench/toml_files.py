"""The TOML files that users edit: tasks and clusters."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalbench.errors import UserError


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        backslash = "\\" in str(error) or "hex" in str(error)
        hint = " Write paths with / or in 'single quotes'." if backslash else ""
        raise UserError(f"{file} cannot be read as UTF-8 TOML: {error}.{hint}") from None


def toml_lines(values: Mapping[str, Any], comments: Mapping[str, str] | None = None) -> str:
    """JSON's strings, numbers and lists are TOML's too."""
    remarks = {key: f"  # {text}" for key, text in (comments or {}).items()}
    return "".join(
        f"{key} = {json.dumps(value, ensure_ascii=False)}{remarks.get(key, '')}\n"
        for key, value in values.items()
    )
