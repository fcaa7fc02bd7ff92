"""QARTOD checks of one sensor: range, spike, rate of change, flat line and gap. docs/probes.md has them as tables.

A fast change is only ever suspect, because a spill starts the same way. A failed sensor is masked.
"""

import math
from typing import List, NamedTuple, Tuple

import msgspec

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

# Why a sensor has failed.
OUT_OF_RANGE = "range"
OFF_SCALE = "off scale"
RAIL = "rail"
STUCK = "stuck"
DRY = "dry"
SILENT = "silent"

# Values that a working probe in water does not give.
USUAL_RATE = 0.02  # so the usual value is about the mean of the last 50 readings
DRY_US_CM = 30.0  # air conducts nothing, so a dry cell reads under this
DRY_SHARE = 0.1  # and under this share of its usual value, which spares very soft water
PUREST_US_CM = 0.01  # even pure water conducts more
OVERFLOWS = frozenset(
    (6999, 7999, 32767, 65535)
)  # loggers' sentinels that could also be true readings
OVERFLOW_TIMES = 10  # but not at this many times the usual value
RAIL_JUMP = 2.0  # in pH or mg/L; water reaches the end of the scale in smaller steps
RAIL_NOISE = 0.05  # a broken probe wavers by this much at its rail

# Breaks.
GAP_READINGS = 3  # after this many are missed, the sensor is silent
BREAK_READINGS = 12  # and after this many, the change across the gap says nothing about the water
COLD_AFTER_S = (
    DAY_S / 2
)  # a sensor that was away this long has no daily cycle to be held against, as if new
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
RUNS_KEPT = 8
HOLD_SHARE = 0.9  # of an analyser's shortest run, which allows for jitter
SMALLEST_STEP = 1.5  # resolutions, which allows for rounding

# Jumps.
LEARNING_READINGS = 96  # before any jump is suspect
LEARNING_MARGIN = 1.5  # over the largest step of those
JUMP_RESOLUTIONS = 3  # a smaller step is only the last digit
RARE_UP = 1.2  # with the next, it settles where one step in a thousand is larger
RARE_DOWN = 0.9998
FINEST_CREEP = 1.002  # the finest step creeps up, in case the sensor is swapped for a coarser one
SPIKE_LEFT = 0.25  # a return that leaves less of a jump than this shows it to be a spike


class Failure(NamedTuple):
    reason: str
    value: float  # the newest reading
    age_s: float  # how long ago it began


class SensorCheck(msgspec.Struct):
    """All that is remembered of one sensor.

    `adjusted` is the series that features see. It holds still while the sensor is away, and the jump on its return is
    taken out, so that a calibration or an outage is no event and poisons no scale.
    """

    name: str
    pace: Pace = msgspec.field(default_factory=lambda: Pace(memory=5))
    spikes: Spikes = msgspec.field(default_factory=Spikes)
    fault: str = ""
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
    changed_s: float = (
        0.0  # the same, but moved on by time away, so that only time spent flat is counted
    )
    repeats: int = 0  # readings since then
    stillness: float = 0.0  # the share of its values that were read more than once
    runs_s: List[float] = []  # how long the last few values lasted
    hold_s: float = 0.0  # the shortest of those, which is how long an analyser holds its value
    rest_s: float = (
        0.0  # the longest flat run that ended in the smallest step, as those of still water do
    )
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
            flag = self._rest(clock_s, value)
        elif math.isnan(value):
            flag = self._miss(interval_s)
        else:
            flag = self._read(clock_s, value, span)
        active = self.count > 0 and self.fault in ("", OFF_SCALE) and not maintenance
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
        began_s = {SILENT: self.seen_s, STUCK: self.flat_since_s}.get(self.fault, self.failed_s)
        return Failure(self.fault, self.reading, clock_s - began_s)

    def is_frozen(self, clock_s: float) -> bool:
        """Whether it has been flat for far longer than its recent values lasted."""
        return len(self.runs_s) == RUNS_KEPT and clock_s - self.changed_s >= FROZEN_RUNS * max(
            self.runs_s
        )

    def stick(self) -> None:
        """Fail it as stuck, until its value changes. That change is then not the water's."""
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

    def _rest(self, clock_s: float, value: float) -> int:
        """Take a step of maintenance."""
        self.corrections = 2  # a probe that was just put back needs a reading to settle
        self.changed_s += clock_s - self.seen_s
        self.seen_s = clock_s
        self.missed = 0
        return MISSING if math.isnan(value) else NOT_EVALUATED

    def _miss(self, interval_s: float) -> int:
        """Silence is counted in the station's steps, so that an outage of the whole feed is not this sensor's fault."""
        self.missed += 1
        pace_s = self.pace.usual_s if len(self.pace.gaps_s) > 1 else DAY_S  # one gap is no pace
        if self.count and self.missed > GAP_READINGS * max(pace_s / interval_s, 1):
            self.fault = self.fault or SILENT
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
        if (
            off_scale
        ):  # the network is shown the end of the scale, so that a worse spill never scores less
            value = min(max(value, span.low), span.high)
        if not self.count:
            self._start(clock_s, value)
        elif clock_s - self.accepted_s > BREAK_READINGS * self.pace.usual_s and self.fault != STUCK:
            self.corrections = self.corrections or 1
            self.changed_s += clock_s - self.accepted_s  # time away is not time spent flat

        flag = (
            self._repeat(clock_s, span)
            if value == self.value
            else self._change(clock_s, value, span)
        )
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
        """The fault that this value shows, or "" if a working probe could give it."""
        if self.name == "conductivity" and abs(value) < max(
            min(DRY_US_CM, DRY_SHARE * self.usual), PUREST_US_CM
        ):
            return DRY
        if value in span.sentinels or not span.lowest_true <= value <= span.highest_true:
            return OUT_OF_RANGE
        if value in OVERFLOWS and value > OVERFLOW_TIMES * self.usual > 0:
            return OUT_OF_RANGE
        if span.rails and self.count:
            low, high = span.rails
            noise = RAIL_NOISE if self.fault == RAIL else 0.0
            at_rail = not low + noise < value < high - noise
            # It made at least half of the way there from its usual value in this one step.
            if at_rail and abs(value - self.value) >= max(RAIL_JUMP, abs(value - self.usual) / 2):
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
            self.settled = self.age = 0
        elif value != self.value:
            self.adjusted = value - self.offset
        if not self.age:
            self.spike = self.spikes.expected(self.adjusted, self.finest_step or span.resolution)
        self.value = value
        self.accepted_s = clock_s
        self.usual += USUAL_RATE * (value - self.usual)
        self.count += 1

    def _repeat(self, clock_s: float, span: Span) -> int:
        """The flat line check, of a value that is the same as the last."""
        if self.fault == STUCK:
            return FAIL
        self.last_jump = 0.0
        if (
            clock_s - self.fresh_s >= HOLD_SHARE * self.hold_s
        ):  # sooner, an analyser is only holding its value
            self.fresh_s = clock_s
            self.age = 0
        self.repeats += 1
        flat_s = clock_s - self.changed_s
        if flat_s < FLAT_SUSPECT_S or self.repeats < FLAT_MIN_READINGS:
            return PASS
        patient = (
            self.stillness > COARSE or self.pace.usual_s > SLOW_S or len(self.runs_s) < RUNS_KEPT
        )
        suspect_s = max(PATIENCE * FLAT_SUSPECT_S if patient else FLAT_SUSPECT_S, self.rest_s)
        at_detection_limit = self.value == self.lowest and self.lowest_visits >= LIMIT_VISITS
        may_rest = abs(self.value) <= span.floor or at_detection_limit
        if flat_s >= 2 * suspect_s and not may_rest:
            return FAIL
        return SUSPECT if flat_s >= suspect_s else PASS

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

        finest = FINEST_CREEP * self.finest_step
        self.finest_step = finest if 0 < finest < size else size
        if self.count < LEARNING_READINGS:
            self.rare_step = max(self.rare_step, LEARNING_MARGIN * size)
            return PASS
        jumped = size > self.rare_step and size > JUMP_RESOLUTIONS * self._resolution(span)
        spike_ended = self.last_jump and abs(change + self.last_jump) < SPIKE_LEFT * abs(
            self.last_jump
        )
        self.last_jump = change if jumped else 0.0
        self.rare_step *= RARE_UP if jumped else RARE_DOWN
        if self.rare_step < self.finest_step:
            self.rare_step = self.finest_step
        return SUSPECT if jumped or spike_ended else PASS

    def _end_run(self, clock_s: float) -> None:
        """Learn from how long the last value lasted. A run still going teaches nothing: it may be a stuck probe."""
        run_s = clock_s - self.changed_s
        self.runs_s.append(run_s)
        if len(self.runs_s) > RUNS_KEPT:
            del self.runs_s[0]
            if run_s != self.hold_s:
                self.hold_s = min(self.runs_s)
        self.stillness += STILLNESS_RATE * ((self.repeats > 0) - self.stillness)
        self.fresh_s = self.changed_s = self.flat_since_s = clock_s
        self.age = self.repeats = 0
