"""Where and how the arithmetic runs: device and precision."""

import os
import platform
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from evalbench.arrays import Array
from evalbench.errors import UserError
from evalbench.machine import keep_freed_memory


@dataclass(frozen=True)
class Engine:
    device: torch.device
    dtype: torch.dtype
    tuned: bool

    @classmethod
    def start(cls, device: str = "auto", mode: str = "tuned") -> "Engine":
        """`mode` is tuned, float32 (tuned, without bfloat16) or plain (stock PyTorch)."""
        chosen = _usable(device_name(device))
        if mode != "plain":
            keep_freed_memory()
            cv2.setNumThreads(0)  # its pool would fight torch's for the same cores
            torch.backends.cudnn.benchmark = True
        reduced = mode == "tuned" and _has_bfloat16(chosen)
        return cls(chosen, torch.bfloat16 if reduced else torch.float32, mode != "plain")

    @property
    def precision(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    @property
    def hardware(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())

    def wait(self) -> None:
        """Let the device finish its queue, so that a clock reading means something."""
        if self.device.type != "cpu":
            torch.accelerator.synchronize(self.device)


def to_device(array: Array, device: torch.device) -> Tensor:
    """A copy of `array` there. Doubles become float32, which every device has."""
    copy = np.array(array, np.float32 if array.dtype == np.float64 else None, order="C")
    if device.type == "cuda":  # from pinned memory, the host need not wait for the device's queue
        return torch.from_numpy(copy).pin_memory().to(device, non_blocking=True)
    return torch.from_numpy(copy).to(device)  # unless it blocks, MPS may read a freed source


def device_name(asked: str) -> str:
    """`auto` is what EVALBENCH_DEVICE says, or else the best that there is."""
    for name in (asked, os.environ.get("EVALBENCH_DEVICE")):
        if name and name.lower() != "auto":
            return name.lower()
    return "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"


def _usable(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0][:200]
        raise UserError(f"--device {name} cannot be used ({reason}). Try --device cpu.") from None


def _has_bfloat16(device: torch.device) -> bool:
    """Natively: emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    able = torch.cpu.get_capabilities()
    native = able.get("avx512_bf16") or able.get("amx_bf16")
    return device.type == "cpu" and bool(native) and torch.backends.mkldnn.is_available()
