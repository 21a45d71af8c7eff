"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from evalbench.errors import UserError

DEFAULT_RUNS = Path("runs")

Json = Annotated[bool, Option("--json", help="Print one JSON value; progress goes to stderr.")]
Runs = Annotated[Path, Option(metavar="DIR", help="The folder that holds runs.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:1 or mps.")]
Budget = Annotated[str, Option(metavar="smoke|quick|standard|paper", help="Input size and steps.")]
Data = Annotated[
    str | None, Option(metavar="DIR|synthetic", help="The data set's folder, or generated data.")
]
Steps = Annotated[int | None, Option(help="Train this long instead. The run is not ranked.")]
Size = Annotated[int | None, Option(metavar="PX", help="The input's longer side. Not ranked.")]
Split = Annotated[
    str, Option(metavar="test|val|all", help="val: for tuning. all: train on everything, for use.")
]
Engine = Annotated[
    str,
    Option(metavar="tuned|float32|plain", help="float32: no bfloat16. plain: stock PyTorch."),
]
Reference = Annotated[bool, Option(help="Include the records that ship with evalbench.")]
Values = Annotated[str, Option(metavar="0,#ff0000", help="What marks each class in the masks.")]
Void = Annotated[
    str | None, Option(metavar="255|3,4|others|none", help="What marks unlabelled pixels.")
]
Threshold = Annotated[float | None, Option(help="Cut two-class masks with soft edges here.")]
Objects = Annotated[
    str | None,
    Option(metavar="ids|components|whole", help="An object is a value, a part, or a whole mask."),
]
Force = Annotated[
    bool, Option("--force", help="Replace files that evalbench did not write, or that changed.")
]
Init = Annotated[str | None, Option(metavar="RUN", help="Start from its weights. Not ranked.")]
AlsoMetrics = Annotated[
    str,
    Option(metavar="hd95,FILE.py", help="Measure these too. The task's own metric still ranks."),
]
Metrics = Annotated[
    str, Option(metavar="dice,hd95", help="Names or .py files. Default: the task's own.")
]
TaskGlob = Annotated[str, Option(metavar="GLOB", help="Only these tasks, such as 'inp-*'.")]


def listed(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def pairs(texts: list[str] | None, flag: str = "--set") -> dict[str, str]:
    found = {}
    for text in texts or []:
        key, equals, value = text.partition("=")
        if not equals:
            raise UserError(f"{flag} takes KEY=VALUE, not {text!r}.")
        found[key.strip()] = value.strip()
    return found
