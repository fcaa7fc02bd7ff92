"""The last few days of a station's adjusted values, which features and explanations look back into."""

from __future__ import annotations

import numpy as np

from aglnn_edge.detect.checks.steps import ADJUSTED, CheckedSteps, realign
from aglnn_edge.times import DAY_S

LOOKBACK_S = 3 * DAY_S
LOOKBACK_ROWS = 400  # kept before that again, for lags in rows and for the start of an open event
SPARE_ROWS = 64


class ValueBuffer:
    """A buffer that starts with rows of zeros, as if each channel had always been at its first value."""

    def __init__(self) -> None:
        self.channels: tuple[str, ...] = ()
        self._clock_s = np.full(LOOKBACK_ROWS, -np.inf)
        self.adjusted = np.zeros((LOOKBACK_ROWS, 0))
        self._end = LOOKBACK_ROWS

    @property
    def clock_s(self) -> np.ndarray:
        return self._clock_s[: self._end]

    def extend(self, steps: CheckedSteps) -> np.ndarray:
        """Add steps, and return their rows. Rows from earlier calls may move."""
        if steps.channels != self.channels:
            self.adjusted = realign(self.adjusted, self.channels, steps.channels, 0.0)
            self.channels = steps.channels
        count = len(steps.clock_s)
        if self._end + count > len(self._clock_s):
            self._make_room(count)
        start, self._end = self._end, self._end + count
        self._clock_s[start : self._end] = steps.clock_s
        self.adjusted[start : self._end] = steps.table[ADJUSTED]
        return np.arange(start, self._end)

    def rows_at(self, clock_s: np.ndarray) -> np.ndarray:
        """The last row at or before each time."""
        return self.clock_s.searchsorted(clock_s, side="right") - 1

    def reach(self, row: int) -> int:
        """How many rows before `row` can be looked at from it."""
        return row - max(0, int(self.rows_at(self._clock_s[row] - LOOKBACK_S)) - LOOKBACK_ROWS)

    def _make_room(self, count: int) -> None:
        kept = self.reach(self._end - 1) + 1
        clock_s, adjusted = (
            np.empty(kept + count + SPARE_ROWS),
            np.empty((kept + count + SPARE_ROWS, len(self.channels))),
        )
        clock_s[:kept] = self._clock_s[self._end - kept : self._end]
        adjusted[:kept] = self.adjusted[self._end - kept : self._end]
        self._clock_s, self.adjusted, self._end = clock_s, adjusted, kept
