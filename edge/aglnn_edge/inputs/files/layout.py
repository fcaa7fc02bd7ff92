"""Find the tables in a page: their headers, the lines above and below those, and their rows."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import Iterator, NamedTuple, Sequence

from aglnn_edge.channels.words import has_unit, is_unit, kinds_of, role_of, squash
from aglnn_edge.errors import InputError
from aglnn_edge.inputs.files.legend import Note, read_notes
from aglnn_edge.inputs.files.mapping import ColumnMap
from aglnn_edge.inputs.files.preamble import Preamble, read_preamble
from aglnn_edge.inputs.stamps import is_dated, looks_like_time
from aglnn_edge.wording.text import Say, listed, printable

MAX_PREAMBLE_LINES = 2000
MAX_COLUMNS = 1000
_MAX_LINE_BYTES = 100_000
_MAX_LINES_UNDER_HEADER = 12
_MAX_WRAPPED_NAMES = 100
_MAX_WRAPPED_LENGTH = _MAX_LINE_BYTES // 4  # keeps a joined header within what `csv` can split
_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?")
# A row whose cells are parted by spaces. It starts with a digit or has a clock. Then a space stands
# before a decimal number, or the row has no other separator.
_SPACED_ROW = re.compile(
    rb"(?m)^ *(?:\d[^,;|\t\n]{5,200}|[^,;|\t\n]{1,80}\d:\d\d[^,;|\t\n]{0,120})"
    rb" -?\d+(?:[.,]\d+ |\.\d+$|(?:,\d+)?$| [^,;|\t\n]{0,200}$)"
)
_NUMPY_COMMENT = re.compile(r"(?i)^# (?=timestamp *[,;|\t])")  # which NumPy puts before a header
_COLUMN_LINE = re.compile(
    r"[#*\s]*(?:series|channel|column|col|field)\W*\d+[\s:=,;]+([^\t,;]+)", re.IGNORECASE
)


class NoTableError(InputError):
    """A page holds no table of timed rows."""


class Line(NamedTuple):
    start: int
    end: int  # where the next line starts
    text: str


class Header(NamedTuple):
    line: Line
    delimiter: str
    names: tuple[str, ...]
    under: tuple[tuple[str, ...], ...]  # the rows between it and the data: units, formats
    data_start: int  # -1 if no timed row follows
    time_name: str  # empty if the times have a column with no known name
    known: int  # how many of its names are channels, or a long table's parameter and value
    untimed_rows: int = 0  # rows of numbers before `data_start`, written with no clock set

    @property
    def complete(self) -> bool:
        """Whether it names both a time and a channel."""
        return bool(self.time_name and self.known)

    @property
    def convincing(self) -> bool:
        """Whether it is surely a header: complete, or with our own name for the time."""
        return self.complete or squash(self.time_name) == "timestamp"

    @property
    def rank(self) -> tuple[bool, int, int]:
        return self.complete, self.known, len(self.names)


_NO_HEADER = Header(Line(0, 0, ""), "", names=(), under=(), data_start=-1, time_name="", known=0)


@dataclass
class Section:
    """The rows under one header, which may be repeated down the page."""

    header: Header
    preamble: Preamble
    notes: tuple[Note, ...]  # one for each column
    # Each run of rows, after the number of its first line.
    bodies: list[tuple[int, memoryview]] = field(default_factory=list)

    def inherit(self, earlier: Section) -> None:
        """Take the units and notes of an earlier header, where this one repeats only its names."""
        self.header = self.header._replace(under=self.header.under or earlier.header.under)
        if not any(map(any, self.notes)):
            self.notes = earlier.notes

    @property
    def units(self) -> list[str]:
        row = next((row for row in self.header.under if any(map(has_unit, row))), ())
        return padded(row, len(self.header.names))


def split_cells(text: str, delimiter: str) -> list[str]:
    row = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in row]


def padded(cells: Sequence[str], width: int) -> list[str]:
    return [*cells, *[""] * width][:width]


def find_sections(content: bytes, mapping: ColumnMap, say: Say) -> list[Section]:
    """Each table of a page. What a later header or preamble leaves unsaid stays as it was."""
    first = _first_header(content, mapping)
    headers = [first, *_later_headers(content, first, mapping)]
    preambles = [list(_top_lines(content, first.line.start))]
    preambles += [_lines_above(content, above, below) for above, below in zip(headers, headers[1:])]
    starts = [[*preamble, header.line][0].start for preamble, header in zip(preambles, headers)]
    sections: dict[object, Section] = {}
    last_under: dict[tuple[str, ...], Section] = {}  # by the header's names
    stated = Preamble()
    above: list[str] = []
    line_number = 1
    counted_to = 0
    for header, preamble, end in zip(headers, preambles, [*starts[1:], len(content)]):
        above += [line.text for line in preamble]
        if first.known and not header.known:  # a table of notes, inside the next one's preamble
            say(f"left out (a table with no known channel): {listed(header.names)}")
            continue
        stated = read_preamble(above, stated)
        notes = read_notes(header.names, above, partial(split_cells, delimiter=header.delimiter))
        new = Section(header, stated, notes)
        above = []
        new.inherit(last_under.get(header.names, new))
        last_under[header.names] = new
        section = sections.setdefault((header.names, new.header.under, stated, new.notes), new)
        line_number += content.count(b"\n", counted_to, header.data_start)
        counted_to = header.data_start
        section.bodies.append((line_number, memoryview(content)[header.data_start : end]))
    return list(sections.values())


def _first_header(content: bytes, mapping: ColumnMap) -> Header:
    """The line that best heads a table of timed rows. A preamble may hold smaller tables."""
    best = rowless = _NO_HEADER
    for line in _top_lines(content, len(content)):
        if best.convincing and line.start >= best.data_start:
            break
        line = _with_wrapped_names(content, line)
        for delimiter in sorted(set(_DELIMITERS).intersection(line.text), key=_DELIMITERS.index):
            header = _header_at(content, line, delimiter, mapping)
            if best.convincing and len(header.names) == len(best.names):  # its row of units
                continue
            if _is_under_legend(header, best):
                best = header._replace(known=max(header.known, best.known))
            elif header.data_start < 0:
                rowless = max(rowless, header, key=attrgetter("complete"))
            else:
                best = max(best, header, key=attrgetter("rank"))
    if not best.convincing:
        best = _header_in_preamble(content) or best
    if best is _NO_HEADER or (rowless.complete and not best.time_name):
        raise NoTableError(_why_no_table(content, rowless))
    return best


def _is_under_legend(header: Header, above: Header) -> bool:
    """Whether `header` is the true header, and `above` a legend that explains its names.

    A legend starts with a key such as "Variable", over the time column. The names under it may be
    codes, such as T1.
    """
    is_legend = role_of("".join(above.names[:1])) == "parameter" and not above.time_name
    starts_with_time = header.time_name in header.names[:1] and header.data_start >= 0
    return is_legend and starts_with_time and not any(map(is_unit, header.names))


def _why_no_table(content: bytes, rowless: Header) -> str:
    if _SPACED_ROW.search(content[-_MAX_LINE_BYTES:]):
        return (
            "its columns are aligned with spaces, which are not read; "
            "save it with commas, semicolons or tabs"
        )
    if not rowless.complete:
        return (
            "found no table: it needs a header with a time column and a channel, "
            "such as timestamp,ph,do, and rows under it; "
            'name unusual columns with --map "Header=timestamp" or --map "Header=ph"'
        )
    column = rowless.names.index(rowless.time_name)
    cell = next(filter(None, (padded(row, column + 1)[column] for row in rowless.under)), None)
    if cell is None:
        return "found a header, but it has no rows"
    return f"found a header, but {printable(cell)!r} in {rowless.time_name} is not a time"


def _header_in_preamble(content: bytes) -> Header | None:
    """A header for rows that have none, from lines above them such as "Column 2: pH"."""
    declared: list[str] = []
    for line in _top_lines(content, len(content)):
        if _COLUMN_LINE.match(line.text):
            declared += _COLUMN_LINE.findall(line.text)
        if not (declared and line.text.lstrip('"')[:1].isdigit()):
            continue
        delimiter = max(_DELIMITERS[::-1], key=line.text.count)
        row = split_cells(line.text, delimiter)
        undeclared = row[: len(row) - len(declared)]
        leading = ["time" if is_dated(cell) or ":" in cell else "" for cell in undeclared]
        # The list must cover every cell, or every cell after the time.
        if len(row) >= len(declared) and leading[-1:] != [""] and any(map(is_dated, row)):
            return Header(
                Line(line.start, line.start, ""),
                delimiter,
                names=(*leading, *map(str.strip, declared)),
                under=(),
                data_start=line.start,
                time_name="time",
                known=len(declared),
            )
    return None


def _with_wrapped_names(content: bytes, line: Line) -> Line:
    """The line joined with those that continue it. A spreadsheet's names often hold line breaks."""
    whole = line
    for more in islice(_lines(content, line.end, len(content)), _MAX_WRAPPED_NAMES):
        continues = _has_open_quote(whole) and '"' in more.text
        if not continues or len(whole.text) > _MAX_WRAPPED_LENGTH:
            break
        whole = Line(line.start, more.end, f"{whole.text} {more.text[:_MAX_WRAPPED_LENGTH]}")
    return line if _has_open_quote(whole) else whole


def _has_open_quote(line: Line) -> bool:
    return line.text.count('"') % 2 == 1


def _header_at(content: bytes, line: Line, delimiter: str, mapping: ColumnMap) -> Header:
    """The line read as a header, or `_NO_HEADER` if it cannot be one."""
    names = split_cells(_NUMPY_COMMENT.sub("", line.text), delimiter)
    if len(names) < 2 or names[0].startswith("# ") or any(map(is_dated, names[:MAX_COLUMNS])):
        return _NO_HEADER
    if len(names) > MAX_COLUMNS:
        raise InputError(
            f"a line has {len(names):,} cells; at most {MAX_COLUMNS:,} columns are read"
        )
    times = [index for index, name in enumerate(names) if is_time_name(name, mapping)]
    known = [index for index, name in enumerate(names) if _is_known(name, mapping)]
    if not times and not known:
        return _NO_HEADER
    time_name = names[times[0]] if times else ""
    header = _NO_HEADER._replace(
        line=line, delimiter=delimiter, names=tuple(names), time_name=time_name, known=len(known)
    )
    return _with_first_row(content, header, times, known)


def _with_first_row(content: bytes, header: Header, times: list[int], known: list[int]) -> Header:
    """The header with where its rows start, and the lines before them.

    `times` and `known` are its columns of times and of channels.
    """
    names = header.names
    delimiter = header.delimiter
    # Under a sure header, any number of rows may come from before the logger's clock was set.
    reaches_far = header.convincing and not any(map(_NUMBER.fullmatch, names))
    under: list[tuple[str, ...]] = []
    first_rows: list[tuple[str, ...]] = []
    lines = _lines(content, header.line.end, len(content))
    filled = (line for line in lines if line.text.strip(delimiter + ' "'))
    for number, below in enumerate(filled):
        row = split_cells(below.text, delimiter)
        cells = padded(row, len(names))
        timed = [names[index] for index in times if looks_like_time(cells[index])]
        if len(row) > 1 and (timed or any(map(is_dated, cells))):
            header = header._replace(time_name="".join(timed[:1]), untimed_rows=number - len(under))
            return header._replace(under=tuple(under), data_start=below.start)
        first_rows.append(tuple(row))
        del first_rows[_MAX_LINES_UNDER_HEADER:]
        has_values = len(row) >= len(names) - 1 and any(map(_NUMBER.fullmatch, row))
        if any(has_unit(cells[index]) for index in known) or not (reaches_far and has_values):
            under.append(tuple(row))
        if len(under) == _MAX_LINES_UNDER_HEADER:
            break
    return header._replace(under=tuple(first_rows))


def _is_known(name: str, mapping: ColumnMap) -> bool:
    meaning = mapping.interpret(name)
    is_channel = bool(meaning.likeliest and not meaning.kind)
    return is_channel or mapping.role(name) in ("parameter", "value")


def is_time_name(name: str, mapping: ColumnMap) -> bool:
    if role := mapping.role(name):
        return role == "time"
    return "time" in kinds_of(name) and not re.search(r"(?i)elapsed|fract", name)


def _later_headers(content: bytes, first: Header, mapping: ColumnMap) -> Iterator[Header]:
    """Headers further down, as in joined files. They name their time as the first does."""
    name = first.time_name or max(first.names, key=len)
    position = first.data_start
    while (found := content.find(name.encode(), position)) >= 0:
        line = next(_lines(content, content.rfind(b"\n", 0, found) + 1, len(content)))
        line = line._replace(text=line.text.lstrip("\ufeff"))
        header = _header_at(content, line, first.delimiter, mapping)
        position = line.end
        if header.data_start < 0 or name not in header.names:
            continue
        # A header with no rows must not take those of the next.
        if not any(name in row for row in header.under):
            position = header.data_start
            yield header


def _lines_above(content: bytes, previous: Header, header: Header) -> list[Line]:
    """The lines between the last row of one table and the header of the next."""
    first_line = next(_lines(content, previous.data_start, len(content)))
    first_row = split_cells(first_line.text, previous.delimiter)
    column = list(map(looks_like_time, first_row)).index(True)
    lines: list[Line] = []
    end = header.line.start
    while end > previous.data_start and len(lines) < MAX_PREAMBLE_LINES:
        line = next(_lines(content, content.rfind(b"\n", 0, end - 1) + 1, end))
        row = split_cells(line.text, previous.delimiter)
        if looks_like_time(padded(row, column + 1)[column]) and 2 * len(row) > len(first_row):
            break
        lines.append(line)
        end = line.start
    return lines[::-1]


def _top_lines(content: bytes, stop: int) -> Iterator[Line]:
    return islice(_lines(content, 0, stop), MAX_PREAMBLE_LINES)


def _lines(content: bytes, start: int, stop: int) -> Iterator[Line]:
    while start < stop:
        end = content.find(b"\n", start, stop) + 1 or stop
        text = content[start : min(end, start + _MAX_LINE_BYTES)].decode(errors="replace")
        yield Line(start, end, text.rstrip("\n"))
        start = end
