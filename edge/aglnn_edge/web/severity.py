"""Which events mattered most: the report lists those first, and the charts keep their markers."""

from __future__ import annotations

from typing import Iterable, Mapping, NamedTuple

import numpy as np

from aglnn_edge.channels import describe
from aglnn_edge.detect.checks.sensor import FAIL
from aglnn_edge.messages import HARM, Cause, Event
from aglnn_edge.store.codec import StoredSteps
from aglnn_edge.store.reader import StoredEvent
from aglnn_edge.times import seconds_of

# A spread counts as at least so many of a sensor's smallest steps, so that a trifle in very still
# water does not come first.
FINEST_SPREAD = 10


class Ordinary(NamedTuple):
    """What a channel mostly read in a period."""

    median: float
    spread: float  # the range of nine tenths of its readings, which takes in tides and daily cycles


def gravest_first(events: Iterable[StoredEvent], steps: StoredSteps) -> list[StoredEvent]:
    ordinary = ordinary_in(steps)
    return sorted(events, key=lambda stored: severity(stored, ordinary), reverse=True)


def severity(stored: StoredEvent, ordinary: Mapping[str, Ordinary]) -> tuple[float, ...]:
    """A sort key. From the top: harmful water, other reds, the water's oranges, faults, minor ones.

    Within each of those, the larger event is graver, and then the longer.
    """
    event = stored.event
    harms = harms_of(event)
    of_water = event.kind != "sensor"
    causes = []
    if of_water:
        causes = harms or event.causes  # a blip in another channel makes harm no graver
    size = max((_size(cause, ordinary.get(cause.channel)) for cause in causes), default=0.0)
    length_s = (stored.end_s or seconds_of(event.timestamp)) - stored.start_s
    return stored.peak == "red", bool(harms), not event.minor, of_water, size, length_s


def harms_of(event: Event) -> list[Cause]:
    """The causes that passed a harmful level or a critical limit."""
    return [cause for cause in event.causes if cause.reason in HARM]


def extreme_times_s(event: Event) -> list[float]:
    """When each of its channels was at its worst. Releases up to 0.2.0 did not store that."""
    return [seconds_of(cause.at) for cause in event.causes if cause.at]


def ordinary_in(steps: StoredSteps) -> dict[str, Ordinary]:
    found = {}
    for column, name in enumerate(steps.channels):
        values = steps.values[steps.flags[:, column] < FAIL, column]
        if len(values):
            low, median, high = np.percentile(values, [5, 50, 95]).tolist()
            found[name] = Ordinary(median, high - low)
    return found


def _size(cause: Cause, ordinary: Ordinary | None) -> float:
    """How far the channel went, in its spreads.

    That is measured from what was expected. If it passed a level, it is measured from that level
    or from the median, whichever is further.
    """
    origin = cause.expected if cause.bound is None else cause.bound
    if cause.value is None or origin is None:
        return 0.0
    median, spread = ordinary or Ordinary(origin, 0.0)
    if cause.bound is not None:
        origin = min(origin, median) if cause.direction == "rise" else max(origin, median)
    least_spread = FINEST_SPREAD * describe(cause.channel).resolution
    return abs(cause.value - origin) / max(spread, least_spread)
