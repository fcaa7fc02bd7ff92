"""Long tables, which have a row for each value, and sensors that share a column."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from itertools import product
from statistics import mode

import numpy as np

from aglnn_edge.channels.meanings import probe_words
from aglnn_edge.channels.tables import PARAMETER_CODES
from aglnn_edge.channels.words import has_unit, kinds_of, squash, words_of
from aglnn_edge.errors import InputError
from aglnn_edge.inputs.files.cells import Cells, factorize
from aglnn_edge.inputs.files.columns import Columns
from aglnn_edge.inputs.files.grid import Grid, group_rows
from aglnn_edge.inputs.files.mapping import ColumnMap, header_key, map_option
from aglnn_edge.inputs.files.measurements import Measurement, meanings_by_unit, measure, read_values
from aglnn_edge.wording.text import Say, listed, printable

_SENSOR_WORDS = {
    "sensor", "series", "serial", "sn", "probe", "sonde", "instrument", "device", "logger", "ts",
}  # fmt: skip
_ID_WORDS = {
    "id", "no", "nr", "number", "name", "code", "type", "model", "time", "position", "height",
}  # fmt: skip
_SENSOR_COUNTS = range(2, 21)  # of one parameter at one station
# Fewer repeated times than one row in this many may be a seam between downloads.
_ROWS_PER_REPEAT = 10
_JUMP_RATIO = 3  # two sensors' values, mixed, move this many times as much as they do apart
_ROWS_PER_STRAY = 20  # a sensor with under one row in this many is a few stray rows


def read_long_table(
    grid: Grid,
    columns: Columns,
    mapping: ColumnMap,
    station_of_row: np.ndarray,
    times_s: np.ndarray,
    say: Say,
) -> list[list[Measurement]]:
    """Each station's series: one for each parameter and sensor."""
    roles = columns.roles
    column = columns.roles["value"]
    values = read_values(grid, columns, column, say)
    if unread := [columns.names[index] for index in filter(grid.is_numeric, columns.measured)]:
        value_name = printable(columns.names[column])
        say(f"left out (a long table's values are all in {value_name}): {listed(unread)}")
    names, name_of_row, codes = _parameters(grid, columns)
    units, unit_of_row = grid.distinct(roles["unit"]) if "unit" in roles else grid.units(column)
    value_unit = next(filter(has_unit, (columns.names[column], columns.notes[column].unit)), "")
    others = [roles[role] for role in ("unit", "statistic") if role in roles] + columns.measured
    keys = [(columns.names[index], grid.distinct(index)) for index in others]
    statistics = grid.texts(roles["statistic"]) if "statistic" in roles else np.full(len(grid), "")
    stations: dict[int, list[Measurement]] = defaultdict(list)
    parameter_of_row = factorize(map(header_key, names))[1][name_of_row]
    for group in group_rows(station_of_row, parameter_of_row):
        parameter = names[mode(name_of_row[group].tolist())]
        stated = value_unit or columns.preamble.units_of(parameter)
        for sensor, rows in _sensors(group, times_s, values, keys):
            mapped = filter(mapping.covers, (parameter + sensor, parameter))
            meant = next(mapped, codes.get(parameter, parameter))
            statistic = statistics[rows[0]]
            if "extreme" in kinds_of(statistic) and not mapping.covers(meant):
                meant += f" {statistic}"
            meaning_in = partial(mapping.interpret, meant)
            meanings = meanings_by_unit((units, unit_of_row[rows]), stated, meaning_in)
            for entry in measure(parameter + sensor, values[rows], meanings, columns.clean):
                meaning = entry.meaning._replace(probe=entry.meaning.probe + probe_words(sensor))
                own = entry._replace(
                    meaning=meaning, rows=rows[entry.rows], values=entry.values[entry.rows]
                )
                stations[station_of_row[group[0]]].append(own)
    return list(stations.values())


def _parameters(grid: Grid, columns: Columns) -> tuple[list[str], np.ndarray, dict[str, str]]:
    """A long table's parameters, each row's place among them, and what any codes stand for.

    They come from a column of parameters, or else the title, or else the column of units.
    """
    if "parameter" not in columns.roles and columns.preamble.parameter:
        return [columns.preamble.parameter], np.zeros(len(grid), np.intp), {}
    column = columns.roles["parameter" if "parameter" in columns.roles else "unit"]
    return (*grid.distinct(column), PARAMETER_CODES.get(squash(columns.names[column]), {}))


def refuse_sensors_in_turn(
    grid: Grid,
    columns: Columns,
    chosen: list[Measurement],
    station_of_row: np.ndarray,
    times_s: np.ndarray,
) -> None:
    """Refuse a wide table in which sensors take turns: each must be read as its own station."""
    named = [index for index in columns.measured if _names_sensors(columns.names[index])]
    for index, entry in product(named, chosen):
        name = columns.names[index]
        present = np.flatnonzero(~np.isnan(entry.values))
        keys = [(name, grid.distinct(index))]
        for rows in group_rows(station_of_row[present]):
            if len(_sensors(present[rows], times_s, entry.values, keys)) > 1:
                raise InputError(
                    f"{printable(entry.name)} holds the readings of several sensors, side by side; "
                    f"to read each as a station, give {map_option(name, 'station')}"
                )


def _names_sensors(name: str) -> bool:
    """Whether a column tells which sensor a row is from: "Sonde ID", but not "Sonde battery"."""
    words = set(words_of(name)) - _ID_WORDS
    return bool(words) and words <= _SENSOR_WORDS


def _sensors(
    rows: np.ndarray, times_s: np.ndarray, values: np.ndarray, keys: list[tuple[str, Cells]]
) -> list[tuple[str, np.ndarray]]:
    """The label and rows of each sensor. One that takes over from another counts as the same.

    `keys` are the names and cells of the columns that may tell sensors apart.
    """
    rows = rows[np.argsort(times_s[rows], kind="stable")]
    for position, (name, (cells, cell_of_row)) in enumerate(keys):
        if len(np.unique(cell_of_row[rows])) not in _SENSOR_COUNTS:
            continue
        parts = group_rows(cell_of_row[rows])
        if not _are_sensors(parts, times_s[rows], values[rows], name):
            continue
        # A few stray rows must not come first, and so take the channel's plain name.
        parts.sort(key=lambda part: len(part) < len(rows) / _ROWS_PER_STRAY)
        return [
            (f" [{cells[cell_of_row[rows[part[0]]]]}]{label}", own)
            for part in parts
            for label, own in _sensors(rows[part], times_s, values, keys[position + 1 :])
        ]
    return [("", np.sort(rows))]


def _are_sensors(
    parts: list[np.ndarray], times_s: np.ndarray, values: np.ndarray, name: str
) -> bool:
    """Whether the parts into which the column `name` cuts a series ran side by side.

    They did if they share times. They also did if they alternate, and either the column is named
    for sensors or the values jump back and forth with it.
    """
    shared_times = _repeats(times_s) - sum(_repeats(times_s[part]) for part in parts)
    if shared_times >= len(times_s) / _ROWS_PER_REPEAT:
        return True
    alternates = any(len(part) > 1 and np.median(np.diff(part)) > 1 for part in parts)
    # A column that only repeats the value leaves no movement at all within its parts.
    movement_within = sum(_movement(values[part]) for part in parts)
    jumps = 0 < movement_within < _movement(values) / _JUMP_RATIO
    return alternates and (jumps or _names_sensors(name))


def _repeats(times_s: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(times_s) == 0))


def _movement(values: np.ndarray) -> float:
    return float(np.nansum(np.abs(np.diff(values))))
