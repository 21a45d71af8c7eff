"""Where and how the arithmetic runs: device and precision."""

import math
import multiprocessing
import os
import platform
import sys
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from evalbench.arrays import Array
from evalbench.errors import UserError, first_line
from evalbench.machine import keep_freed_memory
from evalbench.training.graphs import Recorder, cuda_graph

MAX_WORKERS = 12
FUSING_STEPS = {"auto": 20_000, "compile": 0, "graph": math.inf}


@dataclass(frozen=True)
class Engine:
    device: torch.device
    dtype: torch.dtype
    tuned: bool
    workers: int = 0  # processes that prepare batches
    record: Recorder | None = None  # makes a graph of a step
    fusing_steps: float = math.inf  # from this many steps on, compiling the network pays

    @classmethod
    def start(cls, device: str = "auto", mode: str = "tuned") -> "Engine":
        """`mode` is tuned, float32 (tuned, without bfloat16) or plain (stock PyTorch)."""
        chosen = _usable(device_name(device))
        if mode != "plain":
            keep_freed_memory()
            cv2.setNumThreads(0)  # its pool would fight torch's for the same cores
            torch.backends.cudnn.benchmark = True
        reduced = mode == "tuned" and _has_bfloat16(chosen)
        engine = cls(chosen, torch.bfloat16 if reduced else torch.float32, mode != "plain")
        if chosen.type == "cuda":
            torch.cuda.set_device(chosen)  # graphs and pinned memory go to the current one
        if not engine.tuned:
            return engine
        engine, capture = replace(engine, workers=_workers(chosen)), _capture()
        if chosen.type != "cuda" or capture == "off":
            return engine
        return replace(engine, record=cuda_graph, fusing_steps=FUSING_STEPS[capture])

    @property
    def on_cpu(self) -> bool:
        return self.device.type == "cpu"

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
        if not self.on_cpu:
            torch.accelerator.synchronize(self.device)


def to_device(array: Array, device: torch.device) -> Tensor:
    """A copy of `array` there. Doubles become float32, which every device has."""
    copy = np.array(array, np.float32 if array.dtype == np.float64 else None, order="C")
    return moved_to(torch.from_numpy(copy), device)


def moved_to(tensor: Tensor, device: torch.device) -> Tensor:
    if device.type == "cuda":  # from pinned memory, the host need not wait for the device's queue
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)  # unless it blocks, MPS may read a freed source


def device_name(asked: str) -> str:
    """`auto` is what EVALBENCH_DEVICE says, or else the best that there is."""
    for name in (asked, os.environ.get("EVALBENCH_DEVICE")):
        if name and name.lower() != "auto":
            return name.lower()
    return "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"


def _workers(device: torch.device) -> int:
    """They are forked, which only Linux does safely. A CPU has no core to spare for them."""
    asked = os.environ.get("EVALBENCH_WORKERS", "").strip()
    if asked and not (asked.isdecimal() and int(asked) <= 1024):
        raise UserError(f"EVALBENCH_WORKERS must be a number from 0 to 1024, not {asked!r}.")
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 0
    usual = min(MAX_WORKERS, max(1, torch.get_num_threads() - 1)) if device.type == "cuda" else 0
    return int(asked) if asked else usual


def _capture() -> str:
    asked = os.environ.get("EVALBENCH_CAPTURE", "").strip().lower() or "auto"
    if asked not in (*FUSING_STEPS, "off"):
        raise UserError(f"EVALBENCH_CAPTURE must be auto, compile, graph or off, not {asked!r}.")
    return asked


def _usable(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = first_line(error)
        raise UserError(f"--device {name} cannot be used ({reason}). Try --device cpu.") from None


def _has_bfloat16(device: torch.device) -> bool:
    """Natively: emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    able = torch.cpu.get_capabilities()
    native = able.get("avx512_bf16") or able.get("amx_bf16")
    return device.type == "cpu" and bool(native) and torch.backends.mkldnn.is_available()
