"""A station's readings, out of the store for training, and into it from the station's past."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Iterator, Sequence

import msgspec
import numpy as np

from aglnn_edge.channels import check_channel_count
from aglnn_edge.readings import Readings
from aglnn_edge.store.admin import audit
from aglnn_edge.store.codec import StoredSteps
from aglnn_edge.store.connection import transaction
from aglnn_edge.store.reader import Queries, StoredEvent
from aglnn_edge.store.requests import Backfill, add_request
from aglnn_edge.store.schema import key_of

IMPORT_ROWS = 5000  # a transaction, so that the service never waits long for the store

_IMPORT = """INSERT INTO readings (station, time, epoch, vals, maintenance, label)
    VALUES (?1, ?2, ifnull((SELECT epoch FROM stations WHERE station = ?1), 0), ?3, ?4, ?5)
    ON CONFLICT (station, time, epoch) DO UPDATE SET label = ifnull(excluded.label, label)"""


def load_readings(
    queries: Queries, station: str, since_s: float = -math.inf, until_s: float = math.inf
) -> Readings:
    """The readings as they came, labelled by the marks on their events, or else by their import."""
    # Flat arrays of numbers, since years of Python objects would not fit a board's memory.
    per_reading = array("d")
    per_channel: dict[str, array[float]] = defaultdict(lambda: array("d"))
    for row, reading in enumerate(queries.readings(station, since_s, until_s)):
        label = math.nan if reading.label is None else reading.label
        per_reading.extend((reading.time_s, reading.maintenance, label))
        for name, value in reading.values.items():
            per_channel[name].extend((row, value))
    times_s, maintenance, labels = np.array(per_reading).reshape(-1, 3).T
    values = np.full((len(times_s), len(per_channel)), np.nan)
    for column, pairs in enumerate(per_channel.values()):
        rows, found = np.array(pairs).reshape(-1, 2).T
        values[rows.astype(int), column] = found
    _label_by_marks(labels, times_s, queries.events(station))
    return Readings(station, tuple(per_channel), times_s, values, maintenance > 0, labels)


def _label_by_marks(labels: np.ndarray, times_s: np.ndarray, events: list[StoredEvent]) -> None:
    """Label the readings within each marked event. Where marks overlap, real wins."""
    marked = [each for each in events if each.label]
    for stored in sorted(marked, key=lambda each: each.label == "real"):
        # A limit or a silence says nothing of whether the readings were ordinary.
        if stored.event.kind == "limit" or not stored.event.channels:
            continue
        within = (times_s >= stored.start_s) & (times_s < (stored.end_s or math.inf))
        labels[within | (times_s == stored.start_s)] = stored.label == "real"


def some_steps(steps: StoredSteps, rows: slice | np.ndarray) -> StoredSteps:
    columns: dict[str, Any] = {
        name: part[rows] for name, part in vars(steps).items() if isinstance(part, np.ndarray)
    }
    return replace(steps, **columns)


def steps_between(steps: StoredSteps, since_s: float, until_s: float) -> StoredSteps:
    """Up to but not including `until_s`."""
    return some_steps(steps, slice(*np.searchsorted(steps.times_s, [since_s, until_s])))


def import_readings(folder: Path, stations: Sequence[Readings]) -> list[int]:
    """Store the readings, and return the requests to backfill their stations.

    A reading that is stored already keeps its values.
    """
    for readings in stations:
        check_channel_count(len(readings.channels), advice="leave some out with --map NAME=ignore")
    rows = chain.from_iterable(map(_rows, stations))
    while some := list(islice(rows, IMPORT_ROWS)):
        with transaction(folder) as db:
            db.executemany(_IMPORT, some)
    with transaction(folder) as db:
        for readings in stations:
            audit(db, readings.station, f"imported {len(readings)} readings")
        return [add_request(db, readings.station, _backfill(readings)) for readings in stations]


def _backfill(readings: Readings) -> Backfill:
    return Backfill(float(readings.times_s.min()), float(readings.times_s.max()))


def _rows(readings: Readings) -> Iterator[tuple[object, ...]]:
    key = key_of(readings.station)
    count = len(readings)
    maintenance = [False] * count if readings.maintenance is None else readings.maintenance.tolist()
    # SQLite stores a label of NaN as NULL.
    labels = [None] * count if readings.labels is None else readings.labels.tolist()
    for row, time_s in enumerate(readings.times_s.tolist()):
        values = msgspec.msgpack.encode(readings.present_values(row))
        yield key, time_s, values, maintenance[row], labels[row]
