"""`evalbench leaderboard`."""

import sys
import textwrap
from pathlib import Path
from typing import Annotated

from typer import Option

from evalbench.api.boards import read_report, save_report
from evalbench.cli import options
from evalbench.cli.output import warn

SUFFIXES = {".md": "md", ".csv": "csv", ".json": "json", ".tex": "latex", ".html": "html"}


def leaderboard(
    task: options.TaskGlob = "*",
    runs: options.Runs = options.DEFAULT_RUNS,
    file_format: Annotated[
        str | None,
        Option("--format", metavar="table|md|csv|json|latex|html", help="Default: by --out."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="PATH", help="A file; for html, or a folder.")
    ] = None,
    metric: options.Metrics = "",
    pivot: Annotated[bool, Option("--pivot", help="One table of methods by tasks.")] = False,
    papers: Annotated[bool, Option("--papers", help="The papers' tables, not the boards.")] = False,
    claims: Annotated[bool, Option("--claims", help="The papers' claims, likewise.")] = False,
    figures: Annotated[Path | None, Option(metavar="DIR", help="Also write plots as PDF.")] = None,
    reference: options.Reference = True,
    pictures: Annotated[
        bool, Option(help="In html, show local runs' predictions, and so your images.")
    ] = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Rank your runs among the reference records."""
    from evalbench.cli.tables import table_text

    report = read_report(task, runs, reference, metric, pivot)
    warn(report.warnings)
    report = report.published() if out or figures else report
    chosen = "json" if as_json else file_format or SUFFIXES.get(out.suffix.lower() if out else "")
    chosen = (chosen or "table").lower()
    if chosen != "table":
        text = report.text(chosen, papers, pictures, claims)
    elif tables := report.tables(papers, claims):
        text = "".join(table_text(one, styles=not out) for one in tables)
        text += textwrap.fill(legend, 90) + "\n" if (legend := report.legend(claims)) else ""
    else:
        text = f"Nothing to show for {task} in {runs}. Start with evalbench run or sweep.\n"
    if out and chosen == "html" and (out.is_dir() or not out.suffix):
        out /= "index.html"
    save_report(report, text, out, figures, force)
    if out:
        print(f"Wrote {out}", file=sys.stderr)
    else:
        print(text, end="")
