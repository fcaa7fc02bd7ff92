"""Decides, step by step, which events are open, whether the alarm is on, and the colour of the light."""

from __future__ import annotations

import math
from typing import Dict, List, NamedTuple, Optional

import msgspec

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.level import RED_READINGS, LevelCheck, LevelState
from aglnn_edge.detect.checks.sensor import GAP_READINGS, STUCK
from aglnn_edge.detect.checks.station import StepInfo
from aglnn_edge.detect.checks.steps import ACTIVE, SETTLED, VALUE, CheckedSteps
from aglnn_edge.detect.events.baseline import BlockContext
from aglnn_edge.detect.events.gaps import GapMemory, report_gap
from aglnn_edge.detect.events.limits import LimitEvents, LimitState
from aglnn_edge.detect.events.log import EventLog, LogState
from aglnn_edge.detect.events.precedence import Precedence, PrecedenceState, Ruling
from aglnn_edge.detect.events.sensor import FaultState, SensorEvents
from aglnn_edge.detect.events.threshold import Budget, BudgetState
from aglnn_edge.detect.events.water import QUIET, Signal, WaterEvents, WaterState
from aglnn_edge.messages import Event, Level
from aglnn_edge.model.manifest import WINDOW, Thresholds
from aglnn_edge.times import MINUTE_S


class Decision(NamedTuple):
    score: float  # NaN while warming up
    threshold: float  # on the scale of the score
    alarm: bool
    level: Level | None
    bands: list[tuple[float, float]]  # each channel's usual range


class EventState(msgspec.Struct):
    warmup_left: int = WINDOW
    above_s: List[Optional[float]] = msgspec.field(default_factory=lambda: [None, None])  # the last two steps' times
    red_steps: int = 0
    log: LogState = msgspec.field(default_factory=LogState)
    budget: BudgetState = msgspec.field(default_factory=BudgetState)
    levels: Dict[str, LevelState] = {}
    precedence: PrecedenceState = msgspec.field(default_factory=PrecedenceState)
    water: WaterState = msgspec.field(default_factory=WaterState)
    faults: FaultState = msgspec.field(default_factory=FaultState)
    gaps: GapMemory = msgspec.field(default_factory=GapMemory)
    limits: LimitState = msgspec.field(default_factory=LimitState)


class Events:
    def __init__(self, station: str, config: StationConfig, thresholds: Thresholds, state: EventState) -> None:
        self.state, self._config = state, config
        self.log = EventLog(station, config.timezone, state.log)
        self._budget = Budget(thresholds, config.false_alarms_per_week, state.budget)
        self._checks: dict[str, LevelCheck] = {}
        self._water = WaterEvents(self.log, self._budget, self._checks, state.water)
        self._precedence = Precedence(self.log, self._water, self._checks, state.precedence)
        self.faults = SensorEvents(self.log, self._water, state.faults)
        self._limits = LimitEvents(self.log, config, state.limits)
        self._channels: tuple[str, ...] = ()
        self._columns: list[LevelCheck] = []
        self.use(tuple(state.levels))

    def use(self, channels: tuple[str, ...]) -> None:
        """Name the columns of the steps that follow."""
        if channels == self._channels:
            return
        held = [name for incident in self.state.water.open for name in incident.excursions]
        self.state.levels = {name: self.state.levels.get(name) or LevelState() for name in (*channels, *held)}
        self._checks.clear()
        self._checks.update({name: LevelCheck(name, self._config, each) for name, each in self.state.levels.items()})
        self._channels, self._columns = channels, [self._checks[name] for name in channels]

    def learn(self, steps: CheckedSteps) -> None:
        """Take the usual levels from steps that are long decided."""
        self.use(steps.channels)
        for clock_s, row, active in zip(steps.clock_s.tolist(), *steps.table[[VALUE, ACTIVE]].tolist()):
            for check, value, counts in zip(self._columns, row, active):
                if counts:
                    check.judge(clock_s, clock_s, value)

    def decide(self, step: StepInfo, score: float, evidence: float, context: BlockContext, index: int) -> Decision:
        state = self.state
        if state.warmup_left and (state.warmup_left < WINDOW or not all(map(math.isnan, step.values))):
            state.warmup_left -= 1  # from the first step that holds a value
        threshold = self._budget.orange(step.interval_s, step.cold_start)
        threshold += self._budget.wariness(evidence - threshold)
        signal = self._listen(step, evidence, threshold, context, index)
        failing: set[str] = set()
        if step.maintenance:
            self._water.pause(step)
        else:
            failing = self._follow(step, signal, context, index)
        alarm = bool(failing) or (bool(state.water.open) and any(incident.away for incident in state.water.open))
        bands = [check.band for check in self._columns]
        if state.warmup_left:
            return Decision(math.nan, math.nan, alarm, self.level, bands)
        per_evidence = score / evidence if evidence and score != evidence else 1.0
        if failing:  # a stuck probe is an inference; an impossible value is a fact
            score = max(score, per_evidence * (threshold + self._budget.strong * (1 if failing == {STUCK} else 4)))
        return Decision(score, per_evidence * threshold, alarm, self.level, bands)

    @property
    def level(self) -> Level | None:
        """The light. A red event that is only watched for its return shows orange."""
        state = self.state
        if state.water.open or state.faults.open or state.limits.open:
            watched = [incident.event for incident in state.water.open if not incident.away]
            lit = [event for event in self.open_events() if not event.minor]
            if lit:
                return "red" if any(event.level == "red" and event not in watched for event in lit) else "orange"
        return None if state.warmup_left else "green"

    def open_events(self) -> list[Event]:
        holders = (*self.state.water.open, *self.state.faults.open, *self.state.limits.open.values())
        return [holder.event for holder in holders if holder.event is not None]  # type: ignore[attr-defined]

    def _listen(self, step: StepInfo, evidence: float, threshold: float, context: BlockContext, index: int) -> Signal:
        """What the network says. An event takes two steps of three over the threshold, or one far over it."""
        state, excess = self.state, evidence - threshold
        listening = not (state.warmup_left or step.maintenance)
        if listening:
            self._budget.note_watched(min(step.gap_s, step.interval_s))
        if excess > -self._budget.harm_allowance and self._columns:
            likeliest = self._columns[context.attribution[index].argmax()]
            excess += self._budget.harm_allowance * likeliest.nears_harm()
        above = listening and excess > 0 and bool(self._channels)
        earlier, state.above_s = state.above_s, [state.above_s[1], step.time_s if above else None]
        state.red_steps = state.red_steps + 1 if above and evidence > self._budget.red else 0
        if not above:
            return QUIET
        start_s = next((time_s for time_s in earlier if time_s is not None), None)
        if start_s is None and excess > self._budget.lone_excess(step.interval_s):
            start_s = step.time_s
        odds = context.attribution[index].tolist()
        needed = min(0.0, max(odds))  # more likely than not to take part, or else the likeliest
        flagged = {name: each for name, each in zip(self._channels, odds) if each >= needed}
        return Signal(flagged, excess, start_s, state.red_steps >= RED_READINGS)

    def _follow(self, step: StepInfo, signal: Signal, context: BlockContext, index: int) -> set[str]:
        state, checks = self.state, self._checks
        readings = {name: value for name, value in zip(self._channels, step.values) if value == value}
        ruling = Ruling(readings, {}, [], signal, [])
        if step.failures or state.faults.open:
            ruling = self._precedence.rule(step, readings, signal)
        if step.gap_s > GAP_READINGS * max(step.interval_s, MINUTE_S):
            report_gap(self.log, state.gaps, step, ruling.readings, checks)
        outside = False
        for name, value in ruling.readings.items():
            check = checks[name]
            if check.judge(step.time_s, step.clock_s, value):
                outside = True
                if check.state.outside == 1:
                    settled = context.table[SETTLED, index, self._channels.index(name)]
                    check.state.across_break = bool(settled == 0 and check.state.past.packed)
        self._limits.follow(step, ruling.readings)
        if outside or ruling.signal.flagged or state.water.open:
            self._water.follow(step, ruling.readings, ruling.unchecked, ruling.signal, context, index)
        return (
            self.faults.follow(step, ruling.failures, ruling.sonde) if ruling.failures or state.faults.open else set()
        )
