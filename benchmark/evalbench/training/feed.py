"""Workers that run `prepare` ahead of the device. A step's arrays are the same without them."""

import gc
import mmap
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch.utils.data import DataLoader, Dataset

from evalbench.errors import first_line
from evalbench.machine import die_with_parent
from evalbench.training.host_state import HostState
from evalbench.training.prepared import Packed, Slot
from evalbench.training.stage import SplitLoss
from evalbench.training.step import Step

PREFETCH = 2  # steps for each worker
# A later phase may prepare more than the first step did. What is never touched costs no memory.
HEADROOM, MIN_PLACE_BYTES = 8, 1 << 24
_RINGS = WeakValueDictionary[int, Tensor]()


class Feed:
    """Asked for a stage's steps in order. What it gives is valid until it is asked again.

    A worker has the method as it was at the fork. From the first step at which that could
    matter, or at which a worker fails, `prepare` runs on the training thread.
    """

    def __init__(
        self, loss: SplitLoss, module: nn.Module, workers: int, say: Callable[[str], None]
    ) -> None:
        self._loss, self._module, self._workers, self._say = loss, module, workers, say
        self._batches: Iterator[_InRing | Packed | str] | None = None

    def __call__(self, step: Step) -> Packed:
        if self._batches is not None:
            if isinstance(fetched := self._fetch(self._batches), Packed):
                return fetched
            self.close()
            self._say(f"From here on, batches are prepared without workers: {fetched}.")
        packed = self._loss.packed(step)
        if self._workers and step.index + 1 < step.total:
            self._start(replace(step, index=step.index + 1), len(packed.block))
        return packed

    def close(self) -> None:
        self._batches, self._workers = None, 0  # a loader's iterator stops its workers as it goes

    def _fetch(self, batches: "Iterator[_InRing | Packed | str]") -> Packed | str:
        if self._forked.changed():
            return "an attribute of the method changed"
        try:
            batch = next(batches)
        except RuntimeError as error:  # a worker died
            return first_line(error)
        return batch.packed() if isinstance(batch, _InRing) else batch

    def _start(self, first: Step, step_bytes: int) -> None:
        self._forked = HostState(self._module)
        # The loader has at most PREFETCH steps a worker under way, and one more is in use.
        ring = _ring(PREFETCH * self._workers + 1, max(MIN_PLACE_BYTES, HEADROOM * step_bytes))
        with warnings.catch_warnings(action="ignore"):  # of more workers than cores, and of threads
            loader = DataLoader(
                _Batches(self._loss, self._forked, first, ring),
                batch_size=None,
                num_workers=self._workers,
                pin_memory=self._loss.device.type == "cuda",
                worker_init_fn=_start_worker,
                multiprocessing_context="fork",  # `prepare` closes over mapped data and users' code
                generator=torch.Generator(),
                prefetch_factor=PREFETCH,
            )
            self._batches = iter(loader)


def _ring(places: int, place_bytes: int) -> Tensor:
    """Memory that forks share. torch would map new pages for each batch, in a small /dev/shm."""
    shared = mmap.mmap(-1, places * place_bytes)
    ring = torch.frombuffer(shared, dtype=torch.uint8).view(places, place_bytes)
    _RINGS[id(ring)] = ring
    return ring


@dataclass(frozen=True)
class _InRing:
    """Where a worker has left a batch."""

    ring: int
    place: int
    size: int
    layout: tuple[Slot, ...]

    def packed(self) -> Packed:
        return Packed(self.layout, _RINGS[self.ring][self.place, : self.size])

    def pin_memory(self) -> Packed:
        """The loader calls it, on a thread of its own."""
        return Packed(self.layout, self.packed().block.pin_memory())


class _Batches(Dataset[_InRing | str]):
    """In place of a batch that it cannot make, it gives the reason."""

    def __init__(self, loss: SplitLoss, forked: HostState, first: Step, ring: Tensor) -> None:
        self._loss, self._forked, self._first, self._ring = loss, forked, first, ring
        self._guard = _NoWeights(forked.tensors())

    def __len__(self) -> int:
        return self._first.total - self._first.index

    def __getitem__(self, index: int) -> _InRing | str:
        try:
            with self._guard:
                packed = self._loss.packed(replace(self._first, index=self._first.index + index))
        except Exception as error:  # if the fault is the method's, it shows again without workers
            return first_line(error)
        place, size = index % len(self._ring), len(packed.block)
        if self._forked.changed():
            return "prepare() changes an attribute of the method"
        if size > self._ring.shape[1]:
            return f"prepare() gives over {HEADROOM} times as many bytes as at first"
        self._ring[place, :size] = packed.block
        return _InRing(id(self._ring), place, size, packed.layout)


class _NoWeights(TorchFunctionMode):
    def __init__(self, tensors: list[Tensor]) -> None:
        super().__init__()
        self._held = set(map(id, tensors))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(id(one) in self._held for one in tree_leaves((args, kwargs))):
            raise RuntimeError("prepare() uses a weight or another tensor of the method")
        return func(*args, **kwargs or {})


def _start_worker(number: int) -> None:
    die_with_parent()
    gc.freeze()  # collecting the parent's garbage could free a CUDA tensor, which a fork cannot
