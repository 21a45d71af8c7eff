"""Errors that are shown as a message, never as a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in what was asked for or supplied. Names the file, the finding and the remedy."""


class MissingDataError(UserError):
    """A data set is not where it should be."""


class RunFailedError(Exception):
    """Training or prediction produced nothing that can be scored."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not among `known`, and point to the nearest."""
    names = list(known)
    near = difflib.get_close_matches(name.lower(), names, n=3)
    advice = f"Did you mean {' or '.join(near)}?" if near else f"Choose from: {some(names, 12)}."
    return f"Unknown {kind} {name!r}. {advice}"


def some(items: Iterable[object], limit: int = 3) -> str:
    """The first few items and a count of the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest
