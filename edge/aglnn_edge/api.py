"""Files and DataFrames in, DataFrames out, by the readers and detector that the commands use."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple, Sequence

import msgspec
import numpy as np
import pandas as pd

from aglnn_edge.config import SiteConfig, StationConfig, load_config
from aglnn_edge.detect import Results
from aglnn_edge.detect.forecast import MEDIAN_COLUMNS, RANGE_COLUMNS
from aglnn_edge.detect.river import River
from aglnn_edge.detectors import detectors_for
from aglnn_edge.errors import InputError
from aglnn_edge.inputs.files import ReadOptions, read_files, read_frame
from aglnn_edge.inputs.options import DATE_ORDERS
from aglnn_edge.messages import Event
from aglnn_edge.model import Model
from aglnn_edge.readings import DEFAULT_STATION, Readings

_LEVELS = ["green", "orange", "red"]
_EVENT_COLUMNS = [
    *("id", "station", "kind", "level", "start", "end", "channels", "summary", "causes"),
    *("minor", "upstream", "travel_s", "raised", "ending", "forecast"),
]


class Scored(NamedTuple):
    scores: pd.DataFrame  # a row for each step, indexed by time
    events: pd.DataFrame  # a row for each event, as it last stood, indexed by id


def read_file(
    path: str | Path,
    *more: str | Path,
    timezone: str | None = None,
    date_order: str | None = None,
    year: int | None = None,
    encoding: str | None = None,
    mappings: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Any file that the commands read, as a clean table in UTC.

    Its `attrs["notices"]` says how the file was understood.
    """
    if date_order not in (None, *DATE_ORDERS):
        raise InputError(f"date_order must be one of {', '.join(DATE_ORDERS)}, not {date_order!r}")
    if isinstance(mappings, str):
        mappings = [mappings]
    options = ReadOptions(timezone, date_order, year, encoding, tuple(mappings))
    table = read_files([Path(each) for each in (path, *more)], options)
    frame = pd.concat(map(_frame_of_readings, table.stations))
    frame.attrs["notices"] = table.notices
    return frame


def to_readings(frame: pd.DataFrame, *, timezone: str | None = None) -> list[Readings]:
    """Each station's rows, ready for `Detector.push`. `timezone` is for times that state none."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"give a DataFrame, not a {type(frame).__name__}; read_file() makes one from a file"
        )
    return read_frame(frame, ReadOptions(timezone)).stations


def score(
    frame: pd.DataFrame,
    *,
    model: Model | str | Path | None = None,
    config: SiteConfig | StationConfig | str | Path | None = None,
    timezone: str | None = None,
) -> Scored:
    """Score a table as the live service would. `model` may be a folder of bundles, by station."""
    if isinstance(config, StationConfig):
        config = SiteConfig(defaults=config)
    site = config if isinstance(config, SiteConfig) else load_config(config or None)
    stations = to_readings(frame, timezone=timezone)
    river = River(site)
    notices: list[str] = []
    frames = []
    for readings, detector in detectors_for(stations, model, site, notices.append):
        for results in river.stream(detector, readings):
            if len(results):
                frames.append(_frame_of_results(results))
    scores = pd.concat(frames)
    scores.attrs["notices"] = notices
    last_revisions = {event.id: event for event in river.replay()}
    return Scored(scores, _frame_of_events(list(last_revisions.values())))


def _frame_of_readings(readings: Readings) -> pd.DataFrame:
    marks = {"maintenance": readings.maintenance, "label": readings.labels}
    columns = {name: readings.column(name) for name in readings.channels}
    columns.update({name: column for name, column in marks.items() if column is not None})
    return _frame(readings.station, readings.times_s, columns)


def _frame_of_results(results: Results) -> pd.DataFrame:
    levels = [decision.level for decision in results.decisions]
    columns = {
        "score": results.score,
        "alarm": results.alarm,
        "level": pd.Categorical(levels, _LEVELS, ordered=True),
        "threshold": results.threshold,
        "lambda": results.time_constant,
    }
    tables = {  # each is [step, channel]
        "expected": results.expected,
        "low": results.low,
        "high": results.high,
        "attention": results.attention,
        "flag": results.flags,
    }
    for prefix, (hours, part) in {**MEDIAN_COLUMNS, **RANGE_COLUMNS}.items():
        tables[prefix] = results.forecast[..., hours, part]
    for prefix, table in tables.items():
        for channel, column in zip(results.channels, table.T):
            columns[f"{prefix}_{channel}"] = column
    return _frame(results.station, results.times_s, columns)


def _frame_of_events(events: list[Event]) -> pd.DataFrame:
    frame = pd.DataFrame(msgspec.to_builtins(events), columns=_EVENT_COLUMNS).set_index("id")
    for name in ("start", "end"):
        frame[name] = pd.to_datetime(frame[name], utc=True, format="ISO8601")
    return frame


def _frame(station: str, times_s: np.ndarray, columns: dict[str, Any]) -> pd.DataFrame:
    """A table indexed by time. It has a column for the station only if that has a name."""
    times_ms = np.round(times_s * 1000).astype(np.int64)
    index = pd.to_datetime(times_ms, unit="ms", utc=True).rename("timestamp")
    if station != DEFAULT_STATION:
        columns = {"station": station, **columns}
    return pd.DataFrame(columns, index)
