"""One table of one file, on its way from cells to readings."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Sequence

import numpy as np

from aglnn_edge.channels.meanings import Meaning
from aglnn_edge.errors import InputError
from aglnn_edge.inputs.files import metadata
from aglnn_edge.inputs.files.columns import plan_columns
from aglnn_edge.inputs.files.grid import Grid, group_rows
from aglnn_edge.inputs.files.layout import Section
from aglnn_edge.inputs.files.long_table import read_long_table, refuse_sensors_in_turn
from aglnn_edge.inputs.files.mapping import ColumnMap
from aglnn_edge.inputs.files.measurements import choose_channels, read_columns
from aglnn_edge.inputs.files.timestamps import (
    TimeColumn,
    before_clock_was_set,
    find_years,
    settle_order,
    to_utc,
)
from aglnn_edge.inputs.options import ReadOptions
from aglnn_edge.readings import DEFAULT_STATION, Readings
from aglnn_edge.wording.text import plural, printable

# A few rows with no time are totals and trailers. With more than both of these, times are misread.
_MAX_UNTIMED_ROWS = 2
_TIMED_ROWS_PER_UNTIMED = 10


class FileTable:
    """A table, cut into cells when it is made and interpreted by `read`.

    There are two stages since the order of its dates may be settled only by the other tables'.
    """

    def __init__(self, path: Path, sheet: str, section: Section, mapping: ColumnMap) -> None:
        self.path = path
        self.sheet = sheet
        self.title = printable(path.name) + (f", sheet {printable(sheet)}" if sheet else "")
        self.notices: list[str] = []
        self.left_out: dict[str, Meaning] = {}  # the names that gave no channel
        self.zone_assumed = False
        self.columns = plan_columns(section, mapping)
        self._mapping = mapping
        self._unset_rows = section.header.untimed_rows
        self._grid = Grid(section, self.columns.texts, self.notices.append, sheet=bool(sheet))
        self.times = TimeColumn(*map(self._grid.texts, self.columns.times))

    def read(
        self, options: ReadOptions, together: Sequence[TimeColumn], *, keep_sentinels: bool
    ) -> list[Readings]:
        """Blocks of rows as written: one for each station and, in a long table, parameter."""
        grid = self._grid
        columns = self.columns
        say = self.notices.append
        times_s, self.zone_assumed = self._times_s(options, together)
        timed = ~np.isnan(times_s)
        unset = before_clock_was_set(times_s)
        self._report_untimed(timed)
        if not timed.any():
            raise InputError("found a header, but no whole row under it")
        if count := self._unset_rows + unset.sum():
            say(f"{plural(count, 'row')} with no time, or from before the clock was set, left out")
        grid.keep(timed & ~unset)
        times_s = times_s[timed & ~unset]

        stations, station_of_row = metadata.read_stations(grid, columns, times_s, say)
        if "value" in columns.roles:
            found = read_long_table(grid, columns, self._mapping, station_of_row, times_s, say)
            measurements, self.left_out = choose_channels(found, say, clean=False)
            parts = [(entry.rows, [entry]) for entry in measurements]
        else:
            keep_sentinels = keep_sentinels and columns.clean
            found = [read_columns(grid, columns, self._mapping, keep_sentinels=keep_sentinels)]
            measurements, self.left_out = choose_channels(found, say, clean=columns.clean)
            refuse_sensors_in_turn(grid, columns, measurements, station_of_row, times_s)
            parts = [(np.arange(len(times_s)), measurements)] if measurements else []
        labels = metadata.read_labels(grid, columns, say)
        maintenance = metadata.read_maintenance(grid, columns, say)
        no_values = np.empty((len(times_s), 0))
        table = Readings(DEFAULT_STATION, (), times_s, no_values, maintenance, labels)
        del self._grid, grid  # its cells take several times the room of the readings
        blocks = []
        for rows, entries in parts:
            channels = tuple(entry.meaning.channel for entry in entries)
            values = np.column_stack([entry.values for entry in entries])
            block = replace(table[rows], channels=channels, values=values)
            groups = group_rows(station_of_row[rows])
            unfilled = np.isnan(values).all(axis=0)
            for own in groups:
                name = stations[station_of_row[rows[own[0]]]]
                part = _own_channels(block[own], unfilled) if len(groups) > 1 else block
                blocks.append(replace(part, station=name))
        return blocks

    def _times_s(
        self, options: ReadOptions, together: Sequence[TimeColumn]
    ) -> tuple[np.ndarray, bool]:
        """Each row's time in UTC, or NaN, and whether its zone had to be assumed."""
        grid = self._grid
        columns = self.columns
        say = self.notices.append
        order = options.date_order or settle_order(self.times, columns.date_order, together, say)
        keys = [
            grid.distinct(columns.roles[role])[1]
            for role in ("station", "parameter")
            if role in columns.roles
        ]
        series = group_rows(*keys) if keys else [np.arange(len(grid))]
        months = self.times.yearless_months(order)
        if months is None:
            wall_s = self.times.wall_s(order)
        else:
            years = find_years(months, series, options.year, self.path.name, say)
            wall_s = self.times.wall_s(order, years)
        row_zones = self.times.zones
        if "zone" in columns.roles and not any(row_zones[0]):
            column = columns.roles["zone"]
            row_zones = grid.distinct(column)
            say(f"each time is in the zone that {printable(columns.names[column])} gives")
        return to_utc(wall_s, row_zones, columns.zones, series, options.timezone, say)

    def _report_untimed(self, timed: np.ndarray) -> None:
        """Say which rows have no time. Refuse the table if many have none."""
        rows = self._grid.filled(np.flatnonzero(~timed))
        if not len(rows):
            return
        cells = [self._grid.texts(column)[rows] for column in self.columns.times]
        written = [" ".join(row).strip() for row in zip(*cells)]
        numbered = [index for index, text in enumerate(written) if text[:1].isdigit()]
        first = min(numbered, default=0)
        problem = f"line {self._grid.lines[rows[first]]:,} has no time that can be read"
        problem += f" ({printable(written[first], 40)!r})" if written[first] else ""
        allowed = max(_MAX_UNTIMED_ROWS, timed.sum() / _TIMED_ROWS_PER_UNTIMED)
        if len(numbered) > allowed or not timed.any():
            raise InputError(
                f"{problem}, nor have {len(rows) - 1:,} more; "
                "check the dates, --date-order and --year"
            )
        self.notices.append(f"{problem}; {plural(len(rows), 'such line')} left out")


def _own_channels(part: Readings, unfilled: np.ndarray) -> Readings:
    """One station's rows of a table, without the columns that only the other stations fill.

    A column that is `unfilled` by all stays, as do those of a station with no value, so that they
    are reported as not judged.
    """
    filled = ~np.isnan(part.values).all(axis=0)
    if filled.all() or not filled.any():
        return part
    kept = filled | unfilled
    return replace(part, channels=tuple(compress(part.channels, kept)), values=part.values[:, kept])
