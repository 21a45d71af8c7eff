"""`evalbench gaze`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from evalbench.cli import options
from evalbench.cli.output import print_columns, print_json
from evalbench.files import write_atomically
from evalbench.progress import Progress

app = typer.Typer(help="Look at a task's gaze.", no_args_is_help=True)
SHOWN_DISTANCES = (0, 5, 10, 20, 50)


@app.callback()
def group() -> None:
    """Keeps `stats` a subcommand while it is the only one."""


@app.command()
def stats(
    task: Annotated[str, Option(help="A prompt task's name or file.")],
    data: options.Data = None,
    out: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the curves.")] = None,
    as_json: options.Json = False,
) -> None:
    """Show, by class, how near gaze comes to the mask and how long viewing takes."""
    from evalbench.runs.gaze_jobs import task_gaze_stats

    rows = task_gaze_stats(task, data, Progress(shown=True))
    if out:
        from evalbench.boards.gaze_plot import distance_plot

        write_atomically(out, distance_plot(Path(task).stem, rows))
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
    print(f"This gaze is {rows[0]['source']}. Seconds and count are means for each object.")
