"""Thresholds that spend a budget of false alarms.

Each incident raises the threshold by one fixed step, however long or large it is, and time lowers
it at the rate that the budget allows. So it settles where incidents meet the budget. Learning from
rows would not: those under the threshold ratchet it down, and a quantile over all of them lets
real events push it up.

Shifts are in the bundle's slopes: one slope higher, false alarms are e times rarer.
"""

from __future__ import annotations

import math

import msgspec

from aglnn_edge.model.manifest import Thresholds
from aglnn_edge.times import WEEK_S

READINGS_PER_ALARM = 672  # what `Thresholds.orange` was calibrated for
CALIBRATED_INTERVAL_S = WEEK_S / READINGS_PER_ALARM
PACE_SLOPES = 0.6  # a faster station has more chances to cross, but its readings are alike
COLD_START_SLOPES = 3.0  # added at first, while the features know no daily cycle

STEP = 0.4  # slopes, per incident
AIM = 0.8  # of the budget, which is a ceiling
STRONG_TIMES = 2  # an incident this many `strong` steps over the threshold is probably real
STRONG_WEIGHT = 0.22  # so it spends only this share of a step

# A score that has long been high is no news, so it must stand out from its own running mean.
LATELY_STEPS = 32  # in that mean
LEAST_EXCESS = -5.0  # each step's excess is held within these, so that no outlier rules the mean
MOST_EXCESS = 1.5
NEWS_SLOPES = 1.5  # how far over that mean a score must be


class BudgetState(msgspec.Struct):
    orange: float = 0.0  # the threshold's shift, in slopes so that it carries over to another model
    lately: float = LEAST_EXCESS  # a running mean of the score's excess over that threshold


class Budget:
    def __init__(
        self, thresholds: Thresholds, false_alarms_per_week: float, state: BudgetState
    ) -> None:
        self.state = state
        self.strong = thresholds.strong
        self.red = thresholds.red
        self._thresholds = thresholds
        self._per_s = false_alarms_per_week / WEEK_S
        self._allowance_slopes = math.log(self._per_s * WEEK_S)

    def orange(self, interval_s: float, cold_start: float = 0.0) -> float:
        """The threshold for a station of this pace."""
        slopes = COLD_START_SLOPES * cold_start**2
        if interval_s < CALIBRATED_INTERVAL_S:
            slopes += PACE_SLOPES * math.log(CALIBRATED_INTERVAL_S / interval_s)
        slopes = slopes - self._allowance_slopes + self.state.orange
        return self._thresholds.orange + self._thresholds.slope * slopes

    def wariness(self, excess: float) -> float:
        """Take a step's excess over `orange`. Returns how much more it needs to be news."""
        state = self.state
        needed = state.lately + NEWS_SLOPES
        if excess < LEAST_EXCESS:
            excess = LEAST_EXCESS
        elif excess > MOST_EXCESS:
            excess = MOST_EXCESS
        state.lately += (excess - state.lately) / LATELY_STEPS
        return self._thresholds.slope * needed if needed > 0 else 0.0

    def lone_excess(self, interval_s: float) -> float:
        """The excess with which one step counts alone. A slow station cannot wait for a second."""
        return self.strong * min(1, CALIBRATED_INTERVAL_S / interval_s)

    def note_watched(self, duration_s: float) -> None:
        """Lower the threshold by what the budget has earned in this time."""
        earned = STEP * AIM * self._per_s * duration_s
        self.state.orange = max(self.state.orange - earned, -self._thresholds.max_fall)

    def note_incident(self, peak_excess: float) -> None:
        """Raise the threshold for an incident whose score went this far over it."""
        if peak_excess <= 0:  # the network did not find it
            return
        weight = STRONG_WEIGHT if peak_excess > STRONG_TIMES * self.strong else 1
        self.state.orange = min(self.state.orange + STEP * weight, self._thresholds.max_rise)
