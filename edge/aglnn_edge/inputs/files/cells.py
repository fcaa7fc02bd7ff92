"""Delimited lines cut into columns of cells.

Cells repeat, so a column keeps the different ones and each row's place among them. Later work is
then done once for each different cell. pandas could do this too, but importing it takes several
times as long as reading a station's year.
"""

from __future__ import annotations

import csv
import io
import re
from collections import defaultdict
from itertools import chain, count, islice, repeat, zip_longest
from typing import Hashable, Iterable, List, NamedTuple, Sequence, Tuple, TypeVar

import numpy as np

from aglnn_edge.inputs.numbers import NO_VALUE

T = TypeVar("T", bound=Hashable)
# The different cells of a column, and each row's place among them.
Cells = Tuple[List[str], np.ndarray]

_BLOCK_ROWS = 4096  # only this many rows are held as Python strings at a time
_NO_VALUE = frozenset(NO_VALUE)
# float() alone would also take 1_000, any spelling of NaN, and the digits of other scripts.
_NOT_IN_A_NUMBER = re.compile(r"[^-+\d.e\sinfty]", re.IGNORECASE | re.ASCII)
_NOT_IN_A_WHOLE_NUMBER = re.compile(r"[^-+\d\s]|\d{20}")  # a longer one counts as a float


def factorize(values: Iterable[T]) -> tuple[list[T], np.ndarray]:
    """The different values in order of first appearance, and each value's place among them."""
    places: dict[T, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, values), np.intp)
    return list(places), codes


def plain_numbers(cells: Sequence[str]) -> np.ndarray | None:
    """The cells as floats, with NaN for an empty one. None if any is not a plain number."""
    if _NOT_IN_A_NUMBER.search("".join(cells)):
        return None
    try:
        return np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return None


class Column(NamedTuple):
    """The cells of a column. One that recurs in several blocks of rows is listed for each."""

    joined: str  # the cells, a line each: a list of them would take ten times the room
    codes: np.ndarray  # each row's place among the cells
    numbers: np.ndarray | None = None  # the cells' values, if each is a plain number or empty

    @property
    def cells(self) -> list[str]:
        return self.joined.split("\n")

    def with_numbers(self, decimal: str) -> Column:
        """The column as one of measurements: a word for "no value" becomes an empty cell."""
        joined = "\n".join(["" if cell in _NO_VALUE else cell for cell in self.cells])
        with_points = joined.replace(decimal, ".")
        has_other_mark = decimal != "." and "." in joined
        numbers = None if has_other_mark else plain_numbers(with_points.split("\n"))
        if numbers is None:
            return Column(joined, self.codes)
        if not _NOT_IN_A_WHOLE_NUMBER.search(joined):
            numbers += 0.0  # whole numbers have no -0
        return Column(with_points, self.codes, numbers)

    def texts(self) -> np.ndarray:
        """Each row's cell."""
        return np.array(self.cells, object)[self.codes]

    def distinct(self) -> Cells:
        """The different cells, in order of first appearance. The empty one is last, at -1."""
        used, first_rows = np.unique(self.codes, return_index=True)
        spelt = self._spelt_alike()
        in_order = (spelt[code] for code in used[np.argsort(first_rows)].tolist())
        cells = list(dict.fromkeys(filter(None, in_order)))
        places = dict(zip(cells, count()))
        place_of_code = np.array([places.get(cell, -1) for cell in spelt], np.intp)
        return [*cells, ""], place_of_code[self.codes]

    def _spelt_alike(self) -> list[str]:
        """The cells, with one spelling for each number: 0.50 is 0.5, and 007 is 7."""
        cells = self.cells
        if self.numbers is None:
            return cells
        if np.isfinite(self.numbers).all() and not _NOT_IN_A_WHOLE_NUMBER.search(self.joined):
            return [str(int(cell)) for cell in cells]
        return [cell and str(number) for cell, number in zip(cells, self.numbers.tolist())]


def split_columns(body: bytes, line_count: int, delimiter: str, width: int) -> list[Column] | None:
    """Cut the lines into `width` columns. A short row is filled up with empty cells.

    None if some line is not one row of at most that many cells, as after a stray quote.
    """
    lines = io.TextIOWrapper(io.BytesIO(body), "utf-8-sig", errors="replace", newline="\n")
    # A quote that is still open at the end swallows the added line, and so is noticed too.
    rows = csv.reader(chain(lines, ["\n"]), delimiter=delimiter, skipinitialspace=True)
    builders = [_ColumnBuilder() for _ in range(width)]
    try:
        for start in range(0, line_count, _BLOCK_ROWS):
            size = min(_BLOCK_ROWS, line_count - start)
            block = list(islice(rows, size))
            if rows.line_num != start + size or max(map(len, block)) > width:
                return None
            by_column = chain(zip_longest(*block, fillvalue=""), repeat([""] * size))
            for builder, cells in zip(builders, by_column):
                builder.add(cells)
    except csv.Error:
        return None
    return [builder.build() for builder in builders]


class _ColumnBuilder:
    def __init__(self) -> None:
        self._joined: list[str] = []
        self._codes = [np.empty(0, np.int32)]
        self._cell_count = 0

    def add(self, block: Iterable[str]) -> None:
        cells, codes = factorize(block)
        self._joined.append("\n".join(cells))
        self._codes.append(codes.astype(np.int32) + self._cell_count)
        self._cell_count += len(cells)

    def build(self) -> Column:
        return Column("\n".join(self._joined), np.concatenate(self._codes))
