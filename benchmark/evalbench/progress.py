"""Progress on standard error: a bar at a terminal, occasional lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

SECONDS_BETWEEN_LOG_LINES = 20


def duration(seconds: float) -> str:
    if seconds < 300:
        return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 172_800 else f"{seconds / 86_400:.1f} days"


@dataclass(frozen=True)
class Progress:
    shown: bool = False

    def say(self, message: str) -> None:
        if self.shown:
            print(message, file=sys.stderr, flush=True)

    @contextmanager
    def bar(self, label: str, total: int, done: int = 0) -> Iterator[Callable[[], None]]:
        """Yields a function to call after each unit of work."""
        if not (self.shown and sys.stderr.isatty()):
            yield self._log_lines(label, total, done)
            return
        from rich import progress
        from rich.console import Console

        with progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            "left",
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=300,
        ) as bar:
            task = bar.add_task(label, total=total, completed=done)
            yield lambda: bar.advance(task)

    def _log_lines(self, label: str, total: int, first: int) -> Callable[[], None]:
        start = last_line = time.monotonic()
        done = first

        def advance() -> None:
            nonlocal done, last_line
            done += 1
            now = time.monotonic()
            if now - last_line >= SECONDS_BETWEEN_LOG_LINES:
                last_line = now
                left = (now - start) / (done - first) * (total - done)
                self.say(f"{label}: {done:,}/{total:,}, {duration(left)} left")

        return advance


SILENT = Progress()
