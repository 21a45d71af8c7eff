"""Text tables as people save them: any separator or header case, titles, decimal commas."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

import numpy as np

from evalbench.errors import UserError, some

if TYPE_CHECKING:
    from pandas import Categorical, DataFrame, Series

SEPARATORS = ",\t;|"
HEADER_LINES = 100  # how far down a header is looked for
MISSING = ["", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", ".", "-"]


def simplified(name: str) -> str:
    """A column's name without case, spacing or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    header_line: int  # counted from 0
    names: list[str]

    @classmethod
    def candidates(cls, path: Path) -> Iterator["Table"]:
        """Every reading of one of the first lines as a header."""
        if not path.is_file():
            raise UserError(f"{path} is not a file.")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = list(islice(iter(lambda: file.readline(100_000), ""), HEADER_LINES))
        if lines and "\0" in lines[0]:
            raise UserError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.")
        for number, line in enumerate(lines):
            for separator in SEPARATORS:
                if separator in line:
                    names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                    yield cls(path, separator, number, [name.strip() for name in names])

    @classmethod
    def find(cls, path: Path, columns: Sequence[str]) -> "Table":
        """The table whose header has `columns`."""
        best = max(cls.candidates(path), key=lambda t: sum(map(t.has, columns)), default=None)
        if absent := [name for name in columns if not (best and best.has(name))]:
            found = f" Its header seems to be: {some(best.names, 12)}." if best else ""
            raise UserError(f"{path} has no column {some(absent, 6)}.{found}")
        assert best
        return best

    def has(self, name: str) -> bool:
        return simplified(name) in map(simplified, self.names)

    def read(
        self, numbers: Sequence[str], texts: Sequence[str] = (), complete: bool = False
    ) -> "DataFrame":
        """The columns under the names asked for, indexed by line. Empty rows are dropped."""
        import pandas

        places = {f"c{self._place(name)}": name for name in (*numbers, *texts)}
        text_places = [f"c{self._place(name)}" for name in texts]

        def parse(decimal: str, rows: int | None = None) -> "DataFrame":
            with warnings.catch_warnings(action="ignore", category=pandas.errors.DtypeWarning):
                return pandas.read_csv(
                    self.path,
                    sep=self.separator,
                    skiprows=self.header_line,
                    header=0,
                    names=[f"c{place}" for place in range(len(self.names))],
                    usecols=list(places),
                    index_col=False,
                    dtype=dict.fromkeys(text_places, object),
                    decimal=decimal,
                    nrows=rows,
                    na_values={
                        place: [""] if place in text_places else MISSING for place in places
                    },
                    keep_default_na=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    encoding="utf-8-sig",
                    encoding_errors="replace",
                ).rename(columns=places)

        try:
            head = parse(".", 2000)[list(numbers)]
            commas = self._has_decimal_commas(head)
            frame = parse("," if commas and self.separator != "," else ".")
        except ValueError as error:
            raise UserError(f"{self.path} cannot be read as a table: {error}") from None
        frame.index += self.header_line + 2
        for name in texts:
            frame[name] = _tidied(frame[name])
        for name in numbers:
            frame[name] = self.as_numbers(frame[name], commas)
        frame = frame.dropna(how="all")
        if frame.empty:
            raise UserError(f"{self.path} has a header but no rows.")
        if complete and (holes := frame.isna()).any(axis=None):
            row, column = divmod(int(holes.to_numpy().argmax()), holes.shape[1])
            raise UserError(
                f"{self.path}, line {frame.index[row]}: {frame.columns[column]} is empty."
            )
        return frame

    def as_numbers(self, column: "Series", decimal_commas: bool = False) -> "Series":
        import pandas

        values = column
        if column.dtype.kind not in "iufb":
            text = column.astype("string").str.strip().str.replace("\N{MINUS SIGN}", "-")
            text = text.str.replace(",", ".") if decimal_commas else text
            values = pandas.to_numeric(text, errors="coerce")
            if (bad := values.isna() & text.notna() & ~text.isin(MISSING)).any():
                line = int(column.index[bad][0])
                raise UserError(
                    f"{self.path}, line {line}: {column.name} is {column[line]!r:.40}, "
                    "which is not a plain number. Correct or remove it."
                )
        return values.astype(float).replace([np.inf, -np.inf], np.nan)

    def _place(self, name: str) -> int:
        places = [i for i, own in enumerate(self.names) if simplified(own) == simplified(name)]
        if len(places) != 1:
            raise UserError(f"{self.path} has {len(places)} columns named {name}; it needs one.")
        return places[0]

    def _has_decimal_commas(self, head: "DataFrame") -> bool:
        cells = head.astype("string").melt()["value"].dropna()
        commas = cells[cells.str.contains(",")]
        points = cells[cells.str.contains(r"\.\d*[1-9]")]
        if len(commas) and len(points):
            raise UserError(
                f"{self.path} has numbers like {commas.iloc[0]} and like {points.iloc[0]}, so a "
                "comma could mark decimals or thousands. Save it without thousands separators."
            )
        return len(commas) > 0


def _tidied(column: "Series") -> "Categorical":
    """Texts that differ only in spacing or letter case become the first of them."""
    import pandas

    (codes, cells), spellings = pandas.factorize(column), dict[str, str]()
    spaced = (" ".join(cell.split()) for cell in cells)
    tidy = [spellings.setdefault(text.casefold(), text) or None for text in spaced]
    merged, texts = pandas.factorize(np.array([*tidy, None]))
    return pandas.Categorical.from_codes(merged[codes], pandas.Index(texts))


def read_names(path: Path) -> list[str]:
    """The stems in a list of ids or paths, one a line."""
    try:
        lines: Iterable[str] = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, ValueError) as error:
        raise UserError(f"{path} cannot be read as UTF-8 text: {error}") from None
    # A Windows path splits on either kind of slash.
    names = [PureWindowsPath(text).stem for line in lines if (text := line.strip().strip('"'))]
    if not names:
        raise UserError(f"{path} is empty. List one image a line.")
    return names
