"""Errors that are shown as a message, never as a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in what was asked for or supplied. Names the file, the finding and the remedy."""


class MissingDataError(UserError):
    """A data set is not where it should be."""

    def __init__(self, message: str, dataset: str) -> None:
        super().__init__(message)
        self.dataset = dataset


class NeedsAnswerError(UserError):
    """A file does not say something that must not be guessed."""

    def __init__(self, file: object, option: str, what: str, otherwise: str = "") -> None:
        flag = "--" + option.replace("_", "-")
        super().__init__(f"{file} does not give {what}. Say it with {flag}. {otherwise}".strip())
        self.option, self.what = option, what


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


def first_line(error: BaseException) -> str:
    """Of a library's message, to quote in one of ours."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".")
