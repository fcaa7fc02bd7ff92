"""Visits to a station, and how far each channel stepped across one: the fouling and drift that it removed."""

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
SETTLING_S = (
    30 * MINUTE_S
)  # the median over this time outvotes a probe that has only just been put back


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
    """Those that people announced and those that the logger marked, newest first."""
    announced = _announced(queries.audit(station, actions=("maintenance", "maintenance_end"))[::-1])
    visits = _merged([*announced, *_marked(queries.maintenance_marks(station))])
    chosen = [
        visit for visit in reversed(visits) if visit.end_s >= since_s and visit.start_s < until_s
    ][:limit]
    return [
        _measured(one, queries.steps(station, one.start_s - REACH_S, one.end_s + REACH_S))
        for one in chosen
    ]


def marked_visits(steps: StoredSteps) -> list[Visit]:
    """Those of a file, which only its marks tell of. Newest first."""
    next_is_marked = np.append(steps.maintenance[1:], False)
    marks = zip(
        steps.times_s[steps.maintenance].tolist(), next_is_marked[steps.maintenance].tolist()
    )
    return [_measured(visit, steps) for visit in reversed(_marked(marks))]


def _announced(entries: Sequence[AuditEntry]) -> list[Visit]:
    visits: list[Visit] = []
    for entry in entries:
        ends = entry.action == "maintenance_end"
        going_on = bool(visits) and visits[-1].going_on
        visit = visits.pop() if going_on else Visit(entry.time_s, math.inf)
        visits.append(
            Visit(visit.start_s, entry.time_s if ends else math.inf, (*visit.entries, entry))
        )
    return visits


def _marked(marks: Iterable[tuple[float, bool]]) -> list[Visit]:
    """From the time of each marked reading, and whether the next reading is marked too."""
    visits: list[Visit] = []
    going_on = False
    for time_s, next_is_marked in marks:
        start_s = visits.pop().start_s if going_on else time_s
        visits.append(Visit(start_s, time_s))
        going_on = next_is_marked
    return visits


def _merged(visits: Iterable[Visit]) -> list[Visit]:
    """An announced visit marks its readings too. Those that overlap are one, oldest first."""
    merged: list[Visit] = []
    for visit in sorted(visits, key=lambda visit: visit.start_s):
        if merged and visit.start_s <= merged[-1].end_s:
            earlier = merged.pop()
            visit = Visit(
                earlier.start_s, max(earlier.end_s, visit.end_s), earlier.entries + visit.entries
            )
        merged.append(visit)
    return merged


def _measured(visit: Visit, steps: StoredSteps) -> Visit:
    """With the shift of each channel that has good readings on both sides."""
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
    """The median of the readings that are nearest on one side, which is where their distance is positive."""
    outside = distances_s > 0
    if not outside.any():
        return None
    nearest = outside & (distances_s <= distances_s[outside].min() + SETTLING_S)
    return float(f"{np.median(values[nearest]):.6g}")  # they were stored as float32
