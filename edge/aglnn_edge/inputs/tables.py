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
_IDLE_TEXT = re.compile(r"^nan$|\.0$")
_BLOCK_ROWS = 20_000


def safe_cell(text: str) -> str:
    """Text that a spreadsheet will show and never run."""
    return "'" + text if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    """The text that `safe_cell` was given."""
    return _GUARD.sub("", cell)


def write_readings(path: Path, stations: Readings | Sequence[Readings]) -> None:
    """Write a clean CSV, gzipped if the name ends in .gz. Station, maintenance and label appear when there are any."""
    stations = [stations] if isinstance(stations, Readings) else stations
    header = ["timestamp"]
    if any(readings.station != DEFAULT_STATION for readings in stations):
        header.append("station")
    header.extend(dict.fromkeys(channel for readings in stations for channel in readings.channels))
    if any(
        readings.maintenance is not None and readings.maintenance.any() for readings in stations
    ):
        header.append("maintenance")
    if any(readings.labels is not None for readings in stations):
        header.append("label")
    opener = gzip.open if Path(path).suffix == ".gz" else open
    with replacing(Path(path)) as draft, opener(draft, "wt", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(safe_cell, header))
        for readings in stations:
            for start in range(0, len(readings), _BLOCK_ROWS):
                writer.writerows(_rows(readings[start : start + _BLOCK_ROWS], header))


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
    distinct, positions = np.unique(
        values, return_inverse=True
    )  # sensors repeat their values: format each once
    cells = [_IDLE_TEXT.sub("", repr(value)) for value in distinct.tolist()]
    return np.array(cells, dtype=object)[positions].tolist()
