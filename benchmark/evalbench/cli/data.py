"""`evalbench data`."""

from typing import Annotated

import typer
from typer import Argument, Option

from evalbench.api.data import add_data, get_data
from evalbench.api.listing import describe
from evalbench.cli import options
from evalbench.cli.output import print_columns, print_json
from evalbench.datasets.catalogue import SOURCES

app = typer.Typer(help="See, download and install data sets.", no_args_is_help=True)


Replace = Annotated[
    bool, Option("--replace", help="Take the place of an installed copy that is unchanged.")
]


@app.command()
def get(
    name: Annotated[str, Argument(help="inp, acdc or voc.")],
    url: Annotated[
        str | None, Option(help="A mirror of the archive, or of the folder of files.")
    ] = None,
    replace: Replace = False,
    force: options.Force = False,
) -> None:
    """Download an open data set and check it."""
    print(f"Installed in {get_data(name, url, replace, progress=True, force=force)}")


@app.command()
def add(
    paths: Annotated[list[str], Argument(metavar="[NAME] PATH...", help="Archives or folders.")],
    replace: Replace = False,
    force: options.Force = False,
) -> None:
    """Install a data set from archives or folders that you obtained elsewhere."""
    named = len(paths) > 1 and paths[0].lower() in [source.name for source in SOURCES]
    folder = add_data(
        *paths[named:],
        name=paths[0] if named else None,
        replace=replace,
        progress=True,
        force=force,
    )
    print(f"Installed in {folder}")


@app.command("list")
def list_data(as_json: options.Json = False) -> None:
    """Show which data sets are present, and how to get the rest."""
    sources = describe("data")
    if as_json:
        print_json(sources)
        return
    rows = [
        [str(s["name"]), "present" if s["present"] else "missing", str(s["folder"])]
        for s in sources
    ]
    print_columns(["Data set", "State", "Folder"], rows)
    for source in sources:
        print(f"\n{source['summary']}\n  Credit and terms: {source['terms']}")
        if not source["present"]:
            print(f"  To get it: {source['obtain']}")
    print("\nEVALBENCH_DATA moves the folders. Every task also runs with --data synthetic.")
