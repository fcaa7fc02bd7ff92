"""One channel's part in a water event. This is the state machine that docs/events.md describes."""

from __future__ import annotations

import math
from typing import Literal, Optional

import msgspec

from aglnn_edge.detect.checks.level import RED_READINGS, LevelCheck
from aglnn_edge.messages import Cause
from aglnn_edge.times import HOUR_S, WEEK_S

QUIET_STEPS = 4
PAGE_READINGS = 2  # one reading may be a bubble or a leaf
SETTLE_S = 4 * HOUR_S
TIDE_S, NIGHT_S = 13 * HOUR_S, 26 * HOUR_S
UNCHECKED_S = WEEK_S


class Excursion(msgspec.Struct):
    expected: Optional[float]  # None at a station that has read nothing but harmful values
    lowest: float
    highest: float
    usual_low: float = -math.inf  # what counts as back, as it stood when this began
    usual_high: float = math.inf
    phase: Literal["away", "watching", "over"] = "away"
    side: int = 1  # 1 for a rise, -1 for a fall
    size: float = 0.0
    attribution: float = -math.inf
    readings: int = 0  # that were well out, and beyond the tolerance
    quiet_steps: int = 0
    outside: bool = False  # the level check has fired
    may_return: bool = False  # it was far out, or was outside within the day before too
    red: bool = False
    harmful_past: Optional[float] = None  # the harmful level that it passed
    across_break: bool = False
    signal_s: float = -math.inf  # when the network or the level check last spoke of it
    worse_s: float = math.inf  # when it was last far out, or went further by more than the tolerance
    worse_size: float = 0.0

    @property
    def is_grave(self) -> bool:
        """Then its direction is never changed."""
        return self.outside or self.harmful_past is not None

    @property
    def pages(self) -> bool:
        return self.red or self.is_grave or self.readings >= PAGE_READINGS

    @property
    def extreme(self) -> float:
        return self.highest if self.side > 0 else self.lowest

    def cause(self, name: str) -> Cause:
        expected = None if self.expected is None else float(f"{self.expected:.5g}")
        return Cause(name, float(f"{self.extreme:.7g}"), expected)

    def read(self, clock_s: float, value: float, check: LevelCheck, flagged: bool, fresh: bool) -> None:
        """Take a reading of the channel. It is not `fresh` if an analyser is only holding its last value."""
        self.lowest, self.highest = min(self.lowest, value), max(self.highest, value)
        if self.phase == "over":
            return
        outside = check.side(value) == self.side if self.outside else check.confirmed
        if outside:
            self._go_outside(clock_s, value, check)
        if self.expected is not None:
            change = value - self.expected
            if (flagged or outside) and (self.side * change if self.is_grave else abs(change)) > self.size:
                self.size, self.side = abs(change), 1 if change > 0 else -1
            self.readings += fresh and self.side * change > max(check.tolerance, self.size / 3)
        if check.harms(self.extreme):
            self.harmful_past = check.harmless[self.side > 0]
        if check.state.far or self.phase == "watching" or self.size > self.worse_size + check.tolerance:
            self.worse_s, self.worse_size = clock_s, self.size

    def advance(self, clock_s: float, check: LevelCheck, flagged: bool, checked: bool) -> None:
        """Move to the phase that this step calls for."""
        inside_s = clock_s - check.state.told_s
        if self.outside and check.state.outside:
            if flagged or clock_s - self.worse_s <= (NIGHT_S if checked else UNCHECKED_S):
                self.phase, self.quiet_steps, self.signal_s = "away", 0, clock_s
            else:
                self._settle(clock_s, check)
        elif flagged:
            # A change that stays inside the bounds, over a tide later, is no return of this one.
            is_news = self.phase == "watching" and self.may_return and inside_s > TIDE_S and not check.follows_the_sun
            self.phase, self.quiet_steps, self.signal_s = "over" if is_news else "away", 0, clock_s
        elif self.quiet_steps + 1 < QUIET_STEPS or (checked and check.state.outside):  # or the level is in doubt
            self.quiet_steps += 1
        elif self.may_return and inside_s < NIGHT_S:
            self.phase = "watching"
        elif not self.moved(check):  # one that has only eased may well be flagged again
            lingers = checked and not self.is_usual(check.state.value) and clock_s - self.signal_s < TIDE_S
            self.phase = "watching" if lingers else "over"
        elif clock_s - self.signal_s >= SETTLE_S:
            self._settle(clock_s, check)

    def is_usual(self, value: float) -> bool:
        return self.usual_low <= value <= self.usual_high

    def moved(self, check: LevelCheck) -> bool:
        """Whether it is still more than halfway out, and by more than a day's swing."""
        if self.expected is None:
            return self.side * (check.state.value - (self.harmful_past or 0)) > 0
        return self.side * (check.state.value - self.expected) > max(self.size / 2, check.usual.swing)

    def yield_to_other_side(self, check: LevelCheck) -> None:
        """A fall after a grave rise, or the reverse, is another matter."""
        if self.is_grave and check.confirmed and check.side(check.state.value) == -self.side:
            self.phase, self.signal_s = "over", -math.inf

    def _settle(self, clock_s: float, check: LevelCheck) -> None:
        check.accept(clock_s, self.expected)
        self.phase = "over"

    def _go_outside(self, clock_s: float, value: float, check: LevelCheck) -> None:
        level, usual = check.state, check.usual
        if not self.outside:
            self.across_break, self.size, self.side = level.across_break, 0.0, check.side(value)
            self.worse_s = min(self.worse_s, clock_s)
            self.may_return = clock_s - level.told_s < NIGHT_S
            if self.expected is not None and usual.days:  # a slow change had moved it before the network noticed
                self.expected = min(max(self.expected, usual.low), usual.high)
        self.lowest, self.highest = min(self.lowest, level.peak), max(self.highest, level.peak)
        self.outside, level.told_s = True, clock_s
        self.may_return |= level.far > 0
        self.red |= level.far >= RED_READINGS
