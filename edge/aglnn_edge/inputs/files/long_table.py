"""Long tables, which have a row for each value, and sensors that share a column."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from itertools import product
from statistics import mode

import numpy as np
import pandas as pd

from aglnn_edge.channels.meanings import probe_words
from aglnn_edge.channels.tables import PARAMETER_CODES
from aglnn_edge.channels.words import has_unit, kinds_of, squash, words_of
from aglnn_edge.errors import InputError
from aglnn_edge.inputs.files.columns import Columns
from aglnn_edge.inputs.files.grid import Cells, Grid, group_rows
from aglnn_edge.inputs.files.mapping import ColumnMap, header_key, map_option
from aglnn_edge.inputs.files.measurements import Measurement, meanings_by_unit, measure, read_values
from aglnn_edge.wording.text import Say, listed, printable

_SENSOR_WORDS = {
    "sensor",
    "series",
    "serial",
    "sn",
    "probe",
    "sonde",
    "instrument",
    "device",
    "logger",
    "ts",
}
_ID_WORDS = {
    "id",
    "no",
    "nr",
    "number",
    "name",
    "code",
    "type",
    "model",
    "time",
    "position",
    "height",
}
_SENSOR_COUNTS = range(2, 21)  # of one parameter at one station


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
        say(
            f"left out (a long table's values are all in {printable(columns.names[column])}): {listed(unread)}"
        )
    names, name_of_row, codes = _parameters(grid, columns)
    units, unit_of_row = grid.distinct(roles["unit"]) if "unit" in roles else grid.units(column)
    value_unit = next(filter(has_unit, (columns.names[column], columns.notes[column].unit)), "")
    others = [roles[role] for role in ("unit", "statistic") if role in roles] + columns.measured
    keys = [(columns.names[index], grid.distinct(index)) for index in others]
    statistics = grid.texts(roles["statistic"]) if "statistic" in roles else np.full(len(grid), "")
    stations: dict[int, list[Measurement]] = defaultdict(list)
    parameter_of_row = pd.factorize(np.array(list(map(header_key, names)), object))[0][name_of_row]
    for group in group_rows(station_of_row, parameter_of_row):
        parameter = names[mode(name_of_row[group].tolist())]
        stated = value_unit or columns.preamble.units_of(parameter)
        for sensor, rows in _sensors(group, times_s, values, keys):
            meant = next(
                filter(mapping.covers, (parameter + sensor, parameter)),
                codes.get(parameter, parameter),
            )
            statistic = statistics[rows[0]]
            if "extreme" in kinds_of(statistic) and not mapping.covers(meant):
                meant += f" {statistic}"
            meanings = meanings_by_unit(
                (units, unit_of_row[rows]), stated, partial(mapping.interpret, meant)
            )
            for entry in measure(parameter + sensor, values[rows], meanings, columns.clean):
                meaning = entry.meaning._replace(probe=entry.meaning.probe + probe_words(sensor))
                own = entry._replace(
                    meaning=meaning, rows=rows[entry.rows], values=entry.values[entry.rows]
                )
                stations[station_of_row[group[0]]].append(own)
    return list(stations.values())


def _parameters(grid: Grid, columns: Columns) -> tuple[list[str], np.ndarray, dict[str, str]]:
    """What each row of a long table holds, by a column, the title, or else its unit. Then what its codes stand for."""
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
    """In a wide table, two sensors that take turns in one column can only be read as a station each."""
    named = [index for index in columns.measured if _names_sensors(columns.names[index])]
    for index, entry in product(named, chosen):
        name = columns.names[index]
        present = np.flatnonzero(~np.isnan(entry.values))
        keys = [(name, grid.distinct(index))]
        for rows in group_rows(station_of_row[present]):
            if len(_sensors(present[rows], times_s, entry.values, keys)) > 1:
                problem = (
                    f"{printable(entry.name)} holds the readings of several sensors, side by side"
                )
                raise InputError(
                    f"{problem}; to read each as a station, give {map_option(name, 'station')}"
                )


def _names_sensors(name: str) -> bool:
    """As "Sonde ID" does, and "Sonde battery" does not."""
    words = set(words_of(name)) - _ID_WORDS
    return bool(words) and words <= _SENSOR_WORDS


def _sensors(
    rows: np.ndarray, times_s: np.ndarray, values: np.ndarray, keys: list[tuple[str, Cells]]
) -> list[tuple[str, np.ndarray]]:
    """The rows of each sensor that runs beside another, with a label. One that takes over from another joins it.

    A column tells sensors apart if it parts rows that share a time. It also does if its cells alternate, and either
    it is named for that or the values jump back and forth with it.
    """
    rows = rows[np.argsort(times_s[rows], kind="stable")]
    repeats = np.count_nonzero(np.diff(times_s[rows]) == 0)
    for position, (name, (cells, cell_of_row)) in enumerate(keys):
        if len(pd.unique(cell_of_row[rows])) not in _SENSOR_COUNTS:
            continue
        parts = group_rows(cell_of_row[rows])
        parted = repeats - sum(
            np.count_nonzero(np.diff(times_s[rows[part]]) == 0) for part in parts
        )
        alternates = any(len(part) > 1 and np.median(np.diff(part)) > 1 for part in parts)
        # A column that only repeats the value leaves no movement at all within its parts.
        jumps = (
            0 < sum(_movement(values[rows[part]]) for part in parts) < _movement(values[rows]) / 3
        )
        if parted >= len(rows) / 10 or (alternates and (jumps or _names_sensors(name))):
            parts.sort(
                key=lambda part: len(part) < len(rows) / 20
            )  # a few stray rows must not come first
            return [
                (f" [{cells[cell_of_row[rows[part[0]]]]}]{label}", own)
                for part in parts
                for label, own in _sensors(rows[part], times_s, values, keys[position + 1 :])
            ]
    return [("", np.sort(rows))]


def _movement(values: np.ndarray) -> float:
    return float(np.nansum(np.abs(np.diff(values))))
