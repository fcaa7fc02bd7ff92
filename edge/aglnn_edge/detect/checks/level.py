"""QARTOD's climatology test, and a test for harm: the level of one channel is judged, however it was reached."""

import math
from typing import NamedTuple, Optional, Tuple

import msgspec

from aglnn_edge.config.station import Range, StationConfig
from aglnn_edge.detect.checks.climatology import Climatology, Usual
from aglnn_edge.times import DAY_S, HOUR_S

ORANGE_READINGS, RED_READINGS = 3, 4  # in a row
ORANGE_WIDTHS, RED_WIDTHS = 1.0, 1.5  # beyond the usual band, in widths of that band
SLOW_S = 3 * HOUR_S
FAR_TOLERANCES = 3
TOWARDS_HARM = 0.15  # of the way from the usual band to a harmful level
FIRST_DAYS = 2  # the first may be only an hour long
ACCEPTED_S = 14 * DAY_S  # by then the band has taken a new baseline in


class Size(NamedTuple):
    """A change of this amount in the channel's unit, or of this share of its usual value, whichever is more."""

    amount: float = math.inf
    share: float = 0.0

    def at(self, middle: float) -> float:
        return max(self.amount, self.share * abs(middle))


class Rule(NamedTuple):
    tolerance: Size = Size()  # what calibration leaves uncertain
    fall: Tuple[Size, Size] = (Size(), Size())  # the least that is orange, and the least that is red
    rise: Tuple[Size, Size] = (Size(), Size())
    harmless: Tuple[float, float] = (-math.inf, math.inf)
    habit_margin: float = 0.0  # a station that is used to harmful levels is harmed this far beyond its own


RULES = {
    "do": Rule(Size(0.5), (Size(3), Size(5, 0.6)), (Size(8), Size()), harmless=(2, math.inf), habit_margin=1),
    "ph": Rule(Size(0.2), (Size(0.9), Size(1.8)), (Size(0.9), Size(1.8)), harmless=(5.5, 10.5), habit_margin=0.5),
    "conductivity": Rule(Size(5, 0.05), (Size(10, 0.7), Size()), (Size(10, 0.4), Size(20, 1.1))),
    "turbidity": Rule(Size(5, 0.05), rise=(Size(200, 10), Size(1500, 20))),
    "temperature": Rule(Size(1), rise=(Size(10), Size(15))),
    "tp": Rule(Size(0.02, 0.1), rise=(Size(0.02, 1.5), Size(0.04, 4))),
    "tn": Rule(Size(0.2, 0.1), rise=(Size(1, 1), Size(3, 3))),
    "codmn": Rule(Size(0.5, 0.1), rise=(Size(3, 0.5), Size(6, 3))),
    "nitrate": Rule(Size(0.3, 0.1), rise=(Size(3, 1), Size(8, 3))),
    "ammonia": Rule(Size(0.1, 0.1), rise=(Size(0.5, 2), Size(1.5, 4))),
    "chlorine": Rule(Size(0.05, 0.05), (Size(0.1, 0.5), Size(0.2, 0.8)), (Size(0.3, 1), Size(1, 3))),
    "orp": Rule(Size(20), (Size(200), Size(350)), (Size(200), Size(350))),
}


class LevelState(msgspec.Struct):
    past: Climatology = msgspec.field(default_factory=Climatology)
    value: float = math.nan  # the newest reading
    outside: int = 0  # readings in a row beyond the orange bounds
    far: int = 0  # and beyond the red ones
    since_s: float = 0.0  # the first of those that are outside
    peak: float = 0.0  # and the furthest
    lasted_s: float = 0.0
    across_break: bool = False
    told_s: float = -math.inf  # when it was last outside as part of an event
    accepted: Tuple[float, ...] = ()  # the level before a new baseline, then that baseline
    accepted_until_s: float = 0.0


class LevelCheck:
    def __init__(self, name: str, config: StationConfig, state: LevelState) -> None:
        self.state, self._rule = state, RULES.get(name, Rule())
        self.follows_the_sun = name in ("do", "ph", "temperature")
        self._own_harm, self._own_tolerance = config.harmful.get(name, Range()), config.tolerance.get(name)
        self._set_bounds(state.past.usual())

    def judge(self, time_s: float, clock_s: float, value: float) -> bool:
        """Take a reading. Returns whether it is outside."""
        state = self.state
        state.value = value
        if clock_s >= state.past.due_s:
            self._learn(clock_s, value)
        if self._low <= value <= self._high:
            state.outside = state.far = 0
            return False
        if not state.outside or self.side(value) != self.side(state.peak):
            state.outside, state.far, state.since_s, state.peak = 0, 0, time_s, value
        state.outside, state.lasted_s = state.outside + 1, time_s - state.since_s
        state.far = 0 if self._red[0] <= value <= self._red[1] else state.far + 1
        state.peak = max(state.peak, value) if value > self._high else min(state.peak, value)
        return True

    @property
    def confirmed(self) -> bool:
        """Whether enough readings in a row are outside. One fewer will do if they are harmful, or hours apart."""
        state = self.state
        return state.outside >= ORANGE_READINGS - (self.harms(state.value) or state.lasted_s >= SLOW_S)

    def side(self, value: float) -> int:
        """1 over the orange bounds, -1 under them, and 0 inside."""
        return (value > self._high) - (value < self._low)

    def is_far_out(self) -> bool:
        """Whether the newest reading is far outside the band, though it may be too small to be red alone."""
        (low, high), middle, value = self.band, self.usual.middle, self.state.value
        beyond = max(low - value, value - high) > RED_WIDTHS * (high - low)
        return beyond and abs(value - middle) > FAR_TOLERANCES * self._rule.tolerance.at(middle)

    def nears_harm(self) -> bool:
        """Whether the newest reading has left the usual band, and gone some of the way to a harmful level."""
        (low, high), (least, most), value = self.band, self.harmless, self.state.value
        return low - value > TOWARDS_HARM * abs(low - least) or value - high > TOWARDS_HARM * abs(most - high)

    def jumped(self, value: float) -> bool:
        """Whether a reading differs from the last by more than a whole day's swing."""
        return abs(value - self.state.value) > max(self.usual.swing, self.tolerance)

    def harms(self, value: float) -> bool:
        return value < self.harmless[0] or value > self.harmless[1]

    def accept(self, clock_s: float, former: Optional[float]) -> None:
        """Take the newest reading as a new baseline. The orange bounds take it in, and the red ones stay."""
        state = self.state
        state.accepted = (state.value,) if former is None else (former, state.value)
        state.accepted_until_s, state.outside, state.far = clock_s + ACCEPTED_S, 0, 0
        self._set_bounds(self.usual)

    def is_recovery(self, before: float, value: float) -> bool:
        """Whether a change only leads back to the usual band, or to the level before a new baseline."""
        usual, homes = self.usual, list(self.state.accepted[:1])
        if usual.days and max(usual.low - before, before - usual.high) > usual.swing:
            homes.append(usual.middle)
        known = (before, usual.low, usual.high, *homes)
        return min(known) - usual.swing <= value <= max(known) + usual.swing and any(
            abs(before - home) > usual.swing and (value - before) * (home - before) > 0 for home in homes
        )

    def _learn(self, clock_s: float, value: float) -> None:
        usual = self.state.past.sample(clock_s, value, self.harmless)
        if usual is not None:
            if clock_s > self.state.accepted_until_s:
                self.state.accepted = ()
            self._set_bounds(usual)

    def _set_bounds(self, usual: Usual) -> None:
        rule, own, accepted = self._rule, self._own_harm, self.state.accepted
        self.usual = usual
        self.band = (usual.low, usual.high) if usual.days >= FIRST_DAYS else (math.nan, math.nan)
        self.tolerance = min(rule.tolerance.at(usual.middle), usual.swing / 2)
        if self._own_tolerance is not None:
            self.tolerance = self._own_tolerance
        low, high = rule.harmless
        low = usual.used_low - rule.habit_margin if usual.used_low < low else low
        high = usual.used_high + rule.habit_margin if usual.used_high > high else high
        self.harmless = (low if own.min is None else own.min, high if own.max is None else own.max)
        self._red = self._bounds(usual.low, usual.high, RED_WIDTHS, rule.fall[1], rule.rise[1])
        levels = (usual.low, usual.high, *accepted)
        low, high = self._bounds(min(levels), max(levels), ORANGE_WIDTHS, rule.fall[0], rule.rise[0])
        self._low, self._high = max(low, self._red[0]), min(high, self._red[1])

    def _bounds(self, low: float, high: float, widths: float, fall: Size, rise: Size) -> Tuple[float, float]:
        """What is harmful is outside from the first reading on, before there is any band."""
        if self.usual.days < FIRST_DAYS:
            return self.harmless
        middle, margin = self.usual.middle, widths * (high - low + self.usual.high - self.usual.low) / 2
        low, high = min(low - margin, middle - fall.at(middle)), max(high + margin, middle + rise.at(middle))
        return max(low, self.harmless[0]), min(high, self.harmless[1])
