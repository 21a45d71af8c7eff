"""Looking after the folder of runs."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from evalbench.errors import UserError
from evalbench.files import is_locked
from evalbench.runs.folder import foreign_files
from evalbench.runs.record import RECORD_FILE, read_record

RUN_NAME = re.compile(r".+_(smoke|quick|standard|paper)_seed\d+_[0-9a-f]{10}")


@dataclass(frozen=True)
class RunFolder:
    folder: Path
    state: str  # finished, failed, interrupted, running or damaged
    score: float | None
    metric: str | None  # of the score
    megabytes: float
    smoke: bool
    for_use: bool  # a model trained with --split all


@dataclass(frozen=True)
class Cleaning:
    chosen: list[RunFolder]
    kept: dict[Path, list[str]]  # by run: the files that evalbench did not write, or that changed


def stored_runs(runs: Path) -> list[RunFolder]:
    """Only folders that evalbench named, so that nothing else of the user's is ever touched."""
    names = ((folder, RUN_NAME.fullmatch(folder.name)) for folder in sorted(runs.glob("*")))
    return [_look_at(f, name[1] == "smoke") for f, name in names if name and f.is_dir()]


def to_clean(runs: Path, failed: bool, interrupted: bool, force: bool) -> Cleaning:
    """Smoke runs always. A failure is evidence and a checkpoint is work, so those only if asked."""
    states = {"failed": failed, "damaged": failed, "interrupted": interrupted}
    idle = (run for run in stored_runs(runs) if run.state != "running")
    found = [run for run in idle if (run.smoke and not run.for_use) or states.get(run.state)]
    kept = {
        run.folder: names for run in found if not force and (names := foreign_files(run.folder))
    }
    return Cleaning([run for run in found if run.folder not in kept], kept)


def remove(runs: list[RunFolder]) -> None:
    for run in runs:
        if run.folder.is_symlink():  # the run itself lies elsewhere, and stays
            run.folder.unlink()
        elif not is_locked(run.folder):
            shutil.rmtree(run.folder)


def _look_at(folder: Path, smoke: bool) -> RunFolder:
    state, score = "running" if is_locked(folder) else "interrupted", None
    metric, for_use = None, False
    if state != "running" and (folder / RECORD_FILE).exists():
        try:
            record = read_record(folder / RECORD_FILE)
            score, metric, for_use = record.score, record.metric, record.split == "all"
            state = "failed" if score is None else "finished"
        except UserError:
            state = "damaged"
    size = sum(file.stat().st_size for file in folder.glob("[!.]*"))
    return RunFolder(folder, state, score, metric, size / 1e6, smoke, for_use)
