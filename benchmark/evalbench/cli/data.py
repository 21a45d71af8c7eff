"""`evalbench data`."""

import typer

from evalbench.cli import options
from evalbench.cli.output import print_columns, print_json

app = typer.Typer(help="See which data sets are present.", no_args_is_help=True)


@app.callback()
def group() -> None:
    """Keeps `list` a subcommand while it is the only one."""


@app.command("list")
def list_data(as_json: options.Json = False) -> None:
    """Show which data sets are present, and how to get the rest."""
    from evalbench.data.catalogue import describe_sources

    sources = describe_sources()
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
