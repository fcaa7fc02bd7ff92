"""Water events. Channels that change together are one event, and a channel that changes later starts its own."""

from __future__ import annotations

import math
from typing import Any, Collection, Dict, List, Mapping, NamedTuple, Optional

import msgspec

from aglnn_edge.detect.checks.level import LevelCheck
from aglnn_edge.detect.checks.station import StepInfo
from aglnn_edge.detect.checks.steps import AGE
from aglnn_edge.detect.events import baseline, summary
from aglnn_edge.detect.events.baseline import BlockContext
from aglnn_edge.detect.events.excursion import Excursion
from aglnn_edge.detect.events.log import EventLog
from aglnn_edge.detect.events.threshold import Budget
from aglnn_edge.messages import Event
from aglnn_edge.times import HOUR_S

JOIN_S = 12 * HOUR_S  # a channel that changes later than this into an event is news
BESIDE_SWINGS = 2.0  # what such a channel must move by, since the score is high for the open event already
STORM_SIGNS = (("turbidity", 1), ("conductivity", -1))
DILUTION = 0.03  # the fall in conductivity that makes a rise in turbidity a storm


class Signal(NamedTuple):
    """What the network says of one step."""

    flagged: Dict[str, float]  # the channels that put the score over the threshold, each with its attribution
    excess: float = 0.0
    start_s: Optional[float] = None  # set if this is enough to open an event
    alarming: bool = False  # it has been over the red threshold for some steps


QUIET = Signal({})


class Incident(msgspec.Struct):
    start_s: float
    onset_s: float  # the same time, on the clock that never goes back
    excursions: Dict[str, Excursion] = {}
    event: Optional[Event] = None
    peak_excess: float = 0.0
    conductivity: Optional[float] = None  # just before it began
    storm: bool = False

    @property
    def away(self) -> bool:
        return any(part.phase == "away" for part in self.excursions.values())

    @property
    def outside(self) -> bool:
        return any(part.outside for part in self.excursions.values())


class WaterState(msgspec.Struct):
    open: List[Incident] = []


class WaterEvents:
    def __init__(self, log: EventLog, budget: Budget, checks: Mapping[str, LevelCheck], state: WaterState) -> None:
        self._log, self._budget, self._checks, self.state = log, budget, checks, state

    def follow(
        self,
        step: StepInfo,
        readings: Mapping[str, float],
        unchecked: Collection[str],
        signal: Signal,
        context: BlockContext,
        index: int,
    ) -> None:
        """`readings` holds the channels that have a reading in this step which can be believed."""
        for name in context.buffer.channels:
            if part := self.excursion(name):
                part.yield_to_other_side(self._checks[name])
            if part is None or part.phase == "over":
                self._admit(name, step, signal, context, index)
        for incident in list(self.state.open):
            incident.peak_excess = max(incident.peak_excess, signal.excess)
            for name, part in incident.excursions.items():
                check, flagged = self._checks[name], name in signal.flagged
                if name in readings:
                    fresh = not context.table[AGE, index, context.buffer.channels.index(name)]
                    part.read(step.clock_s, readings[name], check, flagged, fresh)
                if part.phase != "over":
                    part.attribution = max(part.attribution, signal.flagged.get(name, -math.inf))
                    part.advance(step.clock_s, check, flagged, name not in unchecked)
            self._grade(incident, readings, signal)
            if all(part.phase == "over" for part in incident.excursions.values()):
                self._budget.note_incident(incident.peak_excess)
                self._end(incident, step, self._ending(incident, step, unchecked))
            else:
                self._report(incident, step)

    def pause(self, step: StepInfo) -> None:
        """Maintenance ends every event but one whose water is harmful."""
        for incident in list(self.state.open):
            if not any(self._checks[name].harms(self._checks[name].state.value) for name in incident.excursions):
                self._end(incident, step, "Closed because maintenance began.")

    def give_up(self, channels: Collection[str], onset_s: float) -> list[Event]:
        """Hand over the events that a fault of these channels explains. It explains no level that has lasted."""
        explained = [
            incident
            for incident in self.state.open
            if incident.onset_s >= onset_s and not incident.outside and set(incident.excursions) <= set(channels)
        ]
        self.state.open = [incident for incident in self.state.open if incident not in explained]
        return [incident.event for incident in explained if incident.event is not None]

    def excursion(self, name: str) -> Excursion | None:
        """The channel's excursion that is not over. It has one at most."""
        parts = (incident.excursions.get(name) for incident in self.state.open)
        return next((part for part in parts if part and part.phase != "over"), None)

    def _admit(self, name: str, step: StepInfo, signal: Signal, context: BlockContext, index: int) -> None:
        """Start an excursion if the level check or the network calls for one."""
        check, level = self._checks[name], self._checks[name].state
        outside = check.confirmed
        if not outside and name not in signal.flagged:
            return
        incident = next((each for each in reversed(self.state.open) if self._takes(each, name, step)), None)
        if incident is not None and name in incident.excursions:
            incident.excursions[name].phase = "away"
            return
        start_s = incident.start_s if incident else None if outside else signal.start_s
        if start_s is None and level.outside:  # one step is enough where the network and the level check agree
            start_s = level.since_s
        if start_s is None:
            return
        onset_s = incident.onset_s if incident else start_s + step.clock_s - step.time_s
        part = baseline.start_excursion(name, check, outside, onset_s, context, index)
        if part is None:
            return
        if incident is None:
            # The score may be high for an open event's channel, even after that is masked and no other is likely.
            beside = any(map(self.excursion, signal.flagged)) or (self.state.open and signal.flagged.get(name, 0) < 0)
            if beside and not outside and abs(part.extreme - (part.expected or 0)) < BESIDE_SWINGS * check.usual.swing:
                return
            incident = Incident(start_s, onset_s)
            self.state.open.append(incident)
            if "conductivity" in context.buffer.channels:
                incident.conductivity = context.values_since(onset_s - step.interval_s, "conductivity", index)[0]
        incident.excursions[name] = part

    def _takes(self, incident: Incident, name: str, step: StepInfo) -> bool:
        lately_s = incident.excursions[name].signal_s if name in incident.excursions else incident.onset_s
        # A red event has no higher level left to page with, so a late channel that is outside must open its own.
        apart = self._checks[name].state.outside and any(part.red for part in incident.excursions.values())
        return incident.away and step.clock_s - lately_s < (2 * step.together_s if apart else JOIN_S)

    def _grade(self, incident: Incident, readings: Mapping[str, float], signal: Signal) -> None:
        """Say whether it is a storm, and turn it red if several channels are far out while the score is very high."""
        parts, turbidity = incident.excursions, incident.excursions.get("turbidity")
        if turbidity and turbidity.side > 0 and turbidity.pages and incident.conductivity is not None:
            incident.storm |= readings.get("conductivity", math.inf) < (1 - DILUTION) * incident.conductivity
        if incident.storm:
            salty = "conductivity" in parts and parts["conductivity"].side > 0
            incident.storm = not salty and not any(
                part.harmful_past is not None or (part.outside and (name, part.side) not in STORM_SIGNS)
                for each in self.state.open
                for name, part in each.excursions.items()
            )
        if signal.alarming and not incident.storm:
            far = [part for name, part in parts.items() if name in signal.flagged and self._checks[name].is_far_out()]
            for part in far:
                part.red |= len(far) > 1

    def _report(self, incident: Incident, step: StepInfo) -> None:
        event, fields = incident.event, self._describe(incident, "" if incident.away else summary.WATCHING)
        if event is None:
            incident.event = self._log.open("water", fields.pop("level"), incident.start_s, step.time_s, **fields)
        elif any(getattr(event, key) != fields[key] for key in ("summary", "level", "minor")):
            incident.event = self._log.update(event, step.time_s, **fields)

    def _end(self, incident: Incident, step: StepInfo, ending: str) -> None:
        self.state.open.remove(incident)
        if incident.event is not None:
            self._log.end(incident.event, step.time_s, **self._describe(incident, ending))

    def _describe(self, incident: Incident, ending: str) -> dict[str, Any]:
        parts = incident.excursions
        ranked = sorted(parts, key=lambda name: _rank(parts[name]), reverse=True)
        causes = [parts[name].cause(name) for name in ranked]
        harms = {name: (part.harmful_past, part.side) for name, part in parts.items()}
        remarks = [summary.harm(name, bound, side) for name, (bound, side) in harms.items() if bound is not None]
        remarks += [summary.ACROSS_BREAK] * any(part.across_break for part in parts.values())
        remarks += [summary.STORM] * incident.storm
        paged = incident.event is not None and not incident.event.minor
        return {
            "level": "red" if any(part.red for part in parts.values()) else "orange",
            "minor": not paged and not any(part.pages for part in parts.values()),
            "channels": ranked,
            "causes": causes,
            "summary": summary.water(causes, self._log.local(incident.start_s), [*remarks, ending]),
        }

    def _ending(self, incident: Incident, step: StepInfo, unchecked: Collection[str]) -> str:
        lost, elsewhere, moved, unusual = [], [], {}, {}
        lead = max(incident.excursions.values(), key=_rank)
        for name, part in incident.excursions.items():
            value = self._checks[name].state.value
            usual = part.is_usual(value)
            if name in unchecked:
                lost.append(name)
            elif self.excursion(name):
                elsewhere.append(name)
            elif part.moved(self._checks[name]) and (part is lead or not usual):
                moved[name] = value
            elif part is lead and not usual:
                unusual[name] = value
        ending = summary.ending(self._log.local(step.time_s), lost, elsewhere, moved, unusual)
        lone = max(part.readings for part in incident.excursions.values()) == 1 and not (
            lost or elsewhere or moved or unusual
        )
        return f"{ending} {summary.SPIKE}" if lone else ending


def _rank(part: Excursion) -> tuple[bool, bool, bool, bool, float]:
    return part.red, part.harmful_past is not None, part.outside, part.readings > 0, part.attribution
