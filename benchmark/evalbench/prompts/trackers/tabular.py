"""Any tracker's table: a vendor's by its layout, or another through a mapping of columns."""

import io
import re
import tomllib
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from evalbench import schema
from evalbench.arrays import Array
from evalbench.data.tables import Table
from evalbench.errors import NeedsAnswerError, UserError, some, unknown
from evalbench.prompts.trackers.track import Answers, Track, Trial, ask_screen

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
RATES = (10, 5000)  # of eye trackers; the span is under 1,000, so only one unit can fit
MAPPABLE = ("time", "x", "y", "valid", "x2", "y2", "valid2", "stimulus", "instance")
CELL_PUNCTUATION = str.maketrans("()[]x;,", "       ")


@dataclass(frozen=True)
class Eye:
    x: str
    y: str
    valid: str = ""


@dataclass(frozen=True)
class Layout:
    name: str
    times: dict[str, str]
    eyes: tuple[Eye, ...]
    both: Eye | None = None  # the vendor's own average, used if the eyes were not exported
    units: str = "pixels"
    valid_values: tuple[str, ...] = ("1", "true", "valid", "yes")
    sample_rows: tuple[str, str] = ("", "")  # a column, and its value in rows that are gaze
    stimulus: str = ""
    instance: str = ""
    media: tuple[str, ...] = ()
    screen: tuple[str, ...] = ()
    x_in_mm: str = ""  # the first eye's x again, which gives the size of a pixel
    distance: str = ""


@cache
def layouts() -> tuple[Layout, ...]:
    file = Path(__file__).with_name("layouts.toml")
    return schema.load(tuple[Layout, ...], tomllib.loads(file.read_text("utf-8"))["layouts"], file)


def read_table(path: Path, answers: Answers) -> Track:
    layout, table = _mapped(path, answers) if answers.columns else _recognised(path)
    time = next(name for name in layout.times if _column(table, name))
    eyes = _exported_eyes(layout, table)
    numbers = [time, *(n for eye in eyes for n in (eye.x, eye.y)), *layout.media, *layout.screen]
    numbers += [layout.x_in_mm, layout.distance, layout.instance]
    texts = [*(eye.valid for eye in eyes), layout.stimulus, layout.sample_rows[0]]
    data = _read_columns(table, numbers, texts)
    data = data[_sample_rows(data, layout, time, eyes)]
    if len(data) < 2:
        raise UserError(f"{path} holds fewer than two gaze samples.")
    ticks = data[time].to_numpy()
    times = (ticks - ticks[0]) * _time_unit(path, ticks, answers.time_unit or layout.times[time])
    screen = answers.screen or _first_values(data, layout.screen)
    points = [_points(data, eye, layout) for eye in eyes]
    if (answers.units or layout.units) == "fraction":
        if screen is None:
            raise ask_screen(path, "since its gaze is a fraction of the screen")
        points = [eye * screen for eye in points]
    size = (int(screen[0]), int(screen[1])) if screen else None
    scale = (
        _slope(points[0][:, 0], data[layout.x_in_mm].to_numpy()) if layout.x_in_mm in data else None
    )
    distances = None
    if (
        layout.distance in data
        and (known := data[layout.distance].where(lambda mm: mm > 0)).notna().any()
    ):
        distances = known.ffill().bfill().to_numpy()
    return Track(
        path,
        layout.name,
        times,
        points,
        _trials(data, layout, times),
        answers,
        size,
        scale,
        distances,
    )


def _column(table: Table, wanted: str) -> str | None:
    """The table's name for a layout's column."""
    for name in filter(None, re.sub(r"\[\d\]$", "", wanted).split("|")):
        if name.endswith("*"):
            return next((own for own in table.names if own.upper().startswith(name[:-1])), None)
        if table.has(name):
            return name
    return None


def _exported_eyes(layout: Layout, table: Table) -> list[Eye]:
    def present(eyes: Any) -> list[Eye]:
        return [eye for eye in eyes if eye and _column(table, eye.x) and _column(table, eye.y)]

    return present(layout.eyes) or present([layout.both])


def _recognised(path: Path) -> tuple[Layout, Table]:
    tables = list(Table.candidates(path))
    for table in tables:
        for layout in layouts():
            if any(_column(table, name) for name in layout.times) and _exported_eyes(layout, table):
                return layout, table
    header = max(tables, key=lambda table: len(table.names), default=None)
    found = f" Its columns seem to be: {some(header.names, 15)}." if header else ""
    raise UserError(
        f"{path} is not laid out as {some([one.name for one in layouts()], 9)} or EyeLink ASC."
        f"{found}\nSay which is which, as in --columns time=T,x=X,y=Y."
    )


def _mapped(path: Path, answers: Answers) -> tuple[Layout, Table]:
    names = answers.columns
    for role in names.keys() - set(MAPPABLE):
        raise UserError(f"--columns: {unknown('role', role, MAPPABLE)}")
    if not names.keys() >= {"time", "x", "y"} or ("x2" in names) != ("y2" in names):
        raise UserError("--columns must name time, x and y; and x2 only with y2.")
    table = Table.find(path, [re.sub(r"\[\d\]$", "", name) for name in names.values()])
    if answers.time_unit is None:
        raise NeedsAnswerError(path, "time_unit", f"the unit of {names['time']}: s, ms, us or ns")
    if answers.units is None:
        raise NeedsAnswerError(
            path, "units", "what x and y are in: pixels, or fraction of the screen"
        )
    eyes = tuple(
        Eye(names[f"x{n}"], names[f"y{n}"], names.get(f"valid{n}", ""))
        for n in ("", "2")
        if f"x{n}" in names
    )
    layout = Layout(
        "a mapped table",
        {names["time"]: answers.time_unit},
        eyes,
        stimulus=names.get("stimulus", ""),
        instance=names.get("instance", ""),
    )
    return layout, table


def _read_columns(table: Table, numbers: list[str], texts: list[str]) -> pandas.DataFrame:
    """Those that the table has, under the layout's names."""
    own = {wanted: name for wanted in numbers + texts if (name := _column(table, wanted))}
    places = {wanted: int(wanted[-2]) for wanted in own if re.search(r"\[\d\]$", wanted)}
    plain = {own[wanted] for wanted in numbers if wanted in own and wanted not in places}
    frame = table.read(sorted(plain), sorted(set(own.values()) - plain))
    columns = {}
    cells = {name: _numbers_in(table, frame[name]) for name in {own[w] for w in places}}
    for wanted, name in own.items():
        columns[wanted] = cells[name][:, places[wanted]] if wanted in places else frame[name]
    return pandas.DataFrame(columns, index=frame.index, copy=False)


def _numbers_in(table: Table, column: "pandas.Series[Any]") -> Array:
    """(rows, 10) from cells like "(0.1, nan)" or "1920 x 1080"."""
    codes, cells = pandas.factorize(column)
    text = "\n".join([*(f"0 {cell}" for cell in cells), "0"]).translate(CELL_PUNCTUATION)
    try:
        values = pandas.read_csv(
            io.StringIO(text), sep=r"\s+", names=range(5), index_col=False, dtype=float
        )
    except ValueError as error:
        raise UserError(
            f"{table.path}: {column.name} must hold numbers like (0.5, 0.5): {error}"
        ) from None
    rows: Array = values.reindex(columns=range(1, 11)).to_numpy()[
        codes
    ]  # an empty cell's -1 is the last
    return rows


def _is_one_of(column: "pandas.Series[Any]", values: tuple[str, ...]) -> Array:
    codes, cells = pandas.factorize(column)
    fits = [re.sub(r"[.,]0+$", "", str(cell)).lower() in values for cell in cells]
    found: Array = np.array([*fits, False])[codes]
    return found


def _sample_rows(data: pandas.DataFrame, layout: Layout, time: str, eyes: list[Eye]) -> Array:
    """Exports mix in rows for events and the mouse. Those have no validity."""
    keep = data[time].notna().to_numpy(copy=True)
    if validities := [eye.valid for eye in eyes if eye.valid in data]:
        keep &= data[validities].notna().any(axis=1).to_numpy()
    if layout.sample_rows[0] in data:
        keep &= _is_one_of(data[layout.sample_rows[0]], layout.sample_rows[1:])
    return keep


def _time_unit(path: Path, ticks: Array, possible: str) -> float:
    steps = np.diff(ticks[:10_000])
    step = steps[(steps >= 0) & (steps <= np.percentile(steps, 90))].sum() / max(
        1, 0.9 * len(steps)
    )
    for unit in possible.split("|"):
        if step > 0 and RATES[0] <= 1 / (step * SECONDS[unit]) <= RATES[1]:
            return SECONDS[unit]
    raise UserError(
        f"{path}: its samples are about {step:.3g} apart, which in {possible.replace('|', ' or ')} "
        f"is no rate from {RATES[0]} to {RATES[1]:,} Hz. Check the time column and --time-unit."
    )


def _points(data: pandas.DataFrame, eye: Eye, layout: Layout) -> Array:
    points = data[[eye.x, eye.y]].to_numpy(float, copy=True)
    lost = np.isnan(points).any(1) | (points == 0).all(1)  # many trackers write a loss as (0, 0)
    if eye.valid in data:
        lost |= ~_is_one_of(data[eye.valid], layout.valid_values)
    points[lost] = np.nan
    return points


def _first_values(data: pandas.DataFrame, names: tuple[str, ...]) -> tuple[float, ...] | None:
    if not names or not all(name in data for name in names):
        return None
    complete = data[list(names)].dropna()
    return tuple(complete.iloc[0].tolist()) if len(complete) else None


def _slope(pixels: Array, millimetres: Array) -> float | None:
    known = ~np.isnan(pixels + millimetres)
    if known.sum() < 2 or np.ptp(pixels[known]) < 20:
        return None
    return float(millimetres[known].std() / pixels[known].std())


def _trials(data: pandas.DataFrame, layout: Layout, times: Array) -> list[Trial]:
    """A new one starts wherever the stimulus changes or the clock starts again."""
    changes = np.diff(times) < 0
    for name in (layout.stimulus, layout.instance):
        if name in data:
            changes |= np.diff(pandas.factorize(data[name])[0]) != 0
    trials = []
    for start, stop in pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(times)]):
        first = data.iloc[start].dropna().to_dict()
        box = [float(first[name]) for name in layout.media if name in first]
        placement = (box[0], box[1], box[2], box[3]) if len(box) == 4 and min(box[2:]) > 0 else None
        instance = int(first[layout.instance]) if layout.instance in first else None
        trials.append(
            Trial(str(first.get(layout.stimulus, "")), slice(start, stop), placement, instance)
        )
    return trials
