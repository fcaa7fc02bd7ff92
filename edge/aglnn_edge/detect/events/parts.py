"""One side of one channel, as an event knows it: the worst that its conditions have said, and whether they are over."""

from __future__ import annotations

import math
from typing import Dict, List, Optional, Sequence

from msgspec import field

from aglnn_edge.detect.watchers.conditions import (
    GRAVITY,
    JITTER_S,
    LEVELS,
    Condition,
    Excursion,
    Ground,
)
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.messages import HARM, RED
from aglnn_edge.times import HOUR_S

PAGE_READINGS = 2  # one reading may be a bubble or a leaf
ALL_CLEAR_S = 6 * HOUR_S
NIGHT_S = 26 * HOUR_S  # a little longer than a day, or than two tides
RECURRING = LEVELS | {"outside", "large_change"}  # what is apt to come back with each night or tide


class Part(Excursion):
    across_break: bool = False
    expected: Optional[float] = None
    bounds: Dict[Ground, Optional[float]] = field(
        default_factory=dict
    )  # each ground that has been on, and its level
    past_s: Dict[Ground, float] = field(
        default_factory=dict
    )  # when it was last past each, on the steady clock
    on: List[Ground] = field(default_factory=list)  # those that are on now
    touched: Optional[float] = None  # a harmful level that a reading has passed, even if only one
    touched_s: Optional[float] = None  # when it first did
    source: str = ""  # who set its limit
    weight: float = -math.inf
    sure: bool = False  # the score has been well over its threshold
    persistent: Optional[Ground] = None  # the gravest level that has been passed for days
    due_s: Optional[float] = None  # when it is likely to reach harm
    doubt: str = ""  # why its probe may be at fault
    readings: int = 0  # that were well out, and beyond the tolerance
    clear_s: float = 0.0  # of good readings since the last that was past a bound
    moved: bool = False  # it is still more than halfway out, and by more than a day's swing
    growing: bool = False  # and has lately gone further
    settled: bool = False  # it was only a change, and has since been back in the usual range
    read_s: float = 0.0  # when it last had a good reading, on the steady clock

    @classmethod
    def begin(cls, conditions: Sequence[Condition], sight: Sight, since_s: float) -> Part:
        """The part that these conditions start, in an event that began then. It has counted the earlier readings."""
        name = conditions[0].channel
        side = conditions[0].side
        start_s = max(min(condition.start_s for condition in conditions), since_s)
        part = cls(
            name, side, start_s, sight.newest(name), sight.time_of(name), sight.is_off_scale(name)
        )
        part._reach_with(conditions)
        part.expected = next(
            (each.expected for each in conditions if each.expected is not None), None
        )
        earlier = {value for _, value in sight.since(name, start_s)} - {sight.now(name)}
        part.readings = sum(part._is_well_out(value, sight) for value in earlier)
        return part

    @property
    def ground(self) -> Ground:
        """The gravest. A forecast counts only while it stands, unless there is nothing else."""
        lapsed = "forecast" if self.due_s is None else None
        return max(
            self.bounds,
            key=lambda ground: (ground != lapsed, GRAVITY.index(ground)),
            default="change",
        )

    @property
    def size(self) -> float:
        """How far its extreme is from what was expected."""
        return self._departure(self.extreme)

    @property
    def facts(self) -> tuple[object, ...]:
        """All that its event's words and level follow from. Making those costs far more than comparing these."""
        remarks = (
            self.doubt,
            self.across_break,
            self.persistent,
            self.sure,
            self.moved,
            self.growing,
        )
        return (
            self.extreme,
            self.on,
            self.touched,
            min(self.readings, PAGE_READINGS),
            self.weight,
            self.due_s,
            remarks,
        )

    def had(self, grounds: frozenset[str]) -> bool:
        return not grounds.isdisjoint(self.bounds)

    @property
    def takes_return(self) -> bool:
        """Whether a new condition is this one again. Once it is not, that is news, and has a part of its own."""
        return self.clear_s < (ALL_CLEAR_S if self.settled else NIGHT_S)

    def follow(self, conditions: Sequence[Condition], sight: Sight) -> None:
        name = self.channel
        step = sight.step
        self.on = [condition.ground for condition in conditions if condition.on]
        self.due_s = None
        self._reach_with(conditions)
        for condition in conditions:
            self._note(condition, step.clock_s)
        if name in sight.possible:
            self._read(sight.possible[name], sight)
        good = sight.is_good(name)
        if good:
            self.clear_s += sight.elapsed_s(name)
        if good or step.maintenance:
            self.read_s = step.clock_s
        self.moved = self._has_moved(sight)
        self.growing = self.moved and step.time_s - self.extreme_s < ALL_CLEAR_S
        if conditions:
            self.clear_s = min(condition.clear_s for condition in conditions)
            self.settled = False
        elif not self.had(RECURRING):
            self.settled |= not (self.moved or self.is_outside(sight))

    def turns_to_red(
        self, conditions: Sequence[Condition], was_red: bool, sight: Sight
    ) -> list[float]:
        """For each condition that turns the event red anew: how long it had been clear, or infinity the first time.

        Harm always does. A large change does only if the event is not red already.
        """
        counted = HARM if was_red else RED
        new = [
            each
            for each in conditions
            if each.on and each.ground in counted and each.ground not in self.on
        ]
        last_clear_s = [sight.on_steady_clock(each.start_s) - sight.step.interval_s for each in new]
        return [
            max(time_s - self.past_s.get(each.ground, -math.inf), 0.0)
            for each, time_s in zip(new, last_clear_s)
        ]

    def is_over(self, sight: Sight, red: bool) -> bool:
        """Whether it has been clear for long enough, or has had no good reading for as long."""
        if sight.step.maintenance:
            return not self.had(LEVELS)
        waited_s = max(self.clear_s, sight.step.clock_s - self.read_s)
        return self.settled or waited_s >= (ALL_CLEAR_S if red else NIGHT_S) - JITTER_S

    def is_lost(self, sight: Sight) -> bool:
        """Whether its probe has failed or is not believed, or has not been read for as long as an all-clear takes."""
        name = self.channel
        step = sight.step
        return (
            name in step.failures
            or name in sight.doubtful
            or step.clock_s - self.read_s >= ALL_CLEAR_S - JITTER_S
        )

    def is_outside(self, sight: Sight) -> bool:
        """Whether it has changed, and is outside the usual range that the chart draws."""
        if self.expected is None or self.channel in sight.fouled:
            return False
        usual = sight.usual[self.channel]
        return usual.known and not usual.holds(sight.now(self.channel))

    def _has_moved(self, sight: Sight) -> bool:
        if self.expected is None or self.channel in sight.fouled:
            return False
        return self._departure(sight.newest(self.channel)) > max(
            self.size / 2, sight.usual[self.channel].swing
        )

    def _reach_with(self, conditions: Sequence[Condition]) -> None:
        for condition in conditions:
            if condition.extreme_s >= self.start_s:
                self.reach(condition.extreme_s, condition.extreme, condition.off_scale)

    def _note(self, condition: Condition, clock_s: float) -> None:
        ground = condition.ground
        if ground == "harmful":
            self.touched = condition.bound
            self.touched_s = self.touched_s or condition.start_s
        if not self.bounds:
            self.across_break |= condition.across_break
        if ground in RED | LEVELS:
            self.doubt = condition.doubt
        if not condition.on:
            return
        if self.expected is None:
            self.expected = condition.expected
        if ground == "limit":
            self.source = condition.source
        self.bounds[ground] = condition.bound
        if not condition.clear or ground not in self.past_s:
            self.past_s[ground] = clock_s
        self.weight = max(self.weight, condition.weight)
        self.sure |= condition.sure
        if condition.persistent and self.persistent != "harmful":
            self.persistent = ground
        self.due_s = self.due_s or condition.due_s

    def _read(self, value: float, sight: Sight) -> None:
        well_out = self._is_well_out(value, sight)
        if well_out or not self.off_scale:
            self.reach(sight.step.time_s, value, sight.is_off_scale(self.channel))
        if well_out and self.takes_return and self.channel not in sight.step.held:
            self.readings += 1

    def _is_well_out(self, value: float, sight: Sight) -> bool:
        departure = self._departure(value)
        return departure > max(self.size / 3, 0) and departure > sight.usual[self.channel].tolerance

    def _departure(self, value: float) -> float:
        """How far a value lies from what was expected, on this side. It is 0 if nothing was expected."""
        return 0.0 if self.expected is None else self.side * (value - self.expected)
