"""`evalbench speed`."""

from typing import Annotated

from typer import Option

from evalbench.cli import options
from evalbench.cli.output import print_columns, print_json
from evalbench.progress import Progress


def speed(
    only: Annotated[
        str | None, Option(metavar="GLOBS", help="Rows, such as 'lumen/*' or '*/quick'.")
    ] = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Time training steps and prediction: the tuned path beside plain float32 PyTorch."""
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
            f"{row['ceiling']:.1f}x",
        ]
        for row in rows
    ]
    header = ["Work", "Plain", "Tuned float32", "Tuned", "Float32 gain", "Gain", "Ceiling"]
    print_columns(header, cells, range(1, 7))
    print(f"On {rows[0]['hardware']}; the tuned path ran in {rows[0]['precision']}.")
    print("Ceiling: the gain if all its arithmetic ran as fast as one large matrix product.")
