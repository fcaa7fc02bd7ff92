"""Groups conditions into `water` and `limit` events, and revises each when it has news."""

from __future__ import annotations

import math
from typing import Collection, Dict, Iterable, List, Mapping, Tuple

import msgspec

from aglnn_edge.detect.checks.usual import quantile
from aglnn_edge.detect.events import endings, story
from aglnn_edge.detect.events.incident import Incident
from aglnn_edge.detect.events.log import EventLog
from aglnn_edge.detect.events.parts import Part
from aglnn_edge.detect.levels import SetPoint, measured_channel
from aglnn_edge.detect.watchers.conditions import LEVELS, Condition, key_of
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.messages import Ending, Event, Kind
from aglnn_edge.times import HOUR_S

# How long into an event another channel may join it. Later, it is news and has its own event.
SLIGHT_JOIN_S = 12 * HOUR_S  # a change that only the network has found
GRAVE_JOIN = 2  # anything graver, in `StepInfo.together_s`: short, so that it pages by itself

# A storm that is no muddier than the station's usual one is minor.
STORMS_KEPT = 12
STORMS_NEEDED = 3  # before any is usual
USUAL_STORM = 0.75  # the quantile of their peaks

WORTH_A_REVISION = ("summary", "level", "minor", "raised", "eased", "forecast")

Key = Tuple[Kind, str, int]  # a kind of event, a channel and a side
Grouped = Dict[Key, List[Condition]]


class GroupingState(msgspec.Struct):
    open: List[Incident] = []
    storm_peaks: List[float] = []  # the highest turbidity of each of the last storms


class Grouping:
    def __init__(self, log: EventLog, sight: Sight, state: GroupingState) -> None:
        self.state = state
        self._log = log
        self._sight = sight
        self._levels: Mapping[str, SetPoint] = {}

    def follow(self, conditions: Iterable[Condition], levels: Mapping[str, SetPoint]) -> None:
        """Take all the conditions of this step, and the fixed levels that are in force."""
        if levels is not self._levels:
            self._take_levels(levels)
        grouped: Grouped = {}
        for condition in conditions:
            kind: Kind = "limit" if condition.source else "water"
            grouped.setdefault((kind, condition.channel, condition.side), []).append(condition)
        self._begin_parts(grouped)
        for incident in list(self.state.open):
            self._advance(incident, grouped)

    def open_events(self) -> list[Event]:
        return [incident.event for incident in self.state.open if incident.event is not None]

    def give_up(self, channels: Collection[str], onset_s: float) -> list[Event]:
        """Hand over the events that a fault of these channels, from this time on, explains.

        A fault explains only what the network alone has found. The caller must end or reuse them.
        """

        def is_explained(incident: Incident) -> bool:
            return incident.onset_s >= onset_s and all(
                part.channel in channels and part.had_only("change") for part in incident.parts
            )

        explained = [incident for incident in self.state.open if is_explained(incident)]
        self.state.open = [incident for incident in self.state.open if incident not in explained]
        return [incident.event for incident in explained if incident.event is not None]

    def _take_levels(self, levels: Mapping[str, SetPoint]) -> None:
        """End the events whose level the config has removed or loosened."""
        self._levels = levels
        for incident in list(self.state.open):
            if any(_has_lost_a_level(part, levels) for part in incident.parts):
                self._end(incident, "removed")

    def _begin_parts(self, grouped: Grouped) -> None:
        """Give a part to each group of conditions that is on, and has none that listens."""
        listening = {key for incident in self.state.open for key in _listening(incident)}
        for key, conditions in grouped.items():
            if key in listening:
                continue
            # One harmful reading is recorded, though its condition is not yet on.
            if any(each.on or each.ground == "harmful" for each in conditions):
                kind, _, _ = key
                incident = self._incident_for(kind, conditions)
                incident.parts.append(Part.begin(conditions, self._sight, incident.start_s))

    def _incident_for(self, kind: Kind, conditions: list[Condition]) -> Incident:
        """The incident that a new part joins, or else a new one. Each limit has its own."""
        start_s = min(condition.start_s for condition in conditions)
        onset_s = self._sight.on_steady_clock(start_s)
        if kind == "water":
            for incident in reversed(self.state.open):
                if incident.kind == "water" and self._belongs(conditions, onset_s, incident):
                    return incident
        incident = Incident(kind, start_s, onset_s)
        incident.conductivity = self._sight.before("conductivity", start_s)
        if len(self.state.storm_peaks) >= STORMS_NEEDED:
            incident.usual_storm = quantile(sorted(self.state.storm_peaks), USUAL_STORM)
        self.state.open.append(incident)
        return incident

    def _belongs(self, conditions: list[Condition], onset_s: float, incident: Incident) -> bool:
        """Whether conditions began with an incident, or are of a probe that it already follows."""
        slight = all(condition.ground == "change" for condition in conditions)
        join_s = SLIGHT_JOIN_S if slight else GRAVE_JOIN * self._sight.step.together_s
        if onset_s - incident.onset_s < join_s and not incident.eased:
            return True
        probes = [(measured_channel(name), side) for _, name, side in _listening(incident)]
        return (measured_channel(conditions[0].channel), conditions[0].side) in probes

    def _advance(self, incident: Incident, grouped: Grouped) -> None:
        """Take an incident through this step, and then revise or end its event."""
        sight = self._sight
        facts_before = incident.facts
        has_conditions = not grouped.keys().isdisjoint(_listening(incident))
        self._follow_parts(incident, grouped)
        incident.note_dilution(sight)

        red = incident.raised > 0
        if has_conditions or not all(part.is_over(sight, red) for part in incident.parts):
            self._report(incident, changed=incident.facts != facts_before)
        elif sight.step.maintenance:
            self._end(incident, "maintenance")
        elif any(_key(incident, part) in grouped for part in incident.parts):
            self._end(incident, "replaced")
        else:
            self._end(incident, ending=None)

    def _follow_parts(self, incident: Incident, grouped: Grouped) -> None:
        """Give each part its conditions, and note if any turns the incident red."""
        was_red = incident.raised > 0 and not incident.eased
        spells_s: list[float] = []
        for part in incident.parts:
            conditions = grouped.get(_key(incident, part), []) if part.is_listening else []
            spells_s += part.clear_spells_before_red(conditions, was_red, self._sight)
            part.follow(conditions, self._sight)
        if spells_s:
            incident.raised += 1
            longest_s = max(spells_s)
            incident.returned_after_s = longest_s if longest_s < math.inf else None

    def _report(self, incident: Incident, changed: bool) -> None:
        """Open the incident's event, or revise it if it now has something else to say."""
        sight = self._sight
        time_s = sight.step.time_s
        event = incident.event
        if event is None:
            fields = story.so_far(incident, sight, self._log.local)
            level = fields.pop("level")
            incident.event = self._log.open(
                incident.kind, level, incident.start_s, time_s, **fields
            )
            return
        behind = story.is_behind(event, sight)
        if changed or behind:
            fields = story.so_far(incident, sight, self._log.local)
            if behind or any(getattr(event, name) != fields[name] for name in WORTH_A_REVISION):
                incident.event = self._log.update(event, time_s, **fields)

    def _end(self, incident: Incident, ending: Ending | None) -> None:
        """Close an incident. With no `ending`, the readings say how it ended."""
        state = self.state
        state.open.remove(incident)
        if incident.storm_peak is not None:
            state.storm_peaks = [*state.storm_peaks, incident.storm_peak][-STORMS_KEPT:]
        if incident.event is not None:
            ending, fields = endings.last_word(incident, ending, self._sight, self._log.local)
            self._log.end(incident.event, self._sight.step.time_s, ending, **fields)


def _key(incident: Incident, part: Part) -> Key:
    return incident.kind, part.channel, part.side


def _listening(incident: Incident) -> list[Key]:
    """The keys of the conditions that still belong to this incident."""
    return [_key(incident, part) for part in incident.parts if part.is_listening]


def _has_lost_a_level(part: Part, levels: Mapping[str, SetPoint]) -> bool:
    """Whether a level that it passed has been taken out of the config, or loosened."""
    for ground, bound in part.bounds.items():
        point = levels.get(key_of(part.channel, part.side, ground))
        if ground in LEVELS and (point is None or point.is_looser_than(bound)):
            return True
    return False
