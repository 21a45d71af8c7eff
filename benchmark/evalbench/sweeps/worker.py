"""A sweep's worker. It takes one job a line, imports torch once, and dies with its parent."""

import json
import os
import queue
import signal
import sys
import threading
import traceback
from pathlib import Path

from evalbench import schema
from evalbench.errors import RunFailedError, UserError
from evalbench.progress import Progress
from evalbench.runs import runner
from evalbench.runs.spec import RunSpec


def do_job(description: str) -> dict[str, object]:
    """The score, or why there is none. Details go to standard error."""
    try:
        run = runner.run(schema.load(RunSpec, json.loads(description), "The job"), Progress(True))
    except Exception as error:
        traceback.print_exc()
        known = isinstance(error, UserError | RunFailedError)
        return {"error": str(error) if known else f"{type(error).__name__}: {error}"}
    print(f"Score: {run.score:.2f}", flush=True)
    return {"score": run.score}


def serve() -> None:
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


if __name__ == "__main__":
    serve()
