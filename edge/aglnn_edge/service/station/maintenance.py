"""A station's maintenance periods, and which readings fall in them."""

from __future__ import annotations

import math
from typing import List, Tuple

import msgspec

from aglnn_edge.host.clock import Instant
from aglnn_edge.service.station.intake.placing import AGREEMENT_S
from aglnn_edge.times import DAY_S

VISITS_KEPT = 16  # for readings that are uploaded after them


class Maintenance(msgspec.Struct):
    ends_s: float = math.inf  # on the steady clock, so that it expires whatever the date does
    visits: List[
        Tuple[float, float]
    ] = []  # from when until when, on the board's clock; the newest is last
    marked: bool = False  # the logger has marked its newest reading
    marked_since_s: float = math.inf  # and all since this time

    @property
    def active(self) -> bool:
        return self.ends_s < math.inf

    @property
    def until_wall_s(self) -> float:
        return self.visits[-1][1]

    def begin(self, now: Instant, duration_s: float) -> None:
        since_s = self.visits.pop()[0] if self.active else now.wall_s
        self.visits = [*self.visits[1 - VISITS_KEPT :], (since_s, now.wall_s + duration_s)]
        self.ends_s = now.steady_s + duration_s

    def end(self, now: Instant) -> None:
        since_s, until_s = self.visits.pop()
        self.visits.append((since_s, min(until_s, now.wall_s)))
        self.ends_s = math.inf

    def begin_reading(self) -> None:
        """A new reading has begun. It is unmarked until one of its parts brings the mark."""
        if not self.marked:
            self.marked_since_s = math.inf
        self.marked = False

    def note_mark(self, time_s: float) -> None:
        self.marked = True
        self.marked_since_s = min(self.marked_since_s, time_s)

    def mark_overdue(self, newest_s: float) -> bool:
        """Whether the logger's mark has been on for over a day. A switch left on must not look like calm water."""
        return self.marked and newest_s - self.marked_since_s > DAY_S

    def covers(self, taken_s: float, now: Instant) -> bool:
        """Whether a reading that arrives now was taken during a visit. A backlog from before one may hold a spill."""
        if now.steady_s < self.ends_s < math.inf and taken_s > now.wall_s - AGREEMENT_S:
            return True
        return any(since_s <= taken_s < until_s for since_s, until_s in self.visits)
