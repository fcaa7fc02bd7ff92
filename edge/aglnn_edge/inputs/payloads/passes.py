"""Autumn's repeated hour in a feed of local times: which of its two passes a reading belongs to."""

from __future__ import annotations

from datetime import datetime, timezone, tzinfo
from typing import Callable, Hashable

from aglnn_edge.times import HOUR_S, MINUTE_S

LIVE_S = 10 * MINUTE_S
NEAR_S = 3 * HOUR_S
MAX_SERIES = 50_000


class Passes:
    """A live reading is in the pass in which it arrives. One in a backlog continues the readings before it."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._last: dict[
            Hashable, tuple[float, float]
        ] = {}  # each series' last time near a change, and its step

    def place(
        self, series: Hashable, nearest: Callable[[float], float | None], arrival_s: float
    ) -> float | None:
        """`nearest` gives the reading's time, if it has one, in the pass that is nearer to a given time."""
        time_s = nearest(arrival_s)
        if time_s is None or isinstance(self._zone, timezone):  # a fixed offset has no such hour
            return time_s
        before, after = (
            datetime.fromtimestamp(time_s + by_s, self._zone).utcoffset()
            for by_s in (-NEAR_S, NEAR_S)
        )
        if before == after:
            return time_s
        last_s, step_s = self._last.get(series, (0.0, 0.0))
        known = abs(time_s - last_s) < NEAR_S
        if abs(time_s - arrival_s) > LIVE_S:
            time_s = nearest(last_s + step_s if known else time_s - NEAR_S) or time_s
        if len(self._last) > MAX_SERIES:
            self._last.clear()
        self._last[series] = (time_s, (time_s - last_s or step_s) if known else 0.0)
        return time_s
