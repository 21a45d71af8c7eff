"""A copy of the source as a sweep found it, so that editing during the sweep changes no run."""

import json
import os
import shutil
from dataclasses import asdict, dataclass, replace
from importlib.resources import files
from pathlib import Path

from evalbench.hashing import digest
from evalbench.metrics.registry import freeze_files
from evalbench.runs import environment
from evalbench.runs.collection import REFERENCE_VARIABLE, reference_folder
from evalbench.runs.methods import PACKAGES
from evalbench.runs.plan import Plan


@dataclass(frozen=True)
class Job:
    description: str  # a RunSpec as JSON
    name: str
    log: Path


def freeze(plans: list[Plan], folder: Path) -> tuple[list[Job], dict[str, str]]:
    """The jobs, and the environment variables under which they run on the copy in `folder`."""
    source = folder.resolve() / "source"
    for package in ("evalbench", *PACKAGES):
        ignored = shutil.ignore_patterns("reference")
        shutil.copytree(str(files(package)), source / package, ignore=ignored, dirs_exist_ok=True)
    methods = {plan.entry.target: plan for plan in plans}
    targets = {target: _copy_method(plan, source) for target, plan in methods.items()}
    jobs = []
    for plan in plans:
        spec = replace(plan.spec, method=targets[plan.entry.target] or plan.spec.method)
        name = plan.folder.name
        jobs.append(Job(json.dumps(asdict(spec)), name, plan.folder.resolve() / "log.txt"))
    path = os.pathsep.join(filter(None, [str(source), os.environ.get("PYTHONPATH")]))
    metrics = (reference for plan in plans for reference in plan.task.metrics)
    return jobs, {
        **freeze_files(metrics, source / "metric-files"),
        "PYTHONPATH": path,
        environment.COMMIT_VARIABLE: environment.commit() or "",
        REFERENCE_VARIABLE: str(reference_folder()),
    }


def _copy_method(plan: Plan, source: Path) -> str | None:
    """The path of the copy, if the method is a file."""
    entry = plan.entry
    root = source / f"file-{digest(entry.target)}" if entry.is_file else source
    for file in entry.source_files():
        copy = root / file.relative_to(entry.source_root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return str(root / Path(entry.target).name) if entry.is_file else None
