"""Finds a fouled turbidity probe, by a floor that creeps up for days while nothing else moves.

A day's floor is its low in the table of past days. Water clears between storms and tides, but a
film on the window adds to every reading. docs/research/probes.md has the rules and their results.
"""

from __future__ import annotations

from itertools import takewhile
from statistics import median
from typing import Dict, Iterator, Optional, Sequence

import msgspec

from aglnn_edge.channels import quantity_of
from aglnn_edge.detect.checks.sizes import SIZES
from aglnn_edge.detect.checks.usual import Day, Usual
from aglnn_edge.detect.watchers.conditions import LOST_S, OFF_S
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.messages import Ending
from aglnn_edge.times import DAY_S, WEEK_S

KNOWN_DAYS = 7  # before a probe's clean floor is known
CREEP_DAYS = 7  # the days in which the floor must set new highs
NEW_HIGHS = 4  # a storm takes one or two days to reach its peak
RAISED_DAYS = 4  # for which the floor has been up, so that noise before a storm is no creep
RAISED = 0.3  # of the least rise; a floor that is up by this much counts as raised
SCATTER_DAYS = 3  # over which the spread of a day's readings is taken
SCATTERS = 1.5  # a spring tide lifts the floor too, but by less than it stirs up each day
MOVED_UNCERTAINTIES = 2  # for conductivity this is 10%, which rain dilutes it by
CLEAN_SHARE = 1 / 3  # of the rise; a reading with less of it left is taken as clean
EXPLAINED = 2.5  # times the floor; a film grows and flakes in jumps, but a higher reading is news
HIGHER = 1.05  # a floor that is higher by less than this is only noise
SETTLED_S = 4 * WEEK_S  # without a new high; most probes are cleaned more often than this


class Creep(msgspec.Struct):
    """A floor that has crept up. Its times are on the steady clock."""

    start_s: float
    clean: float  # the usual floor before it
    floor: float  # the highest since
    risen_s: float  # when that was reached
    read_s: float  # the newest good reading
    clean_s: Optional[float] = None  # since when the readings have been clean
    ending: Optional[Ending] = None  # set in its last step

    @property
    def ceiling(self) -> float:
        """The highest reading that fouling explains. It never covers a rise of the orange size."""
        orange_rise = SIZES["turbidity"].rise.orange.at(self.clean)
        return min(EXPLAINED * self.floor, self.floor + orange_rise)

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
            if _reads_high(name, creep, sight):
                yield name

    def _examine(self, name: str, sight: Sight) -> None:
        """Look for a new creep in the probe's past days, or for a new high of its open one."""
        creeps = self.state.creeps
        days = sight.usual[name].closed_days()
        if not days:
            return
        if name not in creeps:
            if creep := _find_creep(name, days, sight):
                creeps[name] = creep
        elif days[-1].low > HIGHER * creeps[name].floor:
            creeps[name].floor = days[-1].low
            creeps[name].risen_s = sight.step.clock_s


def _find_creep(name: str, days: Sequence[Day], sight: Sight) -> Creep | None:
    """The probe's creep, if it has one that the water does not explain, and it still reads high."""
    usual = sight.usual[name]
    first_day = _start_of_creep(days, usual)
    if first_day is None or _others_moved(name, days[-1], sight):
        return None
    now_s = sight.step.clock_s
    start_s = first_day.number * DAY_S
    creep = Creep(start_s, clean=usual.core[0], floor=days[-1].low, risen_s=now_s, read_s=now_s)
    return creep if _reads_high(name, creep, sight) else None


def _reads_high(name: str, creep: Creep, sight: Sight) -> bool:
    return sight.is_good(name) and not creep.is_clean(sight.possible[name])


def _start_of_creep(days: Sequence[Day], usual: Usual) -> Day | None:
    """The first day of the raised floor, if that has crept up to twice its usual value or more."""
    if len(days) < KNOWN_DAYS:
        return None
    clean = usual.core[0]
    rise = days[-1].low - clean
    least_rise = max(clean, usual.sizes.tolerance.amount)
    scatter = median(day.high - day.low for day in days[-SCATTER_DAYS:])
    if rise < least_rise or rise < SCATTERS * scatter or not _keeps_rising(days):
        return None
    raised = list(takewhile(lambda day: day.low - clean >= RAISED * least_rise, reversed(days)))
    return raised[-1] if len(raised) >= RAISED_DAYS else None


def _keeps_rising(days: Sequence[Day]) -> bool:
    """Whether the floor set a new high for the week on enough days, and on the last."""
    floors = [day.low for day in _week_up_to(days[-1], days)]
    new_highs = [day for day in range(1, len(floors)) if floors[day] > max(floors[:day])]
    return len(new_highs) >= NEW_HIGHS and new_highs[-1] == len(floors) - 1


def _others_moved(probe: str, newest: Day, sight: Sight) -> bool:
    """Whether another channel changed in the same week, which points to the water.

    Temperature is left out, because it always changes.
    """
    for name, usual in sight.usual.items():
        if name == probe or quantity_of(name) == "temperature":
            continue
        week = _week_up_to(newest, usual.closed_days())
        steady = max(usual.swing, MOVED_UNCERTAINTIES * usual.uncertainty)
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
        if not creep.is_clean(sight.trusted[name]):
            creep.clean_s = None
        elif creep.clean_s is None:
            creep.clean_s = now_s
    if sight.step.maintenance:
        creep.ending = "maintenance"
    elif creep.clean_s is not None and creep.read_s - creep.clean_s >= OFF_S:
        creep.ending = "recovered"
    elif now_s - creep.read_s > LOST_S:
        creep.ending = "lost"
    elif creep.clean_s is None and now_s - creep.risen_s > SETTLED_S:
        creep.ending = "baseline"
    if creep.ending in ("maintenance", "recovered") and name in sight.usual:
        # Otherwise a storm after the cleaning would look like a return to the usual range.
        sight.usual[name].forget_since(creep.start_s)
