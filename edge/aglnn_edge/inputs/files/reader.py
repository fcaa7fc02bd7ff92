"""Read several files into one series for each station, and say what was understood."""

from __future__ import annotations

import os
import re
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Iterator, NamedTuple, Sequence

import numpy as np

from aglnn_edge.errors import InputError
from aglnn_edge.inputs.files.layout import NoTableError, Section, find_sections
from aglnn_edge.inputs.files.mapping import ColumnMap
from aglnn_edge.inputs.files.measurements import describe_left_out
from aglnn_edge.inputs.files.merge import merge, sort_into_stations
from aglnn_edge.inputs.files.pages import Page, read_pages
from aglnn_edge.inputs.files.preamble import Preamble, read_preamble
from aglnn_edge.inputs.files.table import FileTable
from aglnn_edge.inputs.files.timestamps import TimeColumn
from aglnn_edge.inputs.options import ReadOptions
from aglnn_edge.readings import DEFAULT_STATION, Readings
from aglnn_edge.times import find_zone, format_duration, format_time
from aglnn_edge.wording.text import MAX_LISTED, Say, listed, plural, printable

if TYPE_CHECKING:
    import pandas as pd

_DETAILS_BYTES = 20_000  # how much of a sheet of notes is searched for units


class ReadResult(NamedTuple):
    stations: list[Readings]  # each sorted by time, with no time repeated
    notices: list[str]  # what was understood, in lines for a person
    assumed_zones: tuple[str, ...] = ()  # those taken for times that stated none

    @property
    def zone_assumed(self) -> bool:
        return bool(self.assumed_zones)


def read_files(
    paths: Sequence[Path], options: ReadOptions | None = None, *, keep_sentinels: bool = True
) -> ReadResult:
    """Every station's readings in the files.

    A sentinel such as -9999 is missing in an export. In a clean file it stays, so that the
    detector can report it as it does live, unless `keep_sentinels` is off.
    """
    options = options or ReadOptions()
    read = partial(_read, list(map(Path, paths)), read_pages, keep_sentinels=keep_sentinels)
    first = read(options)
    if options.timezone or not first.assumed_zones:
        return first
    # Only a first reading shows which stations there are, and so which zones are needed.
    zones = sorted({options.zone_of(readings.station) for readings in first.stations})
    results = {
        zone: first if zone == "UTC" else read(options._replace(timezone=zone)) for zone in zones
    }
    if len(zones) == 1:
        return results[zones[0]]
    stations = []
    notices = []
    for zone, result in results.items():
        stations += [each for each in result.stations if options.zone_of(each.station) == zone]
        notices += [f"for the stations in {zone}:", *result.notices]
    return ReadResult(stations, notices, tuple(zones))


def read_frame(frame: pd.DataFrame, options: ReadOptions | None = None) -> ReadResult:
    """Every station's readings in a DataFrame, read as its CSV would be.

    The times are a column, or the index.
    """
    import pandas as pd

    if isinstance(frame.index, pd.DatetimeIndex):
        if "timestamp" not in frame.columns:
            frame = frame.rename_axis("timestamp").reset_index()
    elif any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    page = Page(frame.to_csv(index=False, lineterminator="\n").encode(errors="replace"))
    options = options or ReadOptions()
    return _read([Path("DataFrame")], lambda *_: [page], options, keep_sentinels=True)


def _read(
    paths: list[Path],
    pages_of: Callable[..., list[Page]],
    options: ReadOptions,
    keep_sentinels: bool,
) -> ReadResult:
    zone = options.timezone or "UTC"
    find_zone(zone)  # so that a wrong one is refused, also if no file needs it
    mapping = ColumnMap(options.mappings)
    files = [_open_file(path, pages_of, options.encoding, mapping) for path in paths]
    every_table = list(chain.from_iterable(files))
    times = [table.times for table in every_table]
    notices: list[str] = []
    sources: dict[str, list[Readings]] = {}
    for tables, file_label in zip(files, _labels(paths)):
        for table, blocks in zip(tables, _read_tables(tables, options, times, keep_sentinels)):
            notices.append(f"{table.title}:")
            notices += [f"  {notice}" for notice in dict.fromkeys(table.notices)]
            label = f"{file_label} {table.sheet}".strip() if len(tables) > 1 else file_label
            sources.setdefault(label, []).extend(blocks)
    mapping.check_all_used(chain.from_iterable(table.columns.names for table in every_table))
    stations = _merge_stations(sort_into_stations(sources, notices.append), notices)
    zone_assumed = any(table.zone_assumed for table in every_table)
    return ReadResult(stations, notices, (zone,) if zone_assumed else ())


def _open_file(
    path: Path, pages_of: Callable[..., list[Page]], encoding: str | None, mapping: ColumnMap
) -> list[FileTable]:
    with _about(path):
        return _open_tables(path, pages_of(path, encoding), mapping)


def _read_tables(
    tables: list[FileTable], options: ReadOptions, times: list[TimeColumn], keep_sentinels: bool
) -> list[list[Readings]]:
    """The blocks of each table of one file, which must hold some number."""
    with _about(tables[0].path):
        read = [table.read(options, times, keep_sentinels=keep_sentinels) for table in tables]
        if all(np.isnan(block.values).all() for block in chain.from_iterable(read)):
            problem = 'no column is a channel with numbers in it; name one with --map "Header=ph"'
            reasons = [line for table in tables for line in describe_left_out(table.left_out)]
            raise InputError("; ".join([problem, *reasons]))
    return read


def _labels(paths: list[Path]) -> list[str]:
    """What tells each file from the others: its name, after any folders in which they differ."""
    whole = [str(path.absolute()) for path in paths]
    shared = os.path.commonpath(whole or ["."])
    names = [name[len(shared) :].lstrip(os.sep) for name in whole]
    stems = [re.sub(r"\.\w+(?:\.gz)?$", "", name) for name in names]
    return stems if len(set(stems)) == len(set(names)) else names


def _merge_stations(by_station: dict[str, list[Readings]], notices: list[str]) -> list[Readings]:
    stations = []
    for name, blocks in by_station.items():
        remarks: list[str] = []
        stations.append(merge(blocks, remarks.append))
        if len(stations) <= MAX_LISTED or any("differ" in remark for remark in remarks):
            named = "" if list(by_station) == [DEFAULT_STATION] else f"{printable(name)}: "
            notices += [named + _summary(stations[-1]), *(f"  {remark}" for remark in remarks)]
    if len(stations) > MAX_LISTED:
        notices.append(f"in all, {len(stations):,} stations and {sum(map(len, stations)):,} rows")
    return stations


@contextmanager
def _about(path: Path) -> Iterator[None]:
    """Put the file's name before any error about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{printable(str(path), 300)}: {error}") from None


def _open_tables(path: Path, pages: Sequence[Page], mapping: ColumnMap) -> list[FileTable]:
    """A file's tables of readings. A workbook's other sheets may state their units."""
    remarks: list[str] = []
    found = _sections_in(pages, mapping, remarks.append)
    convincing = {sheet for sheet, section in found if section.header.convincing}
    sheets = convincing or {sheet for sheet, _ in found}
    details = b"".join(page.content[:_DETAILS_BYTES] for page in pages if page.sheet not in sheets)
    units = read_preamble(details.decode(errors="replace").splitlines(), Preamble()).units
    tables = []
    for sheet, section in found:
        if sheet in sheets:
            section.preamble = section.preamble._replace(units=section.preamble.units or units)
            tables.append(FileTable(path, sheet, section, mapping))
        else:
            names = listed(section.header.names)
            remarks.append(f"left out (sheet {printable(sheet)} has no channel): {names}")
    tables[0].notices += remarks
    return tables


def _sections_in(pages: Sequence[Page], mapping: ColumnMap, say: Say) -> list[tuple[str, Section]]:
    """Each section of the pages, after the title of its sheet. There must be one."""
    found: list[tuple[str, Section]] = []
    failures: list[NoTableError] = []
    for page in pages:
        try:
            found += [(page.sheet, each) for each in find_sections(page.content, mapping, say)]
        except NoTableError as error:
            failures.append(error)
    if not found:
        raise failures[0] if failures else InputError("the workbook is empty")
    return found


def _summary(readings: Readings) -> str:
    first = format_time(readings.times_s[0])
    last = format_time(readings.times_s[-1])
    if len(readings) == 1:
        return f"1 row, at {first}"
    interval = format_duration(float(np.median(np.diff(readings.times_s))))
    return f"{plural(len(readings), 'row')} from {first} to {last}, every {interval}"
