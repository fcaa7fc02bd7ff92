"""Sensor events: failed or silent channels. Channels that fail together are one event."""

from __future__ import annotations

import math
from typing import Dict, Iterable, List, Mapping

import msgspec

from aglnn_edge.detect.checks.failures import SILENT, STUCK, Failure
from aglnn_edge.detect.checks.station import StepInfo
from aglnn_edge.detect.events import summary
from aglnn_edge.detect.events.gaps import GapMemory
from aglnn_edge.detect.events.grouping import Grouping
from aglnn_edge.detect.events.log import EventLog
from aglnn_edge.detect.events.parts import PAGE_READINGS
from aglnn_edge.detect.watchers.conditions import Condition
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.detect.watchers.sonde import SONDE, SondeState, broken_channels
from aglnn_edge.messages import RED, Event

ALARM_STEPS = 24  # then the station is only degraded, so that a dead probe hides no later spill
CLEAR_STEPS = 12  # of good readings end an event; so a flapping sensor stays one event
GRAVE = RED | {"outside"}


class Fault(msgspec.Struct):
    """One `sensor` event, with the failures that it tells of."""

    event: Event
    start_s: float
    opened_s: float = -math.inf  # on the steady clock
    reasons: Dict[str, str] = {}  # why each channel failed
    clauses: Dict[str, str] = {}  # and the words for that
    good_steps: int = 0  # since any of its channels was failed or silent
    failed_steps: int = 0  # in which one was failed, and not only silent
    alarm_steps: int = 0  # since the first of those
    silent_s: float = 0.0  # the longest that a channel of it has been silent
    sonde_out: bool = False  # the whole sonde is taken to have failed

    def count(self, failures: Mapping[str, Failure]) -> set[str]:
        """Take a step's failures. Returns the reasons of its own channels', other than silence."""
        own = [failures[name] for name in self.reasons if name in failures]
        self.good_steps = 0 if own else self.good_steps + 1
        reasons = set()
        for failure in own:
            if failure.reason == SILENT:
                self.silent_s = max(self.silent_s, failure.age_s)
            else:
                reasons.add(failure.reason)
        if reasons:
            self.failed_steps += 1
        if reasons or self.alarm_steps:
            self.alarm_steps += 1
        return reasons


class FaultState(msgspec.Struct):
    open: List[Fault] = []
    silences: GapMemory = msgspec.field(default_factory=GapMemory)


class SensorEvents:
    def __init__(self, log: EventLog, water: Grouping, state: FaultState) -> None:
        self.state = state
        self._log = log
        self._water = water

    def follow(self, sight: Sight, conditions: Iterable[Condition]) -> set[str]:
        """Open, widen and end events. Returns the reasons of the failures that set the alarm."""
        step = sight.step
        # A grave reading that may be true is told once: as water, with a doubt about its probe.
        grave = {each.channel for each in conditions if each.ground in GRAVE and not each.clear}
        alarming = set()
        failures = {}
        for name, failure in step.failures.items():
            told_as_water = name in grave and name in sight.possible
            if not told_as_water:
                failures[name] = failure
            elif failure.age_s < ALARM_STEPS * step.interval_s:
                alarming.add(failure.reason)

        news = {name: failure for name, failure in failures.items() if self._is_news(name, failure)}
        if news:
            self._add(step, news)
        for fault in list(self.state.open):
            reasons = fault.count(failures)
            if fault.alarm_steps <= ALARM_STEPS:
                alarming |= reasons
            if _is_whole_sonde(fault, failures, sight.state.sonde):
                self._blame_sonde(fault, sight)
            if fault.good_steps >= CLEAR_STEPS:
                self._end(fault, step)
            else:
                self._revise(fault, step)
        return alarming

    def problems(self) -> list[str]:
        """The summaries of the faults that the newest step still shows."""
        return [fault.event.summary for fault in self.state.open if not fault.good_steps]

    def _is_news(self, name: str, failure: Failure) -> bool:
        """Whether no event tells of the channel yet, or it was only silent and now fails."""
        for fault in self.state.open:
            if name in fault.reasons:
                return fault.reasons[name] == SILENT and failure.reason != SILENT
        return True

    def _add(self, step: StepInfo, failures: Mapping[str, Failure]) -> None:
        """Put new failures into an event that they belong with, or else into a new one."""
        reasons = {name: failure.reason for name, failure in failures.items()}
        clauses = {
            name: summary.fault(name, failure.reason, failure.value)
            for name, failure in failures.items()
        }
        if fault := self._related(step, failures):
            fault.reasons.update(reasons)
            fault.clauses.update(clauses)
            return

        # A silence is dated from when it was found, and any other failure from when it began.
        ages_s = [failure.age_s for failure in failures.values() if failure.reason != SILENT]
        age_s = max(ages_s, default=0.0)
        start_s = step.time_s - age_s
        text = summary.faults(clauses, self._log.local(start_s), sonde_out=False)
        event = self._take_over_water(step, reasons, age_s, text)
        if event is None:
            longest_s = max(failure.age_s for failure in failures.values())
            minor = self._is_minor(step, reasons, failed_steps=1, silent_s=longest_s)
            fields = {"channels": list(reasons), "summary": text, "minor": minor}
            event = self._log.open("sensor", "orange", start_s, step.time_s, **fields)
        self.state.open.append(Fault(event, start_s, step.clock_s, reasons, clauses))

    def _related(self, step: StepInfo, failures: Mapping[str, Failure]) -> Fault | None:
        """The open fault of one of these channels, or else one that has only just begun."""
        for fault in self.state.open:
            if not fault.reasons.keys().isdisjoint(failures):
                return fault
        for fault in self.state.open:
            if step.clock_s - fault.opened_s < step.together_s and not fault.good_steps:
                return fault
        return None

    def _take_over_water(
        self, step: StepInfo, reasons: Mapping[str, str], age_s: float, text: str
    ) -> Event | None:
        """Turn the water event that a stuck probe gave at first, if any, into its sensor event."""
        stuck = [name for name, reason in reasons.items() if reason == STUCK]
        events = self._water.give_up(stuck, step.clock_s - age_s - step.together_s)
        if not events:
            return None
        first, *others = events
        fields = {"kind": "sensor", "causes": [], "channels": list(reasons), "summary": text}
        for event in others:
            self._log.end(event, step.time_s, "sensor", **fields)
        return self._log.update(first, step.time_s, minor=False, eased=False, **fields)

    def _blame_sonde(self, fault: Fault, sight: Sight) -> None:
        """End the water events that the sonde's other probes gave as it failed."""
        step = sight.step
        fault.sonde_out = True
        failed_s = sight.state.sonde.suspect_since_s or step.clock_s
        for event in self._water.give_up(SONDE, failed_s - step.together_s):
            text = f"{event.summary} {summary.SONDE_EXPLAINS}"
            self._log.end(event, step.time_s, "sensor", kind="sensor", causes=[], summary=text)

    def _is_minor(
        self, step: StepInfo, reasons: Mapping[str, str], failed_steps: int, silent_s: float
    ) -> bool:
        """Whether it is one bad reading, or a short or familiar silence, with a probe left."""
        blind = len(step.failures) == len(step.values)
        if blind or failed_steps >= PAGE_READINGS or STUCK in reasons.values():
            return False
        if SILENT in reasons.values():
            return not self.state.silences.is_news(step.clock_s, silent_s)
        return True

    def _revise(self, fault: Fault, step: StepInfo) -> None:
        event = fault.event
        text = self._words(fault)
        minor = event.minor  # once it has paged, it is never minor again
        if minor:
            minor = self._is_minor(step, fault.reasons, fault.failed_steps, fault.silent_s)
        if text != event.summary or minor != event.minor:
            fields = {"channels": list(fault.reasons), "summary": text, "minor": minor}
            fault.event = self._log.update(event, step.time_s, **fields)

    def _end(self, fault: Fault, step: StepInfo) -> None:
        self.state.open.remove(fault)
        self.state.silences.note(step.clock_s, fault.silent_s)
        when = self._log.local(step.time_s)
        if any(name in step.retired for name in fault.reasons):
            text = f"{self._words(fault)} Taken as removed from {when}."
            self._log.end(fault.event, step.time_s, "removed", summary=text)
        else:
            text = f"{self._words(fault)} Cleared by {when}."
            self._log.end(fault.event, step.time_s, "recovered", summary=text)

    def _words(self, fault: Fault) -> str:
        return summary.faults(fault.clauses, self._log.local(fault.start_s), fault.sonde_out)


def _is_whole_sonde(fault: Fault, failures: Mapping[str, Failure], sonde: SondeState) -> bool:
    """Whether a probe of the sonde has been broken for over a step, and the rest moved with it."""
    if not (sonde.out and sonde.moved and fault.failed_steps > 1):
        return False
    return not (broken_channels(failures) & SONDE).isdisjoint(fault.reasons)
