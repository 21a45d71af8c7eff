"""Running a description: reuse it if it is finished, resume it if it was cut short."""

from dataclasses import dataclass
from pathlib import Path

from evalbench.errors import UserError
from evalbench.files import locked
from evalbench.progress import SILENT, Progress
from evalbench.runs.plan import Plan, make_plan
from evalbench.runs.record import RECORD_FILE, Record, read_record
from evalbench.runs.spec import RunSpec


@dataclass(frozen=True)
class Run:
    record: Record
    folder: Path
    reused: bool

    @property
    def score(self) -> float:
        assert self.record.score is not None
        return self.record.score


def run(spec: RunSpec, progress: Progress = SILENT) -> Run:
    plan = make_plan(spec, progress)
    if done := finished(plan, progress):
        return done
    with locked(plan.folder, lambda: progress.say("Waiting for another copy of this run")):
        if done := finished(plan):
            return done
        from evalbench.runs.execute import execute

        return Run(execute(plan, progress), plan.folder, reused=False)


def finished(plan: Plan, progress: Progress = SILENT) -> Run | None:
    """The run, if it has a score. A failure is never reused."""
    path = plan.folder / RECORD_FILE
    if not path.exists():
        return None
    try:
        record = read_record(path)
    except UserError as damage:
        progress.say(f"{damage}\nRunning it again.")
        return None
    return None if record.error else Run(record, plan.folder, reused=True)
