"""Dating readings that have no timestamp. Arrival stands in, but a queue of them must not collapse into one step."""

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
    crowded: int = 0
    lead_s: float = 0.0  # how far it was dated ahead of its arrival
    outage_from_s: float = math.inf  # the part of the last silence that a queue has not yet filled
    outage_until_s: float = -math.inf

    def spread(
        self, samples: list[Sample], now: Instant, newest_s: float, interval_s: float | None
    ) -> list[Sample]:
        """Date a queue over the time in which it built up, and ahead of `now` if that time is too short."""
        readings = _whole_readings(samples)
        usual_s = interval_s or MINUTE_S
        gap_s = usual_s * len(readings) if self.arrived_s is None else now.steady_s - self.arrived_s
        goes_on = gap_s < OWN_STEP_S and readings[0].values.keys().isdisjoint(self.channels)
        count = len(readings) - goes_on
        has_room = self.outage_from_s + (count + 0.5) * usual_s < self.outage_until_s
        if has_room and gap_s < min(usual_s / TRICKLE_PACE, OWN_STEP_S):
            dated = _spaced(readings[goes_on:], self.outage_from_s + usual_s, usual_s, timed=True)
            dated = [*_spaced(readings[:goes_on], self.dated_s, 0.0, timed=True), *dated]
            self.outage_from_s += count * usual_s
        else:
            dated = (
                self._from_now(
                    readings, now, newest_s, min(gap_s / len(readings), usual_s), goes_on
                )
                or samples
            )
            self.outage_from_s = (
                newest_s if interval_s and self.crowded <= CROWDED_BATCHES else math.inf
            )
            self.outage_until_s = dated[0].time_s
        self.channels = [*(() if count else self.channels), *readings[-1].values]
        self.arrived_s = now.steady_s
        self.dated_s = round(dated[-1].time_s, 3)
        return dated

    def _from_now(
        self, readings: list[Sample], now: Instant, newest_s: float, pace_s: float, goes_on: bool
    ) -> list[Sample]:
        """The readings of a queue, spaced so that the last is now. Empty if their arrivals will do."""
        count = len(readings) - goes_on
        queued = count >= QUEUE_READINGS
        if count:
            self.crowded = self.crowded + 1 if pace_s < OWN_STEP_S else self.crowded * queued
        least_s = (
            OWN_STEP_S if self.crowded <= CROWDED_BATCHES and len(readings) <= MAX_LEADING else 0.0
        )
        if not queued and not (self.lead_s and least_s):
            self.lead_s = 0.0
            return []
        spacing_s = max(pace_s, least_s)
        span_s = (len(readings) - 1) * spacing_s
        first_s = now.wall_s - span_s
        if least_s:
            first_s = max(
                first_s, min(newest_s, now.wall_s + self.lead_s) + least_s * (not goes_on)
            )
        self.lead_s = max(0.0, round(first_s + span_s - now.wall_s, 3))
        return _spaced(readings, first_s, spacing_s, timed=False)


def _spaced(
    readings: list[Sample], first_s: float, spacing_s: float, *, timed: bool
) -> list[Sample]:
    return [
        each._replace(time_s=first_s + number * spacing_s, timed=timed)
        for number, each in enumerate(readings)
    ]


def _whole_readings(samples: list[Sample]) -> list[Sample]:
    """A channel that comes again starts the next reading."""
    readings: list[Sample] = []
    for sample in samples:
        if readings and sample.values.keys().isdisjoint(readings[-1].values):
            earlier = readings.pop()
            values = {**earlier.values, **sample.values}
            sample = sample._replace(
                values=values, maintenance=earlier.maintenance or sample.maintenance
            )
        readings.append(sample)
    return readings
