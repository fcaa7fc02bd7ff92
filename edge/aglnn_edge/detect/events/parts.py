"""One side of one channel, as an event knows it.

Conditions come and go. A part keeps the worst that they have said, and knows when they are over.
"""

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
WELL_OUT_PARTS = 3  # a reading counts if it is more than a third of the way to the extreme
ALL_CLEAR_S = 6 * HOUR_S  # of clear readings end a red event, for which people are waiting
NIGHT_S = 26 * HOUR_S  # end an orange one, so that a dip of each night or tide is one event
RECURRING = LEVELS | {"outside", "large_change"}  # what is apt to come back with each night or tide
TOLD_WITH_DOUBT = RED | LEVELS  # on these grounds, an event says if the probe may be at fault


class Part(Excursion):
    """The times `past_s` and `read_s` are on the steady clock, and the others on the logger's."""

    across_break: bool = False  # it began with the first reading after a break
    expected: Optional[float] = None  # set if it is a change
    # Each ground that has been on, with its level and the last time that it was past that.
    bounds: Dict[Ground, Optional[float]] = field(default_factory=dict)
    past_s: Dict[Ground, float] = field(default_factory=dict)
    on: List[Ground] = field(default_factory=list)  # the grounds that are on now
    touched: Optional[float] = None  # a harmful level that a reading has passed, even if only one
    touched_s: Optional[float] = None  # when it first did
    source: str = ""  # who set its limit
    weight: float = -math.inf  # the highest log odds with which the network has named the channel
    sure: bool = False  # the score has been well over its threshold
    persistent: Optional[Ground] = None  # the gravest level that has been passed for days
    due_s: Optional[float] = None  # when it is likely to reach harm
    doubt: str = ""  # why its probe may be at fault
    readings: int = 0  # that were well out, and beyond the tolerance
    clear_s: float = 0.0  # of good readings since the last that was past a bound
    moved: bool = False  # it is still more than halfway out, and by more than a day's swing
    growing: bool = False  # and has lately gone further
    settled: bool = False  # it was only a change, and has since been back in the usual range
    read_s: float = 0.0  # when it last had a good reading

    @classmethod
    def begin(cls, conditions: Sequence[Condition], sight: Sight, event_start_s: float) -> Part:
        """The part that these conditions start, with its readings before this step counted."""
        name = conditions[0].channel
        first_s = min(condition.start_s for condition in conditions)
        part = cls(
            channel=name,
            side=conditions[0].side,
            start_s=max(first_s, event_start_s),
            extreme=sight.newest(name),
            extreme_s=sight.time_of(name),
            off_scale=sight.is_off_scale(name),
        )
        part._take_extremes(conditions)
        expected = (each.expected for each in conditions if each.expected is not None)
        part.expected = next(expected, None)
        # A set, because an analyser repeats one reading for many steps.
        earlier = {value for _, value in sight.since(name, part.start_s)} - {sight.now(name)}
        part.readings = sum(part._is_well_out(value, sight) for value in earlier)
        return part

    @property
    def ground(self) -> Ground:
        """Its gravest ground. A forecast that has lapsed counts only if there is no other."""
        standing = [each for each in self.bounds if each != "forecast" or self.due_s is not None]
        return max(standing or self.bounds, key=GRAVITY.index, default="change")

    @property
    def size(self) -> float:
        """How far its extreme is from what was expected."""
        return self._departure(self.extreme)

    @property
    def facts(self) -> tuple[object, ...]:
        """All that an event's words and level follow from, so they are made anew only if needed."""
        return (
            self.extreme,
            self.on,
            self.touched,
            min(self.readings, PAGE_READINGS),
            self.weight,
            self.due_s,
            self.doubt,
            self.across_break,
            self.persistent,
            self.sure,
            self.moved,
            self.growing,
        )

    @property
    def is_listening(self) -> bool:
        """Whether new conditions still belong to it. After a long clear spell they are news."""
        return self.clear_s < (ALL_CLEAR_S if self.settled else NIGHT_S)

    def had(self, grounds: frozenset[str]) -> bool:
        """Whether any of these grounds has been on."""
        return not grounds.isdisjoint(self.bounds)

    def had_only(self, ground: Ground) -> bool:
        return set(self.bounds) == {ground}

    def follow(self, conditions: Sequence[Condition], sight: Sight) -> None:
        """Take this step's reading, and the conditions of this side of the channel."""
        name = self.channel
        step = sight.step
        self.on = [condition.ground for condition in conditions if condition.on]
        self.due_s = None
        self._take_extremes(conditions)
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
        elif not (self.had(RECURRING) or self.moved or self.is_outside(sight)):
            self.settled = True

    def clear_spells_before_red(
        self, conditions: Sequence[Condition], was_red: bool, sight: Sight
    ) -> list[float]:
        """For each condition that turns the event red anew, how long it had been clear.

        That is infinite the first time. Harm turns even a red event red anew, and a large change
        does not. Call this before `follow`.
        """
        reddening = HARM if was_red else RED
        spells_s = []
        for condition in conditions:
            ground = condition.ground
            if condition.on and ground in reddening and ground not in self.on:
                last_clear_s = sight.on_steady_clock(condition.start_s) - sight.step.interval_s
                spells_s.append(max(last_clear_s - self.past_s.get(ground, -math.inf), 0.0))
        return spells_s

    def is_over(self, sight: Sight, red: bool) -> bool:
        """Whether it has been clear for long enough, or has had no good reading for as long."""
        if sight.step.maintenance:
            return not self.had(LEVELS)
        waited_s = max(self.clear_s, sight.step.clock_s - self.read_s)
        needed_s = ALL_CLEAR_S if red else NIGHT_S
        return self.settled or waited_s >= needed_s - JITTER_S

    def is_lost(self, sight: Sight) -> bool:
        """Whether its probe has failed, is not believed, or has had no good reading for hours."""
        if self.channel in sight.step.failures or self.channel in sight.doubtful:
            return True
        return sight.step.clock_s - self.read_s >= ALL_CLEAR_S - JITTER_S

    def is_outside(self, sight: Sight) -> bool:
        """Whether it has changed, and is outside the usual range that the chart draws."""
        if self.expected is None or self.channel in sight.fouled:
            return False
        usual = sight.usual[self.channel]
        return usual.known and not usual.holds(sight.now(self.channel))

    def _has_moved(self, sight: Sight) -> bool:
        if self.expected is None or self.channel in sight.fouled:
            return False
        departure = self._departure(sight.newest(self.channel))
        return departure > max(self.size / 2, sight.usual[self.channel].swing)

    def _take_extremes(self, conditions: Sequence[Condition]) -> None:
        for condition in conditions:
            if condition.extreme_s >= self.start_s:
                self.reach(condition.extreme_s, condition.extreme, condition.off_scale)

    def _note(self, condition: Condition, clock_s: float) -> None:
        """Keep what a condition says. Most of it counts only once the condition is on."""
        ground = condition.ground
        if ground == "harmful":
            self.touched = condition.bound
            self.touched_s = self.touched_s or condition.start_s
        if not self.bounds:
            self.across_break |= condition.across_break
        if ground in TOLD_WITH_DOUBT:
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
        """Take a reading as the extreme if it is that, and count it if it is new and well out."""
        well_out = self._is_well_out(value, sight)
        if well_out or not self.off_scale:
            self.reach(sight.step.time_s, value, sight.is_off_scale(self.channel))
        if well_out and self.is_listening and self.channel not in sight.step.held:
            self.readings += 1

    def _is_well_out(self, value: float, sight: Sight) -> bool:
        departure = self._departure(value)
        if departure <= max(self.size / WELL_OUT_PARTS, 0):
            return False
        return departure > sight.usual[self.channel].tolerance

    def _departure(self, value: float) -> float:
        """How far a value lies from what was expected, on this side; 0 if nothing was expected."""
        return 0.0 if self.expected is None else self.side * (value - self.expected)
