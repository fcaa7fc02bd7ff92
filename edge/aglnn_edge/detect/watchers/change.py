"""Finds what is unusual for this station: by the network's score, and by the distance from the usual range."""

from __future__ import annotations

import math
from typing import Dict, Mapping, Optional

import msgspec

from aglnn_edge.detect.checks.usual import RED_WIDTHS
from aglnn_edge.detect.watchers.conditions import Condition, Delay, Ground, key_of
from aglnn_edge.detect.watchers.expected import BlockContext, departures
from aglnn_edge.detect.watchers.levels import LOST_S
from aglnn_edge.detect.watchers.network import Signal
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.detect.watchers.threshold import Budget
from aglnn_edge.times import DAY_S, HOUR_S

OUTSIDE = Delay(readings=3)
OUTSIDE_AT_A_SLOW_STATION = Delay(readings=2, span_s=3 * HOUR_S)
FAR = Delay(readings=4)
AT_ONCE = Delay(readings=1)
QUIET_STEPS = 4  # after which the network's part in a change is over
SURE = 0.5  # of the excess with which one step counts alone; under it, few changes are worth a page
FAR_TOLERANCES = 3
HOME_S = 14 * DAY_S  # by then the usual range has taken a new level in


class Move(msgspec.Struct):
    """A change that did not come back."""

    home: float  # where the channel was before
    until_s: float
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
        state = self.state
        step = sight.step
        if step.maintenance:
            state.conditions = {}
        flagged: dict[str, float] = {}
        passed: list[str | None] = []  # the keys of the conditions that this step keeps up
        if signal.flagged:
            named = (
                name
                for name in signal.flagged
                if not (sight.is_explained(name) or sight.is_off_scale(name))
            )
            flagged = {name: signal.flagged[name] for name in named}
            passed = [self._flag(name, sight, signal, context, index) for name in flagged]
        far_out = self._far_out_together(flagged, sight) if signal.alarming else ()
        for name, value in sight.trusted.items():
            usual = sight.usual[name]
            low, high = usual.orange
            if not low <= value <= high or name in far_out:
                passed += self._go_outside(name, value, sight, name in flagged, name in far_out)
            if name not in step.failures:
                usual.learn(step.clock_s, value)
        if state.conditions or state.peak_excess:
            for key in [key for key in state.conditions if key not in passed]:
                self._subside(key, sight)
            self._spend_budget(signal)

    def _spend_budget(self, signal: Signal) -> None:
        """Each run of the network's changes costs the budget once, when it is over."""
        state = self.state
        if any(condition.ground == "change" for condition in state.conditions.values()):
            state.peak_excess = max(state.peak_excess, signal.excess)
        else:
            self._budget.note_incident(state.peak_excess)
            state.peak_excess = 0.0

    def _flag(
        self, name: str, sight: Sight, signal: Signal, context: BlockContext, index: int
    ) -> str | None:
        """Follow a channel that the network names. Returns the key of its condition, if it has one."""
        conditions = self.state.conditions
        value = sight.now(name)
        if value is None:
            return None
        condition = conditions.get(key_of(name, 0, "change"))
        if condition is None or _has_turned(condition, value):
            condition = self._begin(name, value, sight, signal, context, index)
        if condition is None:
            return None
        condition.passed(sight, AT_ONCE)
        condition.weight = signal.flagged[name]
        condition.sure |= signal.excess > SURE * self._budget.strong
        conditions[key_of(name, 0, "change")] = condition
        return key_of(name, 0, "change")

    def _begin(
        self,
        name: str,
        value: float,
        sight: Sight,
        signal: Signal,
        context: BlockContext,
        index: int,
    ) -> Condition | None:
        """The change that the network has found, or None if it is not yet sure or the channel only recovers."""
        step = sight.step
        usual = sight.usual[name]
        start_s = signal.start_s
        if (
            start_s is None and not usual.orange[0] <= value <= usual.orange[1]
        ):  # two witnesses need no second step
            start_s = step.time_s
        if start_s is None:
            return None
        found = departures(name, sight.on_steady_clock(start_s), context, index)
        departure = next(change for change in found if abs(change) >= max(map(abs, found)) / 2)
        if self._is_recovery(name, value - departure, value, sight):
            return None
        expected = value - departure
        if usual.known:  # it would have stayed where it was, or gone to its usual value, whatever a tide did before
            before = sight.before(name, start_s)
            homes = (usual.middle,) if before is None else (usual.middle, before)
            expected = min(max(expected, min(homes)), max(homes))
        side = 1 if value > expected else -1
        extreme_s, extreme = max(
            [*sight.since(name, start_s), (sight.time_of(name), value)], key=lambda at: side * at[1]
        )
        return Condition(
            name,
            side,
            min(start_s, extreme_s),
            extreme,
            extreme_s,
            False,
            "change",
            expected=expected,
        )

    def _is_recovery(self, name: str, before: float, value: float, sight: Sight) -> bool:
        """Whether a change only leads back to the usual range, or to the level before the last change."""
        usual = sight.usual[name]
        move = self.state.moves.get(name)
        homes = [
            each.expected
            for each in self.state.conditions.values()
            if each.channel == name and each.expected
        ]
        if move and sight.step.clock_s < move.until_s:
            homes.append(move.home)
        if usual.known and max(usual.band[0] - before, before - usual.band[1]) > usual.swing:
            homes.append(usual.middle)
        known = (before, *homes, *(usual.band if usual.known else ()))
        if not min(known) - usual.swing <= value <= max(known) + usual.swing:
            return False
        return any(
            abs(before - home) > usual.swing and (value - before) * (home - before) > 0
            for home in homes
        )

    def _far_out_together(self, flagged: Mapping[str, float], sight: Sight) -> list[str]:
        """The channels of a very high score that are far outside their usual range, if there are several."""
        far = []
        for name in flagged.keys() & sight.trusted.keys():
            usual = sight.usual[name]
            value = sight.trusted[name]
            low, high = usual.core
            change = value - usual.middle
            beyond = max(low - value, value - high) > RED_WIDTHS * (high - low)
            large = abs(change) > FAR_TOLERANCES * usual.sizes.tolerance.at(usual.middle)
            if beyond and large:
                far.append((name, usual.way(1 if change > 0 else -1).benign))
        if len(far) < 2 or any(
            benign for _, benign in far
        ):  # one that dilutes the water shows it to be weather
            return []
        return [name for name, _ in far]

    def _go_outside(
        self, name: str, value: float, sight: Sight, flagged: bool, far_out: bool
    ) -> list[str]:
        """Follow a reading that is past the orange bounds. Returns the keys of the conditions that it keeps up."""
        step = sight.step
        usual = sight.usual[name]
        side = 1 if value > usual.middle else -1
        far = far_out or not usual.red[0] <= value <= usual.red[1]
        if not far and self._is_baseline(name, value, sight):
            return []
        outside = self._condition(name, side, "outside", sight)
        slow = step.time_s - outside.start_s >= OUTSIDE_AT_A_SLOW_STATION.span_s
        outside.passed(sight, OUTSIDE_AT_A_SLOW_STATION if slow else OUTSIDE)
        if far:
            self._condition(name, side, "large_change", sight).passed(
                sight, AT_ONCE if far_out else FAR
            )
            return [key_of(name, side, "outside"), key_of(name, side, "large_change")]
        if not flagged and usual.has_held(value, value - usual.middle):
            self.state.moves[name] = Move(usual.middle, step.clock_s + HOME_S, baseline=value)
        return [key_of(name, side, "outside")]

    def _is_baseline(self, name: str, value: float, sight: Sight) -> bool:
        """Whether the value is no further from a new baseline than the orange bounds are from the usual range."""
        usual = sight.usual[name]
        move = self.state.moves.get(name)
        if move is None or move.baseline is None or sight.step.clock_s > move.until_s:
            return False
        margin = usual.band[1] - usual.band[0] + abs(move.baseline - move.home) / 2
        return (
            min(move.home, move.baseline - margin)
            <= value
            <= max(move.home, move.baseline + margin)
        )

    def _condition(self, name: str, side: int, ground: Ground, sight: Sight) -> Condition:
        key = key_of(name, side, ground)
        conditions = self.state.conditions
        if key not in conditions:
            conditions[key] = Condition.begin(name, side, ground, sight)
            conditions[key].expected = sight.usual[name].middle
        return conditions[key]

    def _subside(self, key: str, sight: Sight) -> None:
        """Follow a condition that this step does not keep up."""
        state = self.state
        step = sight.step
        condition = state.conditions[key]
        name = condition.channel
        if condition.ground == "change":
            quiet = Delay(readings=1, off_s=(QUIET_STEPS - 1) * step.interval_s)
            over = sight.is_explained(name) or condition.cleared(step.interval_s, quiet)
        elif sight.is_good(name) and name in sight.trusted:
            over = condition.cleared(sight.elapsed_s(name), FAR)
        else:
            over = step.time_s - sight.time_of(name) > LOST_S
        if not over:
            return
        del state.conditions[key]
        home = condition.expected
        now = sight.now(name)
        known = state.moves.get(name, Move(0, -math.inf)).until_s > step.clock_s
        if (
            home is not None
            and now is not None
            and not known
            and abs(now - home) > abs(condition.extreme - home) / 2
        ):
            state.moves[name] = Move(home, step.clock_s + DAY_S)


def _has_turned(condition: Condition, value: float) -> bool:
    """Whether the value is now further from what was expected on the other side."""
    expected = condition.expected or 0.0
    return condition.side * (expected - value) > abs(condition.extreme - expected)
