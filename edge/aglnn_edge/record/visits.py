"""Visits to a station, and each channel's jump across one: the fouling and drift it removed."""

from __future__ import annotations

import math
from typing import Iterable, NamedTuple, Sequence

import numpy as np

from aglnn_edge.channels import describe
from aglnn_edge.detect.checks.sensor import FAIL
from aglnn_edge.record.difference import difference
from aglnn_edge.record.order import display_order
from aglnn_edge.store.codec import StoredSteps
from aglnn_edge.store.history import steps_between
from aglnn_edge.store.reader import AuditEntry, Queries
from aglnn_edge.times import HOUR_S, MINUTE_S

REACH_S = 6 * HOUR_S  # further from the visit than this, the water itself has changed too much
SETTLING_S = 30 * MINUTE_S  # a median over this time outvotes a probe that was only just put back


class Shift(NamedTuple):
    """What a channel read just before a visit, and just after it."""

    channel: str
    before: float
    after: float

    def __str__(self) -> str:
        channel = describe(self.channel)
        shown = difference(*self)
        values = f"{shown.before} to {shown.after} {channel.unit}".rstrip()
        return f"{channel.label} {values} ({shown.sign}{shown.size})"


class Visit(NamedTuple):
    start_s: float
    end_s: float  # infinite while it goes on
    entries: tuple[AuditEntry, ...] = ()  # none if only the logger marked it
    shifts: tuple[Shift, ...] = ()

    @property
    def going_on(self) -> bool:
        return self.end_s == math.inf

    @property
    def who(self) -> str:
        return ", ".join(dict.fromkeys(entry.who for entry in self.entries if entry.who))

    @property
    def note(self) -> str:
        return "; ".join(dict.fromkeys(entry.note for entry in self.entries if entry.note))


def stored_visits(
    queries: Queries,
    station: str,
    since_s: float = -math.inf,
    until_s: float = math.inf,
    limit: int | None = None,
) -> list[Visit]:
    """The visits that people announced or the logger marked, newest first."""
    entries = queries.audit(station, actions=("maintenance", "maintenance_end"))
    announced = _announced(entries[::-1])
    marked = _marked(queries.maintenance_marks(station))
    newest_first = _merged([*announced, *marked])[::-1]
    in_period = [one for one in newest_first if one.end_s >= since_s and one.start_s < until_s]
    return [
        _measured(visit, queries.steps(station, visit.start_s - REACH_S, visit.end_s + REACH_S))
        for visit in in_period[:limit]
    ]


def marked_visits(steps: StoredSteps) -> list[Visit]:
    """The visits in a file, which only its marks tell of. Newest first."""
    marked = steps.maintenance
    next_is_marked = np.append(marked[1:], False)
    marks = zip(steps.times_s[marked].tolist(), next_is_marked[marked].tolist())
    return [_measured(visit, steps) for visit in reversed(_marked(marks))]


def _announced(entries: Sequence[AuditEntry]) -> list[Visit]:
    """Visits from the log's entries for maintenance, which come oldest first."""
    visits: list[Visit] = []
    for entry in entries:
        going_on = bool(visits) and visits[-1].going_on
        visit = visits.pop() if going_on else Visit(entry.time_s, math.inf)
        end_s = entry.time_s if entry.action == "maintenance_end" else math.inf
        visits.append(Visit(visit.start_s, end_s, (*visit.entries, entry)))
    return visits


def _marked(marks: Iterable[tuple[float, bool]]) -> list[Visit]:
    """Visits from the time of each marked reading, and whether the next one is marked too."""
    visits: list[Visit] = []
    going_on = False
    for time_s, next_is_marked in marks:
        start_s = visits.pop().start_s if going_on else time_s
        visits.append(Visit(start_s, time_s))
        going_on = next_is_marked
    return visits


def _merged(visits: Iterable[Visit]) -> list[Visit]:
    """Join visits that overlap, as an announced one does with its own marks. Oldest first."""
    merged: list[Visit] = []
    for visit in sorted(visits, key=lambda visit: visit.start_s):
        if merged and visit.start_s <= merged[-1].end_s:
            earlier = merged.pop()
            end_s = max(earlier.end_s, visit.end_s)
            visit = Visit(earlier.start_s, end_s, earlier.entries + visit.entries)
        merged.append(visit)
    return merged


def _measured(visit: Visit, steps: StoredSteps) -> Visit:
    """The visit, with the shift of each channel that has good readings on both sides."""
    near = steps_between(steps, visit.start_s - REACH_S, visit.end_s + REACH_S)
    shifts = []
    for column in display_order(near.channels):
        good = (near.flags[:, column] < FAIL) & ~near.maintenance
        times_s = near.times_s[good]
        values = near.values[good, column]
        before = _level_nearby(visit.start_s - times_s, values)
        after = _level_nearby(times_s - visit.end_s, values)
        if before is not None and after is not None:
            shifts.append(Shift(near.channels[column], before, after))
    return visit._replace(shifts=tuple(shifts))


def _level_nearby(distances_s: np.ndarray, values: np.ndarray) -> float | None:
    """The median of the nearest readings, among those whose distance is positive."""
    outside = distances_s > 0
    if not outside.any():
        return None
    nearest = outside & (distances_s <= distances_s[outside].min() + SETTLING_S)
    return float(f"{np.median(values[nearest]):.6g}")  # they were stored as float32
