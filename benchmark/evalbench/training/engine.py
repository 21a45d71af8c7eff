"""Where and how the arithmetic runs: device, precision and memory."""

import ctypes
import platform
from dataclasses import dataclass

import cv2
import torch

from evalbench.errors import UserError

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


@dataclass(frozen=True)
class Engine:
    device: torch.device
    dtype: torch.dtype
    tuned: bool

    @classmethod
    def start(cls, device: str = "auto", mode: str = "tuned") -> "Engine":
        """`mode` is tuned, float32 (tuned, without bfloat16) or plain (stock PyTorch)."""
        chosen = _device(device)
        if mode != "plain":
            _keep_freed_memory()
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


def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name.lower()).device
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


def _keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the system, and faults it in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, -1)
