"""Gaps in the whole feed, and which gaps of any kind are worth a page."""

from __future__ import annotations

import math

import msgspec

from aglnn_edge.detect.events import summary
from aglnn_edge.detect.events.log import EventLog
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.times import DAY_S, HOUR_S

SHORT_S = 6 * HOUR_S  # a shorter gap is over before anyone could mend it
LONGER = 1.5  # a gap this many times as long as the last that paged is news again
MEMORY_S = 28 * DAY_S  # and so is any long gap, after this time without one


class GapMemory(msgspec.Struct):
    """Repeated gaps page once, until a longer one comes or they have stopped for weeks."""

    paged_s: float = 0.0  # the length of the last gap that paged
    newest_s: float = -math.inf  # when the last gap that was not short ended

    def is_news(self, clock_s: float, gap_s: float) -> bool:
        """Whether a gap of this length, up to now, is worth a page."""
        if gap_s < SHORT_S:
            return False
        since_last_s = clock_s - gap_s - self.newest_s
        return since_last_s >= MEMORY_S or gap_s >= LONGER * self.paged_s

    def note(self, clock_s: float, gap_s: float) -> None:
        """Remember a gap that ended now."""
        if self.is_news(clock_s, gap_s):
            self.paged_s = gap_s
        if gap_s >= SHORT_S:
            self.newest_s = clock_s


def report_gap(log: EventLog, memory: GapMemory, sight: Sight) -> None:
    """Open and end an event for the gap before this step, with what changed across it."""
    step = sight.step
    minor = not memory.is_news(step.clock_s, step.gap_s)
    memory.note(step.clock_s, step.gap_s)

    before = sight.state.newest
    jumps = {name: (before[name], now) for name, now in sight.trusted.items() if sight.jumped(name)}
    end_s = step.time_s
    start_s = end_s - step.gap_s
    text = summary.gap(step.gap_s, log.local(start_s), log.local(end_s), jumps)
    event = log.open("sensor", "orange", start_s, end_s, channels=[], summary=text, minor=minor)
    log.end(event, end_s, "recovered")
