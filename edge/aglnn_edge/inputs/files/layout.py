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
_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?")
# A row in which a space parts two cells: it stands before a decimal number, or the row has no other separator.
_SPACED_ROW = re.compile(
    rb"(?m)^ *(?:\d[^,;|\t\n]{5,200}|[^,;|\t\n]{1,80}\d:\d\d[^,;|\t\n]{0,120})"  # a digit first, or a clock later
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
    untimed_rows: int = (
        0  # rows of numbers before `data_start`, from a logger whose clock was not yet set
    )

    @property
    def complete(self) -> bool:
        """Whether it names both a time and a channel."""
        return bool(self.time_name and self.known)

    @property
    def convincing(self) -> bool:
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
    bodies: list[tuple[int, memoryview]] = field(
        default_factory=list
    )  # each with its first line's number

    def inherit(self, earlier: Section) -> None:
        """Names may be repeated without the units and the notes that an earlier header had."""
        self.header = self.header._replace(under=self.header.under or earlier.header.under)
        if not any(map(any, self.notes)):
            self.notes = earlier.notes

    @property
    def units(self) -> list[str]:
        row = next((row for row in self.header.under if any(map(has_unit, row))), ())
        return padded(row, len(self.header.names))


def split_cells(text: str, delimiter: str) -> list[str]:
    return [
        cell.strip()
        for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    ]


def padded(cells: Sequence[str], width: int) -> list[str]:
    return [*cells, *[""] * width][:width]


def find_sections(content: bytes, mapping: ColumnMap, say: Say) -> list[Section]:
    """Each table of a page. What a repeated header or its preamble does not say again stays as it was."""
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
        if (
            first.known and not header.known
        ):  # a table of notes, in the middle of the next table's preamble
            say(f"left out (a table with no known channel): {listed(header.names)}")
            continue
        stated = read_preamble(above, stated)
        new = Section(
            header,
            stated,
            read_notes(header.names, above, partial(split_cells, delimiter=header.delimiter)),
        )
        above = []
        new.inherit(last_under.get(header.names, new))
        last_under[header.names] = new
        section = sections.setdefault((header.names, new.header.under, stated, new.notes), new)
        line_number += content.count(b"\n", counted_to, header.data_start)
        counted_to = header.data_start
        section.bodies.append((line_number, memoryview(content)[header.data_start : end]))
    return list(sections.values())


def _first_header(content: bytes, mapping: ColumnMap) -> Header:
    """The line that best heads a table of timed rows. A preamble may hold smaller tables of its own."""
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
    """Whether it names the time column, over which a row above has a key such as "Variable", and is no row of units.

    Its other names may be codes, such as T1, which only that row explains.
    """
    keyed = role_of("".join(above.names[:1])) == "parameter" and not above.time_name
    return (
        keyed
        and header.time_name in header.names[:1]
        and header.data_start >= 0
        and not any(map(is_unit, header.names))
    )


def _why_no_table(content: bytes, rowless: Header) -> str:
    if _SPACED_ROW.search(content[-_MAX_LINE_BYTES:]):
        return "its columns are aligned with spaces, which are not read; save it with commas, semicolons or tabs"
    if not rowless.complete:
        return (
            "found no table: it needs a header with a time column and a channel, such as timestamp,ph,do, "
            'and rows under it; name unusual columns with --map "Header=timestamp" or --map "Header=ph"'
        )
    column = rowless.names.index(rowless.time_name)
    cell = next(filter(None, (padded(row, column + 1)[column] for row in rowless.under)), None)
    problem = (
        "it has no rows"
        if cell is None
        else f"{printable(cell)!r} in {rowless.time_name} is not a time"
    )
    return f"found a header, but {problem}"


def _header_in_preamble(content: bytes) -> Header | None:
    """For rows with no header, whose columns are named above them in lines such as "Column 2: pH"."""
    declared: list[str] = []
    for line in _top_lines(content, len(content)):
        if _COLUMN_LINE.match(line.text):
            declared += _COLUMN_LINE.findall(line.text)
        if declared and line.text.lstrip('"')[:1].isdigit():
            delimiter = max(_DELIMITERS[::-1], key=line.text.count)
            row = split_cells(line.text, delimiter)
            unnamed = [
                "time" if is_dated(cell) or ":" in cell else ""
                for cell in row[: len(row) - len(declared)]
            ]
            # The list must cover every cell, or every cell after the time.
            if len(row) >= len(declared) and unnamed[-1:] != [""] and any(map(is_dated, row)):
                names = (*unnamed, *map(str.strip, declared))
                return Header(
                    Line(line.start, line.start, ""),
                    delimiter,
                    names,
                    (),
                    line.start,
                    "time",
                    len(declared),
                )
    return None


def _with_wrapped_names(content: bytes, line: Line) -> Line:
    """The line with those that continue it, since a spreadsheet's header often has a line break before each unit."""
    whole = line
    for more in islice(_lines(content, line.end, len(content)), _MAX_WRAPPED_NAMES):
        if (
            whole.text.count('"') % 2 == 0
            or '"' not in more.text
            or len(whole.text) > _MAX_LINE_BYTES // 4
        ):
            break
        whole = Line(line.start, more.end, f"{whole.text} {more.text[: _MAX_LINE_BYTES // 4]}")
    return line if whole.text.count('"') % 2 else whole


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
    header = Header(
        line, delimiter, tuple(names), (), -1, names[times[0]] if times else "", len(known)
    )
    return _with_first_row(content, header, times, known)


def _with_first_row(content: bytes, header: Header, times: list[int], known: list[int]) -> Header:
    """The header with where its rows start, and the lines before them. `times` and `known` are columns of it."""
    names = header.names
    delimiter = header.delimiter
    # Under a sure header, any number of rows may come from before the logger's clock was set.
    reaches_far = header.convincing and not any(map(_NUMBER.fullmatch, names))
    under: list[tuple[str, ...]] = []
    first_rows: list[tuple[str, ...]] = []
    filled = (
        below
        for below in _lines(content, header.line.end, len(content))
        if below.text.strip(delimiter + ' "')
    )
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
    return bool(meaning.likeliest and not meaning.kind) or mapping.role(name) in (
        "parameter",
        "value",
    )


def is_time_name(name: str, mapping: ColumnMap) -> bool:
    role = mapping.role(name)
    return role == "time" or (
        not role and "time" in kinds_of(name) and not re.search(r"(?i)elapsed|fract", name)
    )


def _later_headers(content: bytes, first: Header, mapping: ColumnMap) -> Iterator[Header]:
    """Headers further down, as in files joined end to end. They name their time column as the first does."""
    name = first.time_name or max(first.names, key=len)
    position = first.data_start
    while (found := content.find(name.encode(), position)) >= 0:
        line = next(_lines(content, content.rfind(b"\n", 0, found) + 1, len(content)))
        header = _header_at(
            content, line._replace(text=line.text.lstrip("\ufeff")), first.delimiter, mapping
        )
        position = line.end
        if header.data_start < 0 or name not in header.names:
            continue
        if not any(
            name in row for row in header.under
        ):  # a header with no rows must not take those of the next
            position = header.data_start
            yield header


def _lines_above(content: bytes, previous: Header, header: Header) -> list[Line]:
    """The lines between the last row of one table and the header of the next."""
    first_row = split_cells(
        next(_lines(content, previous.data_start, len(content))).text, previous.delimiter
    )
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
