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

STEPS_AROUND_EVENTS = 48


def thin(
    steps: StoredSteps, events: Sequence[StoredEvent], max_steps: int
) -> tuple[StoredSteps, float]:
    """The steps to draw, and the length of the stretches that each keep one. `events` come gravest first."""
    size = math.ceil(len(steps) / max_steps)
    if size <= 1:
        return steps, 0.0
    kept = (
        _top_scores(steps, size) | _near_events(steps, events, max_steps) | _extremes(steps, events)
    )
    stretch_s = size * float(np.median(np.diff(steps.times_s)))
    return replace(some_steps(steps, kept), thinned=not kept.all()), stretch_s


def _top_scores(steps: StoredSteps, size: int) -> np.ndarray:
    """Marks the top score in each run of `size` steps, and both ends."""
    scores = np.pad(
        np.nan_to_num(steps.score, nan=-1e30), (0, -len(steps) % size), constant_values=-np.inf
    )
    kept = np.zeros(len(steps), bool)
    kept[np.arange(0, len(steps), size) + scores.reshape(-1, size).argmax(axis=1)] = True
    kept[[0, -1]] = True
    return kept


def _near_events(steps: StoredSteps, events: Sequence[StoredEvent], max_steps: int) -> np.ndarray:
    """Marks the steps around the start of as many events as `max_steps` allows."""
    starts_s = [
        stored.start_s for stored in events[: math.ceil(max_steps / (2 * STEPS_AROUND_EVENTS))]
    ]
    kept = np.zeros(len(steps), bool)
    for row in np.searchsorted(steps.times_s, starts_s):
        kept[max(row - STEPS_AROUND_EVENTS, 0) : row + STEPS_AROUND_EVENTS] = True
    return kept


def _extremes(steps: StoredSteps, events: Sequence[StoredEvent]) -> np.ndarray:
    """Marks each step whose reading an event's summary gives. Events give their times to the millisecond."""
    times_s = [time_s for stored in events for time_s in extreme_times_s(stored.event)]
    return np.isin(np.round(steps.times_s * 1000), np.round(np.multiply(times_s, 1000)))
