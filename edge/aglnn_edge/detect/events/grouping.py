"""Groups conditions into `water` and `limit` events, and revises an event when it has something new to say."""

from __future__ import annotations

import math
from typing import Collection, Iterable, List, Mapping, Tuple

import msgspec

from aglnn_edge.detect.events import endings, story
from aglnn_edge.detect.events.incident import Incident
from aglnn_edge.detect.events.log import EventLog
from aglnn_edge.detect.events.parts import Part
from aglnn_edge.detect.levels import SetPoint, measured_channel
from aglnn_edge.detect.watchers.conditions import LEVELS, Condition, key_of
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.messages import Ending, Event, Kind
from aglnn_edge.times import HOUR_S

JOIN_S = 12 * HOUR_S  # a channel that changes later than this into an event is news
STORMS_KEPT, STORMS_NEEDED = 12, 3
USUAL_STORM = 0.75  # the quantile of their peaks
WORTH_A_REVISION = ("summary", "level", "minor", "raised", "eased", "forecast")

Key = Tuple[Kind, str, int]  # a kind of event, a channel and a side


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
            self._levels = levels
            for incident in list(self.state.open):
                if any(_has_lost_a_level(part, levels) for part in incident.parts):
                    self._end(incident, "removed")
        grouped: dict[Key, list[Condition]] = {}
        for condition in conditions:
            kind: Kind = "limit" if condition.source else "water"
            grouped.setdefault((kind, condition.channel, condition.side), []).append(condition)
        followed = {key for incident in self.state.open for key in _followed(incident)}
        for key, group in grouped.items():
            # One harmful reading is recorded, though it is not yet red.
            if key not in followed and any(each.on or each.ground == "harmful" for each in group):
                incident = self._home(key[0], group)
                incident.parts.append(Part.begin(group, self._sight, incident.start_s))
        for incident in list(self.state.open):
            self._advance(incident, grouped)

    def give_up(self, channels: Collection[str], onset_s: float) -> list[Event]:
        """Hand over the events that a fault of these channels explains. It explains only what the network found."""
        explained = [
            incident
            for incident in self.state.open
            if incident.onset_s >= onset_s
            and all(
                part.channel in channels and set(part.bounds) == {"change"}
                for part in incident.parts
            )
        ]
        self.state.open = [incident for incident in self.state.open if incident not in explained]
        return [incident.event for incident in explained if incident.event is not None]

    def _home(self, kind: Kind, conditions: list[Condition]) -> Incident:
        """The event that a new part belongs to. What is grave joins only what began with it, so that it pages."""
        sight = self._sight
        step = self._sight.step
        start_s = min(condition.start_s for condition in conditions)
        onset_s = sight.on_steady_clock(start_s)
        slight = all(condition.ground == "change" for condition in conditions)
        join_s = JOIN_S if slight else 2 * step.together_s
        probe = (measured_channel(conditions[0].channel), conditions[0].side)
        for incident in reversed(self.state.open):
            together = not incident.eased and onset_s - incident.onset_s < join_s
            same_probe = any(
                (measured_channel(name), side) == probe for _, name, side in _followed(incident)
            )
            if incident.kind == kind == "water" and (together or same_probe):
                return incident
        incident = Incident(kind, start_s, onset_s)
        incident.conductivity = sight.before("conductivity", start_s)
        peaks = sorted(self.state.storm_peaks)
        if len(peaks) >= STORMS_NEEDED:
            incident.usual_storm = peaks[round(USUAL_STORM * (len(peaks) - 1))]
        self.state.open.append(incident)
        return incident

    def _advance(self, incident: Incident, grouped: dict[Key, list[Condition]]) -> None:
        sight = self._sight
        facts = incident.facts
        was_red = incident.raised > 0 and not incident.eased
        going = not grouped.keys().isdisjoint(_followed(incident))
        turns: list[float] = []
        for part in incident.parts:
            conditions = (
                grouped.get((incident.kind, part.channel, part.side), [])
                if part.takes_return
                else []
            )
            turns += part.turns_to_red(conditions, was_red, sight)
            part.follow(conditions, sight)
        if turns:
            incident.raised += 1
            incident.returned_after_s = max(turns) if max(turns) < math.inf else None
        incident.note_dilution(sight)
        if not going and all(part.is_over(sight, incident.raised > 0) for part in incident.parts):
            replaced = any(
                (incident.kind, part.channel, part.side) in grouped for part in incident.parts
            )
            self._end(
                incident,
                "maintenance" if sight.step.maintenance else "replaced" if replaced else None,
            )
        else:
            self._report(incident, changed=facts != incident.facts)

    def _report(self, incident: Incident, changed: bool) -> None:
        sight = self._sight
        event = incident.event
        behind = event is None or story.is_behind(event, sight)
        if not (changed or behind):
            return
        fields = story.so_far(incident, sight, self._log.local)
        if event is None:
            level = fields.pop("level")
            incident.event = self._log.open(
                incident.kind, level, incident.start_s, sight.step.time_s, **fields
            )
        elif behind or any(getattr(event, name) != fields[name] for name in WORTH_A_REVISION):
            incident.event = self._log.update(event, sight.step.time_s, **fields)

    def _end(self, incident: Incident, ending: Ending | None) -> None:
        """With no `ending`, the readings say how it ended."""
        state = self.state
        state.open.remove(incident)
        if incident.storm_peak is not None:
            state.storm_peaks = [*state.storm_peaks[1 - STORMS_KEPT :], incident.storm_peak]
        if incident.event is not None:
            ending, fields = endings.last_word(incident, ending, self._sight, self._log.local)
            self._log.end(incident.event, self._sight.step.time_s, ending, **fields)


def _followed(incident: Incident) -> list[Key]:
    return [
        (incident.kind, part.channel, part.side) for part in incident.parts if part.takes_return
    ]


def _has_lost_a_level(part: Part, levels: Mapping[str, SetPoint]) -> bool:
    """Whether a level that it passed has been taken out of the config, or loosened."""
    for ground, bound in part.bounds.items():
        point = levels.get(key_of(part.channel, part.side, ground))
        if ground in LEVELS and (point is None or point.is_looser_than(bound)):
            return True
    return False
