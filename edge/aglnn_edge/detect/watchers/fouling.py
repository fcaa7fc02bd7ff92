"""Finds a fouled turbidity probe, by a floor that creeps up for days while nothing else moves.

A day's floor is its low in the table of past days. Water clears between storms and tides, but a film on the window
adds to every reading. docs/research/probes.md has the rules, and how well they do.
"""

from __future__ import annotations

from itertools import accumulate, takewhile
from statistics import median
from typing import Dict, Iterator, Optional, Sequence

import msgspec

from aglnn_edge.channels import quantity_of
from aglnn_edge.detect.checks.sizes import SIZES
from aglnn_edge.detect.checks.usual import Day, Usual
from aglnn_edge.detect.watchers.conditions import OFF_S
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.messages import Ending
from aglnn_edge.times import DAY_S, WEEK_S

KNOWN_DAYS = 7  # before a probe's clean floor is known
CREEP_DAYS = 7  # the days in which the floor must set new highs
NEW_HIGHS = 4  # a storm takes one or two days to reach its peak
RAISED_DAYS = (
    4  # at the end of which the floor is already up, so that noise before a storm is no creep
)
RAISED = 0.3  # of the least rise
SCATTER_DAYS = 3
SCATTERS = 1.5  # a spring tide lifts the floor too, but by less than it stirs up each day
MOVED_TOLERANCES = 2  # for conductivity this is 10%, which rain dilutes it by
CLEAN_SHARE = 1 / 3  # of the rise; a reading with less of it left is taken as clean
EXPLAINED = (
    2.5  # times the floor; a film grows and flakes in jumps, but a reading above this is news
)
HIGHER = 1.05  # a floor that is higher by less than this is only noise
SETTLED_S = 4 * WEEK_S  # without a new high; most probes are cleaned more often than this


class Creep(msgspec.Struct):
    """A floor that has crept up. Its times are on the clock that never goes back."""

    start_s: float
    clean: float  # the usual floor before it
    floor: float  # the highest since
    risen_s: float  # when that was reached
    read_s: float  # the newest good reading
    clean_s: Optional[float] = None  # since when the readings have been clean
    ending: Optional[Ending] = None  # set in its last step

    @property
    def ceiling(self) -> float:
        """The highest reading that fouling explains. A rise that would be orange on a clean probe is above it."""
        return min(
            EXPLAINED * self.floor, self.floor + SIZES["turbidity"].rise.orange.at(self.clean)
        )

    def is_clean(self, value: float) -> bool:
        return value < self.clean + CLEAN_SHARE * (self.floor - self.clean)


class FoulingState(msgspec.Struct):
    creeps: Dict[str, Creep] = {}
    examined: Dict[str, int] = {}  # the day on which each probe's past days were last looked at


class FoulingWatcher:
    def __init__(self, state: FoulingState) -> None:
        self.state = state
        self._probes: list[str] = []

    def name_channels(self, channels: tuple[str, ...]) -> None:
        self._probes = [name for name in channels if quantity_of(name) == "turbidity"]

    def watch(self, sight: Sight) -> None:
        """Look at a probe's past days once a day, and at its readings only while it is fouled."""
        state = self.state
        if state.creeps:
            state.creeps = {name: creep for name, creep in state.creeps.items() if not creep.ending}
        for name in self._probes:
            today = sight.usual[name].today
            if today != state.examined.get(name):
                state.examined[name] = today
                self._examine(name, sight)
        if state.creeps or sight.fouled:
            for name, creep in state.creeps.items():
                _follow(name, creep, sight)
            sight.fouled = {name: creep.ceiling for name, creep in state.creeps.items()}

    def suspects(self, sight: Sight) -> Iterator[str]:
        """The channels whose reading in this step is raised by fouling."""
        for name, creep in self.state.creeps.items():
            if sight.is_good(name) and not creep.is_clean(sight.possible[name]):
                yield name

    def _examine(self, name: str, sight: Sight) -> None:
        usual = sight.usual[name]
        now_s = sight.step.clock_s
        days = usual.closed_days()
        if not days:
            return
        creep = self.state.creeps.get(name)
        floor = days[-1].low
        if creep is None:
            start = _start_of_creep(days, usual)
            if start is None or _others_moved(name, days[-1], sight):
                return
            creep = Creep(
                start.number * DAY_S, clean=usual.core[0], floor=floor, risen_s=now_s, read_s=now_s
            )
            if sight.is_good(name) and not creep.is_clean(sight.possible[name]):
                self.state.creeps[name] = creep
        elif floor > HIGHER * creep.floor:
            creep.floor = floor
            creep.risen_s = now_s


def _start_of_creep(days: Sequence[Day], usual: Usual) -> Day | None:
    """The first day of the raised floor, if that has crept up to twice its usual value or more."""
    if len(days) < KNOWN_DAYS:
        return None
    clean = usual.core[0]
    rise = days[-1].low - clean
    least_rise = max(clean, usual.sizes.tolerance.amount)
    if rise < least_rise or rise < SCATTERS * median(
        day.high - day.low for day in days[-SCATTER_DAYS:]
    ):
        return None
    floors = [day.low for day in _week_up_to(days[-1], days)]
    new_highs = [floor > highest for floor, highest in zip(floors[1:], accumulate(floors, max))]
    if sum(new_highs) < NEW_HIGHS or not new_highs[-1]:
        return None
    raised = list(takewhile(lambda day: day.low - clean >= RAISED * least_rise, reversed(days)))
    return raised[-1] if len(raised) >= RAISED_DAYS else None


def _others_moved(probe: str, newest: Day, sight: Sight) -> bool:
    """Whether another channel changed in the same week, which points to the water. Temperature always does."""
    for name, usual in sight.usual.items():
        if name == probe or quantity_of(name) == "temperature":
            continue
        week = _week_up_to(newest, usual.closed_days())
        steady = max(usual.swing, MOVED_TOLERANCES * usual.sizes.tolerance.at(usual.middle))
        if week and abs(week[-1].middle - week[0].middle) > steady:
            return True
    return False


def _week_up_to(newest: Day, days: Sequence[Day]) -> list[Day]:
    return [day for day in days if newest.number - day.number <= CREEP_DAYS]


def _follow(name: str, creep: Creep, sight: Sight) -> None:
    """Take this step's reading, and end the creep if it is over."""
    now_s = sight.step.clock_s
    if sight.is_good(name) and name in sight.trusted:
        creep.read_s = now_s
        creep.clean_s = (creep.clean_s or now_s) if creep.is_clean(sight.trusted[name]) else None
    if sight.step.maintenance:
        creep.ending = "maintenance"
    elif creep.clean_s is not None and creep.read_s - creep.clean_s >= OFF_S:
        creep.ending = "recovered"
    elif now_s - creep.read_s > WEEK_S:
        creep.ending = "lost"
    elif creep.clean_s is None and now_s - creep.risen_s > SETTLED_S:
        creep.ending = "baseline"
    if creep.ending in ("maintenance", "recovered") and name in sight.usual:
        # Else a storm after the cleaning would look like a return to the usual range.
        sight.usual[name].forget_since(creep.start_s)
