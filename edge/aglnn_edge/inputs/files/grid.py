"""A section's rows as columns of cells, with its damaged lines mended or left out."""

from __future__ import annotations

import csv
import io
import re
from functools import partial
from typing import Callable, Collection

import numpy as np

from aglnn_edge.errors import InputError
from aglnn_edge.inputs.files.cells import Cells, Column, factorize, split_columns
from aglnn_edge.inputs.files.layout import Section, padded, split_cells
from aglnn_edge.inputs.numbers import decimal_mark, is_limit, parse_number, split_unit
from aglnn_edge.inputs.stamps import is_dated
from aglnn_edge.wording.text import Say, plural, printable

_SAMPLE_BYTES = 20_000
_SAMPLE_ROWS = 50
_ROWS_THAT_SET_A_HABIT = 10
_MAX_NOTE_LINES = 20  # over which a quoted note may run
_USUAL_DECIMAL = {";": ","}  # by delimiter, where no cell shows the mark


def sample_rows(section: Section) -> list[list[str]]:
    """The first rows, each as wide as the header."""
    width = len(section.header.names)
    _, body = section.bodies[0]
    lines = bytes(body[:_SAMPLE_BYTES]).decode(errors="replace").split("\n")[:_SAMPLE_ROWS]
    return [padded(split_cells(line, section.header.delimiter), width) for line in lines]


def group_rows(*keys: np.ndarray) -> list[np.ndarray]:
    """The rows that share all their keys, each group in its written order."""
    order = np.lexsort(keys[::-1])
    changes = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    return np.split(order, np.flatnonzero(changes) + 1) if len(order) else []


class Grid:
    """The cells of one table, by column."""

    def __init__(self, section: Section, texts: Collection[int], say: Say, *, sheet: bool) -> None:
        """Columns in `texts` stay text. The others are numbers, where every cell is one."""
        self._names = section.header.names
        self._width = len(self._names)
        self._delimiter = section.header.delimiter
        self._decimal = "." if sheet else _sampled_decimal_mark(section, texts)
        self.lines = _line_numbers(section)  # each row's line in the file

        body = b"".join(body for _, body in section.bodies)
        if self._is_cut_off(body):
            say(f"line {self.lines[-1]:,} is cut off, and was left out")
            body = body[: body.rfind(b"\n") + 1]
            self.lines = self.lines[:-1]
        decimal = "," if self._decimal == "," and self._delimiter != "," else "."
        self._columns = [
            column if index in texts else column.with_numbers(decimal)
            for index, column in enumerate(self._split(body))
        ]
        self._drop_overlong_rows(say)

    def __len__(self) -> int:
        return len(self.lines)

    def keep(self, rows: np.ndarray) -> None:
        """Drop the rows that the mask does not have."""
        if not rows.all():
            self._columns = [column._replace(codes=column.codes[rows]) for column in self._columns]
            self.lines = self.lines[rows]

    def filled(self, rows: np.ndarray) -> np.ndarray:
        """Those of the rows that are not blank."""
        if not len(rows):
            return rows
        return rows[np.any([column.texts()[rows] != "" for column in self._columns], axis=0)]

    def texts(self, column: int) -> np.ndarray:
        """Each row's cell."""
        return self._columns[column].texts()

    def distinct(self, column: int) -> Cells:
        """The column's different cells, stripped. An empty cell is the last, with the code -1."""
        cells, codes = self._columns[column].distinct()
        return [cell.strip() for cell in cells], codes

    def where(self, column: int, test: Callable[[str], object]) -> np.ndarray:
        """A mask of the rows whose cell passes the test."""
        cells, codes = self.distinct(column)
        return np.array([bool(test(cell)) for cell in cells])[codes]

    def is_numeric(self, column: int) -> bool:
        """Whether it holds plain numbers, and nothing else."""
        _, codes, numbers = self._columns[column]
        return numbers is not None and not np.isnan(numbers[codes]).all()

    def units(self, column: int) -> Cells:
        """The units behind the column's numbers, as in "16.4 °C". A cell with none has ""."""
        if self._columns[column].numbers is not None:
            return [""], np.zeros(len(self), np.intp)
        cells, codes = self.distinct(column)
        units, unit_of_cell = factorize(split_unit(cell)[1] for cell in cells)
        return units, unit_of_cell[codes]

    def numbers(self, column: int, say: Say) -> np.ndarray:
        """The column as floats, without their units, and with NaN for whatever is no number."""
        _, codes, numbers = self._columns[column]
        values = self._parse_numbers(column, say) if numbers is None else numbers[codes]
        return np.where(np.isinf(values), np.nan, values)

    def _parse_numbers(self, column: int, say: Say) -> np.ndarray:
        """The numbers in a column that also has text. Says which cells were not plain."""
        name = printable(self._names[column])
        cells, codes = self._columns[column].distinct()
        texts = [split_unit(cell)[0] for cell in cells]
        decimal = self._decimal or decimal_mark(texts) or _USUAL_DECIMAL.get(self._delimiter)
        try:
            numbers = [parse_number(text, decimal) for text in texts]
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        unreadable = np.array([number is None for number in numbers])
        limits = np.array(list(map(is_limit, texts))) & ~unreadable
        outcomes = {"not a number, and taken as missing": unreadable, "taken as that limit": limits}
        for outcome, cases in outcomes.items():
            rows = np.flatnonzero(cases[codes])
            if len(rows):
                first = f"{printable(texts[codes[rows[0]]], 30)!r} on line {self.lines[rows[0]]:,}"
                say(f"{name}: {first} is {outcome}{_and_more(len(rows) - 1)}")
        return np.array(numbers, dtype=float)[codes]

    def _split(self, body: bytes) -> list[Column]:
        """The columns, with a spare one that catches rows which are too long."""
        split = partial(
            split_columns, line_count=len(self), delimiter=self._delimiter, width=self._width + 1
        )
        columns = split(body) or split(self._mended(body))
        if not columns:
            raise InputError(f"the rows from line {self.lines[0]:,} on cannot be split into cells")
        return columns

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
        for end in range(start + 1, min(start + _MAX_NOTE_LINES, len(lines))):
            if any(map(is_dated, split_cells(lines[end][:1000], self._delimiter))):
                break
            if lines[end].count('"') % 2:
                whole = " ".join(lines[start : end + 1])
                lines[start + 1 : end + 1] = [""] * (end - start)
                return whole
        return lines[start].replace('"', "")

    def _is_cut_off(self, body: bytes) -> bool:
        """Whether the last line has no line end, and holds less than the lines before it."""
        *lines, last = body[-_SAMPLE_BYTES:].decode(errors="replace").split("\n")
        if not re.search(r"\d", last[:40]):  # it has ended, or does not start as a row does
            return False
        if len(body) > _SAMPLE_BYTES:
            del lines[:1]  # the sample starts in the middle of it
        rows = [split_cells(line, self._delimiter) for line in lines if line.strip()]
        cells = split_cells(last, self._delimiter)
        if not rows:
            return False
        if last.count('"') % 2 or len(cells) < min(map(len, rows[-_ROWS_THAT_SET_A_HABIT:])):
            return True
        # An instrument writes a fixed number of decimals, so fewer show a cut. A clean file's vary.
        habit = {_decimals(row[-1]) for row in rows}
        if len(rows) < _ROWS_THAT_SET_A_HABIT or len(habit) > 1 or "timestamp" in self._names:
            return False
        return bool(cells[-1]) and _decimals(cells[-1]) < habit.pop()

    def _drop_overlong_rows(self, say: Say) -> None:
        overlong = self.where(self._width, bool)
        if not overlong.any():
            return
        problem = f"line {self.lines[overlong][0]:,} has more cells than the header"
        if overlong.mean() > 0.5:
            raise InputError(
                f"{problem}, as most do; look for a missing column name or unquoted decimal commas"
            )
        say(f"{problem}; {plural(overlong.sum(), 'such row')} left out")
        self.keep(~overlong)


def _sampled_decimal_mark(section: Section, texts: Collection[int]) -> str | None:
    """The decimal mark that the first rows show, outside the columns of text."""
    rows = sample_rows(section)
    return decimal_mark(cell for row in rows for at, cell in enumerate(row) if at not in texts)


def _line_numbers(section: Section) -> np.ndarray:
    numbers = []
    for first, body in section.bodies:
        has_open_line = body[-1:] not in (b"", b"\n")
        numbers.append(first + np.arange(bytes(body).count(b"\n") + has_open_line))
    return np.concatenate(numbers)


def _and_more(count: int) -> str:
    if not count:
        return ""
    return ", as is 1 more" if count == 1 else f", as are {count:,} more"


def _decimals(cell: str) -> int:
    fraction = cell.replace(",", ".").partition(".")[2]
    return len(fraction) if fraction.isdigit() else 0
