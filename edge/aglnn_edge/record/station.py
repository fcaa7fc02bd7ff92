"""All that the record of one station is made from, out of a board's store."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.levels import choose_use
from aglnn_edge.messages.status import StationStatus
from aglnn_edge.readings import Readings
from aglnn_edge.record.dates import Dates
from aglnn_edge.record.flags import Flagged, flag_stored
from aglnn_edge.record.watch import Watch
from aglnn_edge.store.history import load_readings
from aglnn_edge.store.reader import Queries
from aglnn_edge.times import WEEK_S, find_zone

MARGIN_S = WEEK_S  # read on each side of the period, so that one day's record knows the interval


def load_record(
    queries: Queries, status: StationStatus, config: StationConfig, dates: Dates
) -> tuple[Flagged, Watch]:
    """The readings of those dates and some around them, and today's levels for their channels."""
    since_s, until_s = dates.span(find_zone(config.timezone))
    readings = load_readings(queries, status.station, since_s - MARGIN_S, until_s + MARGIN_S)
    readings = _with_channels(readings, status.channels)
    use = config.use or status.use or choose_use(config, readings.channels)
    return flag_stored(queries, readings, config), Watch(config, use, readings.channels)


def _with_channels(readings: Readings, channels: list[str]) -> Readings:
    """Add an empty column for each silent channel, so that a dead probe stays in the record."""
    silent = [name for name in channels if name not in readings.channels]
    values = np.hstack([readings.values, np.full((len(readings), len(silent)), np.nan)])
    return replace(readings, channels=(*readings.channels, *silent), values=values)
