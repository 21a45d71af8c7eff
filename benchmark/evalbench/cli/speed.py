"""`evalbench speed`."""

from typing import Annotated

from typer import Option

from evalbench.cli import options
from evalbench.cli.output import print_columns, print_json
from evalbench.progress import Progress


def speed(
    only: Annotated[str, Option(metavar="GLOB", help="Only these rows.")] = "*",
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Time whole training steps: the tuned path beside plain float32 PyTorch."""
    from evalbench.timing.table import measure

    rows = measure(only, device, Progress(shown=True))
    if as_json:
        print_json(rows)
        return
    cells = [
        [
            row["name"],
            *(f"{row[f'{path}_seconds'] * 1000:,.0f} ms" for path in ("plain", "float32", "tuned")),
            f"{row['float32_speedup']:.1f}x",
            f"{row['speedup']:.1f}x",
        ]
        for row in rows
    ]
    header = ["Step", "Plain", "Tuned float32", "Tuned", "Float32 gain", "Gain"]
    print_columns(header, cells, range(1, 6))
    print(f"On {rows[0]['hardware']}; the tuned path ran in {rows[0]['precision']}.")
