"""Dates readings that have no timestamp.

Their time of arrival will do, except for a queue that comes all at once. That would collapse into
one step, which could hide harmful water. So a queue is spread over the time in which it built up.
"""

from __future__ import annotations

import math
from typing import List, Optional

import msgspec

from aglnn_edge.host.clock import Instant
from aglnn_edge.inputs.payloads import Sample
from aglnn_edge.times import MINUTE_S

QUEUE_READINGS = 4  # a detector gives each of the first three a step of its own anyway
OWN_STEP_S = 55.0  # readings this far apart are not gathered
TRICKLE_PACE = 4  # after an outage, readings that come this many times too fast were queued in it
CROWDED_BATCHES = 3  # any more in a row are a fast feed, whose readings are meant to be gathered
MAX_LEADING = 200  # readings that may be dated ahead of their arrival at once


class Untimed(msgspec.Struct):
    arrived_s: Optional[float] = None  # of the newest, on the steady clock
    dated_s: float = -math.inf  # the time that it was given
    stamped_s: float = -math.inf  # and the time that it was filed under
    channels: List[str] = []  # of that reading, whose other parts may follow
    crowded: int = 0  # batches in a row whose readings came too fast for a step each
    lead_s: float = 0.0  # how far the newest was dated ahead of its arrival
    outage_from_s: float = math.inf  # the part of the last silence that a queue has not yet filled
    outage_until_s: float = -math.inf

    def spread(
        self, samples: list[Sample], now: Instant, newest_s: float, interval_s: float | None
    ) -> list[Sample]:
        """Date the samples that came together. `newest_s` is the station's time before them."""
        readings = _whole_readings(samples)
        usual_s = interval_s or MINUTE_S
        gap_s = usual_s * len(readings) if self.arrived_s is None else now.steady_s - self.arrived_s
        # The first may be only the rest of the last reading.
        continues = gap_s < OWN_STEP_S and readings[0].values.keys().isdisjoint(self.channels)
        new_count = len(readings) - 1 if continues else len(readings)
        needed_s = (new_count + 0.5) * usual_s  # with half a step clear of the outage's end
        fits_outage = self.outage_from_s + needed_s < self.outage_until_s
        trickles = gap_s < min(usual_s / TRICKLE_PACE, OWN_STEP_S)
        if fits_outage and trickles:
            dated = self._date_in_outage(readings, usual_s, continues)
        else:
            pace_s = min(gap_s / len(readings), usual_s)
            dated = self._date_up_to_now(readings, now, newest_s, pace_s, continues) or samples
            may_have_queue = interval_s and not self._is_fast_feed
            self.outage_from_s = newest_s if may_have_queue else math.inf
            self.outage_until_s = dated[0].time_s
        if new_count:
            self.channels = []
        self.channels = [*self.channels, *readings[-1].values]
        self.arrived_s = now.steady_s
        self.dated_s = round(dated[-1].time_s, 3)
        return dated

    @property
    def _is_fast_feed(self) -> bool:
        return self.crowded > CROWDED_BATCHES

    def _date_in_outage(
        self, readings: list[Sample], usual_s: float, continues: bool
    ) -> list[Sample]:
        """Give the readings the next free steps of the last outage, as if they were late."""
        first_new = 1 if continues else 0
        rest_of_last = _spaced(readings[:first_new], self.dated_s, 0.0, timed=True)
        new = _spaced(readings[first_new:], self.outage_from_s + usual_s, usual_s, timed=True)
        self.outage_from_s += len(new) * usual_s
        return [*rest_of_last, *new]

    def _date_up_to_now(
        self, readings: list[Sample], now: Instant, newest_s: float, pace_s: float, continues: bool
    ) -> list[Sample]:
        """Space a queue so that its last reading is now, or later if there is too little room.

        Returns nothing if the times of arrival will do.
        """
        new_count = len(readings) - 1 if continues else len(readings)
        is_queue = new_count >= QUEUE_READINGS
        if new_count and pace_s < OWN_STEP_S:
            self.crowded += 1
        elif new_count and not is_queue:
            self.crowded = 0
        may_lead = not self._is_fast_feed and len(readings) <= MAX_LEADING
        follows_a_lead = may_lead and self.lead_s > 0
        if not is_queue and not follows_a_lead:
            self.lead_s = 0.0
            return []
        spacing_s = max(pace_s, OWN_STEP_S if may_lead else 0.0)
        span_s = (len(readings) - 1) * spacing_s
        first_s = now.wall_s - span_s
        if may_lead:
            last_s = min(newest_s, now.wall_s + self.lead_s)
            earliest_s = last_s if continues else last_s + OWN_STEP_S
            first_s = max(first_s, earliest_s)
        self.lead_s = max(0.0, round(first_s + span_s - now.wall_s, 3))
        return _spaced(readings, first_s, spacing_s, timed=False)


def _spaced(
    readings: list[Sample], first_s: float, spacing_s: float, *, timed: bool
) -> list[Sample]:
    """The readings, dated evenly. Those that are `timed` are filed as if they had a timestamp."""
    return [
        each._replace(time_s=first_s + number * spacing_s, timed=timed)
        for number, each in enumerate(readings)
    ]


def _whole_readings(samples: list[Sample]) -> list[Sample]:
    """Join the samples into readings. A channel that comes again starts the next reading."""
    readings: list[Sample] = []
    for sample in samples:
        if readings and sample.values.keys().isdisjoint(readings[-1].values):
            earlier = readings.pop()
            values = {**earlier.values, **sample.values}
            maintenance = earlier.maintenance or sample.maintenance
            sample = sample._replace(values=values, maintenance=maintenance)
        readings.append(sample)
    return readings
