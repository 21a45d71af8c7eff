"""Splits and label draws. They come from hashes of ids, so they are the same everywhere."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from typing import TypeVar

from evalbench.hashing import hash_order

T = TypeVar("T")


def round_robin(queues: Iterable[Sequence[T]]) -> list[T]:
    """The first of every queue, then the second of every queue, and so on."""
    return [item for item in chain.from_iterable(zip_longest(*queues)) if item is not None]


def label_order(people: Mapping[str, str], seed: int) -> list[str]:
    """Every id of `people` (id to person), spread over people. A draw of n is the first n."""
    ids = defaultdict(list)
    for sample in hash_order(people, "frame", seed):
        ids[people[sample]].append(sample)
    return round_robin(ids[person] for person in hash_order(ids, "person", seed))


def rotating(names: Iterable[str], seed: int, purpose: str) -> str:
    """One of `names`; consecutive seeds visit them all before any returns."""
    order = hash_order(names, purpose)
    return order[seed % len(order)]


def spread(items: Sequence[T], limit: int | None) -> list[T]:
    """At most `limit` items, evenly spaced."""
    count = min(limit or len(items), len(items))
    return [items[index * len(items) // count] for index in range(count)]
