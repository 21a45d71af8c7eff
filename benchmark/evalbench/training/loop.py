"""The one training loop. It owns steps, rates, seeds, checkpoints and the learning curve."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path

import torch
from torch import nn

from evalbench.errors import RunFailedError, UserError
from evalbench.hashing import seed_from
from evalbench.machine import usable_cores
from evalbench.progress import Progress, duration
from evalbench.tasks.budgets import Budget
from evalbench.training.checkpoint import load_checkpoint, save_checkpoint, snapshot
from evalbench.training.divergence import (
    DivergedError,
    all_finite,
    first_fault,
    weights_of,
)
from evalbench.training.engine import Engine
from evalbench.training.loss_log import LossLog
from evalbench.training.stage import Stage, Stepper
from evalbench.training.step import Step
from evalbench.training.steppers import fastest_stepper

LOG_STEPS = 10
ESTIMATE_STEPS = 2
COUNTED_FRACTIONS = (0.2, 0.5, 0.8)  # steps whose FLOPs stand for the rest
MIN_SECONDS_BETWEEN_CHECKPOINTS = 5
MAX_CHECKPOINT_SHARE = 0.01
ASSUMED_BYTES_PER_SECOND = 200e6  # until a checkpoint has been timed


@dataclass
class Position:
    """How far training has come. Saved with every checkpoint."""

    steps: int = 0
    seconds: float = 0.0
    flops: float = 0.0
    log_length: int = 0
    threads: int = field(default_factory=torch.get_num_threads)  # they set the order of sums
    curve: list[tuple[int, float, float]] = field(default_factory=list)  # step, seconds, score


class PausedError(BaseException):
    """Stops a run at a chosen step, as a kill would, so that resuming can be checked."""


class Trainer:
    """What `Method.fit` trains with: one call of `train` a stage.

    A resumed run calls `fit` again from its start. Each finished stage then restores the weights
    it ended on, so work between stages comes out as it did the first time.
    """

    def __init__(
        self,
        module: nn.Module,
        budget: Budget,
        engine: Engine,
        seed: int,
        folder: Path,
        score: Callable[[], float],
        curve_shares: tuple[float, ...],
        progress: Progress,
        pause_at: int | None = None,
        watch: Callable[[list[tuple[int, float, float]]], None] = lambda curve: None,
    ) -> None:
        self._pause_at, self._watch = pause_at, watch
        self._module, self._budget, self._engine, self._seed = module, budget, engine, seed
        self._folder, self._score, self._progress = folder, score, progress
        self._log = LossLog(folder / "losses.csv")
        self._stages, self._shares = 0, 0.0
        self._position = Position()
        self._curve_steps = {round(share * budget.steps) for share in curve_shares}
        self._clock = self._next_checkpoint = time.perf_counter()
        self._step_ends: list[float] = []
        self._checkpoint_interval: float = MIN_SECONDS_BETWEEN_CHECKPOINTS
        self._restore_start: Callable[[], None] | None = None  # until the stage has a checkpoint

    def train(self, stage: Stage) -> None:
        first = self._position.steps
        self._stages, self._shares = self._stages + 1, self._shares + stage.share
        if stage.share <= 0 or self._shares > 1 + 1e-9:
            raise UserError("The stages' shares must be positive and add up to at most 1.")
        total = round(self._shares * self._budget.steps) - first
        checkpoint = self._folder / f"checkpoint-{self._stages}.safetensors"
        self._count_time()
        if checkpoint.exists():
            self._position = Position(**load_checkpoint(checkpoint, self._module, stage.optimizer))
            if self._position.threads <= usable_cores():
                torch.set_num_threads(self._position.threads)
            self._progress.say(f"Resuming at step {self._position.steps:,}")
        self._restore_start = (
            None if checkpoint.exists() else snapshot(self._module, stage.optimizer)
        )
        self._clock = time.perf_counter()
        say = self._progress.say
        try:
            with fastest_stepper(stage, self._module, self._budget, self._engine, say) as stepper:
                self._take_steps(stage, stepper, checkpoint, first, total)
        except DivergedError as error:
            fault = self._trace_divergence(stage, checkpoint, first, total)
            raise RunFailedError(fault or str(error)) from None

    def finish(self) -> Position:
        self._count_time()
        return self._position

    def _take_steps(
        self, stage: Stage, stepper: Stepper, checkpoint: Path, first: int, total: int
    ) -> None:
        position, start = self._position, self._position.steps - first
        if start < total:
            self._log.rewind(position.log_length)
        counted = {int(share * total) for share in COUNTED_FRACTIONS}
        size = 3 * sum(weight.nbytes for weight in self._module.parameters())  # with two moments
        self._plan_checkpoint(size / ASSUMED_BYTES_PER_SECOND)
        with self._progress.bar("Training", self._budget.steps, position.steps) as advance:
            for index in range(start, total):
                step = self._step(index, total)
                if index in counted:
                    terms, flops = stepper.counted(step)
                    position.flops += flops * total / len(counted)
                else:
                    terms = stepper(step)
                self._log.add(terms)
                position.steps += 1
                advance()
                if self._budget.name == "paper" and stepper.settled:
                    self._estimate()
                paused = position.steps == self._pause_at
                self._keep_books(stage, checkpoint, last=paused or index + 1 == total)
                if paused:
                    raise PausedError

    def _step(self, index: int, total: int) -> Step:
        return Step(index, total, seed_from(self._seed, self._stages))

    def _trace_divergence(
        self, stage: Stage, checkpoint: Path, first: int, total: int
    ) -> str | None:
        sound = first
        if self._restore_start:
            self._restore_start()
        else:
            sound = load_checkpoint(checkpoint, self._module, stage.optimizer)["steps"]
        self._progress.say(f"Training diverged. Repeating it from step {sound:,} to find where.")
        taken = range(sound, self._position.steps)
        steps = {done + 1: self._step(done - first, total) for done in taken}
        return first_fault(Stepper(stage, self._budget), stage.optimizer, steps)

    def _keep_books(self, stage: Stage, checkpoint: Path, last: bool) -> None:
        position = self._position
        on_curve = position.steps in self._curve_steps and position.steps < self._budget.steps
        if not (last or on_curve or position.steps % LOG_STEPS == 0):
            return
        position.log_length = self._log.flush(position.steps)
        self._count_time()
        left = position.seconds * (self._budget.steps / position.steps - 1)
        nearly_done = left < self._checkpoint_interval / 2  # the last checkpoint comes soon enough
        saving = last or (time.perf_counter() >= self._next_checkpoint and not nearly_done)
        if (on_curve or saving) and not all_finite(weights_of(stage.optimizer)):
            raise DivergedError(
                f"A gradient or a weight became NaN or infinite by step {position.steps}."
            )
        if on_curve:
            position.curve.append((position.steps, position.seconds, self._score()))
        if saving:
            now = time.perf_counter()
            optimizer = stage.optimizer if position.steps < self._budget.steps else None
            save_checkpoint(checkpoint, self._module, optimizer, asdict(position))
            self._restore_start = None
            self._plan_checkpoint(time.perf_counter() - now)
        self._watch(position.curve)
        self._clock = time.perf_counter()  # scoring, saving and drawing are not training

    def _plan_checkpoint(self, seconds_to_write: float) -> None:
        affordable = seconds_to_write / MAX_CHECKPOINT_SHARE
        self._checkpoint_interval = max(MIN_SECONDS_BETWEEN_CHECKPOINTS, affordable)
        self._next_checkpoint = time.perf_counter() + self._checkpoint_interval

    def _count_time(self) -> None:
        self._engine.wait()
        now = time.perf_counter()
        self._position.seconds += now - self._clock
        self._clock = now

    def _estimate(self) -> None:
        """Says once how long the rest will take, from the first steps."""
        if len(self._step_ends) > ESTIMATE_STEPS:
            return
        self._engine.wait()
        self._step_ends.append(time.perf_counter())
        if len(self._step_ends) <= ESTIMATE_STEPS:
            return
        seconds_a_step = min(end - start for start, end in pairwise(self._step_ends))
        left = self._budget.steps - self._position.steps
        self._progress.say(
            f"{left:,} steps will take at least {duration(left * seconds_a_step)} on "
            f"{self._engine.hardware}. Stop at any time: the same command resumes."
        )
