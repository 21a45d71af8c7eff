"""How many workers a sweep takes, with which threads and GPUs, and which runs share a GPU."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from evalbench.machine import usable_cores
from evalbench.runs.execute import build_method
from evalbench.runs.plan import Plan
from evalbench.sweeps.pool import Lane, Settings
from evalbench.sweeps.room import allowed_cores, free_host_bytes, shareable_gpu_bytes
from evalbench.sweeps.threads import THREAD_VARIABLES, asked_threads, torch_threads
from evalbench.training.engine import MAX_WORKERS, Engine, device_name

MAX_DEFAULT_WORKERS = 8  # on the CPU, or on one GPU; each holds torch and a network in memory
MB, GB = 1 << 20, 1 << 30
# A larger run keeps a GPU busy by itself. Two ResNet-18s are within this, and a ResNet-50 is not.
SMALL_BATCH_PIXELS, SMALL_WEIGHTS = 1 << 17, 100 * MB
# A small run's GPU memory: context and scoring; weights, with gradients, moments and copies; and
# activations. UniMatch and CPS keep 18 KB a pixel in float32, as a captured step may in bfloat16.
GPU_BASE, WEIGHT_COPIES, GPU_PIXEL_BYTES = 1536 * MB, 8, 20 << 10
HOST_RUN, HOST_LOADER = 2560 * MB, 256 * MB  # a worker, and each process that prepares its batches
USED_SHARE = 0.9  # of free memory


@dataclass(frozen=True)
class Placement:
    lanes: list[Lane]
    small: set[int] = field(default_factory=set)  # positions of the runs that may share a GPU

    @property
    def workers(self) -> int:
        return sum(len(lane.sharing) or 1 for lane in self.lanes)


def place(plans: Sequence[Plan], jobs: int | None, device: str, budget: str) -> Placement:
    """`jobs` workers take the GPUs in turn, whatever they run. The default looks at the runs."""
    name = device_name(device)
    gpus = _gpus(name)
    if gpus and not jobs:
        return _on_gpus(plans, dict(list(gpus.items())[: len(plans)]), budget)
    cores = usable_cores()
    usual = min(_fitting(cores), MAX_DEFAULT_WORKERS) if name == "cpu" and budget != "paper" else 1
    count, turns = min(jobs or usual, len(plans)), list(gpus.values()) or [{}]
    return Placement([Lane(_threads(cores, count) | turns[i % len(turns)]) for i in range(count)])


def _gpus(name: str) -> dict[int, Settings]:
    """By torch's index, with the variable that gives a worker that GPU."""
    kind, _, index = name.partition(":")
    if kind == "cuda" and index.isdecimal():
        return {int(index): {}}
    count = torch.cuda.device_count() if name == "cuda" else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
    return {index: {"CUDA_VISIBLE_DEVICES": visible[index]} for index in range(count)}


def _on_gpus(plans: Sequence[Plan], gpus: dict[int, Settings], budget: str) -> Placement:
    cores, counts, needs = allowed_cores(), [1] * len(gpus), {}
    most = min(len(plans), _fitting_on_host(cores))
    if budget != "paper" and most > len(gpus) and any(free := shareable_gpu_bytes(list(gpus))):
        needs = _small_runs(plans)
        each = max(needs.values(), default=GPU_BASE)
        fitting = [min(int(USED_SHARE * one // each), MAX_DEFAULT_WORKERS) for one in free]
        for _ in range(min(most, len(needs)) - len(gpus)):
            if roomy := [i for i, count in enumerate(counts) if count < fitting[i]]:
                counts[min(roomy, key=counts.__getitem__)] += 1
    alone, sharing = _threads(cores, len(gpus)), _threads(cores, sum(counts))
    lanes = [
        Lane(alone | gpu, (sharing | gpu,) * count if count > 1 else ())
        for gpu, count in zip(gpus.values(), counts, strict=True)
    ]
    return Placement(lanes, set(needs) if sum(counts) > len(gpus) else set())


def _fitting(cores: int) -> int:
    return max(1, cores // (torch_threads(asked_threads()) or 1))


def _fitting_on_host(cores: int) -> int:
    """Workers with a GPU. Each has processes that prepare its batches, by its threads."""
    free, asked = USED_SHARE * free_host_bytes(), torch_threads(asked_threads())

    def needed(count: int) -> int:
        loaders = min(max(1, (asked or cores // count) - 1), MAX_WORKERS)
        return count * (HOST_RUN + HOST_LOADER * loaders)

    return max((n for n in range(1, _fitting(cores) + 1) if needed(n) <= free), default=1)


def _threads(cores: int, workers: int) -> Settings:
    asked = asked_threads()
    each = torch_threads(asked) or max(1, cores // workers)
    return dict.fromkeys(THREAD_VARIABLES, str(each)) | asked


def _small_runs(plans: Sequence[Plan]) -> dict[int, int]:
    """By position, the GPU memory that each may need."""
    needs, weights = {}, dict[str, float]()
    for position, plan in enumerate(plans):
        pixels = plan.budget.batch * math.prod(plan.budget.size)
        if pixels > SMALL_BATCH_PIXELS:
            continue
        which = repr(
            (plan.entry.name, plan.changed_settings, plan.budget.backbone, plan.task.domain)
        )
        if which not in weights:
            weights[which] = _weight_bytes(plan)
        if weights[which] <= SMALL_WEIGHTS:
            needs[position] = int(
                GPU_BASE + WEIGHT_COPIES * weights[which] + GPU_PIXEL_BYTES * pixels
            )
    return needs


def _weight_bytes(plan: Plan) -> float:
    """Only building a method tells, since it may bring networks of its own."""
    try:
        method = build_method(plan, Engine.start("cpu", "plain"))
    except Exception:
        return math.inf  # its run will say what is wrong
    return sum(tensor.nbytes for tensor in (*method.parameters(), *method.buffers()))
