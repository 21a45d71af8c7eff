"""A stretch of training, and taking its steps one operation at a time."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.utils.flop_counter import FlopCounterMode

from evalbench.errors import UserError
from evalbench.hashing import seed_from
from evalbench.tasks.budgets import Budget
from evalbench.training.divergence import Backward, backward
from evalbench.training.prepared import Inputs, Packed, Prepared, pack
from evalbench.training.step import Step

Terms = dict[str, Tensor]


@dataclass(frozen=True)
class SplitLoss:
    """A loss in two parts. Workers can run the first ahead, and a graph can hold the second."""

    prepare: Callable[[Step], Prepared]
    device_loss: Callable[[Inputs, Step], Terms]
    device: torch.device

    def __call__(self, step: Step) -> Terms:
        return self.device_loss(pack(self.prepare(step)).to(self.device).inputs(), step)

    def packed(self, step: Step) -> Packed:
        """The same in any process, whatever generator `prepare` draws from."""
        _seed_host(seed := seed_from(step.seed, "prepare", step.index))
        torch.default_generator.manual_seed(seed)
        return pack(self.prepare(replace(step)))


@dataclass(frozen=True)
class Stage:
    """The step minimises the sum of the terms that `loss` returns."""

    loss: Callable[[Step], Terms]
    optimizer: Optimizer
    share: float = 1.0  # of the budget's steps
    rate_factor: Callable[[float], float] | None = None  # None: the budget's schedule
    after_step: Callable[[Step], None] | None = None


class Stepper:
    """Takes the steps of one stage. `feed` gives what `prepare` would, from elsewhere."""

    settled = True  # the next step will take as long as those after it

    def __init__(
        self, stage: Stage, budget: Budget, feed: Callable[[Step], Packed] | None = None
    ) -> None:
        self._stage, self._rate_factor = stage, stage.rate_factor or budget.rate_factor
        self._feed = feed
        for group in stage.optimizer.param_groups:
            group.setdefault("initial_lr", group["lr"])

    def __call__(self, step: Step, backward: Backward = backward) -> Terms:
        loss = self._stage.loss
        if isinstance(loss, SplitLoss):
            return self._take_prepared((self._feed or loss.packed)(step), step, backward)
        _seed_torch(seed_from(step.seed, "torch", step.index))
        self._set_rates(self._rates(step))
        return self._descend(loss(step), step, backward)

    def counted(self, step: Step) -> tuple[Terms, int]:
        """Take the step, and count its FLOPs."""
        with FlopCounterMode(display=False) as counter:
            return self(step), counter.get_total_flops()

    def _take_prepared(self, packed: Packed, step: Step, backward: Backward = backward) -> Terms:
        loss = self._stage.loss
        assert isinstance(loss, SplitLoss)
        seed_device_part(step)
        self._set_rates(self._rates(step))
        # Where `prepare` left its generator is not known outside a worker, so this is another.
        step = replace(step, seed=seed_from(step.seed, "device"))
        terms = loss.device_loss(packed.to(loss.device).inputs(), step)
        return self._descend(terms, step, backward)

    def _rates(self, step: Step) -> list[float]:
        factor = self._rate_factor(step.fraction)
        return [group["initial_lr"] * factor for group in self._stage.optimizer.param_groups]

    def _set_rates(self, rates: list[float] | list[Tensor]) -> None:
        for group, rate in zip(self._stage.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate

    def _descend(self, terms: Terms, step: Step, backward: Backward = backward) -> Terms:
        stage = self._stage
        if not (isinstance(terms, dict) and terms and all(map(_is_scalar, terms.values()))):
            raise UserError('loss() must return named scalar tensors: {"supervised": loss, ...}.')
        stage.optimizer.zero_grad()
        backward(terms)
        stage.optimizer.step()
        if stage.after_step:
            stage.after_step(step)
        return {name: term.detach() for name, term in terms.items()}


def seed_device_part(step: Step) -> None:
    _seed_torch(seed := seed_from(step.seed, "torch", step.index))
    _seed_host(seed)


def _seed_host(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)


def _seed_torch(seed: int) -> None:
    # torch.manual_seed would queue a call, with a stack trace, for every device never started.
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)
    elif torch.mps.is_available():
        torch.mps.manual_seed(seed)


def _is_scalar(value: object) -> bool:
    return isinstance(value, Tensor) and value.ndim == 0
