"""A step's arrays in one block of memory, which crosses to a process or a device in one copy."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from evalbench.arrays import Array
from evalbench.errors import UserError
from evalbench.training.engine import moved_to

Prepared = dict[str, Array | float]
Inputs = Mapping[str, Tensor]  # the same arrays on the device; a number has no dimensions
ALIGNMENT = 64  # bytes


class Slot(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: torch.dtype
    start: int
    end: int


@dataclass(frozen=True)
class Packed:
    layout: tuple[Slot, ...]
    block: Tensor  # bytes

    def to(self, device: torch.device) -> "Packed":
        return replace(self, block=moved_to(self.block, device))

    def copy(self) -> "Packed":
        return replace(self, block=self.block.clone())

    def inputs(self) -> Inputs:
        # Without `.data`, writing to one array would count as a change to all of them.
        return {
            slot.name: self.block[slot.start : slot.end].view(slot.dtype).view(slot.shape).data
            for slot in self.layout
        }


def pack(prepared: Prepared) -> Packed:
    """Doubles become float32, which every device has."""
    if not isinstance(prepared, Mapping):
        raise UserError('prepare() must return named arrays: {"images": images, ...}.')
    arrays, layout, start = [], [], 0
    for name, value in prepared.items():
        array = _as_array(name, value)
        dtype = torch.from_numpy(np.empty(0, array.dtype)).dtype
        arrays.append(array)
        layout.append(Slot(name, array.shape, dtype, start, start + array.nbytes))
        start += array.nbytes + -array.nbytes % ALIGNMENT
    block = torch.empty(start, dtype=torch.uint8)
    for slot, array in zip(layout, arrays, strict=True):
        block.numpy()[slot.start : slot.end].view(array.dtype).reshape(slot.shape)[...] = array
    return Packed(tuple(layout), block)


def _as_array(name: str, value: object) -> Array:
    if isinstance(value, Tensor):
        value = value.numpy(force=True)
    if not isinstance(value, np.ndarray | np.number | np.bool_ | int | float):
        raise UserError(
            f"prepare() must return arrays and numbers, but {name!r} is a {type(value).__name__}."
        )
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise UserError(f"prepare() must return numbers, but {name!r} holds {array.dtype}.")
    return array.astype(np.float32) if array.dtype == np.float64 else array
