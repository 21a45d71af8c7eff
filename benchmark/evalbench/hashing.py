"""Hashes that are the same on every machine. Splits, keys and fingerprints rest on them."""

import hashlib
import json
import re
from collections.abc import Iterable


def digest(*values: object) -> str:
    """Sixteen hex digits that identify JSON-like values."""
    text = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def seed_from(*values: object) -> int:
    """A 63-bit seed, so that every purpose and step has a random stream of its own."""
    return int(digest(*values), 16) >> 1


def hash_order(names: Iterable[str], *salt: object) -> list[str]:
    """The distinct names in an order that looks random and depends on no library's stream."""
    return sorted(set(names), key=lambda name: digest(*salt, name))


def natural(name: str) -> list[str]:
    """A sort key that puts 4 before 12."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
