"""The last few days of a station's values, which features and explanations look back into."""

from __future__ import annotations

import numpy as np

from aglnn_edge.detect.checks.steps import ACTIVE, ADJUSTED, VALUE, CheckedSteps, realign
from aglnn_edge.times import DAY_S, HOUR_S

LOOKBACK_S = 3 * DAY_S
LOOKBACK_ROWS = 400  # kept before that again, for lags in rows and for the start of an open event
SPARE_ROWS = 64  # so that the rows are seldom moved
NEAR_S = HOUR_S / 2  # beyond one interval, a value that much older still stands for a time


class ValueBuffer:
    """It starts with rows of zeros, as if each channel had always been at its first value."""

    def __init__(self) -> None:
        self.channels: tuple[str, ...] = ()
        self._clock_s = np.full(LOOKBACK_ROWS, -np.inf)
        self.adjusted = np.zeros((LOOKBACK_ROWS, 0))
        self._real = np.zeros((LOOKBACK_ROWS, 0), np.float32)  # NaN while a channel is masked
        self._end = LOOKBACK_ROWS

    @property
    def clock_s(self) -> np.ndarray:
        return self._clock_s[: self._end]

    def extend(self, steps: CheckedSteps) -> np.ndarray:
        """Add steps, and return their rows. Rows from earlier calls may move."""
        if steps.channels != self.channels:
            self.adjusted = realign(self.adjusted, self.channels, steps.channels, 0.0)
            self._real = realign(self._real, self.channels, steps.channels, np.nan)
            self.channels = steps.channels
        count = len(steps.clock_s)
        if self._end + count > len(self._clock_s):
            self._make_room(count)
        start = self._end
        self._end += count
        self._clock_s[start : self._end] = steps.clock_s
        self.adjusted[start : self._end] = steps.table[ADJUSTED]
        self._real[start : self._end] = np.where(steps.table[ACTIVE], steps.table[VALUE], np.nan)
        return np.arange(start, self._end)

    def rows_at(self, clock_s: np.ndarray) -> np.ndarray:
        """The last row at or before each time."""
        return self.clock_s.searchsorted(clock_s, side="right") - 1

    def values_at(
        self, clock_s: np.ndarray, interval_s: np.ndarray | float, newest: np.ndarray | int
    ) -> np.ndarray:
        """The real values nearest to these times, up to the row `newest`. NaN if none is near."""
        latest_s = clock_s + interval_s / 2
        rows = np.minimum(self.rows_at(latest_s), newest)
        values = self._real.take(rows, axis=0)
        values[self._clock_s.take(rows) < latest_s - (interval_s + NEAR_S)] = np.nan
        return values

    def reach(self, row: int) -> int:
        """How many rows before `row` can be looked at from it."""
        oldest = int(self.rows_at(self._clock_s[row] - LOOKBACK_S)) - LOOKBACK_ROWS
        return row - max(0, oldest)

    def _make_room(self, count: int) -> None:
        kept = self.reach(self._end - 1) + 1

        def moved(old: np.ndarray) -> np.ndarray:
            new = np.empty((kept + count + SPARE_ROWS, *old.shape[1:]), old.dtype)
            new[:kept] = old[self._end - kept : self._end]
            return new

        self._clock_s = moved(self._clock_s)
        self.adjusted = moved(self.adjusted)
        self._real = moved(self._real)
        self._end = kept
