"""The board's two clocks: one tells the date and may jump, and one only moves forward."""

from __future__ import annotations

import time
from typing import NamedTuple, Sequence


class Instant(NamedTuple):
    wall_s: float
    steady_s: float  # carries on across restarts, so deadlines can be saved

    def to_wall(self, steady_s: float) -> int:
        """The date of a time on the steady clock, by what the wall clock says now."""
        return round(self.wall_s + steady_s - self.steady_s)


class Clock:
    """Reads both clocks at each `tick`, so that `now` stands still within a turn of the loop.

    The steady clock goes on from the instant that the last run `saved`, plus the time since.
    """

    def __init__(self, saved: Sequence[float] | None = None) -> None:
        wall_s, steady_s = saved or (time.time(), 0.0)
        stopped_for_s = max(0.0, time.time() - wall_s)
        self._offset_s = steady_s + stopped_for_s - time.monotonic()
        self.tick()

    def tick(self) -> Instant:
        self.now = Instant(time.time(), time.monotonic() + self._offset_s)
        return self.now


class Every:
    """Comes due at once, and then once in each period."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._next_s = -float("inf")

    def due(self) -> bool:
        now_s = time.monotonic()
        if now_s < self._next_s:
            return False
        self._next_s = now_s + self._period_s
        return True
