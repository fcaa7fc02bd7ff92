"""Gaps in the whole feed, and which gaps of any kind are worth a page."""

from __future__ import annotations

import math

import msgspec

from aglnn_edge.detect.events import summary
from aglnn_edge.detect.events.log import EventLog
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.times import DAY_S, HOUR_S

SHORT_S = 6 * HOUR_S
LONGER = 1.5
MEMORY_S = 28 * DAY_S


class GapMemory(msgspec.Struct):
    """Repeated gaps are one matter, until a longer one comes or they have stopped for weeks."""

    paged_s: float = 0.0  # the length of the longest that was paged for
    newest_s: float = -math.inf

    def is_news(self, clock_s: float, gap_s: float) -> bool:
        remembered = clock_s - gap_s - self.newest_s < MEMORY_S
        return gap_s >= SHORT_S and not (remembered and gap_s < LONGER * self.paged_s)

    def note(self, clock_s: float, gap_s: float) -> None:
        """Remember a gap that ended now."""
        if self.is_news(clock_s, gap_s):
            self.paged_s = gap_s
        if gap_s >= SHORT_S:
            self.newest_s = clock_s


def report_gap(log: EventLog, memory: GapMemory, sight: Sight) -> None:
    """Tell of the gap before this step, and of what changed across it."""
    step = sight.step
    before = sight.state.newest
    changes = {
        name: (before[name], value) for name, value in sight.trusted.items() if sight.jumped(name)
    }
    start_s = step.time_s - step.gap_s
    minor = not memory.is_news(step.clock_s, step.gap_s)
    memory.note(step.clock_s, step.gap_s)
    text = summary.gap(step.gap_s, log.local(start_s), log.local(step.time_s), changes)
    event = log.open(
        "sensor", "orange", start_s, step.time_s, channels=[], summary=text, minor=minor
    )
    log.end(event, step.time_s, "recovered")
