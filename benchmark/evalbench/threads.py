"""Work on all cores, and stages of work that overlap.

Each function gives results in order, and raises an error where its result was due. Closing one
drops the work that has not begun and waits for the rest.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import repeat
from typing import TypeVar

from evalbench.machine import usable_cores

T = TypeVar("T")
R = TypeVar("R")
Stream = Generator[T, None, None]


def in_threads(
    work: Callable[[T], R], items: Iterable[T], most: int = 64, least: int = 1
) -> Stream[R]:
    """`map` on all cores, with few results held at once, and never over `most` and one more.

    Where items come in batches, `least` is a batch, so that making the next one need not wait.
    """
    threads = min(usable_cores(), 16, most)
    return _mapped(work, items, threads, min(max(4 * threads, least), most))


def in_turn(work: Callable[[T], R], items: Iterable[T], most: int) -> Stream[R]:
    """`map` on one other thread, for work whose order matters."""
    return _mapped(work, items, 1, most)


def ahead(items: Stream[T]) -> Stream[T]:
    """Another thread makes the next item while the caller uses this one. None ends them."""
    with closing(items), closing(in_turn(lambda _: next(items, None), repeat(None), 1)) as made:
        while (item := next(made)) is not None:
            yield item


def _mapped(work: Callable[[T], R], items: Iterable[T], threads: int, most: int) -> Stream[R]:
    pool, running = ThreadPoolExecutor(threads), deque[Future[R]]()
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > most:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
