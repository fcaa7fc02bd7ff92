"""Whether a reading speaks of the water or of its sensor. docs/events.md has these rules as a table."""

from __future__ import annotations

import math
from typing import Dict, List, Mapping, NamedTuple, Optional

import msgspec

from aglnn_edge.detect.checks.level import LevelCheck
from aglnn_edge.detect.checks.sensor import DRY, OFF_SCALE, OUT_OF_RANGE, RAIL, STUCK, Failure
from aglnn_edge.detect.checks.station import StepInfo
from aglnn_edge.detect.events import summary
from aglnn_edge.detect.events.excursion import PAGE_READINGS
from aglnn_edge.detect.events.log import EventLog
from aglnn_edge.detect.events.sensor import CLEAR_STEPS
from aglnn_edge.detect.events.water import Signal, WaterEvents

SONDE = ("ph", "do", "turbidity", "conductivity", "temperature", "orp", "chlorophyll", "level")
AIR_SATURATION = 0.65  # even at 3,000 m, air gives more


class Ruling(NamedTuple):
    readings: Dict[str, float]  # what is judged as water
    failures: Dict[str, Failure]  # what is reported as a sensor's fault
    unchecked: List[str]  # the channels that can say nothing of the water now
    signal: Signal
    sonde: List[str]  # the failed channels that show the whole sonde to have failed


class PrecedenceState(msgspec.Struct):
    believed: List[str] = []  # at a rail, where other channels moved with them
    suspect_since_s: Optional[float] = None
    suspect_steps: int = 0
    others_moved: bool = False
    explained: List[str] = []  # turned harmful just as the sonde failed
    hold_steps: int = 0  # above 0 while the sonde is taken to have failed; it counts down, in case the fault flickers


class Precedence:
    def __init__(
        self, log: EventLog, water: WaterEvents, checks: Mapping[str, LevelCheck], state: PrecedenceState
    ) -> None:
        self._log, self._water, self._checks, self.state = log, water, checks, state

    def rule(self, step: StepInfo, readings: dict[str, float], signal: Signal) -> Ruling:
        signs, unchecked = self._watch_sonde(step, readings, signal)
        flagged = {name: odds for name, odds in signal.flagged.items() if name not in unchecked}
        rails = [name for name, failure in step.failures.items() if failure.reason == RAIL and name not in signs]
        self.state.believed = [name for name in rails if self._moved_with(name, step, readings)]
        failures = {}
        for name, failure in step.failures.items():
            is_reading = failure.reason in (STUCK, OFF_SCALE) or name in self.state.believed
            if not is_reading:
                unchecked.append(name)
            if name in unchecked or not self._checks[name].side(failure.value):
                failures[name] = failure
        readings = {name: value for name, value in readings.items() if name not in unchecked}
        return Ruling(
            readings, failures, unchecked, signal._replace(flagged=flagged), signs if self.state.hold_steps else []
        )

    def _moved_with(self, name: str, step: StepInfo, readings: dict[str, float]) -> bool:
        """Whether it was well on its way, or another channel jumped or was in an event, when it went to its rail."""
        if name in self.state.believed or step.failures[name].age_s > step.together_s:
            return name in self.state.believed
        counts = {other: part.readings for other in readings if (part := self._water.excursion(other))}
        others = [other for other in readings if other not in step.failures]
        return counts.get(name, 0) >= PAGE_READINGS or any(
            counts.get(other) or self._checks[other].jumped(readings[other]) for other in others
        )

    def _is_in_water(self, readings: dict[str, float], dry: bool, young: bool) -> bool:
        """Whether working probes read what the sonde's failure does not explain."""
        for name, value in readings.items():
            check = self._checks[name]
            if value < check.harmless[0] and name not in self.state.explained:
                if not young or check.harms(check.state.value):
                    return True
                self.state.explained.append(name)
        saturation = 468 / (31.6 + min(max(readings.get("temperature", 30), 0), 40))  # mg/L, fresh water at sea level
        oxygen = readings.get("do", math.inf)
        return dry and oxygen < AIR_SATURATION * saturation and self._checks["do"].side(oxygen) < 0

    def _watch_sonde(self, step: StepInfo, readings: dict[str, float], signal: Signal) -> tuple[list[str], list[str]]:
        """The channels whose failure makes the whole sonde suspect, and those that are not believed for that reason."""
        state = self.state
        reasons = {name: each.reason for name, each in step.failures.items() if name not in state.believed}
        signs = [name for name in SONDE if reasons.get(name) in (DRY, OUT_OF_RANGE, RAIL)]
        dry = reasons.get("conductivity") == DRY
        since_s = step.clock_s if state.suspect_since_s is None else state.suspect_since_s
        onset_s, young = since_s - step.together_s, step.clock_s - since_s < step.together_s
        if not dry and len(signs) < 2:
            signs = []
        elif self._is_in_water({name: readings[name] for name in readings if name not in signs}, dry, young):
            signs, state.hold_steps = [], 0
        if not signs:
            state.suspect_since_s, state.suspect_steps, state.others_moved, state.explained = None, 0, False, []
            state.hold_steps = max(state.hold_steps - 1, 0)
            return [], []
        state.suspect_since_s, state.suspect_steps = since_s, state.suspect_steps + 1
        if young:
            others = [name for name in SONDE if name in readings and name not in signs]
            state.others_moved |= any(name in signal.flagged or self._water.excursion(name) for name in SONDE)
            state.others_moved |= any(self._checks[name].jumped(readings[name]) for name in others)
        if state.hold_steps or (state.others_moved and state.suspect_steps >= PAGE_READINGS):
            state.hold_steps = CLEAR_STEPS
            for event in self._water.give_up(SONDE, onset_s):
                text = f"{event.summary} {summary.SONDE_EXPLAINS}"
                self._log.end(event, step.time_s, kind="sensor", causes=[], summary=text)
        return signs, list(SONDE) if young or state.hold_steps else []
