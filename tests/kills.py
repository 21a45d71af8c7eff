"""Kill runs and sweeps at random moments: no record may be damaged, lost or changed.

python tests/kills.py KILLS
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from evalbench.runs.record import read_record
from helpers import start

SHARED = "--task inp-4 --method ssl_d --budget smoke --data synthetic --device cpu --json"
# One long run is killed among its checkpoints; many short ones, among their records.
JOBS = {"run": f"run {SHARED} --steps 1500", "sweep": f"sweep {SHARED} --seeds 60 --jobs 1"}
LONGEST_SECONDS = 10


def records(folder):
    return {path.parent.name: read_record(path) for path in folder.glob("*/record.json")}


def finish(line, folder):
    out, err = (process := start(line, "--runs", folder)).communicate()
    assert process.returncode == 0 and json.loads(out), err
    return records(folder)


def outcomes(found):
    return {name: (one.score, one.metrics) for name, one in found.items()}


def kill_often(name, kills, scratch):
    """A job that ends before its kill is compared with an undisturbed one, and starts anew."""
    line, landed, rounds = JOBS[name], 0, 0
    expected, seen = outcomes(finish(line, scratch / name)), {}
    while True:
        process = start(line, "--runs", folder := scratch / f"{name}-{rounds}")
        try:
            process.communicate(timeout=random.uniform(0, LONGEST_SECONDS))
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()
            landed += 1
        assert seen.items() <= (seen := records(folder)).items(), "a record was lost or changed"
        if process.returncode == 0 or landed == kills:
            assert outcomes(finish(line, folder)) == expected, "the result is another"
            seen, rounds = {}, rounds + 1
        if landed == kills:
            return f"{name}: {landed} kills over {rounds} jobs, which all ended as undisturbed"


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as place, ThreadPoolExecutor() as pool:
        each = int(sys.argv[1]) // len(JOBS)
        print(*pool.map(lambda name: kill_often(name, each, Path(place)), JOBS), sep="\n")
