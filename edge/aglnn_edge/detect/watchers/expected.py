"""What a channel would have read without a change, which the change is measured from."""

from __future__ import annotations

from statistics import median
from typing import Callable, NamedTuple

import numpy as np

from aglnn_edge.detect.features.buffer import ValueBuffer
from aglnn_edge.times import DAY_S

# Rows before the onset at which a sudden, a quick and a slow change had not yet begun.
_LEADS = (2, 12, 48)
_SAMPLE = 5  # rows, whose median is the value before a change
_DAYS = 3  # earlier ones, whose median is the daily cycle
_DAYS_S = DAY_S * np.arange(1, _DAYS + 1)
_ROUNDING_S = 0.001  # so that an onset that went through the logger's clock finds its own row


class BlockContext(NamedTuple):
    """A block of scored steps, which the watchers look into by a step's index."""

    buffer: ValueBuffer
    rows: np.ndarray  # [step]: its row in the buffer
    attribution: np.ndarray  # [step, channel]: log odds that the channel takes part
    # From an index, a column, a side and a bound: the seconds until that bound is likely reached.
    time_to: Callable[[int, int, int, float], float | None]


def departure(name: str, onset_s: float, context: BlockContext, index: int) -> float:
    """The channel's change up to this step, over the shortest lead that shows most of it."""
    buffer = context.buffer
    column = buffer.channels.index(name)
    row = int(context.rows[index])
    earliest = row - buffer.reach(row) + _LEADS[-1] + _SAMPLE  # a restart replays no more
    onset = int(buffer.rows_at(np.asarray(onset_s + _ROUNDING_S)))
    onset = min(max(onset, earliest), row)
    changes = [_change(buffer, column, onset - lead + 1, row) for lead in _LEADS]
    largest = max(map(abs, changes))
    return next(change for change in changes if abs(change) >= largest / 2)


def _change(buffer: ValueBuffer, column: int, end: int, row: int) -> float:
    """The change from the rows just before `end` to `row`, less that of the daily cycle."""
    values = buffer.adjusted[:, column]
    start = end - _SAMPLE
    before = median(values[start:end].tolist())
    cycle = _daily_cycle(buffer, column, start + _SAMPLE // 2, row)
    return float(values[row]) - before - cycle


def _daily_cycle(buffer: ValueBuffer, column: int, first: int, last: int) -> float:
    """The usual change between the times of day of these two rows."""
    values = buffer.adjusted[:, column]
    clock_s = buffer.clock_s
    firsts = buffer.rows_at(clock_s[first] - _DAYS_S)
    lasts = buffer.rows_at(clock_s[last] - _DAYS_S)
    known = np.isfinite(clock_s[firsts])
    changes = (values[lasts] - values[firsts])[known].tolist()
    if len(changes) < _DAYS:
        changes.append(0.0)  # so that an event on one of so few days does not pass for the cycle
    return median(changes)
