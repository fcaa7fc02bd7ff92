"""Noticing that a station has gone quiet. Times here are on the steady clock."""

from __future__ import annotations

from typing import List, Optional

import msgspec

from aglnn_edge.channels import MAX_CHANNELS
from aglnn_edge.config import StationConfig
from aglnn_edge.detect.events.log import close
from aglnn_edge.host.clock import Instant
from aglnn_edge.messages import Event
from aglnn_edge.service.station.events.own import own_event
from aglnn_edge.times import HOUR_S, find_zone, format_duration, format_local

MISSED_ARRIVALS = 3  # one or two may be a link's hiccup
GAPS_KEPT = 9  # enough that an outage or two do not move the usual gap
HURRIED_GAPS_NEEDED = 4  # to show that a backlog is being sent at a steady pace
SAME_UPLOAD_S = 0.4  # readings that come this close together are one upload
MAX_UPLOAD = 100  # more readings than this at once are a flood, which has no pace
SHORTEST_GAP_S = 2.0  # a busy broker can delay any reading this long
CAUGHT_UP_STEPS = 2  # a backlog is over once its readings are less than this many steps old
UNKNOWN_GAP_S = HOUR_S  # until the station's pace is known


class Staleness(msgspec.Struct):
    heard_s: float  # or when the station was first known of, if it has never spoken
    spoken: bool = False
    gaps_s: List[float] = []  # between readings that came in real time
    hurried_gaps_s: List[float] = []  # between the uploads of a backlog sent at a steady pace
    uploaded: int = 0  # readings in the newest upload
    event: Optional[Event] = None  # open while the station is stale

    def usual_gap_s(self, interval_s: float | None) -> float:
        """The usual time between uploads, or a generous guess until that is known."""
        if not self.gaps_s and len(self.hurried_gaps_s) < HURRIED_GAPS_NEEDED:
            return max(interval_s or 0, UNKNOWN_GAP_S)
        gaps_s = self.gaps_s or self.hurried_gaps_s
        # The upper third, not the median: if an analyser reports just after the sonde, half of
        # the gaps are short.
        return max(sorted(gaps_s)[2 * len(gaps_s) // 3], SHORTEST_GAP_S)

    def deadline_s(self, config: StationConfig, interval_s: float | None) -> float:
        patience_s = config.stale_after or MISSED_ARRIVALS * self.usual_gap_s(interval_s)
        return self.heard_s + patience_s

    def hear(self, now: Instant, time_s: float, spacing_s: float) -> Event | None:
        """Note a reading dated `spacing_s` after the last. Returns the end of any stale event."""
        gap_s = now.steady_s - self.heard_s
        self.uploaded = 1 if gap_s >= SAME_UPLOAD_S else self.uploaded + 1
        if self.spoken:
            caught_up = abs(now.wall_s - time_s) < CAUGHT_UP_STEPS * spacing_s
            self._learn_pace(gap_s, spacing_s, caught_up=caught_up)
        self.heard_s = now.steady_s
        self.spoken = True
        event = self.event
        if event is None:
            return None
        self.event = None
        summary = f"Readings are arriving again after {format_duration(gap_s)}."
        return close(event, round(now.wall_s), "recovered", summary=summary)

    def go_stale(self, station: str, config: StationConfig, now: Instant, cause: str) -> Event:
        """Open the event which says that the station is stale, and return it."""
        since_s = now.to_wall(self.heard_s)
        since = format_local(since_s, find_zone(config.timezone))
        if self.spoken:
            silence = f"No new reading since {since}"
        else:
            silence = f"No reading at all since watch began at {since}"
        because = f": {cause}" if cause else ""
        summary = f"{silence}; the station is stale{because}."
        self.event = own_event(station, ("stale", self.heard_s), since_s, now.wall_s, summary)
        return self.event

    def _learn_pace(self, gap_s: float, spacing_s: float, *, caught_up: bool) -> None:
        """Note that a reading came `gap_s` after the last, and is dated `spacing_s` after it."""
        # Anything quicker than this is a part of one upload, or of a backlog.
        paced = spacing_s > 0 and gap_s >= spacing_s / 2
        may_be_a_part = 1 < self.uploaded <= MAX_CHANNELS
        if paced and not may_be_a_part:
            self.gaps_s = [*self.gaps_s, gap_s][-GAPS_KEPT:]
        if caught_up or self.uploaded > MAX_UPLOAD:
            self.hurried_gaps_s = []
        elif gap_s >= SAME_UPLOAD_S:
            self.hurried_gaps_s = [*self.hurried_gaps_s, gap_s][-GAPS_KEPT:]
