"""A step's device part as one graph: loss, backward, optimiser and `after_step`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from evalbench.errors import first_line
from evalbench.networks.network import Network
from evalbench.tasks.budgets import Budget
from evalbench.training.capture_rules import DeviceStep, UncapturableError, capture_rules
from evalbench.training.divergence import Backward, backward, weights_of
from evalbench.training.engine import Engine
from evalbench.training.graphs import Work
from evalbench.training.host_state import HostState
from evalbench.training.prepared import Packed
from evalbench.training.stage import SplitLoss, Stage, Stepper, Terms, seed_device_part
from evalbench.training.step import Step

MAX_PHASES = 6
# A GPU's sums come in any order, and Adam magnifies the noise in a gradient that is nearly zero.
LOSS_TOLERANCE, UPDATE_TOLERANCE = 0.01, 0.25


class CapturedStepper(Stepper):
    """A phase lasts while `prepare` gives the same names and shapes, and no attribute changes.

    Its first two steps are eager: one makes the optimiser's state, and the other shows whether
    Python's state stays as it is. The third is taken eagerly and by a new graph, and the two must
    agree. Whatever fails, the stage goes on eagerly from the same weights.
    """

    def __init__(
        self,
        stage: Stage,
        budget: Budget,
        feed: Callable[[Step], Packed] | None,
        module: nn.Module,
        engine: Engine,
        say: Callable[[str], None],
    ) -> None:
        super().__init__(stage, budget, feed)
        self._module, self._engine, self._say = module, engine, say
        self._phases = self._flops = 0
        self._state: HostState | None = None
        self._recent: list[tuple[Packed, Step]] = []  # the phase's eager steps
        self._graph: _Graph | None = None
        self._refused = self.settled = False

    def counted(self, step: Step) -> tuple[Terms, int]:
        """A replay cannot be counted, so the phase's first step stands for it."""
        return super().counted(step) if self._refused else (self(step), self._flops)

    def _take_prepared(self, packed: Packed, step: Step, backward: Backward = backward) -> Terms:
        if not self._refused and self._begins_phase(packed):
            return self._begin_phase(packed, step)
        if self._graph:
            return self._graph(packed, step, self._rates(step))
        if self._refused:
            return self._eager(packed, step)
        if len(self._recent) < 2:
            self._recent.append((packed.copy(), step))
            return self._eager(packed, step)
        return self._capture(packed, step) or self._eager(packed, step)

    def _eager(self, packed: Packed, step: Step) -> Terms:
        return super()._take_prepared(packed, step)

    def _begins_phase(self, packed: Packed) -> bool:
        if self._state is None or packed.layout != self._recent[0][0].layout:
            self._change = "prepare() keeps changing its arrays' names or shapes"
            return True
        self._change = "an attribute of the method or its optimiser keeps changing"
        return self._state.changed()

    def _begin_phase(self, packed: Packed, step: Step) -> Terms:
        self._graph, self._recent, self.settled = None, [(packed.copy(), step)], False
        self._phases += 1
        if self._phases > MAX_PHASES:
            self._refuse(self._change)
        with FlopCounterMode(display=False) as counter:
            terms = self._eager(packed, step)
        self._flops = counter.get_total_flops()
        self._state = HostState(self._module, self._stage.optimizer)
        return terms

    def _refuse(self, reason: str) -> None:
        self._refused = self.settled = True
        self._say(f"The step runs uncaptured, which is slower: {reason}.")

    def _capture(self, packed: Packed, step: Step) -> Terms | None:
        assert self._state
        restore = _restorer(self._state.tensors())
        if step.total - step.index >= self._engine.fusing_steps:
            self._say("Compiling the network, which takes about a minute.")
            try:
                return self._try_capture(packed, step, restore, fused=True)
            except UncapturableError as error:
                self._refuse(str(error))
                return None
            except Exception as error:
                self._say(f"The network runs uncompiled: {first_line(error)}.")
        try:
            return self._try_capture(packed, step, restore, fused=False)
        except (UncapturableError, Exception) as error:
            self._refuse(first_line(error))
        return None

    def _try_capture(self, packed: Packed, step: Step, restore: Work, fused: bool) -> Terms:
        """Leaves the weights after the step or, if it raises, before it."""
        optimizer, (earlier, earlier_step) = self._stage.optimizer, self._recent[-1]
        if not all(group.get("fused", True) for group in optimizer.param_groups):
            raise UncapturableError("its optimiser was made without fused=True")
        graph = _Graph(earlier, earlier_step, len(optimizer.param_groups), self._engine.device)
        before = self._weights_and_statistics()

        def work() -> None:
            loss = self._stage.loss
            assert isinstance(loss, SplitLoss)
            with self._rates_on_device(graph.rates):
                graph.keep(self._descend(loss.device_loss(graph.inputs, graph.step), graph.step))

        try:
            graph.load(earlier, earlier_step, self._rates(earlier_step))
            with capture_rules(self._engine.device):
                work()
            restore()
            with Network.fused() if fused else nullcontext():
                expected = self._eager(packed.copy(), step)  # a method may write to its inputs
                after = self._weights_and_statistics()
                graph.load(earlier, earlier_step, self._rates(earlier_step))
                assert self._engine.record
                graph.replay = self._engine.record(work)
            restore()
            terms = graph(packed, step, self._rates(step))
            moves = zip(before, after, self._weights_and_statistics(), strict=True)
            if not (_losses_agree(terms, expected) and all(_moved_alike(*one) for one in moves)):
                raise RuntimeError("a replayed step differs from an eager one")
        except BaseException:
            optimizer.zero_grad()
            restore()
            raise
        self._graph, self.settled = graph, True
        return terms

    @contextmanager
    def _rates_on_device(self, rates: list[Tensor]) -> Iterator[None]:
        groups = self._stage.optimizer.param_groups
        settings = [dict(group) for group in groups]
        self._set_rates(rates)
        for group in groups:  # a fused optimiser only checks this, and warns of it when eager
            group.update({"capturable": _is_capturing()} if "capturable" in group else {})
        try:
            yield
        finally:
            for group, own in zip(groups, settings, strict=True):
                group.update(own)

    def _weights_and_statistics(self) -> list[Tensor]:
        """Apart, because a running mean moves so far that it would hide a weight."""
        trained = set(map(id, weights := weights_of(self._stage.optimizer)))
        held = [*self._module.parameters(), *self._module.buffers()]
        others = [one for one in held if id(one) not in trained and one.is_floating_point()]
        return [
            torch.cat([one.detach().flatten() for one in part])
            for part in (weights, others)
            if part
        ]


class _Graph:
    """The tensors that a graph reads and writes, which must stay where they are."""

    replay: Work

    def __init__(self, like: Packed, step: Step, groups: int, device: torch.device) -> None:
        self._block = torch.empty_like(like.block, device=device)
        self.inputs = Packed(like.layout, self._block).inputs()
        # A CPU's optimisers take a double, as in an eager step; a GPU's only a float.
        number = torch.float64 if device.type == "cpu" else torch.float32
        self.rates = [torch.zeros((), dtype=number, device=device) for _ in range(groups)]
        index = torch.zeros((), dtype=torch.int64, device=device)
        self.step = DeviceStep(index, step.total, step.seed, torch.zeros((), device=device))
        self._names: list[str] = []

    def __call__(self, packed: Packed, step: Step, rates: list[float]) -> Terms:
        self.load(packed, step, rates)
        self.replay()
        return dict(zip(self._names, self._terms.clone().unbind(), strict=True))

    def load(self, packed: Packed, step: Step, rates: list[float]) -> None:
        seed_device_part(step)
        on_cpu = self._block.is_cpu
        self._block.copy_(packed.block if on_cpu else packed.block.pin_memory(), non_blocking=True)
        numbers = (self.step.index, self.step.done, *self.rates)
        for tensor, value in zip(numbers, (step.index, step.fraction, *rates), strict=True):
            tensor.fill_(value)

    def keep(self, terms: Terms) -> None:
        values = torch.stack(list(terms.values()))
        if not self._names:
            self._names, self._terms = list(terms), torch.empty_like(values)
        self._terms.copy_(values)


def _is_capturing() -> bool:
    return torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()


def _restorer(tensors: list[Tensor]) -> Work:
    """In place, since a graph knows its tensors by their addresses."""
    saved = [one.detach().clone() for one in tensors]

    @torch.no_grad()
    def restore() -> None:
        for tensor, values in zip(tensors, saved, strict=True):
            tensor.copy_(values)

    return restore


def _losses_agree(replayed: Terms, eager: Terms) -> bool:
    return replayed.keys() == eager.keys() and all(
        torch.allclose(replayed[name].float(), eager[name].float(), LOSS_TOLERANCE, atol=1e-6)
        for name in eager
    )


def _moved_alike(before: Tensor, eager: Tensor, replayed: Tensor) -> bool:
    return bool((replayed - eager).norm() <= UPDATE_TOLERANCE * (eager - before).norm())
