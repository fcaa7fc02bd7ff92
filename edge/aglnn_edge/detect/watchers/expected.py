"""What a channel would have read without a change, which the change is measured from."""

from __future__ import annotations

from statistics import median
from typing import Callable, NamedTuple

import numpy as np

from aglnn_edge.detect.features.buffer import ValueBuffer
from aglnn_edge.times import DAY_S

_LEADS = (
    2,
    12,
    48,
)  # rows before the onset at which a sudden, a quick and a slow change had not yet begun
_SAMPLE = 5
_DAYS_S = DAY_S * np.arange(1, 4)


class BlockContext(NamedTuple):
    """A block of scored steps. The watchers look into it only when they have something to explain."""

    buffer: ValueBuffer
    rows: np.ndarray
    attribution: np.ndarray
    # From a step's index, a column, a side and a bound: the seconds until that bound is likely to be reached.
    time_to: Callable[[int, int, int, float], float | None]


def departures(name: str, onset_s: float, context: BlockContext, index: int) -> list[float]:
    """The channel's change up to this step, if it was sudden, if it was quick and if it was slow."""
    buffer = context.buffer
    row = int(context.rows[index])
    earliest = row - buffer.reach(row) + _LEADS[-1] + _SAMPLE  # a restart replays no more
    onset = min(max(int(buffer.rows_at(np.asarray(onset_s + 0.001))), earliest), row)
    return [_change(buffer, buffer.channels.index(name), onset - lead + 1, row) for lead in _LEADS]


def _change(buffer: ValueBuffer, column: int, end: int, row: int) -> float:
    """The change from just before row `end`, less what the daily cycle would have made."""
    values = buffer.adjusted[:, column]
    clock_s = buffer.clock_s
    then = buffer.rows_at(clock_s[end - 3] - _DAYS_S)
    cycle = values[buffer.rows_at(clock_s[row] - _DAYS_S)] - values[then]
    known = cycle[np.isfinite(clock_s[then])].tolist()
    # One earlier day may have held an event of its own, so with fewer than three, no change gets a vote.
    usual_change = median([*known, 0.0][:3]) if known else 0.0
    return float(values[row]) - median(values[end - _SAMPLE : end].tolist()) - usual_change
