"""Joins stored rows into readings. It is pure, so a replay gets the input that live scoring got."""

from __future__ import annotations

import math
from typing import Iterable, Mapping, Sequence

import msgspec
import numpy as np

from aglnn_edge.readings import Readings
from aglnn_edge.store.codec import Row

TICK_S = 0.001  # timestamps are written to the millisecond


class StandIn(msgspec.Struct):
    """The last value of a channel that is uploaded in batches.

    It fills later steps until the next batch is overdue. Otherwise its sensor would look dead.
    """

    value: float
    after_s: float
    until_s: float


def no_reading() -> Row:
    """An empty reading, dated so that no part belongs to it."""
    return Row(-math.inf, {})


def belongs(part: Row, reading: Row, join_s: float) -> bool:
    """Whether `part` is more of the reading. As in a file, a repeated channel starts a new one."""
    is_close = abs(part.time_s - reading.time_s) <= join_s
    return is_close and part.values.keys().isdisjoint(reading.values)


def joined(reading: Row, part: Row) -> Row:
    """The reading with the part added, dated by the earlier. The reading's own values win."""
    return msgspec.structs.replace(
        reading,
        time_s=min(reading.time_s, part.time_s),
        values={**part.values, **reading.values},
        borrowed={**part.borrowed, **reading.borrowed},
        maintenance=reading.maintenance or part.maintenance,
        last_part_s=max(reading.end_s, part.time_s),
    )


def assemble(rows: Iterable[Row], join_s: float) -> list[Row]:
    """Rows in time order, with the parts of each reading together."""
    readings: list[Row] = []
    for row in rows:
        if readings and belongs(row, readings[-1], join_s):
            readings[-1] = joined(readings[-1], row)
        else:
            readings.append(row)
    return readings


def as_block(station: str, readings: Sequence[Row], stand_ins: Mapping[str, StandIn]) -> Readings:
    """The detector's input. A reading's own value wins over a borrowed one or a stand-in."""
    rows = [{**reading.borrowed, **reading.values} for reading in readings]
    for name, stand_in in stand_ins.items():
        for reading, row in zip(readings, rows):
            if stand_in.after_s < reading.time_s <= stand_in.until_s:
                row.setdefault(name, stand_in.value)
    channels = tuple(sorted(set().union(*rows)))
    values = np.array([[row.get(name, math.nan) for name in channels] for row in rows], float)
    values = values.reshape(len(rows), len(channels))  # a table even if it is empty
    times_s = np.array([reading.time_s for reading in readings], float)
    maintenance = np.array([reading.maintenance for reading in readings], bool)
    return Readings(station, channels, times_s, values, maintenance)
