"""Holds each reading against the fixed levels. It has no model, no usual range and no baseline."""

from __future__ import annotations

import math
from typing import Dict, Optional, Tuple

import msgspec

from aglnn_edge.config.station import StationConfig, Use
from aglnn_edge.detect.levels import SetPoint, choose_use, level_notes, probe_of, set_points
from aglnn_edge.detect.watchers.conditions import Condition, Delay, key_of
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.messages import HARM
from aglnn_edge.times import DAY_S, HOUR_S, WEEK_S

FLICKER_SHARE = (
    1 / 4
)  # of the readings; water that is past a built-in level this often has passed it
OWN_FLICKER_SHARE = 1 / 2  # whoever gives a limit a wait wants to hear less
PERSISTENT_S = 3 * DAY_S
KEPT_WATER = (
    "pond",
    "trout",
    "drinking",
)  # where lasting harm is a thing to mend, never a level to loosen
RUN_BREAK_S = 36 * HOUR_S  # a level that is not passed for this long has missed a night
LOST_S = WEEK_S
USE_OPEN_S, USE_SETTLING_S = (
    DAY_S,
    HOUR_S,
)  # a station's channels do not all come in its first reading


class LevelState(msgspec.Struct):
    use: Use = "river"  # as the channels suggest it
    use_fixed_s: Optional[float] = None  # after this, new channels do not change it
    conditions: Dict[str, Condition] = {}
    runs: Dict[
        str, Tuple[float, float]
    ] = {}  # the first and the last time of each level's latest run of days


class LevelWatcher:
    def __init__(self, config: StationConfig, state: LevelState) -> None:
        self.state = state
        self.points: dict[str, SetPoint] = {}
        self.notes: list[str] = []
        self._config = config
        self.foreseeable: dict[
            str, tuple[int, SetPoint]
        ] = {}  # the harm that can be forecast, with its column
        self._channels: tuple[str, ...] = ()
        self.thermometer: str | None = None

    @property
    def use(self) -> Use:
        return self._config.use or self.state.use

    def name_channels(self, channels: tuple[str, ...]) -> None:
        """Set the levels of these channels, and drop the conditions of levels that the config has lost or loosened."""
        state = self.state
        self._channels = channels
        self.thermometer = probe_of("temperature", channels)
        known = dict.fromkeys((*channels, *(each.channel for each in state.conditions.values())))
        points = set_points(self._config, self.use, tuple(known))
        self.points = {key_of(point.channel, point.side, point.reason): point for point in points}
        self.notes = level_notes(self._config, self.use, channels)
        self.foreseeable = {
            key: (channels.index(point.channel), point)
            for key, point in self.points.items()
            if point.reason in HARM and point.channel in channels
        }
        for key, condition in list(state.conditions.items()):
            point = self.points.get(key)
            if point is None or point.is_looser_than(condition.bound):
                del state.conditions[key]
            elif not point.converted:
                condition.bound = point.bound
                condition.source = point.source

    def watch(self, sight: Sight) -> None:
        state = self.state
        readings = sight.possible
        if readings and (state.use_fixed_s is None or sight.step.clock_s <= state.use_fixed_s):
            self._choose_use(sight)
        for key, point in self.points.items():
            value = readings.get(point.channel)
            if value is None:
                continue
            bound = point.bound_at(sight.now(self.thermometer)) if point.converted else point.bound
            if point.side * (value - bound) > 0:
                self._pass(key, point, bound, sight)
            elif key in state.conditions and sight.is_good(point.channel):
                self._clear(key, point, sight)
        if state.conditions:
            self._drop_lost(sight)

    def _pass(self, key: str, point: SetPoint, bound: float, sight: Sight) -> None:
        state = self.state
        step = sight.step
        if key not in state.conditions:
            state.conditions[key] = Condition.begin(point.channel, point.side, point.reason, sight)
        condition = state.conditions[key]
        if not (
            condition.on and point.converted
        ):  # a figure that moved with each reading would revise its event
            condition.bound = point.as_told(bound)
            condition.source = point.source
        condition.passed(sight, _delay(point))
        first_s, last_s = state.runs.get(key, (0.0, -math.inf))
        if step.clock_s - last_s > RUN_BREAK_S:
            first_s = step.clock_s
        state.runs[key] = (first_s, step.clock_s)
        may_be_natural = self.use not in KEPT_WATER and not point.source
        condition.persistent = may_be_natural and step.clock_s - first_s >= PERSISTENT_S

    def _clear(self, key: str, point: SetPoint, sight: Sight) -> None:
        if self.state.conditions[key].cleared(sight.elapsed_s(point.channel), _delay(point)):
            del self.state.conditions[key]

    def _drop_lost(self, sight: Sight) -> None:
        """Give up on a channel that has had no good reading for a week. For harm, that takes a person's visit."""
        state = self.state
        step = sight.step
        for key, condition in list(state.conditions.items()):
            lost = step.clock_s - state.runs[key][1] > LOST_S and not sight.is_good(
                condition.channel
            )
            if lost and (step.maintenance or not (condition.on and condition.ground in HARM)):
                del state.conditions[key]

    def _choose_use(self, sight: Sight) -> None:
        state = self.state
        now_s = sight.step.clock_s
        use = choose_use(
            StationConfig(), [*sight.state.newest, *sight.possible, *sight.step.failures]
        )
        open_s = USE_SETTLING_S if use == "drinking" else USE_OPEN_S
        state.use_fixed_s = min(now_s + open_s, state.use_fixed_s or math.inf)
        if use != state.use:
            state.use = use
            self.name_channels(self._channels)


def _delay(point: SetPoint) -> Delay:
    if point.source:
        return Delay(1, point.wait_s, OWN_FLICKER_SHARE)
    return Delay(2, point.wait_s, FLICKER_SHARE)
