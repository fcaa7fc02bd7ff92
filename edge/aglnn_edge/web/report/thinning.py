"""Which steps a report's charts keep, when there are too many for one page."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Sequence

import numpy as np

from aglnn_edge.store.codec import StoredSteps
from aglnn_edge.store.history import some_steps
from aglnn_edge.store.reader import StoredEvent
from aglnn_edge.web.severity import extreme_times_s

STEPS_AROUND_EVENTS = 48  # on each side of an event's start; half a day at 15 minutes
_UNSCORED = -1e30  # under any score, but over the padding, which must never be chosen


def thin(
    steps: StoredSteps, events: Sequence[StoredEvent], max_steps: int
) -> tuple[StoredSteps, float]:
    """The steps to draw, and the length of a stretch that keeps at least one of them.

    `events` must come gravest first.
    """
    size = math.ceil(len(steps) / max_steps)
    if size <= 1:
        return steps, 0.0
    kept = _top_scores(steps, size)
    kept |= _near_events(steps, events, max_steps)
    kept |= _extremes(steps, events)
    stretch_s = size * float(np.median(np.diff(steps.times_s)))
    return replace(some_steps(steps, kept), thinned=not kept.all()), stretch_s


def _top_scores(steps: StoredSteps, size: int) -> np.ndarray:
    """Marks the top score in each run of `size` steps, and both ends."""
    scores = np.nan_to_num(steps.score, nan=_UNSCORED)
    padding = -len(steps) % size
    runs = np.pad(scores, (0, padding), constant_values=-np.inf).reshape(-1, size)
    kept = np.zeros(len(steps), bool)
    kept[np.arange(0, len(steps), size) + runs.argmax(axis=1)] = True
    kept[[0, -1]] = True
    return kept


def _near_events(steps: StoredSteps, events: Sequence[StoredEvent], max_steps: int) -> np.ndarray:
    """Marks the steps around the start of as many events as `max_steps` allows."""
    most_events = math.ceil(max_steps / (2 * STEPS_AROUND_EVENTS))
    starts_s = [stored.start_s for stored in events[:most_events]]
    kept = np.zeros(len(steps), bool)
    for row in np.searchsorted(steps.times_s, starts_s):
        kept[max(row - STEPS_AROUND_EVENTS, 0) : row + STEPS_AROUND_EVENTS] = True
    return kept


def _extremes(steps: StoredSteps, events: Sequence[StoredEvent]) -> np.ndarray:
    """Marks each step whose reading is quoted in an event's summary."""
    times_s = [time_s for stored in events for time_s in extreme_times_s(stored.event)]
    extremes_ms = np.round(np.multiply(times_s, 1000))  # events give their times to the millisecond
    return np.isin(np.round(steps.times_s * 1000), extremes_ms)
