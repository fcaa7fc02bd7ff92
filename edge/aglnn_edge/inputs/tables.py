"""Write the clean table."""

from __future__ import annotations

import csv
import gzip
import re
from pathlib import Path
from typing import Iterator, Sequence

import numpy as np

from aglnn_edge.host.disk import replacing
from aglnn_edge.readings import DEFAULT_STATION, Readings

_FORMULA = re.compile(r" *[-=+@\t\r\n']")
_GUARD = re.compile(f"^'(?={_FORMULA.pattern})")
_BLOCK_ROWS = 20_000


def safe_cell(text: str) -> str:
    """Text that a spreadsheet will show and never run."""
    return "'" + text if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    """The text that `safe_cell` was given."""
    return _GUARD.sub("", cell)


def write_readings(path: Path, stations: Readings | Sequence[Readings]) -> None:
    """Write a clean CSV, gzipped if the name ends in .gz."""
    stations = [stations] if isinstance(stations, Readings) else stations
    header = _header(stations)
    opener = gzip.open if Path(path).suffix == ".gz" else open
    with replacing(Path(path)) as draft, opener(draft, "wt", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(safe_cell, header))
        for readings in stations:
            for start in range(0, len(readings), _BLOCK_ROWS):
                writer.writerows(_rows(readings[start : start + _BLOCK_ROWS], header))


def _header(stations: Sequence[Readings]) -> list[str]:
    """The columns. Station, maintenance and label appear only when there are any."""
    header = ["timestamp"]
    if any(each.station != DEFAULT_STATION for each in stations):
        header.append("station")
    header.extend(dict.fromkeys(channel for each in stations for channel in each.channels))
    if any(each.maintenance is not None and each.maintenance.any() for each in stations):
        header.append("maintenance")
    if any(each.labels is not None for each in stations):
        header.append("label")
    return header


def _rows(readings: Readings, header: list[str]) -> Iterator[tuple[str, ...]]:
    columns = {name: number_cells(readings.column(name)) for name in readings.channels}
    columns["timestamp"] = time_cells(readings.times_s)
    columns["station"] = [safe_cell(readings.station)] * len(readings)
    for name, column in (("maintenance", readings.maintenance), ("label", readings.labels)):
        if column is not None:
            columns[name] = number_cells(column.astype(float))
    blank = [""] * len(readings)
    return zip(*(columns.get(name, blank) for name in header))


def time_cells(times_s: np.ndarray) -> list[str]:
    moments = np.round(times_s * 1000).astype("int64").astype("datetime64[ms]")
    return [text.replace(".000", "") + "Z" for text in np.datetime_as_string(moments).tolist()]


def number_cells(values: np.ndarray) -> list[str]:
    """Each value as its shortest exact text, with 7.0 as 7. NaN is an empty cell."""
    # Sensors repeat their values, so each different one is formatted once.
    distinct, positions = np.unique(values, return_inverse=True)
    texts = map(repr, distinct.tolist())
    cells = np.array([text[:-2] if text.endswith(".0") else text for text in texts], dtype=object)
    cells[np.isnan(distinct)] = ""
    return cells[positions].tolist()
