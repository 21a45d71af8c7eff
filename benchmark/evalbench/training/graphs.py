"""Recording a GPU's work once, to repeat it without running its Python."""

import warnings
from collections.abc import Callable
from contextlib import suppress

import torch

Work = Callable[[], None]
Recorder = Callable[[Work], Work]  # it may run the work any number of times


def cuda_graph(work: Work) -> Work:
    device, stream = torch.cuda.current_device(), torch.cuda.Stream()
    graph, pool = torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle()
    generator = torch.cuda.default_generators[device]
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    # The outer context restores the stream, which a failed capture does not.
    with torch.cuda.stream(stream):
        _warm_up(work)
        # The graph keeps its memory to itself, so scoring needs as much again beside it.
        if torch.cuda.mem_get_info()[0] < torch.cuda.memory_reserved():
            torch.cuda.synchronize()
            raise MemoryError("too little of the GPU's memory is free")
        sound = generator.clone_state()
        try:
            # Not "global", under which the loader's thread could not pin memory meanwhile.
            with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
                work()
        except BaseException:
            # A capture that CUDA has invalidated leaves both believing that it goes on.
            generator.graphsafe_set_state(sound)
            with suppress(RuntimeError):
                torch._C._cuda_endAllocateToPool(device, pool)
            raise
    return graph.replay


def _warm_up(work: Work) -> None:
    """A wait for the device fails here, where it does no harm, and not within the capture."""
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        work()
    finally:
        torch.cuda.set_sync_debug_mode(mode)
        torch.cuda.synchronize()
