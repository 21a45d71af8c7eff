"""The speed table: which rows there are, measuring them, and laying them out."""

from typing import Any

from evalbench.boards.table import NOTHING, Table
from evalbench.errors import RunFailedError, UserError, unknown
from evalbench.progress import Progress
from evalbench.runs.collection import matches
from evalbench.timing.jobs import JOBS, time_job
from evalbench.timing.networks import network_cases, time_network

USUAL_NETWORKS = "ssl_ss/quick,ssl_ss/paper,eyeguide_fcn101/quick,dextr/quick,s_l/paper/predict"
Row = dict[str, Any]


def measure(only: str | None, device: str, progress: Progress) -> list[Row]:
    """A row that cannot be measured, as for lack of memory, has an `error` and stops no other."""
    names, wanted = [*network_cases(), *JOBS], only or ",".join([USUAL_NETWORKS, *JOBS])
    for glob in wanted.split(","):
        if not any(matches(name, glob) for name in names):
            raise UserError(unknown("row", glob, names))
    if device.lower() not in ("auto", "cpu"):  # refuse a wrong one once, not in every row
        from evalbench.training.engine import Engine

        Engine.start(device, "plain")
    rows = []
    for name in (name for name in names if matches(name, wanted)):
        progress.say(f"Timing {name}")
        try:
            found = (time_job if name in JOBS else time_network)(name, device)
        except RunFailedError as error:
            found = {"error": str(error)}
        rows.append({"name": name} | found)
    return rows


def speed_tables(rows: list[Row]) -> list[Table]:
    kinds = {"speedup": _network_table, "thread_seconds": _host_table, "sizes": _job_table}
    found = {table: [row for row in rows if key in row] for key, table in kinds.items()}
    failed = [[row["name"], row["error"]] for row in rows if "error" in row]
    return [
        *(table(its_rows) for table, its_rows in found.items() if its_rows),
        *([Table("Not measured", ["Work", "Why"], {"": failed})] if failed else []),
    ]


def _network_table(rows: list[Row]) -> Table:
    cells = [
        [
            row["name"],
            *(_milliseconds(row[f"{path}_seconds"]) for path in ("plain", "float32", "tuned")),
            *(f"{row[ratio]:.1f}x" for ratio in ("float32_speedup", "speedup", "ceiling")),
        ]
        for row in rows
    ]
    header = ["Work", "Plain", "Tuned float32", "Tuned", "Float32 gain", "Gain", "Ceiling"]
    notes = [
        f"On {rows[0]['hardware']}; the tuned path ran in {rows[0]['precision']}.",
        "Ceiling: the gain if all its arithmetic ran as fast as one large matrix product.",
    ]
    return Table("Steps and prediction", header, {"": cells}, frozenset(range(1, 7)), notes)


def _host_table(rows: list[Row]) -> Table:
    cells = [
        [
            row["name"],
            _milliseconds(row["prepare_seconds"]),
            _milliseconds(row["thread_seconds"]),
            NOTHING if row["device_share"] is None else f"{row['device_share']:.0%}",
        ]
        for row in rows
    ]
    header = ["Work", "Preparing a batch", "Left on the training thread", "Device busy"]
    return Table("The host's part of a step", header, {"": cells}, frozenset(range(1, 4)))


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{0 if seconds >= 0.01 else 2}f} ms"


def _job_table(rows: list[Row]) -> Table:
    def both(values: list[float | None], unit: str) -> str:
        return NOTHING if None in values else "; ".join(f"{v:.2f}" for v in values) + unit

    cells = [
        [
            row["name"],
            f"{row['sizes'][0]:,} {row['unit']}" if row["unit"] else NOTHING,
            both(row["cli_seconds"], " s"),
            both(row["api_seconds"], " s"),
            f"{row['api_seconds'][-1] / row['api_seconds'][0]:.1f}x" if row["unit"] else NOTHING,
            both(row["peak_gigabytes"], " GB"),
        ]
        for row in rows
    ]
    header = ["Work", "Size", "Command", "Python", "Growth", "Peak memory"]
    note = "Each pair is at that size, then at ten times it. Python is a second call."
    return Table("Whole jobs", header, {"": cells}, frozenset(range(1, 6)), [note])
