"""Takes each step past the watchers, and decides its events, its alarm and its light."""

from __future__ import annotations

import math
from typing import Dict, NamedTuple

import msgspec

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.failures import STUCK
from aglnn_edge.detect.checks.sensor import FAIL, SUSPECT
from aglnn_edge.detect.checks.station import StepInfo
from aglnn_edge.detect.checks.steps import ACTIVE, VALUE, CheckedSteps
from aglnn_edge.detect.checks.usual import Past, Usual, slot_of
from aglnn_edge.detect.events.fouling import report_fouling
from aglnn_edge.detect.events.gaps import GapMemory, report_gap
from aglnn_edge.detect.events.grouping import Grouping, GroupingState
from aglnn_edge.detect.events.log import EventLog, LogState
from aglnn_edge.detect.events.sensor import FaultState, SensorEvents
from aglnn_edge.detect.watchers.change import ChangeState, ChangeWatcher
from aglnn_edge.detect.watchers.conditions import Condition
from aglnn_edge.detect.watchers.expected import BlockContext
from aglnn_edge.detect.watchers.fouling import FoulingState, FoulingWatcher
from aglnn_edge.detect.watchers.levels import LevelState, LevelWatcher
from aglnn_edge.detect.watchers.network import QUIET, Listener, NetworkState
from aglnn_edge.detect.watchers.outlook import OutlookState, OutlookWatcher
from aglnn_edge.detect.watchers.sight import Sight, SightState
from aglnn_edge.messages import Event, Level
from aglnn_edge.model.manifest import WINDOW, Thresholds

# How far a failed probe lifts the score over the threshold, in the bundle's `strong` steps.
STUCK_LIFT = 1  # that a probe is stuck is an inference
FAILED_LIFT = 4  # an impossible value is a fact


class Decision(NamedTuple):
    score: float  # NaN while warming up
    threshold: float  # on the scale of the score
    alarm: bool
    level: Level | None
    bands: list[tuple[float, float]]  # each channel's usual range
    flags: dict[str, int]  # where the watchers have found a reading to be worse than the checks did


class EventState(msgspec.Struct):
    warmup_left: int = WINDOW  # steps
    log: LogState = msgspec.field(default_factory=LogState)
    pasts: Dict[str, Past] = {}
    sight: SightState = msgspec.field(default_factory=SightState)
    levels: LevelState = msgspec.field(default_factory=LevelState)
    network: NetworkState = msgspec.field(default_factory=NetworkState)
    change: ChangeState = msgspec.field(default_factory=ChangeState)
    outlook: OutlookState = msgspec.field(default_factory=OutlookState)
    grouping: GroupingState = msgspec.field(default_factory=GroupingState)
    faults: FaultState = msgspec.field(default_factory=FaultState)
    gaps: GapMemory = msgspec.field(default_factory=GapMemory)
    fouling: FoulingState = msgspec.field(default_factory=FoulingState)
    fouling_events: Dict[str, Event] = {}


class Events:
    """One station's watchers and events. The revisions that `decide` makes collect in `log`."""

    def __init__(
        self, station: str, config: StationConfig, thresholds: Thresholds, state: EventState
    ) -> None:
        self.state = state
        self.log = EventLog(station, config.timezone, state.log)
        self.levels = LevelWatcher(config, state.levels)
        self.listener = Listener(thresholds, config.false_alarms_per_week, state.network)
        self._config = config
        self._sight = Sight(state.sight)
        self._change = ChangeWatcher(self.listener.budget, state.change)
        self._outlook = OutlookWatcher(self.levels, state.outlook)
        self._fouling = FoulingWatcher(state.fouling)
        self._grouping = Grouping(self.log, self._sight, state.grouping)
        self.faults = SensorEvents(self.log, self._grouping, state.faults)
        self._channels: tuple[str, ...] = ()
        self._usual_by_column: list[Usual] = []
        self.name_channels(tuple(state.pasts))

    def name_channels(self, channels: tuple[str, ...]) -> None:
        """Name the columns of the steps that follow.

        A channel that is gone keeps its past for as long as an open event tells of it.
        """
        if channels == self._channels:
            return
        state = self.state
        in_events = [part.channel for incident in state.grouping.open for part in incident.parts]
        kept = [*channels, *(name for name in in_events if name in state.pasts)]
        state.pasts = {name: state.pasts.get(name) or Past() for name in kept}
        usual = {name: Usual(name, past, self._config) for name, past in state.pasts.items()}
        self._sight.name_channels(channels, usual)
        self.levels.name_channels(channels)
        self._fouling.name_channels(channels)
        self._channels = channels
        self._usual_by_column = [usual[name] for name in channels]

    def learn(self, steps: CheckedSteps) -> None:
        """Teach the usual ranges from recorded steps, without judging those again."""
        self.name_channels(steps.channels)
        slots = map(slot_of, steps.clock_s.tolist())
        rows = zip(slots, steps.table[VALUE].tolist(), steps.table[ACTIVE].tolist())
        for slot, values, active in rows:
            for usual, value, is_active in zip(self._usual_by_column, values, active):
                if is_active:
                    usual.learn(slot, value)

    def decide(
        self, step: StepInfo, score: float, evidence: float, context: BlockContext, index: int
    ) -> Decision:
        """Judge step `index` of a block.

        `evidence` is the network's output on the scale of the thresholds, and `score` is the same
        on the scale that is published.
        """
        state = self.state
        sight = self._sight
        if state.warmup_left:
            self._warm_up(step)
        threshold = self.listener.threshold(step, evidence)
        if state.warmup_left or step.maintenance:
            self.listener.forget()
            signal = QUIET
        else:
            signal = self.listener.listen(step, evidence, threshold, context, index)

        sight.look(step)
        if sight.after_gap and not step.maintenance:
            report_gap(self.log, state.gaps, sight)
        flags = self._watch_probes()
        self.levels.watch(sight)
        self._change.watch(sight, signal, context, index)
        self._outlook.watch(sight, context, index)

        conditions = self._conditions()
        alarm = False
        if conditions or state.grouping.open:
            self._grouping.follow(conditions, self.levels.points)
            alarm = any(condition.alarms for condition in conditions)
        lift = 0.0
        if (step.failures or state.faults.open) and not step.maintenance:
            reasons = self.faults.follow(sight, conditions)
            if reasons:
                alarm = True
                lift = STUCK_LIFT if reasons == {STUCK} else FAILED_LIFT
        sight.remember()

        bands = [usual.band for usual in self._usual_by_column]
        if state.warmup_left:
            return Decision(math.nan, math.nan, alarm, self.level, bands, flags)
        to_score = score / evidence if evidence and score != evidence else 1.0
        if lift:
            score = max(score, to_score * (threshold + self.listener.budget.strong * lift))
        return Decision(score, to_score * threshold, alarm, self.level, bands, flags)

    @property
    def level(self) -> Level | None:
        """The light: the colour of the worst open event that is not minor.

        An event that has eased lights one colour lower. There is no green while warming up.
        """
        state = self.state
        if state.grouping.open or state.faults.open or state.fouling_events:
            events = [event for event in self.open_events() if not event.minor]
            if any(event.level == "red" and not event.eased for event in events):
                return "red"
            if any(event.level == "red" or not event.eased for event in events):
                return "orange"
        return None if state.warmup_left else "green"

    def open_events(self) -> list[Event]:
        return [
            *self._grouping.open_events(),
            *(fault.event for fault in self.state.faults.open),
            *self.state.fouling_events.values(),
        ]

    def _warm_up(self, step: StepInfo) -> None:
        """Count the warm-up down, from the first step that holds a value."""
        has_begun = self.state.warmup_left < WINDOW
        if has_begun or not all(map(math.isnan, step.values)):
            self.state.warmup_left -= 1

    def _watch_probes(self) -> dict[str, int]:
        """Follow any fouling. Returns the flags of the readings that are impossible or fouled."""
        state = self.state
        sight = self._sight
        self._fouling.watch(sight)
        flags = dict.fromkeys(sight.impossible, FAIL) if sight.impossible else {}
        if sight.fouled:
            report_fouling(self.log, state.fouling_events, state.fouling.creeps, sight)
            flags.update(dict.fromkeys(self._fouling.suspects(sight), SUSPECT))
        return flags

    def _conditions(self) -> list[Condition]:
        state = self.state
        return [
            *state.levels.conditions.values(),
            *state.change.conditions.values(),
            *state.outlook.conditions.values(),
        ]
