"""A whole sweep: skip what is finished, freeze the source, and run or queue the rest."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from evalbench.errors import UserError, some
from evalbench.metrics.registry import find_metric
from evalbench.progress import Progress
from evalbench.runs.collection import collect, reference_folder
from evalbench.runs.record import result_key
from evalbench.runs.spec import RunSpec
from evalbench.sweeps import grid
from evalbench.sweeps.agenda import Agenda, make_agenda, prepare_for_workers
from evalbench.sweeps.slurm import Cluster, read_cluster, submit_array


@dataclass(frozen=True)
class Request:
    base: RunSpec  # its task and method are globs
    suite: str | None = None
    seeds: str | None = None
    settings: Mapping[str, Sequence[object]] = field(default_factory=dict)
    jobs: int | None = None
    slurm: Path | None = None
    shard: str | None = None
    dry_run: bool = False
    skip_submitted: bool = False


@dataclass
class Summary:
    runs: int
    already_finished: int
    to_run: int
    completed: list[dict[str, Any]] = field(default_factory=list)
    failed: list[dict[str, Any]] = field(default_factory=list)  # run, error and log
    queued: list[dict[str, Any]] = field(default_factory=list)  # run, Slurm's job id and log
    estimate: dict[str, Any] | None = None


def sweep(request: Request, progress: Progress) -> Summary:
    if request.jobs is not None and (request.jobs < 1 or request.slurm):
        raise UserError("--jobs must be at least 1, and cannot go with --slurm.")
    cluster = read_cluster(request.slurm) if request.slurm else None
    submitted = collect(reference_folder()).records if request.skip_submitted else []
    asked = {find_metric(reference).name for reference in request.base.metrics}
    whole = (one for one in submitted if one.error is None and asked <= one.metric_info.keys())
    done = {result_key(vars(record)) for record in whole}
    agenda = make_agenda(_specs(request), progress, done)
    if agenda.pending and not request.dry_run:
        prepare_for_workers(agenda)
    if agenda.refused and not (agenda.pending or agenda.finished or request.dry_run):
        raise UserError("\n".join(agenda.refused))
    summary = _summary(agenda)
    progress.say(
        f"{summary.runs:,} runs: {summary.already_finished:,} finished, {summary.to_run:,} to do"
    )
    if agenda.pending and request.dry_run:
        from evalbench.sweeps.estimate import estimate_cost

        summary.estimate = asdict(estimate_cost(agenda.pending, progress))
    elif agenda.pending and cluster:
        _queue(agenda, request, cluster, summary)
    elif agenda.pending:
        _run_here(agenda, request, summary, progress)
    return summary


def _specs(request: Request) -> list[RunSpec]:
    base = request.base
    if (bool(base.task), bool(base.method)) != (not request.suite,) * 2:
        raise UserError("Give --task and --method, or else --suite.")
    parts = grid.suite(request.suite) if request.suite else [grid.Part(base.task, base.method)]
    seeds = None if request.seeds is None else grid.parse_seeds(request.seeds)
    return grid.shard(grid.expand(parts, base, seeds, request.settings), request.shard)


def _summary(agenda: Agenda) -> Summary:
    failed = [
        {
            "run": some(dict.fromkeys(f"{s.method} on {s.task}" for s in specs)),
            "error": why,
            "log": None,
        }
        for why, specs in agenda.refused.items()
    ]
    total = len(agenda.pending) + len(agenda.finished) + sum(map(len, agenda.refused.values()))
    return Summary(total, len(agenda.finished), len(agenda.pending), failed=failed)


def _run_here(agenda: Agenda, request: Request, summary: Summary, progress: Progress) -> None:
    from evalbench.sweeps.placement import place
    from evalbench.sweeps.pool import Pool
    from evalbench.sweeps.snapshot import freeze

    with tempfile.TemporaryDirectory(prefix="evalbench-", ignore_cleanup_errors=True) as folder:
        jobs, variables = freeze(agenda.pending, Path(folder))
        placed = place(agenda.pending, request.jobs, request.base.device, request.base.budget)
        outcomes = Pool(variables, progress.say).run(jobs, placed.lanes, placed.small)
        with (
            closing(outcomes),
            progress.bar(f"Runs on {placed.workers} workers", len(jobs)) as advance,
        ):
            for job, answer in outcomes:
                if "error" in answer:
                    summary.failed.append({"run": job.name, **answer, "log": str(job.log)})
                else:
                    summary.completed.append({"run": job.name, **answer})
                score = "failed" if "error" in answer else f"{answer['score']:6.2f}"
                progress.say(f"{score}  {job.name}")
                advance()


def _queue(agenda: Agenda, request: Request, cluster: Cluster, summary: Summary) -> None:
    from evalbench.sweeps.snapshot import freeze

    shared = Path(request.base.runs) / ".sweeps"  # the nodes must see it
    shared.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=shared, prefix="sweep-"))
    jobs, variables = freeze(agenda.pending, folder)
    try:
        submitted = submit_array([job.description for job in jobs], variables, cluster, folder)
    except UserError:
        if not any(folder.glob("slurm/*_submitted.pkl")):
            shutil.rmtree(folder)
        raise
    summary.queued = [
        {"run": job.name, "job": one.job_id, "log": str(one.paths.stdout)}
        for job, one in zip(jobs, submitted, strict=True)
    ]
