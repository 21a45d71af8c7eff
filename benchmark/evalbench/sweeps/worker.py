"""A sweep's worker. It takes one job a line, imports torch once, and dies with its parent."""

import gc
import json
import os
import queue
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

from evalbench import schema
from evalbench.errors import RunFailedError, UserError
from evalbench.machine import collect_garbage_seldom
from evalbench.progress import Progress
from evalbench.runs import runner
from evalbench.runs.spec import RunSpec

CROWDED = "crowded"  # in an answer: with the GPU to itself, the run might not have failed


def do_job(description: str) -> dict[str, object]:
    """The score, or why there is none. Details go to standard error."""
    try:
        run = runner.run(schema.load(RunSpec, json.loads(description), "The job"), Progress(True))
    except Exception as error:
        traceback.print_exc()
        known = isinstance(error, UserError | RunFailedError)
        reason = str(error) if known else f"{type(error).__name__}: {error}"
        return {"error": reason, CROWDED: _may_be_crowding(error)}
    print(f"Score: {run.score:.2f}", flush=True)
    return {"score": run.score}


def _may_be_crowding(error: BaseException | None) -> bool:
    """CUDA, cuDNN, cuBLAS and torch's loader each word a lack of room in ways of their own."""
    if error is None or isinstance(error, RunFailedError):
        return False
    of_machine = isinstance(error, RuntimeError | MemoryError | OSError)
    return of_machine or _may_be_crowding(error.__context__)


def _free_gpu_memory() -> None:
    """Torch would keep it for this process, where the workers beside it cannot have it."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        gc.collect()
        with suppress(RuntimeError):
            torch.cuda.empty_cache()


def serve() -> None:
    collect_garbage_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    jobs, answers = queue.SimpleQueue[bytes](), os.fdopen(os.dup(1), "w")
    requests = os.fdopen(os.dup(0), "rb")
    # On Windows, importing numpy hangs while another thread waits on standard input.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def listen() -> None:
        for line in requests:
            jobs.put(line)
        os._exit(0)  # the pipe closed: the parent has finished, or was killed

    threading.Thread(target=listen, daemon=True).start()
    while True:
        description, log = json.loads(jobs.get())
        Path(log).parent.mkdir(parents=True, exist_ok=True)
        with Path(log).open("ab") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        answer = do_job(description)
        sys.stdout.flush()
        print(json.dumps(answer), file=answers, flush=True)
        _free_gpu_memory()


if __name__ == "__main__":
    serve()
