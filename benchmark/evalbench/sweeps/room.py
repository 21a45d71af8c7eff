"""What this machine has free for runs: on its GPUs, and within a container's or a job's limits."""

import math
import subprocess
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from evalbench.machine import usable_cores

PROC, CGROUPS = Path("/proc"), Path("/sys/fs/cgroup")
NVIDIA_SMI = (
    "nvidia-smi",
    "--query-gpu=uuid,compute_mode,memory.free",
    "--format=csv,noheader,nounits",
)


def shareable_gpu_bytes(indices: list[int]) -> list[int]:
    """Free memory by torch's index. It is 0 where a GPU admits one process, or does not say.

    `torch.cuda.mem_get_info` would make a context here, which takes memory from the workers and
    locks them out of a GPU in exclusive mode. A device's properties need none.
    """
    import torch

    try:
        table = subprocess.run(NVIDIA_SMI, capture_output=True, text=True, timeout=20).stdout
        rows = ([cell.strip() for cell in line.split(",")] for line in table.splitlines())
        free = {
            row[0]: int(row[2]) << 20
            for row in rows
            if len(row) == 3 and row[1] == "Default" and row[2].isdigit()
        }
        return [
            free.get(f"GPU-{torch.cuda.get_device_properties(index).uuid}", 0) if free else 0
            for index in indices
        ]
    except (OSError, subprocess.TimeoutExpired, RuntimeError, AssertionError):
        return [0] * len(indices)


def free_host_bytes() -> int:
    """Counts cached files as free. It is 0 where the system does not say, as on Windows."""
    free = _table(PROC / "meminfo").get("MemAvailable:", 0) << 10
    for group in _control_groups("memory"):
        used = _table(group / "memory.stat")
        held = sum(used.get(name, 0) for name in ("anon", "total_rss"))
        held += used.get("total_shmem", used.get("shmem", 0))
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            free = min([free, *(limit - held for limit in _numbers(group / name))])
    return max(0, free)


def allowed_cores() -> int:
    """A container may see every core, and yet have only the time of a few."""
    cores = usable_cores()
    for group in _control_groups("cpu"):
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota := [number for name in files for number in _numbers(group / name)]) == 2:
            cores = min(cores, math.ceil(quota[0] / quota[1]))
    return cores


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's cgroup, of version 1 or 2, and those above it, whose limits hold too."""
    for line in _text(PROC / "self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            root = CGROUPS / controller if controllers else CGROUPS
            yield from (root / place for place in (own, *own.parents))


def _numbers(file: Path) -> list[int]:
    """Without "max" and -1, which stand for no limit."""
    return [int(word) for word in _text(file).split() if word.isdigit()]


def _table(file: Path) -> dict[str, int]:
    return {row[0]: int(row[1]) for row in map(str.split, _text(file).splitlines())}


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
