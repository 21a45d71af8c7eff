"""Jobs on this machine's cores or GPUs."""

import json
import os
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evalbench.sweeps.snapshot import Job
from evalbench.sweeps.worker import CROWDED

Outcome = tuple[Job, dict[str, Any]]
Settings = dict[str, str]  # a worker's environment variables


@dataclass(frozen=True)
class Lane:
    """A GPU or a share of the cores. It has one worker at a time, or several for small jobs."""

    alone: Settings
    sharing: tuple[Settings, ...] = ()


class Pool:
    def __init__(self, variables: Settings, say: Callable[[str], None]) -> None:
        self._variables, self._say = variables, say
        self._large, self._small = deque[Job](), deque[Job]()
        self._outcomes = queue.SimpleQueue[Outcome]()

    def run(
        self, jobs: Sequence[Job], lanes: Sequence[Lane], small: Set[int]
    ) -> Generator[Outcome, None, None]:
        """Outcomes as they come. However this ends, no worker outlives it."""
        for position, job in enumerate(jobs):
            (self._small if position in small else self._large).append(job)
        crews = [
            [_Worker(settings | self._variables) for settings in (lane.alone, *lane.sharing)]
            for lane in lanes
        ]
        try:
            for crew in crews:
                _started(self._drive, *crew)
            left = len(jobs)
            while left:
                with suppress(queue.Empty):  # a wait with no limit would ignore Ctrl-C on Windows
                    job, answer = self._outcomes.get(timeout=0.5)
                    answer.pop(CROWDED, None)
                    left -= 1
                    yield job, answer
        finally:
            for crew in crews:
                for worker in crew:
                    worker.stop()

    def _drive(self, alone: "_Worker", *sharing: "_Worker") -> None:
        """Large jobs go first, since they end last. What sharing leaves undone is done alone."""
        self._work(alone, self._large)
        if sharing and self._small:
            alone.end_process()
            for thread in [_started(self._share, worker) for worker in sharing]:
                thread.join()
        for waiting in (self._large, self._small):
            self._work(alone, waiting)
        alone.end_process()

    def _work(self, worker: "_Worker", waiting: deque[Job]) -> None:
        for outcome in worker.take(waiting):
            self._outcomes.put(outcome)

    def _share(self, worker: "_Worker") -> None:
        """A worker that may have lacked room is not replaced, which leaves more for the others."""
        for job, answer in worker.take(self._small):
            if answer.get(CROWDED):
                self._large.append(job)
                self._say(f"{job.name} failed while it shared a GPU, and will be repeated alone")
                break
            self._outcomes.put((job, answer))
        worker.end_process()


def _started(work: Callable[..., None], *workers: "_Worker") -> threading.Thread:
    thread = threading.Thread(target=work, args=workers, daemon=True)
    thread.start()
    return thread


class _Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._stopped = settings, False
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()

    def take(self, waiting: deque[Job]) -> Iterator[Outcome]:
        """Until no job is left there, or the sweep stops."""
        with suppress(IndexError):
            while not self._stopped:
                job = waiting.popleft()
                answer = self._do(job)
                if not self._stopped:
                    yield job, answer

    def end_process(self) -> None:
        """Gives its memory back. The next job starts another."""
        if self._process:
            self._process.kill()
            self._process.wait()

    def stop(self) -> None:
        with self._starting:
            self._stopped = True
        self.end_process()

    def _do(self, job: Job) -> dict[str, Any]:
        try:
            with self._starting:
                if not self._stopped and (not self._process or self._process.poll() is not None):
                    self._process = subprocess.Popen(
                        [sys.executable, "-P", "-m", "evalbench.sweeps.worker"],
                        stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE,
                        env=os.environ | self._settings,
                    )
            if self._stopped:
                return {}
            assert self._process and self._process.stdin and self._process.stdout
            self._process.stdin.write(json.dumps([job.description, str(job.log)]).encode() + b"\n")
            self._process.stdin.flush()
            answer: dict[str, Any] = json.loads(self._process.stdout.readline())
        except (OSError, ValueError) as error:
            status = self._process.wait() if self._process else error
            reason = f"Its process died ({status}). Out of memory? Try fewer --jobs."
            return {"error": reason, CROWDED: True}
        if answer.get(CROWDED):
            self.end_process()  # after an error of CUDA's, a process can run nothing more
        return answer
