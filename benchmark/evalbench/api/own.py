"""Starting and checking a user's own methods and tasks."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from evalbench import schema
from evalbench.api import PathLike
from evalbench.datasets.own.files import SIDES, Files
from evalbench.domains.registry import require_domain
from evalbench.errors import UserError
from evalbench.files import relative_path, write_atomically
from evalbench.metrics.registry import BUILT_IN, is_file, require_classes, require_known, trust
from evalbench.progress import Progress


def new_method(file: PathLike, like: str = "ssl_ss", force: bool = False) -> None:
    """Write a short working method that starts as `like`."""
    path = _unused(file, force)

    from evalbench.checks.template import method_source

    write_atomically(path, method_source(path, like))


def new_task(
    file: PathLike,
    images: PathLike,
    masks: PathLike | None = None,
    instances: PathLike | None = None,
    classes: tuple[str, ...] = (),
    gaze: PathLike | None = None,
    progress: bool = False,
    force: bool = False,
    *,
    domain: str | None = None,
    metrics: Sequence[str] = (),
    labels: int | None = None,
    **reading: Any,
) -> list[str]:
    """Write a task file for your folders, and return what was worked out about them.

    `reading` takes any key of a task's `[files]` table, such as `unlabelled` or `test`.
    """
    path = _unused(file, force)
    if (masks is None) == (instances is None) or path.suffix.lower() != ".toml":
        raise UserError("Give a FILE that ends in .toml, and either --masks or --instances.")
    if (gaze and masks) or (instances and (reading.get("unlabelled") or classes or labels)):
        raise UserError(
            "--gaze goes with --instances; --unlabelled, --classes and --labels go with --masks."
        )
    if labels is not None and labels < 1:
        raise UserError(f"--labels must be at least 1, not {labels}.")
    metrics = [metrics] if isinstance(metrics, str) else metrics
    for metric in metrics:
        require_known(metric)
    trust(metrics)
    if domain:
        require_domain(domain)
    for key in reading.keys() & {"unlabelled", *SIDES}:
        places = reading[key] or ()
        reading[key] = [places] if isinstance(places, str | Path) else list(places)
    files = schema.load(
        Files, reading | {"images": str(images), "masks": str(masks or instances)}, "new task"
    )

    from evalbench.tasks.drafting import draft_task

    track = "few-label" if masks else "prompt"
    named = [relative_path(one, path.parent) if is_file(one) else one.lower() for one in metrics]
    stated = {"domain": domain, "metrics": named, "labels": labels}
    keys = {key: value for key, value in stated.items() if value}
    recordings = str(gaze) if gaze else None
    draft = draft_task(path, track, files, tuple(classes), recordings, keys, Progress(progress))
    require_classes([BUILT_IN[one] for one in named if one in BUILT_IN], draft.classes)
    write_atomically(path, draft.text())
    return draft.findings


def check(
    target: PathLike,
    data: PathLike | None = None,
    sheet: PathLike | None = None,
    progress: bool = False,
    force: bool = False,
) -> dict[str, Any]:
    """Try a method, or a task and its data. The result's `problems` is empty if all is well."""
    from evalbench.runs.methods import named_methods

    name = str(target)
    if name.lower().endswith(".py") or name.lower() in named_methods():
        from evalbench.checks.method import check_method

        findings, notes = check_method(name)
        problems = [f"{one.check}: {one.problem}" for one in findings if one.problem]
        return {
            "method": Path(name).stem,
            "passed": [f.check for f in findings if not f.problem],
            "problems": problems,
            "notes": notes,
        }

    from evalbench.checks.task import check_task

    picture = Path(sheet) if sheet else None
    report = check_task(name, str(data) if data else None, picture, force, Progress(progress))
    report.notes += _remarks_on_files(name)
    return asdict(report)


def _remarks_on_files(name: str) -> list[str]:
    from evalbench.datasets.own import folder, official
    from evalbench.tasks.registry import find_task

    task = find_task(name)
    classes = task.class_names
    return (
        folder.remarks(task.files, classes, official.gather(task.files, classes))
        if task.files
        else []
    )


def _unused(file: PathLike, force: bool) -> Path:
    """A new method or task is the user's from the start, so even an unchanged one stays."""
    if Path(file).is_dir() or (Path(file).exists() and not force):
        raise UserError(f"{file} exists already. Choose another name, or replace it with --force.")
    return Path(file)
