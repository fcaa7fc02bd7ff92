"""A section's rows as columns of cells."""

from __future__ import annotations

import csv
import io
import re
import warnings
from typing import Callable, Collection, List, Tuple

import numpy as np
import pandas as pd
from packaging.version import Version

from aglnn_edge.errors import InputError
from aglnn_edge.inputs.files.layout import Section, padded, split_cells
from aglnn_edge.inputs.numbers import NO_VALUE, decimal_mark, is_limit, parse_number, split_unit
from aglnn_edge.inputs.stamps import is_dated
from aglnn_edge.wording.text import Say, plural, printable

Cells = Tuple[
    List[str], np.ndarray
]  # the different cells of a column, and each row's place among them

_SAMPLE_BYTES = 20_000
_ROWS_THAT_SET_A_HABIT = 10
_USUAL_DECIMAL = {";": ","}  # by delimiter, where no cell shows the mark
# So that a file gives the very floats that JSON would. From 3.1, pandas always does.
_EXACT_FLOATS = (
    {"float_precision": "round_trip"} if Version(pd.__version__) < Version("3.1") else {}
)


def sample_rows(section: Section) -> list[list[str]]:
    """The first rows, each as wide as the header."""
    width = len(section.header.names)
    lines = bytes(section.bodies[0][1][:_SAMPLE_BYTES]).decode(errors="replace").split("\n")[:50]
    return [padded(split_cells(line, section.header.delimiter), width) for line in lines]


def group_rows(*keys: np.ndarray) -> list[np.ndarray]:
    """The rows that share all their keys, each group in its written order."""
    order = np.lexsort(keys[::-1])
    changes = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    return np.split(order, np.flatnonzero(changes) + 1) if len(order) else []


class Grid:
    def __init__(self, section: Section, texts: Collection[int], say: Say, *, sheet: bool) -> None:
        """Columns in `texts` stay text. The others are parsed as numbers where every cell is one."""
        self._names = section.header.names
        self._width = len(self._names)
        self._delimiter = section.header.delimiter
        self._texts = texts
        self._say = say
        cells = (
            cell
            for row in sample_rows(section)
            for index, cell in enumerate(row)
            if index not in texts
        )
        self._decimal = "." if sheet else decimal_mark(cells)

        body = b"".join(body for _, body in section.bodies)
        counts = [
            bytes(body).count(b"\n") + (body[-1:] not in (b"", b"\n")) for _, body in section.bodies
        ]
        lines = np.concatenate(
            [first + np.arange(count) for (first, _), count in zip(section.bodies, counts)]
        )
        if self._is_cut_off(body):
            say(f"line {lines[-1]:,} is cut off, and was left out")
            body, lines = body[: body.rfind(b"\n") + 1], lines[:-1]
        self.lines = lines  # each row's line in the file
        self._frame = self._parse(body)
        if len(self._frame) != len(lines):
            self._frame = self._parse(self._mended(body))
        if len(self._frame) != len(lines):
            raise InputError(f"the rows from line {lines[0]:,} on cannot be split into cells")
        self._drop_overlong_rows()

    def __len__(self) -> int:
        return len(self.lines)

    def keep(self, rows: np.ndarray) -> None:
        if not rows.all():
            self._frame, self.lines = self._frame[rows], self.lines[rows]

    def filled(self, rows: np.ndarray) -> np.ndarray:
        """Those of the rows that are not blank."""
        return rows[self._frame.iloc[rows].notna().any(axis=1).to_numpy()]

    def texts(self, column: int) -> np.ndarray:
        return self._frame[column].to_numpy(dtype=object, na_value="")

    def distinct(self, column: int) -> Cells:
        codes, cells = pd.factorize(self._frame[column])
        return [*(str(cell).strip() for cell in cells), ""], codes  # an empty cell has the code -1

    def where(self, column: int, test: Callable[[str], object]) -> np.ndarray:
        cells, codes = self.distinct(column)
        return np.array([bool(test(cell)) for cell in cells])[codes]

    def is_numeric(self, column: int) -> bool:
        return self._frame[column].dtype.kind in "iuf" and bool(self._frame[column].notna().any())

    def units(self, column: int) -> Cells:
        """The units that stand behind the column's numbers, as in "16.4 °C". A cell with none has ""."""
        if self._frame[column].dtype.kind in "iuf":
            return [""], np.zeros(len(self), np.intp)
        cells, codes = self.distinct(column)
        unit_of_cell, units = pd.factorize(
            np.array([split_unit(cell)[1] for cell in cells], object)
        )
        return list(units), unit_of_cell[codes]

    def numbers(self, column: int, say: Say) -> np.ndarray:
        """The column as floats, without their units, and with NaN for whatever is no number."""
        series = self._frame[column]
        values = (
            series.to_numpy() if series.dtype.kind in "iuf" else self._parse_numbers(column, say)
        )
        return np.where(np.isinf(values), np.nan, values)

    def _parse_numbers(self, column: int, say: Say) -> np.ndarray:
        """For a column with some text in it. pandas reads in blocks, so it may have parsed some cells already."""
        name = printable(self._names[column])
        codes, distinct = pd.factorize(self._frame[column])
        cells = [*distinct, ""]
        texts = [split_unit(str(cell))[0] for cell in cells]
        decimal = self._decimal or decimal_mark(texts) or _USUAL_DECIMAL.get(self._delimiter)
        try:
            numbers = [
                cell if type(cell) is float else parse_number(text, decimal)
                for cell, text in zip(cells, texts)
            ]
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        unreadable = np.array([number is None for number in numbers])
        limits = np.array(list(map(is_limit, texts))) & ~unreadable
        for cases, outcome in (
            (unreadable, "not a number, and taken as missing"),
            (limits, "taken as that limit"),
        ):
            rows = np.flatnonzero(cases[codes])
            if len(rows):
                first = f"{printable(texts[codes[rows[0]]], 30)!r} on line {self.lines[rows[0]]:,}"
                more = {1: "", 2: ", as is 1 more"}.get(
                    len(rows), f", as are {len(rows) - 1:,} more"
                )
                say(f"{name}: {first} is {outcome}{more}")
        return np.array(numbers, dtype=float)[codes]

    def _parse(self, body: bytes) -> pd.DataFrame:
        """One row for each line, with one spare column to catch rows that are too long. Empty if a line is odd."""
        columns = range(self._width + 1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            try:
                return pd.read_csv(
                    io.BytesIO(body),
                    sep=self._delimiter,
                    decimal="," if self._decimal == "," != self._delimiter else ".",
                    names=columns,
                    index_col=False,
                    dtype=dict.fromkeys(self._texts, object),
                    na_values={
                        column: [""] if column in self._texts else NO_VALUE for column in columns
                    },
                    keep_default_na=False,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    **_EXACT_FLOATS,
                )
            except (ValueError, OverflowError, pd.errors.ParserWarning):
                return pd.DataFrame(columns=columns)

    def _mended(self, body: bytes) -> bytes:
        """The same lines, each as a whole row. A stray quote must not swallow the rows after it."""
        lines = [line.rstrip("\n") for line in io.StringIO(body.decode(errors="replace"))]
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self._delimiter, lineterminator="\n")
        for index, line in enumerate(lines):
            if line.count('"') % 2:
                line = self._with_rest_of_cell(lines, index)
            row = split_cells(line[: csv.field_size_limit()], self._delimiter) + [""] * self._width
            writer.writerow([*row[: self._width], "x" if any(row[self._width :]) else ""])
        return text.getvalue().encode()

    def _with_rest_of_cell(self, lines: list[str], start: int) -> str:
        """Take in the lines that continue a quoted note, and blank them."""
        for end in range(start + 1, min(start + 20, len(lines))):
            if any(map(is_dated, split_cells(lines[end][:1000], self._delimiter))):
                break
            if lines[end].count('"') % 2:
                whole = " ".join(lines[start : end + 1])
                lines[start + 1 : end + 1] = [""] * (end - start)
                return whole
        return lines[start].replace('"', "")

    def _is_cut_off(self, body: bytes) -> bool:
        """Whether the last line has no line end and stops short of what the lines before it hold."""
        *lines, last = body[-_SAMPLE_BYTES:].decode(errors="replace").split("\n")
        rows = [
            split_cells(line, self._delimiter)
            for line in lines[len(body) > _SAMPLE_BYTES :]
            if line.strip()
        ]
        cells = split_cells(last, self._delimiter)
        if not rows or not re.search(r"\d", last[:40]):
            return False
        if last.count('"') % 2 or len(cells) < min(map(len, rows[-_ROWS_THAT_SET_A_HABIT:])):
            return True
        # Instruments write a fixed number of decimals. People and Python do not, so a clean file gives no such sign.
        habit = {_decimals(row[-1]) for row in rows}
        fixed = (
            len(rows) >= _ROWS_THAT_SET_A_HABIT
            and len(habit) == 1
            and "timestamp" not in self._names
        )
        return fixed and bool(cells[-1]) and _decimals(cells[-1]) < habit.pop()

    def _drop_overlong_rows(self) -> None:
        overlong = self.where(self._width, bool)
        if not overlong.any():
            return
        problem = f"line {self.lines[overlong][0]:,} has more cells than the header"
        if overlong.mean() > 0.5:
            raise InputError(
                f"{problem}, as most do; look for a missing column name or unquoted decimal commas"
            )
        self._say(f"{problem}; {plural(overlong.sum(), 'such row')} left out")
        self.keep(~overlong)


def _decimals(cell: str) -> int:
    fraction = cell.replace(",", ".").partition(".")[2]
    return len(fraction) if fraction.isdigit() else 0
