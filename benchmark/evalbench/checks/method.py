"""Trying a method on generated data, in seconds."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from evalbench.checks.capture import capture_notes
from evalbench.errors import RunFailedError, UserError
from evalbench.progress import SILENT
from evalbench.runs.execute import execute
from evalbench.runs.folder import WEIGHTS_FILE
from evalbench.runs.methods import find_method
from evalbench.runs.plan import Plan, make_plan
from evalbench.runs.spec import RunSpec
from evalbench.tasks.problem import Problem
from evalbench.tasks.track import find_track
from evalbench.training.loop import PausedError

ODD_SIZE = 40  # not a multiple of 16
STEPS, CAPTURE_STEPS = 5, 8


@dataclass(frozen=True)
class Finding:
    check: str
    problem: str | None = None


def check_method(name: str) -> tuple[list[Finding], list[str]]:
    """The checks, and notes on what would make the method slow on a GPU."""
    entry = find_method(name)
    kind = entry.load()
    if not hasattr(kind, "track"):
        raise UserError(f"{name} has no track. Subclass FewLabelMethod or PromptMethod.")
    if not (task := find_track(kind.track).trial_task):
        raise UserError(f"The {kind.track} track names no task on which to try a method.")
    spec = RunSpec(task, name, "smoke", data="synthetic", steps=STEPS, device="cpu")
    # What does not learn tends to be slow to predict, as SAM is, and has less to go wrong.
    few = {"task.budgets": {"smoke": {"test_limit": 4 if kind.random else 1}}}
    spec, first = replace(spec, settings=few), list[object]()

    def settings() -> None:
        defaults = json.loads(json.dumps(asdict(entry.configure(kind, {}))))
        as_text = {k: v if isinstance(v, str) else json.dumps(v) for k, v in defaults.items()}
        _require(not entry.changes(kind, {**as_text}), "A default changes when given with --set.")

    def shapes() -> None:
        first.append(_outcome(spec))
        _outcome(replace(spec, size=ODD_SIZE, steps=1))
        for situation, case in make_plan(spec, SILENT).problem.hard_cases().items():
            try:
                _outcome(spec, problem=case)
            except (UserError, RunFailedError) as error:
                raise UserError(f"It fails {situation}\n{error}") from error

    def determinism() -> None:
        advice = "Draw from step.rng or torch's generator, not from a fresh or a timed one."
        _require(_outcome(spec) == first[0], f"One seed gave two results. {advice}")

    def resume() -> None:
        advice = "Keep state in submodules or buffers, and draw from step.rng or torch's generator."
        _require(_outcome(spec, pause_at=2) == first[0], f"A resumed run ended elsewhere. {advice}")

    findings: list[Finding] = []
    checks: list[Callable[[], None]] = [settings, shapes, determinism, resume]
    for check in checks:
        try:
            with entry.blame():
                check()
        except (UserError, RunFailedError) as error:
            return [*findings, Finding(check.__name__, str(error))], []  # the rest would repeat it
        findings.append(Finding(check.__name__))
    with entry.blame(), _trial_plan(replace(spec, steps=CAPTURE_STEPS)) as plan:
        return findings, [f"On a GPU: {note}" for note in capture_notes(plan)]


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise UserError(problem)


@contextmanager
def _trial_plan(spec: RunSpec) -> Iterator[Plan]:
    with tempfile.TemporaryDirectory() as runs:
        plan = make_plan(replace(spec, runs=runs), SILENT)
        plan.folder.mkdir()
        yield plan


def _outcome(
    spec: RunSpec, pause_at: int | None = None, problem: Problem[object] | None = None
) -> object:
    with _trial_plan(spec) as plan:
        plan = replace(plan, problem=problem or plan.problem)
        try:
            record = execute(plan, SILENT, pause_at)
        except PausedError:
            record = execute(plan, SILENT)
        return record.score, hash(Path(plan.folder, WEIGHTS_FILE).read_bytes())
