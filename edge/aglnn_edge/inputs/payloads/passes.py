"""Autumn's repeated hour in a feed of local times: which of its two passes a reading is in."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone, tzinfo
from typing import Callable, Hashable

from aglnn_edge.times import HOUR_S, MINUTE_S

LIVE_S = 10 * MINUTE_S  # a reading that arrives later than this is from a backlog
NEAR_S = 3 * HOUR_S  # covers both passes, from either side of the change
MAX_SERIES = 50_000


class Passes:
    """Puts a live reading in the pass of its arrival, and a backlog's after those before it."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        # Each series' last time near a change of the clocks, and its step.
        self._last: dict[Hashable, tuple[float, float]] = {}

    def place(
        self, series: Hashable, nearest: Callable[[float], float | None], arrival_s: float
    ) -> float | None:
        """A reading's time, if it has one. `nearest` gives it in the pass nearer a given time."""
        time_s = nearest(arrival_s)
        if time_s is None or isinstance(self._zone, timezone):  # a fixed offset has no such hour
            return time_s
        if self._offset_at(time_s - NEAR_S) == self._offset_at(time_s + NEAR_S):
            return time_s
        last_s, step_s = self._last.get(series, (0.0, 0.0))
        known = abs(time_s - last_s) < NEAR_S
        if abs(time_s - arrival_s) > LIVE_S:
            expected_s = last_s + step_s if known else time_s - NEAR_S
            time_s = nearest(expected_s) or time_s
        if len(self._last) > MAX_SERIES:
            self._last.clear()
        step_s = (time_s - last_s or step_s) if known else 0.0  # a repeat keeps the old step
        self._last[series] = time_s, step_s
        return time_s

    def _offset_at(self, time_s: float) -> timedelta | None:
        return datetime.fromtimestamp(time_s, self._zone).utcoffset()
