"""`evalbench run`."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from evalbench.api import benchmarking
from evalbench.api.data import get_data
from evalbench.cli import options
from evalbench.cli.output import can_ask, print_json, scores_text, warn
from evalbench.datasets.catalogue import SYNTHETIC, find_source
from evalbench.errors import MissingDataError
from evalbench.progress import duration
from evalbench.supervision import PromptInfo

if TYPE_CHECKING:
    from evalbench.runs.record import Record
    from evalbench.runs.runner import Run


def run(
    task: Annotated[str, Option(help="A name from `evalbench list tasks`, or a TOML file.")],
    method: Annotated[str, Option(help="A name from `evalbench list methods`, or a .py file.")],
    budget: options.Budget = "quick",
    seed: Annotated[int, Option(help="Picks the labels and the training randomness.")] = 0,
    data: options.Data = None,
    steps: options.Steps = None,
    size: options.Size = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a method's setting, or task.KEY."),
    ] = None,
    metric: options.AlsoMetrics = "",
    init: options.Init = None,
    split: options.Split = "test",
    device: options.Device = "auto",
    engine: options.Engine = "tuned",
    runs: options.Runs = options.DEFAULT_RUNS,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Train and score one method on one task. Repeating it reuses or resumes the run."""
    from evalbench.tasks.registry import find_task

    run_on = partial(
        benchmarking.run,
        task,
        method,
        progress=True,
        budget=budget,
        seed=seed,
        steps=steps,
        size=size,
        settings=options.pairs(settings),
        metric=metric,
        init=init,
        split=split,
        device=device,
        engine=engine,
        runs=runs,
        force=force,
    )
    with redirect_stdout(sys.stderr):  # a method's own prints must not spoil --json
        try:
            result = run_on(data=data)
        except MissingDataError as missing:
            if not can_ask():
                raise
            result = run_on(data=_offer_other_data(data, missing))
    if as_json:
        warn(f"The model {warning}." for warning in result.record.warnings)
        asked = {
            "task": find_task(task).name,
            "run_dir": str(result.folder),
            "reused": result.reused,
        }
        print_json(asdict(result.record) | asked)
    else:
        _print_panel(result)


def _offer_other_data(data: str | None, missing: MissingDataError) -> str | None:
    print(missing, file=sys.stderr)
    can_download = not data and find_source(missing.dataset).url
    if can_download and typer.confirm("Download it now?", err=True):
        get_data(missing.dataset, progress=True)
        return None
    if typer.confirm("Run on generated data now?", err=True):
        return SYNTHETIC
    raise typer.Exit(2)


def _print_panel(result: "Run") -> None:
    from rich.console import Console
    from rich.panel import Panel
    from rich.table import Table
    from rich.text import Text

    record = result.record
    height, width = record.limits.size
    lines = {
        record.info.heading: f"{result.score:.{record.info.digits + 1}f}  on {record.tested:,} "
        f"{'training' if record.split == 'all' else record.split} "
        + ("slices, scored by volume" if record.of_volumes else "samples"),
        **{
            f"By {kind}": scores_text(scores, record.info.digits)
            for kind, scores in record.slices.items()
            if len(scores) < 9 or kind == "class"
        },
        **_other_metrics(record),
        "Curve": "  ".join(
            f"{step:,}: {score:.{record.info.digits}f}" for step, _, score in record.curve
        ),
        "Data": f"{record.data}, {record.labelled:,} labelled",
        "Prompt": _prompt(record.prompt) if record.prompt else "",
        "Training": f"{record.curve[-1][0]:,} steps at {height} x {width} in "
        f"{duration(record.train_seconds)} ({record.hardware}, {record.precision})",
        "Notes": "\n".join(record.notes),
        "Warning": "\n".join(f"The model {warning}." for warning in record.warnings),
        "Not ranked": record.unranked_because or "",
    }
    grid = Table.grid(padding=(0, 2))
    for name, text in lines.items():
        if text:
            grid.add_row(
                Text(name, "dim"), Text(text, "bold" if name == record.info.heading else "")
            )
    title = f"{record.method} on {record.task} · {record.budget} · seed {record.seed}"
    reused = "finished earlier" if result.reused else None
    Console().print(Panel(grid, title=Text(title), subtitle=reused, expand=False))
    print(f"Run: {result.folder}\nLook at predictions.png there, or compare: evalbench leaderboard")


def _other_metrics(record: "Record") -> dict[str, str]:
    views = {k: v for k, v in record.metrics.items() if k not in record.metric_info}
    missed, found = (views.pop(k, None) for k in ("pupils_missed_percent", "pupil_centre_error_px"))
    lines = {
        info.heading: f"{record.metrics[name]:.{info.digits + 1}f}"
        for name, info in record.metric_info.items()
        if name != record.metric
    }
    if missed:  # with none missed, the error on those found is the metric itself
        rest = "" if found is None else f"; the rest are off by {found:.1f} px"
        lines["Pupils missed"] = f"{missed:.1f}%{rest}"
    return lines | {"Also": scores_text(views)}


def _prompt(prompt: PromptInfo) -> str:
    cost = f"{prompt}, {prompt.seconds:.1f} s an object ({prompt.timing})"
    return f"{cost}; {prompt.detail}" if prompt.detail else cost
