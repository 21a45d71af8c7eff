"""Choosing how a stage's steps are taken."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from torch import nn

from evalbench.tasks.budgets import Budget
from evalbench.training.capture import CapturedStepper
from evalbench.training.engine import Engine
from evalbench.training.feed import Feed
from evalbench.training.stage import SplitLoss, Stage, Stepper


@contextmanager
def fastest_stepper(
    stage: Stage, module: nn.Module, budget: Budget, engine: Engine, say: Callable[[str], None]
) -> Iterator[Stepper]:
    """It must be given the stage's steps in order. Its workers stop with the context."""
    if not isinstance(stage.loss, SplitLoss):
        if engine.record:
            say("The step runs uncaptured, which is slower: it has loss(), not device_loss().")
        yield Stepper(stage, budget)
        return
    with closing(Feed(stage.loss, module, engine.workers, say)) as feed:
        if engine.record:
            yield CapturedStepper(stage, budget, feed, module, engine, say)
        else:
            yield Stepper(stage, budget, feed)
