"""Readings that reached a station and cannot be checked. Times here are the station's own."""

from __future__ import annotations

from typing import Optional

import msgspec

from aglnn_edge.detect.events.log import close
from aglnn_edge.host.clock import Instant
from aglnn_edge.messages import Event
from aglnn_edge.service.station.events.own import own_event
from aglnn_edge.times import HOUR_S

SHOWN_INTERVALS = 3  # how long the station stays degraded
REPEAT_S = 6 * HOUR_S  # longer than an analyser takes
TIMES_FOR_EVENT = 3  # once or twice may be a glitch


class Unchecked(msgspec.Struct):
    """One such reading makes the station degraded for a while. A series raises an event."""

    news: str = ""  # why one of the newest readings is not checked, until that is reviewed
    why: str = ""  # as the status shows it
    last_s: float = 0.0  # when the newest such reading came
    until_s: float = 0.0  # when the status stops showing it
    times: int = 0  # how many there have been in this series
    event: Optional[Event] = None

    def insist(self, why: str, newest_s: float) -> None:
        """Raise the event at the next review, with no wait for a series."""
        self.news = why
        self.times = TIMES_FOR_EVENT
        self.last_s = newest_s

    def review(self, station: str, newest_s: float, step_s: float, now: Instant) -> Event | None:
        """The start or the end of the event, if one is due."""
        if self.news:
            self._note(newest_s, step_s)
        if not self.last_s <= newest_s <= self.until_s:
            return self._recover(now)
        if not self.why or self.event or self.times < TIMES_FOR_EVENT:
            return None
        summary = f"{self.why[0].upper()}{self.why[1:]}."
        unique = ("unchecked", now.steady_s)
        self.event = own_event(station, unique, now.wall_s, now.wall_s, summary)
        return self.event

    def _recover(self, now: Instant) -> Event | None:
        self.why = ""
        event = self.event
        if event is None:
            return None
        self.event = None
        summary = "All readings are being checked again."
        return close(event, round(now.wall_s), "recovered", summary=summary)

    def _note(self, newest_s: float, step_s: float) -> None:
        """Show the news for a few steps. In a series, show it for twice the time since the last."""
        gap_s = newest_s - self.last_s
        shown_until_s = newest_s + SHOWN_INTERVALS * step_s
        if 0 <= gap_s < REPEAT_S:
            if gap_s > 0:
                self.times += 1
            self.until_s = max(self.until_s, shown_until_s, newest_s + 2 * gap_s)
        else:
            self.times = 1
            self.until_s = shown_until_s
        self.why = self.news
        self.news = ""
        self.last_s = newest_s
