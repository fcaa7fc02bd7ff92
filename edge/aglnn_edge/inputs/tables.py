"""Write the clean table, and the cells that other tables share with it."""

from __future__ import annotations

import csv
import gzip
import io
import re
from pathlib import Path
from typing import Callable, Iterable, Sequence

import msgspec
import numpy as np

from aglnn_edge.host.disk import replacing
from aglnn_edge.readings import DEFAULT_STATION, Readings

_FORMULA = re.compile(r" *[-=+@\t\r\n']")
_GUARD = re.compile(f"^'(?={_FORMULA.pattern})")
_BLOCK_ROWS = 20_000
_DAY_MS = 86_400_000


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
        file.write(csv_line(map(safe_cell, header)) + "\n")
        for readings in stations:
            for start in range(0, len(readings), _BLOCK_ROWS):
                file.write(csv_lines(_columns(readings[start : start + _BLOCK_ROWS], header)))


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


def _columns(readings: Readings, header: list[str]) -> list[list[str]]:
    columns = {name: number_cells(readings.column(name)) for name in readings.channels}
    columns["timestamp"] = time_cells(readings.times_s)
    columns["station"] = [station_cell(readings.station)] * len(readings)
    for name, column in (("maintenance", readings.maintenance), ("label", readings.labels)):
        if column is not None:
            columns[name] = number_cells(column.astype(float))
    blank = [""] * len(readings)
    return [columns.get(name, blank) for name in header]


def csv_line(texts: Iterable[str]) -> str:
    """Any texts as a line of CSV, quoted where they need it, without the line end."""
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(texts)
    return line.getvalue()[:-1]


def csv_lines(columns: Sequence[Sequence[str]]) -> str:
    """Columns as lines of CSV. Their cells must need no quotes, or have them already."""
    # `csv` would look at every character, which takes several times as long.
    return "\n".join([*map(",".join, zip(*columns)), ""])


def station_cell(station: str) -> str:
    return station and csv_line([safe_cell(station)])


def time_cells(times_s: np.ndarray) -> list[str]:
    """Each time in ISO 8601 and UTC, with milliseconds only if it has any."""
    # Dates and clocks repeat, so each different one is formatted once.
    days, clocks_ms = np.divmod(np.round(times_s * 1000).astype(np.int64), _DAY_MS)
    return (_format_each(days, _dates) + _format_each(clocks_ms, _clocks)).tolist()


def number_cells(values: np.ndarray) -> list[str]:
    """Each value as its shortest exact text, with 7.0 as 7. NaN is an empty cell."""
    return _format_each(values, _numbers).tolist()


def _format_each(values: np.ndarray, texts_of: Callable[[np.ndarray], list[str]]) -> np.ndarray:
    """A text for each value. `texts_of` is given only the different ones."""
    distinct, positions = np.unique(values, return_inverse=True)
    return np.array(texts_of(distinct), object)[positions]


def _dates(days: np.ndarray) -> list[str]:
    return np.datetime_as_string(days.astype("datetime64[D]")).tolist()


def _clocks(clocks_ms: np.ndarray) -> list[str]:
    texts = np.datetime_as_string(clocks_ms.astype("datetime64[ms]")).tolist()
    return [text[len("1970-01-01") :].replace(".000", "") + "Z" for text in texts]


def _numbers(values: np.ndarray) -> list[str]:
    """The texts that repr() gives, less any ".0". msgspec finds the same digits far sooner."""
    encoded = msgspec.json.encode(values.tolist())[1:-1].decode() + ","
    texts = encoded.replace(".0,", ",").replace("null", "").split(",")[:-1]
    # The two differ on infinity, and in how they write what repr() gives an exponent.
    sizes = np.abs(values.astype(float))
    for index in np.flatnonzero((sizes >= 1e16) | ((sizes < 1e-4) & (sizes > 0))):
        texts[index] = repr(values[index].item())
    return texts
