"""Finds what is unusual for this station, by the network's score and by the usual range.

The network gives conditions on the ground "change". The usual range gives "outside" past its
orange bounds, and "large_change" past its red ones.
"""

from __future__ import annotations

from typing import Dict, Iterable, Optional

import msgspec

from aglnn_edge.detect.checks.usual import RED_WIDTHS, Usual, slot_of
from aglnn_edge.detect.levels import FALL, RISE
from aglnn_edge.detect.watchers.conditions import LOST_S, Condition, Delay, Ground, key_of
from aglnn_edge.detect.watchers.expected import BlockContext, departure
from aglnn_edge.detect.watchers.network import Signal
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.detect.watchers.threshold import Budget
from aglnn_edge.times import DAY_S, HOUR_S

OUTSIDE = Delay(readings=3)
OUTSIDE_AT_A_SLOW_STATION = Delay(readings=2, span_s=3 * HOUR_S)
LARGE = Delay(readings=4)
AT_ONCE = Delay(readings=1)
EITHER_SIDE = 0  # the network's change has one key for both sides, because it may turn
QUIET_STEPS = 4  # after which the network's part in a change is over
SURE = 0.5  # of the excess with which one step counts alone; under it, few changes are worth a page
FAR_UNCERTAINTIES = 3  # a smaller change is not far out, however narrow the usual range is
RETURN_S = DAY_S  # for this long after a change is over, its way back is no new change
BASELINE_S = 14 * DAY_S  # by then the usual range has taken a new level in


class Move(msgspec.Struct):
    """A change that did not come back."""

    home: float  # where the channel was before
    until_s: float  # when to forget it, on the steady clock
    baseline: Optional[float] = None  # the new level, once that has held for a day


class ChangeState(msgspec.Struct):
    conditions: Dict[str, Condition] = {}
    moves: Dict[str, Move] = {}
    peak_excess: float = 0.0  # of the score, since the network last had nothing to report


class ChangeWatcher:
    def __init__(self, budget: Budget, state: ChangeState) -> None:
        self.state = state
        self._budget = budget

    def watch(self, sight: Sight, signal: Signal, context: BlockContext, index: int) -> None:
        """Judge the step, and then teach its readings to the usual ranges."""
        state = self.state
        step = sight.step
        if step.maintenance:
            state.conditions = {}
        kept_up: list[str] = []  # the keys of the conditions that this step passes

        flagged = []
        for name in signal.flagged:
            if not (sight.is_explained(name) or sight.is_off_scale(name)):
                flagged.append(name)
                kept_up += self._flag(name, sight, signal, context, index)
        far_out = _far_out_together(flagged, sight) if signal.alarming else []

        slot = slot_of(step.clock_s)
        for name, value in sight.trusted.items():
            usual = sight.usual[name]
            low, high = usual.orange
            if value < low or value > high or name in far_out:
                kept_up += self._go_outside(name, value, sight, name in flagged, name in far_out)
            if name not in step.failures:
                usual.learn(slot, value)

        if state.conditions or state.peak_excess:
            for key in [key for key in state.conditions if key not in kept_up]:
                self._subside(key, sight)
            self._spend_budget(signal)

    def _flag(
        self, name: str, sight: Sight, signal: Signal, context: BlockContext, index: int
    ) -> list[str]:
        """Follow a channel that the network names. Returns the keys of the conditions it passes."""
        value = sight.now(name)
        if value is None:
            return []
        key = key_of(name, EITHER_SIDE, "change")
        condition = self.state.conditions.get(key)
        if condition is None or _has_turned(condition, value):
            condition = self._begin(name, sight, signal, context, index)
        if condition is None:
            return []
        condition.passed(sight, AT_ONCE)
        condition.weight = signal.flagged[name]
        if signal.excess > SURE * self._budget.strong:
            condition.sure = True
        self.state.conditions[key] = condition
        return [key]

    def _begin(
        self, name: str, sight: Sight, signal: Signal, context: BlockContext, index: int
    ) -> Condition | None:
        """The change that the network has found. None if it is not yet sure, or is a recovery."""
        value = sight.newest(name)
        start_s = signal.start_s
        if start_s is None and sight.usual[name].is_orange(value):
            start_s = sight.step.time_s  # the usual range agrees, so no second step is needed
        if start_s is None:
            return None
        expected = value - departure(name, sight.on_steady_clock(start_s), context, index)
        if self._is_recovery(name, expected, value, sight):
            return None
        expected = _made_plausible(expected, name, start_s, sight)
        side = RISE if value > expected else FALL
        readings = [*sight.since(name, start_s), (sight.time_of(name), value)]
        extreme_s, extreme = max(readings, key=lambda reading: side * reading[1])
        return Condition(
            channel=name,
            side=side,
            start_s=min(start_s, extreme_s),
            extreme=extreme,
            extreme_s=extreme_s,
            off_scale=False,
            ground="change",
            expected=expected,
        )

    def _is_recovery(self, name: str, before: float, value: float, sight: Sight) -> bool:
        """Whether a change only leads back towards a home, and does not go far beyond it."""
        usual = sight.usual[name]
        homes = self._homes(name, before, sight)
        familiar = [before, *homes]
        if usual.known:
            familiar += usual.band
        if not min(familiar) - usual.swing <= value <= max(familiar) + usual.swing:
            return False
        ways_home = [home - before for home in homes if abs(home - before) > usual.swing]
        return any((value - before) * way > 0 for way in ways_home)

    def _homes(self, name: str, before: float, sight: Sight) -> list[float]:
        """Where a channel may return to: its level before an earlier change, or its usual one."""
        usual = sight.usual[name]
        conditions = self.state.conditions.values()
        homes = [each.expected for each in conditions if each.channel == name and each.expected]
        if move := self._last_move(name, sight):
            homes.append(move.home)
        low, high = usual.band
        if usual.known and max(low - before, before - high) > usual.swing:
            homes.append(usual.middle)
        return homes

    def _last_move(self, name: str, sight: Sight) -> Move | None:
        move = self.state.moves.get(name)
        return move if move and sight.step.clock_s < move.until_s else None

    def _go_outside(
        self, name: str, value: float, sight: Sight, flagged: bool, far_out: bool
    ) -> list[str]:
        """Follow a reading past the orange bounds. Returns the keys of the conditions it passes."""
        step = sight.step
        usual = sight.usual[name]
        side = RISE if value > usual.middle else FALL
        large = far_out or usual.is_red(value)
        if not large and self._is_baseline(name, value, sight):
            return []
        outside = self._condition(name, side, "outside", sight)
        slow = step.time_s - outside.start_s >= OUTSIDE_AT_A_SLOW_STATION.span_s
        outside.passed(sight, OUTSIDE_AT_A_SLOW_STATION if slow else OUTSIDE)
        keys = [key_of(name, side, "outside")]
        if large:
            large_change = self._condition(name, side, "large_change", sight)
            large_change.passed(sight, AT_ONCE if far_out else LARGE)
            keys.append(key_of(name, side, "large_change"))
        elif not flagged and usual.has_held(value, shift=value - usual.middle):
            self.state.moves[name] = Move(usual.middle, step.clock_s + BASELINE_S, baseline=value)
        return keys

    def _is_baseline(self, name: str, value: float, sight: Sight) -> bool:
        """Whether the value is near a new baseline, or between that and the old one."""
        move = self.state.moves.get(name)
        if move is None or move.baseline is None or sight.step.clock_s > move.until_s:
            return False
        low, high = sight.usual[name].band
        margin = high - low + abs(move.baseline - move.home) / 2
        lowest = min(move.home, move.baseline - margin)
        highest = max(move.home, move.baseline + margin)
        return lowest <= value <= highest

    def _condition(self, name: str, side: int, ground: Ground, sight: Sight) -> Condition:
        """A condition of the usual range, which is begun if it is new."""
        key = key_of(name, side, ground)
        conditions = self.state.conditions
        if key not in conditions:
            conditions[key] = Condition.begin(name, side, ground, sight)
            conditions[key].expected = sight.usual[name].middle
        return conditions[key]

    def _subside(self, key: str, sight: Sight) -> None:
        """Follow a condition that this step does not pass, and drop it once it is over."""
        step = sight.step
        condition = self.state.conditions[key]
        name = condition.channel
        if condition.ground == "change":
            quiet = Delay(readings=1, off_s=(QUIET_STEPS - 1) * step.interval_s)
            over = sight.is_explained(name) or condition.cleared(step.interval_s, quiet)
        elif sight.is_good(name) and name in sight.trusted:
            over = condition.cleared(sight.elapsed_s(name), OUTSIDE)
        else:
            over = step.time_s - sight.time_of(name) > LOST_S
        if over:
            del self.state.conditions[key]
            self._note_move(condition, sight)

    def _note_move(self, ended: Condition, sight: Sight) -> None:
        """Remember where a channel came from, if it is still more than halfway out."""
        name = ended.channel
        home = ended.expected
        now = sight.now(name)
        if home is None or now is None or self._last_move(name, sight):
            return
        if abs(now - home) > abs(ended.extreme - home) / 2:
            self.state.moves[name] = Move(home, sight.step.clock_s + RETURN_S)

    def _spend_budget(self, signal: Signal) -> None:
        """Each run of the network's changes costs the budget once, when it is over."""
        state = self.state
        if any(condition.ground == "change" for condition in state.conditions.values()):
            state.peak_excess = max(state.peak_excess, signal.excess)
        else:
            self._budget.note_incident(state.peak_excess)
            state.peak_excess = 0.0


def _has_turned(condition: Condition, value: float) -> bool:
    """Whether the value is now further from what was expected on the other side."""
    expected = condition.expected or 0.0
    return condition.side * (expected - value) > abs(condition.extreme - expected)


def _made_plausible(expected: float, name: str, start_s: float, sight: Sight) -> float:
    """Hold an expected value between where the channel was and its usual value.

    Without the change it would have been there, whatever a tide did on the days before.
    """
    usual = sight.usual[name]
    if not usual.known:
        return expected
    before = sight.before(name, start_s)
    low, high = sorted([usual.middle, usual.middle if before is None else before])
    return min(max(expected, low), high)


def _far_out_together(flagged: Iterable[str], sight: Sight) -> list[str]:
    """The flagged channels that are far outside their usual range, if there are several."""
    far = []
    for name in flagged:
        value = sight.trusted.get(name)
        usual = sight.usual[name]
        if value is None or not _is_far_out(value, usual):
            continue
        side = RISE if value > usual.middle else FALL
        if usual.way(side).benign:
            return []  # a channel that is diluted shows it all to be weather
        far.append(name)
    return far if len(far) > 1 else []


def _is_far_out(value: float, usual: Usual) -> bool:
    low, high = usual.core
    beyond_range = max(low - value, value - high) > RED_WIDTHS * (high - low)
    return beyond_range and abs(value - usual.middle) > FAR_UNCERTAINTIES * usual.uncertainty
