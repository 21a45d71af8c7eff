"""The command line: parsing and printing only. Commands import what they need when they run."""

import errno
import io
import sys
from pkgutil import resolve_name
from typing import Annotated

import typer

from evalbench.errors import RunFailedError, UserError
from evalbench.machine import collect_garbage_seldom
from evalbench.version import __version__

COMMANDS = {
    "run": "run:run",
    "list": "listing:list_things",
    "leaderboard": "leaderboard:leaderboard",
    "sweep": "sweep:sweep",
    "compare": "records:compare",
    "submit": "records:submit",
    "verify": "records:verify",
    "check": "new:check",
    "predict": "model:predict",
    "export": "model:export",
    "score": "score:score",
    "new": "new:app",
    "runs": "runs:app",
    "data": "data:app",
    "gaze": "gaze:app",
    "speed": "speed:speed",
}


def application(arguments: list[str]) -> typer.Typer:
    """With only the command that `arguments` name, if any: the rest would slow every start."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(top)
    for name in COMMANDS.keys() & arguments[:1] or COMMANDS:
        command = resolve_name(f"{__name__}.{COMMANDS[name]}")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def top(version: Annotated[bool, typer.Option("--version", help="Print it.")] = False) -> None:
    """How much segmentation quality does a method get from a given amount of human effort?

    Start with: evalbench run --task openeds-48 --method ssl_ss --data synthetic
    """
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    collect_garbage_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows is not UTF-8 by default
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        application(sys.argv[1:])(prog_name="evalbench")
    except UserError as error:
        _stop(str(error), 2)
    except RunFailedError as error:
        _stop(f"The run failed. {error}", 1)
    except OSError as error:
        if error.filename is None:
            raise
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = " Free some space and repeat the command." if full else ""
        _stop(f"{error.filename}: {error.strerror}.{advice}", 2)


def _stop(message: str, status: int) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
