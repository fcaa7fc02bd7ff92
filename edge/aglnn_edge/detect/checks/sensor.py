"""QARTOD checks of one sensor: range, spike, rate of change, flat line and gap.

A fast change is only ever suspect, because a spill starts the same way. A failed sensor is masked.
docs/probes.md has the checks as tables.
"""

import math
from typing import List, Tuple

import msgspec

from aglnn_edge.detect.checks.failures import (
    DRY,
    OFF_SCALE,
    OUT_OF_RANGE,
    OVERFLOW_TIMES,
    OVERFLOWS,
    RAIL,
    RAIL_NOISE,
    SILENT,
    STUCK,
    Failure,
    is_dry,
    is_jump_to_rail,
)
from aglnn_edge.detect.checks.pace import Pace
from aglnn_edge.detect.checks.span import Span
from aglnn_edge.detect.checks.spikes import Spikes
from aglnn_edge.times import DAY_S, HOUR_S

# QARTOD's flags.
PASS = 1
NOT_EVALUATED = 2
SUSPECT = 3
FAIL = 4
MISSING = 9

USUAL_RATE = 0.02  # so the usual value is about the mean of the last 50 readings

# Breaks.
GAP_READINGS = 3  # after this many are missed, the sensor is silent
BREAK_READINGS = 12  # and after this many, the change across the gap says nothing about the water
COLD_AFTER_S = DAY_S / 2  # a sensor that was away this long has no daily cycle to compare with
COLD_START_STEPS = 384  # until it has one again: four days at 15 minutes

# Flat lines. A run is the time for which one value lasts.
FLAT_SUSPECT_S = 12 * HOUR_S  # twice this fails
FLAT_MIN_READINGS = 12  # a few equal values prove nothing, however far apart
PATIENCE = 4  # a slow, coarse or new sensor gets this many times as long
SLOW_S = 2 * HOUR_S  # between readings
COARSE = 0.4  # the share of its values that are read more than once
STILLNESS_RATE = 0.05  # so that share is of about the last 20 values
LIMIT_VISITS = 3  # an analyser under its detection limit keeps coming back to one lowest value
FROZEN_RUNS = 4  # times its longest recent run
RUNS_KEPT = 8  # a sensor with fewer is new
HOLD_SHARE = 0.9  # of an analyser's shortest run, which allows for jitter
SMALLEST_STEP = 1.5  # resolutions, which allows for rounding

# Jumps.
LEARNING_READINGS = 96  # before any jump is suspect
LEARNING_MARGIN = 1.5  # over the largest step of those
JUMP_RESOLUTIONS = 3  # a smaller step is only the last digit
RARE_UP = 1.2  # with `RARE_DOWN`, `rare_step` settles where one step in a thousand is larger
RARE_DOWN = 0.9998
FINEST_CREEP = 1.002  # the finest step creeps up, in case the sensor is swapped for a coarser one
SPIKE_LEFT = 0.25  # a return that leaves less of a jump than this shows it to be a spike


class SensorCheck(msgspec.Struct, gc=False):  # untracked, which makes setting a field much faster
    """All that is remembered of one sensor.

    `adjusted` is the series that features see. It holds still while the sensor is away, and the
    jump on its return is taken out. So a calibration or an outage is no event, and spoils no scale.
    """

    name: str
    pace: Pace = msgspec.field(default_factory=lambda: Pace(memory=5))
    spikes: Spikes = msgspec.field(default_factory=Spikes)
    fault: str = ""  # one of the reasons in `failures`, while it has failed
    failed_s: float = 0.0  # when that began

    reading: float = 0.0  # the newest, even a failed one
    value: float = 0.0  # the last accepted
    usual: float = 0.0
    adjusted: float = 0.0
    offset: float = 0.0  # value - adjusted
    spike: float = 0.0  # the part of the value that is a habitual spike
    corrections: int = 1  # coming readings whose jump is taken out
    count: int = 0  # of accepted readings

    seen_s: float = 0.0  # the time of the newest reading, even a failed one
    accepted_s: float = 0.0
    fresh_s: float = 0.0  # of the newest that was not an analyser's held value
    missed: int = 0  # steps since `seen_s`
    age: int = 0  # steps since `fresh_s`
    settled: int = 0  # steps since the last offset correction
    cold_steps: int = 0  # steps until its past is fit to compare with again

    flat_since_s: float = 0.0  # when the value last changed
    changed_s: float = 0.0  # the same, moved on by time away, so that only time spent flat counts
    repeats: int = 0  # readings since then
    stillness: float = 0.0  # the share of its values that were read more than once
    runs_s: List[float] = []  # how long the last few values lasted
    hold_s: float = 0.0  # the shortest of those, which is how long an analyser holds its value
    rest_s: float = 0.0  # the longest run that ended in the smallest step, as still water's do
    lowest: float = 0.0
    lowest_visits: int = 0

    finest_step: float = 0.0
    rare_step: float = 0.0  # tracks the 99.9th percentile
    last_jump: float = 0.0  # the last step, if it was rare

    def judge(
        self, clock_s: float, interval_s: float, value: float, span: Span, maintenance: bool
    ) -> Tuple[float, ...]:
        """Take one step's value, or NaN. Returns the step's row of `steps.Column`."""
        self.age += 1
        self.settled += 1
        if self.cold_steps:
            self.cold_steps -= 1
        if maintenance:
            flag = self._pause(clock_s, value)
        elif math.isnan(value):
            flag = self._miss(interval_s)
        else:
            flag = self._read(clock_s, value, span)
        working = not self.fault or self.fault == OFF_SCALE
        active = working and self.count > 0 and not maintenance
        return (
            self.adjusted,
            self.value,
            self.age,
            self.settled,
            self._resolution(span),
            active,
            flag,
            self.spike,
        )

    def failure(self, clock_s: float) -> Failure:
        """Its present fault. A silence or a flat line began well before it was found."""
        if self.fault == SILENT:
            began_s = self.seen_s
        elif self.fault == STUCK:
            began_s = self.flat_since_s
        else:
            began_s = self.failed_s
        return Failure(self.fault, self.reading, clock_s - began_s)

    def is_frozen(self, clock_s: float) -> bool:
        """Whether it has been flat for far longer than its recent values lasted."""
        if len(self.runs_s) < RUNS_KEPT:
            return False
        return clock_s - self.changed_s >= FROZEN_RUNS * max(self.runs_s)

    def stick(self) -> None:
        """Fail it as stuck until its value changes. The features will not see that change."""
        self.fault = STUCK
        self.corrections = 1

    def _fail(self, clock_s: float, reason: str) -> None:
        if self.fault != reason:
            self.fault = reason
            self.failed_s = clock_s

    def _resolution(self, span: Span) -> float:
        if span.stated_resolution or len(self.runs_s) < RUNS_KEPT:
            return span.resolution
        return self.finest_step

    def _pause(self, clock_s: float, value: float) -> int:
        """Take a step of maintenance, and give its flag."""
        self.corrections = 2  # a probe that was just put back needs a reading to settle
        self.changed_s += clock_s - self.seen_s
        self.seen_s = clock_s
        self.missed = 0
        return MISSING if math.isnan(value) else NOT_EVALUATED

    def _miss(self, interval_s: float) -> int:
        """The gap check. It counts steps, so an outage of the whole feed is no sensor's fault."""
        self.missed += 1
        pace_s = self.pace.usual_s if len(self.pace.gaps_s) > 1 else DAY_S  # one gap is no pace
        steps_per_reading = max(pace_s / interval_s, 1)
        if self.count and not self.fault and self.missed > GAP_READINGS * steps_per_reading:
            self.fault = SILENT
        return MISSING

    def _read(self, clock_s: float, value: float, span: Span) -> int:
        """Take a reading, and give its flag."""
        if self.count:
            self.pace.note(clock_s - self.seen_s)
        self.seen_s = clock_s
        self.missed = 0
        self.reading = value
        if reason := self._why_broken(value, span):
            self._fail(clock_s, reason)
            return SUSPECT if reason == RAIL else FAIL

        off_scale = not span.low <= value <= span.high
        if off_scale:
            # The network is shown the end of the scale, so that a worse spill never scores less.
            value = min(max(value, span.low), span.high)
        away_s = clock_s - self.accepted_s
        if not self.count:
            self._start(clock_s, value)
        elif away_s > BREAK_READINGS * self.pace.usual_s and self.fault != STUCK:
            self.corrections = max(self.corrections, 1)
            self.changed_s += away_s  # time away is not time spent flat

        is_repeat = value == self.value
        flag = self._repeat(clock_s, span) if is_repeat else self._change(clock_s, value, span)
        if flag == FAIL:
            self.stick()
            return FAIL
        self._accept(clock_s, value, span)
        if off_scale:
            self._fail(clock_s, OFF_SCALE)
            return FAIL
        self.fault = ""
        return flag

    def _why_broken(self, value: float, span: Span) -> str:
        """The range check: the fault that this value shows, or "" if it may be true."""
        if self.name == "conductivity" and is_dry(value, self.usual):
            return DRY
        if value in span.sentinels or not span.lowest_true <= value <= span.highest_true:
            return OUT_OF_RANGE
        if self.usual > 0 and value > OVERFLOW_TIMES * self.usual and value in OVERFLOWS:
            return OUT_OF_RANGE
        if span.rails and self.count:
            low, high = span.rails
            noise = RAIL_NOISE if self.fault == RAIL else 0.0
            at_rail = value <= low + noise or value >= high - noise
            if at_rail and is_jump_to_rail(value, self.value, self.usual):
                return RAIL
        return ""

    def _start(self, clock_s: float, value: float) -> None:
        self.value = self.usual = self.lowest = value
        self.accepted_s = self.fresh_s = self.changed_s = self.flat_since_s = clock_s
        self.age = 0

    def _accept(self, clock_s: float, value: float, span: Span) -> None:
        """Pass the value on to the features, less its jump if it follows a break."""
        if self.corrections:
            self.corrections -= 1
            if not self.count or clock_s - self.accepted_s > COLD_AFTER_S:
                self.cold_steps = COLD_START_STEPS
            self.offset = value - self.adjusted
            self.settled = 0
            self.age = 0
        elif value != self.value:
            self.adjusted = value - self.offset
        if not self.age:
            resolution = self.finest_step or span.resolution
            self.spike = self.spikes.habitual_part(self.adjusted, resolution)
        self.value = value
        self.accepted_s = clock_s
        self.usual += USUAL_RATE * (value - self.usual)
        self.count += 1

    def _repeat(self, clock_s: float, span: Span) -> int:
        """The flat line check, of a value that is the same as the last."""
        if self.fault == STUCK:
            return FAIL
        self.last_jump = 0.0
        held_by_analyser = clock_s - self.fresh_s < HOLD_SHARE * self.hold_s
        if not held_by_analyser:
            self.fresh_s = clock_s
            self.age = 0
        self.repeats += 1
        flat_s = clock_s - self.changed_s
        if flat_s < FLAT_SUSPECT_S or self.repeats < FLAT_MIN_READINGS:
            return PASS
        allowed_s = self._allowed_flat_s()
        at_detection_limit = self.value == self.lowest and self.lowest_visits >= LIMIT_VISITS
        may_rest = abs(self.value) <= span.floor or at_detection_limit
        if flat_s >= 2 * allowed_s and not may_rest:
            return FAIL
        return SUSPECT if flat_s >= allowed_s else PASS

    def _allowed_flat_s(self) -> float:
        """How long this sensor may hold one value before it is suspect."""
        slow = self.pace.usual_s > SLOW_S
        coarse = self.stillness > COARSE
        new = len(self.runs_s) < RUNS_KEPT
        patience = PATIENCE if slow or coarse or new else 1
        return max(patience * FLAT_SUSPECT_S, self.rest_s)

    def _change(self, clock_s: float, value: float, span: Span) -> int:
        """The spike and rate of change checks, of a value that differs from the last."""
        change = value - self.value
        size = abs(change)
        if self.repeats and size < SMALLEST_STEP * self._resolution(span):
            self.rest_s = max(self.rest_s, clock_s - self.changed_s)
        self._end_run(clock_s)
        if value < self.lowest:
            self.lowest = value
            self.lowest_visits = 1
        elif value == self.lowest:
            self.lowest_visits += 1
        if self.corrections:
            return NOT_EVALUATED

        self.finest_step *= FINEST_CREEP
        if size < self.finest_step or not self.finest_step:
            self.finest_step = size
        if self.count < LEARNING_READINGS:
            self.rare_step = max(self.rare_step, LEARNING_MARGIN * size)
            return PASS
        jumped = size > self.rare_step and size > JUMP_RESOLUTIONS * self._resolution(span)
        last_jump = self.last_jump
        came_back = last_jump and abs(change + last_jump) < SPIKE_LEFT * abs(last_jump)
        self.last_jump = change if jumped else 0.0
        self.rare_step *= RARE_UP if jumped else RARE_DOWN
        if self.rare_step < self.finest_step:
            self.rare_step = self.finest_step
        return SUSPECT if jumped or came_back else PASS

    def _end_run(self, clock_s: float) -> None:
        """Learn how long the last value lasted. Only a run that ends is known not to be stuck."""
        run_s = clock_s - self.changed_s
        self.runs_s.append(run_s)
        if len(self.runs_s) > RUNS_KEPT:
            del self.runs_s[0]
            if run_s != self.hold_s:  # or else it is still the shortest
                self.hold_s = min(self.runs_s)
        repeated = 1.0 if self.repeats else 0.0
        self.stillness += STILLNESS_RATE * (repeated - self.stillness)
        self.fresh_s = self.changed_s = self.flat_since_s = clock_s
        self.age = 0
        self.repeats = 0
