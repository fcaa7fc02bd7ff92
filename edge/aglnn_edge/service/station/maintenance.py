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
    visits: List[Tuple[float, float]] = []  # start and end on the board's clock, oldest first
    marked: bool = False  # the logger has marked its newest reading
    marked_since_s: float = math.inf  # and all since this time

    @property
    def active(self) -> bool:
        return self.ends_s < math.inf

    @property
    def until_wall_s(self) -> float:
        return self.visits[-1][1]

    def begin(self, now: Instant, duration_s: float) -> None:
        """Begin a visit, or give the present one a new end."""
        since_s = now.wall_s
        if self.active:
            since_s, _ = self.visits.pop()
        self.visits = [*self.visits, (since_s, now.wall_s + duration_s)][-VISITS_KEPT:]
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
        """Whether the logger's mark has lasted over a day, as if its switch had been left on."""
        return self.marked and newest_s - self.marked_since_s > DAY_S

    def covers(self, taken_s: float, now: Instant) -> bool:
        """Whether a reading that arrives now was taken during a visit.

        Arriving during one is not enough: a backlog from before it may hold a spill.
        """
        in_visit_now = self.active and now.steady_s < self.ends_s
        if in_visit_now and taken_s > now.wall_s - AGREEMENT_S:
            return True
        return any(since_s <= taken_s < until_s for since_s, until_s in self.visits)
