"""Holds each reading against the fixed levels. It has no model, no usual range and no baseline."""

from __future__ import annotations

import math
from typing import Dict, Optional, Tuple

import msgspec

from aglnn_edge.config.station import StationConfig, Use
from aglnn_edge.detect.levels import SetPoint, choose_use, level_notes, set_points
from aglnn_edge.detect.watchers.conditions import LOST_S, Condition, Delay, key_of
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.messages import HARM
from aglnn_edge.times import DAY_S, HOUR_S

FLICKER_SHARE = 1 / 4  # water that is past a built-in level in this share of readings has passed it
OWN_FLICKER_SHARE = 1 / 2  # whoever gives a limit a wait wants to hear less

# A level that is passed day after day may be natural at this station, and the event says so.
PERSISTENT_S = 3 * DAY_S
RUN_BREAK_S = 36 * HOUR_S  # a level that is not passed for this long has missed a night
MANAGED_WATER = ("pond", "trout", "drinking")  # here lasting harm is to be mended, not accepted

# A station's channels do not all come in its first reading, so its use stays open this long.
USE_OPEN_S = DAY_S
DRINKING_OPEN_S = HOUR_S  # once it looks like drinking water


class LevelState(msgspec.Struct):
    use: Use = "river"  # as the channels suggest it
    use_fixed_s: Optional[float] = None  # after this, new channels do not change it
    conditions: Dict[str, Condition] = {}
    # The first and the last time that each level was passed, in its latest run of days.
    runs: Dict[str, Tuple[float, float]] = {}


class LevelWatcher:
    def __init__(self, config: StationConfig, state: LevelState) -> None:
        self.state = state
        self.points: dict[str, SetPoint] = {}  # by the key of the condition that each gives
        self.foreseeable: dict[str, tuple[int, SetPoint]] = {}  # harmful ones, with their column
        self.notes: list[str] = []
        self._config = config
        self._channels: tuple[str, ...] = ()

    @property
    def use(self) -> Use:
        return self._config.use or self.state.use

    def name_channels(self, channels: tuple[str, ...]) -> None:
        """Set the levels of these channels, and of any other that still has a condition."""
        self._channels = channels
        with_condition = [condition.channel for condition in self.state.conditions.values()]
        watched = list(dict.fromkeys([*channels, *with_condition]))
        points = set_points(self._config, self.use, watched)
        self.points = {key_of(point.channel, point.side, point.reason): point for point in points}
        self.foreseeable = {
            key: (channels.index(point.channel), point)
            for key, point in self.points.items()
            if point.reason in HARM and point.channel in channels
        }
        self.notes = level_notes(self._config, self.use, channels)
        self._follow_config()

    def watch(self, sight: Sight) -> None:
        state = self.state
        readings = sight.possible
        use_is_open = state.use_fixed_s is None or sight.step.clock_s <= state.use_fixed_s
        if readings and use_is_open:
            self._choose_use(sight)
        for key, point in self.points.items():
            value = readings.get(point.channel)
            if value is None:
                continue
            bound = point.bound_at(sight.celsius) if point.converted else point.bound
            if point.side * (value - bound) > 0:
                self._pass(key, point, bound, sight)
            elif key in state.conditions and sight.is_good(point.channel):
                self._clear(key, point, sight)
        if state.conditions:
            self._drop_lost(sight)

    def _follow_config(self) -> None:
        """Drop the conditions whose level is gone or loosened. The rest take their new bounds."""
        conditions = self.state.conditions
        for key, condition in list(conditions.items()):
            point = self.points.get(key)
            if point is None or point.is_looser_than(condition.bound):
                del conditions[key]
            elif not point.converted:
                condition.bound = point.bound
                condition.source = point.source

    def _pass(self, key: str, point: SetPoint, bound: float, sight: Sight) -> None:
        """Take a reading that is past a level."""
        conditions = self.state.conditions
        if key not in conditions:
            conditions[key] = Condition.begin(point.channel, point.side, point.reason, sight)
        condition = conditions[key]
        # A converted bound moves with each reading, and would revise the event each time.
        if not (condition.on and point.converted):
            condition.bound = point.as_told(bound)
            condition.source = point.source
        condition.passed(sight, _delay(point))
        run_s = self._extend_run(key, sight.step.clock_s)
        may_be_natural = self.use not in MANAGED_WATER and not point.source
        condition.persistent = may_be_natural and run_s >= PERSISTENT_S

    def _extend_run(self, key: str, clock_s: float) -> float:
        """Note that a level is passed now. Returns for how long it has been passed every day."""
        first_s, last_s = self.state.runs.get(key, (0.0, -math.inf))
        if clock_s - last_s > RUN_BREAK_S:
            first_s = clock_s
        self.state.runs[key] = (first_s, clock_s)
        return clock_s - first_s

    def _clear(self, key: str, point: SetPoint, sight: Sight) -> None:
        conditions = self.state.conditions
        if conditions[key].cleared(sight.elapsed_s(point.channel), _delay(point)):
            del conditions[key]

    def _drop_lost(self, sight: Sight) -> None:
        """Give up on a channel that cannot be checked. Harm stays on until a person has visited."""
        state = self.state
        step = sight.step
        for key, condition in list(state.conditions.items()):
            _, passed_s = state.runs[key]
            lost = step.clock_s - passed_s > LOST_S and not sight.is_good(condition.channel)
            harmful = condition.on and condition.ground in HARM
            if lost and (step.maintenance or not harmful):
                del state.conditions[key]

    def _choose_use(self, sight: Sight) -> None:
        state = self.state
        seen = [*sight.state.newest, *sight.possible, *sight.step.failures]
        use = choose_use(StationConfig(), seen)
        open_s = DRINKING_OPEN_S if use == "drinking" else USE_OPEN_S
        state.use_fixed_s = min(sight.step.clock_s + open_s, state.use_fixed_s or math.inf)
        if use != state.use:
            state.use = use
            self.name_channels(self._channels)


def _delay(point: SetPoint) -> Delay:
    """A limit that someone has set needs only one reading. A built-in level needs two."""
    if point.source:
        return Delay(readings=1, span_s=point.wait_s, share=OWN_FLICKER_SHARE)
    return Delay(readings=2, span_s=point.wait_s, share=FLICKER_SHARE)
