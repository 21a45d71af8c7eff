"""What a device part may not do, since a graph would refuse it or repeat its first result."""

import random
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from evalbench.training.step import Step

aten = torch.ops.aten
READS = {"item", "tolist", "numpy", "cpu", "__array__", "__float__", "__int__", "__index__"}
LIBRARIES = tuple(str(Path(file).parent) for file in (torch.__file__, np.__file__, __file__))


class UncapturableError(BaseException):
    """The reason. It is no `Exception`, so that nothing on its way up rewords it."""


def refuse(deed: str) -> NoReturn:
    frames = [one for one in traceback.extract_stack() if not one.filename.startswith(LIBRARIES)]
    raise UncapturableError(f"it {deed} at {Path(frames[-1].filename).name}:{frames[-1].lineno}")


@dataclass(frozen=True)
class DeviceStep(Step):
    """A step as a graph sees it: `index`, `fraction` and `ramp` give tensors."""

    index: Any
    done: Tensor

    @property
    def fraction(self) -> Any:
        return self.done

    @property
    def rng(self) -> NoReturn:
        refuse("draws from step.rng")

    def ramp(self, share: float) -> Any:
        return (self.done / share).clamp(max=1) if share else torch.ones_like(self.done)

    def pick(self, count: int, batch: int, stream: str) -> NoReturn:
        refuse("calls step.pick")


@contextmanager
def capture_rules(device: torch.device) -> Iterator[None]:
    """Raises `UncapturableError` for what breaks one, on a CPU as on a GPU."""
    before = _host_generators()
    with _NoReads(), _OnlyOnDevice(device):
        yield
    if _host_generators() != before:
        raise UncapturableError("it draws from Python's or numpy's generator")


def _host_generators() -> object:
    state: Any = np.random.get_state()
    return random.getstate(), state[1].tobytes(), state[2:]


class _NoReads(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name == "__bool__":
            refuse("branches on the step or on a tensor")
        if name in READS:
            refuse("reads a tensor back")
        return func(*args, **kwargs or {})


class _OnlyOnDevice(TorchDispatchMode):
    def __init__(self, device: torch.device) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._device = device

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.Tag.data_dependent_output in func.tags:
            refuse("reads a tensor back")
        if torch.Tag.dynamic_output_shape in func.tags and not _indexes_by_position(func, args):
            refuse("makes a tensor whose shape depends on values")
        result = func(*args, **kwargs or {})
        for one in tree_leaves((args, result)):
            if not isinstance(one, Tensor):
                continue
            # torch itself passes numbers as host tensors without dimensions.
            number = one.is_cpu and not one.ndim
            drawn = torch.Tag.nondeterministic_seeded in func.tags
            if func is aten.lift_fresh.default and not number:
                refuse("makes a tensor from data on the host")
            if one.device != self._device and one.numel() and (drawn or not number):
                refuse("uses a tensor on the host")
        return result


def _indexes_by_position(func: Any, args: Any) -> bool:
    masks = (torch.bool, torch.uint8)
    return func is aten.index.Tensor and all(i is None or i.dtype not in masks for i in args[1])
