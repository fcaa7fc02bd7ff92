"""Thresholds that spend a budget of false alarms.

Each incident raises the threshold by one fixed step, however long or large it is, and time lowers it at the rate
that the budget allows. So it settles where incidents meet the budget. Learning from rows would not: those under the
threshold ratchet it down, and a quantile over all of them lets real events push it up.
"""

from __future__ import annotations

import math

import msgspec

from aglnn_edge.model.manifest import Thresholds
from aglnn_edge.times import WEEK_S

READINGS_PER_ALARM = 672  # what `Thresholds.orange` was calibrated for
CALIBRATED_INTERVAL_S = WEEK_S / READINGS_PER_ALARM
PACE_SLOPES = 0.6
COLD_START_SLOPES = 3.0
STEP = 0.4  # of the slope, per incident
AIM = 0.8  # of the budget, which is a ceiling
STRONG_WEIGHT = (
    0.22  # an incident far over the threshold is probably real, so it spends little of the budget
)
LATELY_STEPS, LATELY_BOUNDS = 32, (-5.0, 1.5)  # of the running mean of the score's excess
NEWS_SLOPES = 1.5  # how far over that mean a score must be


class BudgetState(msgspec.Struct):
    orange: float = (
        0.0  # how far the threshold has moved, in slopes, so that it carries over to another model
    )
    lately: float = LATELY_BOUNDS[0]  # a running mean of the score's excess over that threshold


class Budget:
    def __init__(
        self, thresholds: Thresholds, false_alarms_per_week: float, state: BudgetState
    ) -> None:
        self._thresholds = thresholds
        self._per_s = false_alarms_per_week / WEEK_S
        self.state = state
        self.strong = thresholds.strong
        self.red = thresholds.red

    def orange(self, interval_s: float, cold_start: float = 0.0) -> float:
        # A faster station has more chances to cross, but far from in proportion: its readings are alike.
        pace = PACE_SLOPES * math.log(max(CALIBRATED_INTERVAL_S / interval_s, 1))
        slopes = (
            pace
            + COLD_START_SLOPES * cold_start**2
            - math.log(self._per_s * WEEK_S)
            + self.state.orange
        )
        return self._thresholds.orange + self._thresholds.slope * slopes

    def wariness(self, excess: float) -> float:
        """Take a step's excess. Returns how much more it needs, since a score that has long been high is no news."""
        state = self.state
        low, high = LATELY_BOUNDS
        needed = state.lately + NEWS_SLOPES
        state.lately += (
            (low if excess < low else high if excess > high else excess) - state.lately
        ) / LATELY_STEPS
        return self._thresholds.slope * needed if needed > 0 else 0.0

    def lone_excess(self, interval_s: float) -> float:
        """How far over the threshold one step must be to count alone. A slow station cannot wait for a second."""
        return self.strong * min(1, CALIBRATED_INTERVAL_S / interval_s)

    def note_watched(self, duration_s: float) -> None:
        state = self.state
        state.orange = max(
            state.orange - STEP * AIM * self._per_s * duration_s, -self._thresholds.max_fall
        )

    def note_incident(self, peak_excess: float) -> None:
        if peak_excess <= 0:  # the level check found it, not the network
            return
        state = self.state
        max_rise = self._thresholds.max_rise
        state.orange = min(
            state.orange + STEP * (STRONG_WEIGHT if peak_excess > 2 * self.strong else 1), max_rise
        )
