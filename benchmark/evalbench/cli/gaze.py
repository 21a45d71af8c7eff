"""`evalbench gaze`."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from typer import Argument, Option

from evalbench.api import gaze
from evalbench.cli import options
from evalbench.cli.output import can_ask, print_columns, print_json
from evalbench.errors import NeedsAnswerError, UserError, some

T = TypeVar("T")
app = typer.Typer(help="Record, import and look at gaze.", no_args_is_help=True)
SHOWN_DISTANCES = (0, 5, 10, 20, 50)
NUMBERS = ("screen_mm", "distance_mm", "pixels_per_degree", "min_confidence")
# The options that go to the api by name: what a file may not say, and what its trials show.
ANSWERS = ("screen", *NUMBERS, "columns", "time_unit", "units", "origin", "valid_values")
MATCHING = ("placement", "image", "trials", "assign", "annotator")

Screen = Annotated[str | None, Option(metavar="1920x1080", help="In pixels.")]
ScreenMm = Annotated[str | None, Option(metavar="MM", help="The screen's width.")]
DistanceMm = Annotated[str | None, Option(metavar="MM", help="From the eyes to the screen.")]
PerDegree = Annotated[str | None, Option(metavar="PX", help="In place of the two above.")]
Columns = Annotated[
    str | None,
    Option(
        metavar="time=T,x=X,y=Y",
        help="For any table; also valid, x2, y2, valid2, stimulus, instance.",
    ),
]
TimeUnit = Annotated[str | None, Option(metavar="s|ms|us|ns")]
Units = Annotated[str | None, Option(metavar="pixels|fraction", help="Of x and y.")]
Origin = Annotated[
    str | None,
    Option(metavar="top-left|bottom-left|centre-up|centre-down", help="Where x and y are 0."),
]
ValidValues = Annotated[
    str | None, Option(metavar="0,1", help="What marks a good sample in the validity column.")
]
MinConfidence = Annotated[
    str | None, Option(metavar="0.6", help="For a validity column that is a confidence.")
]


@app.command()
def fixations(
    context: typer.Context,
    file: Annotated[Path, Argument(help="A tracker's export, or a recording.")],
    screen: Screen = None,
    screen_mm: ScreenMm = None,
    distance_mm: DistanceMm = None,
    pixels_per_degree: PerDegree = None,
    columns: Columns = None,
    time_unit: TimeUnit = None,
    units: Units = None,
    origin: Origin = None,
    valid_values: ValidValues = None,
    min_confidence: MinConfidence = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Of the filter.")
    ] = None,
) -> None:
    """Print a file's I-VT fixations as CSV."""
    filtering: dict[str, object] = {**options.pairs(settings)}
    given = {key: context.params[key] for key in ANSWERS}
    table = _asking(lambda known: gaze.gaze_fixations(file, filtering, True, **known), given)
    print(table.to_csv(index=False, lineterminator="\n"), end="")


@app.command("import")
def import_files(
    context: typer.Context,
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Trackers' exports.")],
    task: Annotated[str, Option(help="The prompt task whose images were shown.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder of recordings.")],
    data: options.Data = None,
    placement: Annotated[
        str | None, Option(metavar="fit|centre|stretch|X,Y,W,H", help="Where images stood.")
    ] = None,
    image: Annotated[
        str | None, Option(metavar="NAME[#ID]", help="What every trial shows.")
    ] = None,
    trials: Annotated[str | None, Option(metavar="FILE", help="stimulus, image, instance.")] = None,
    assign: Annotated[
        str, Option(metavar="stated|most-looked", help="A trial's object.")
    ] = "stated",
    annotator: Annotated[str, Option(metavar="CODE", help="Stored in place of any name.")] = "",
    screen: Screen = None,
    screen_mm: ScreenMm = None,
    distance_mm: DistanceMm = None,
    pixels_per_degree: PerDegree = None,
    columns: Columns = None,
    time_unit: TimeUnit = None,
    units: Units = None,
    origin: Origin = None,
    valid_values: ValidValues = None,
    min_confidence: MinConfidence = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Turn trackers' files into recordings of a task's objects."""
    given = {key: context.params[key] for key in (*ANSWERS, *MATCHING)}
    result = _asking(
        lambda known: gaze.gaze_import(
            *files, task=task, out=out, data=data, progress=True, force=force, **known
        ),
        given,
    )
    if as_json:
        print_json(result)
        return
    print(f"Imported {result['viewings']:,} viewings, {result['samples']:,} samples.")
    if known := result["viewings"] - result["new_viewings"]:
        print(f"{known:,} of them were in {out} already, and were not added again.")
    for note in result["notes"]:
        print(note)
    if result["skipped"]:
        print(f"Left out: {some(result['skipped'], 8)}")
    print(f"Next: evalbench check {result['task']}")


@app.command()
def record(
    task: Annotated[str, Argument(help="A prompt task's name or file.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: TASK-recordings.")] = None,
    annotator: Annotated[str, Option(metavar="CODE", help="A code, not a name.")] = "A1",
    source: Annotated[str, Option(metavar="tobii|pointer")] = "tobii",
    prompt: Annotated[str, Option(metavar="gaze|extreme_points|click")] = "gaze",
    style: Annotated[str, Option(metavar="free|trace", help="How to look.")] = "free",
    cue: Annotated[
        str, Option(metavar="outline|marker", help="How the object is shown.")
    ] = "outline",
    check_every: Annotated[int, Option(help="Objects between accuracy checks.")] = 25,
    run: Annotated[
        Path | None, Option(help="Annotate images with no mask, using this run.")
    ] = None,
    data: options.Data = None,
    tobii_python: Annotated[str | None, Option(help="A Python with tobii-research.")] = None,
    tracker: Annotated[str | None, Option(help="Its address, if there are several.")] = None,
    port: Annotated[int, Option(help="Default: any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Record gaze or clicks on a task's objects, in a page served on this machine."""
    import webbrowser
    from contextlib import suppress

    folder = out or Path(f"{Path(task).stem}-recordings")
    how = {"annotator": annotator, "source": source, "prompt": prompt, "style": style, "cue": cue}
    python = tobii_python or sys.executable
    with gaze.gaze_recorder(
        task, folder, data, run, port, python, tracker, check_every=check_every, **how
    ) as server:
        print(
            f"Open {server.url}\nEach object is saved in {folder} as it ends. Ctrl-C stops.",
            flush=True,
        )
        if browser and can_ask():
            webbrowser.open(server.url)
        with suppress(KeyboardInterrupt):
            server.serve_forever()
    print(f"\nNext: evalbench check {folder / 'task.toml'}")


@app.command()
def stats(
    task: Annotated[str, Option(help="A prompt task's name or file.")],
    data: options.Data = None,
    out: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the curves.")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Show, by class, how near gaze comes to the mask and how long viewing takes."""
    rows: list[Any] = gaze.gaze_stats(task, data, True, out, force).to_dict("records")
    if as_json:
        print_json(rows)
        return
    header = ["Points", "Class", "Objects", "Seconds", "Count", "Inside"]
    header += [f"{distance} px" for distance in SHOWN_DISTANCES[1:]]
    cells = [
        [
            *(str(row[key]) for key in ("points", "class", "objects")),
            f"{row['seconds']:.1f}",
            f"{row['points_per_object']:.0f}",
            *(f"{row[f'within_{distance}']:.0f}%" for distance in SHOWN_DISTANCES),
        ]
        for row in rows
    ]
    print_columns(header, cells, range(2, len(header)))
    print(f"Source: {rows[0]['source']}. Seconds and count are means for each object.")


def _asking(job: Callable[[dict[str, Any]], T], given: dict[str, str | None]) -> T:
    """At a terminal, what cannot be known becomes a question."""
    while True:
        try:
            return job({key: _parsed(key, text) for key, text in given.items() if text is not None})
        except NeedsAnswerError as need:
            if not can_ask():
                raise
            if need.option == "placement":  # the message says what the gaze lies on
                print(need, file=sys.stderr)
            given[need.option] = typer.prompt(f"Please give {need.what}", err=True)


def _parsed(key: str, text: str) -> object:
    try:
        if key == "columns":
            return options.pairs(list(options.listed(text)), "--columns")
        if key == "valid_values":
            return options.listed(text)
        if key == "origin":
            return text.lower().replace("center", "centre")
        if key == "screen":
            return [int(side) for side in re.split(r"[x×*,]", text.lower())]  # noqa: RUF001
        return float(text.lower().partition("x")[0].replace(",", ".")) if key in NUMBERS else text
    except ValueError:
        raise UserError(f"--{key.replace('_', '-')} cannot be {text!r}.") from None
