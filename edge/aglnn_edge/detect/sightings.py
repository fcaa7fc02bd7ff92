"""What one station on a river has lately seen, and when it was looking."""

from __future__ import annotations

import math
from typing import Dict, List, Optional, Tuple

import msgspec

from aglnn_edge.messages import Event
from aglnn_edge.times import DAY_S, HOUR_S, WEEK_S, seconds_of

# When a change may arrive, in usual travel times. The flow varies, and a plume's front runs ahead.
EARLIEST = 0.4
LATEST = 1.75
AT_ONCE_S = 2 * HOUR_S  # fronts closer together than this are one
JUMP = 1.5  # a revision whose strongest channel is this many times as far out is a new front
SETTLED_S = WEEK_S  # after its last front; the neighbours' sightings are kept no longer
BREAK_STEPS = 2  # a longer pause is a break in a station's watch, unless it is within an hour
LOST_S = 4 * WEEK_S  # an open event with no news for this long is taken to have ended

Move = Tuple[str, bool]  # a channel, and whether it rose


class Sighting(msgspec.Struct):
    """One event, as the river remembers it."""

    event: Event  # as it was published
    # Its start, and each time it jumped, because a plume may come while an older event is open.
    fronts_s: List[float] = []
    end_s: float = 0.0
    note: str = ""  # what the river added to its summary

    @property
    def warns(self) -> bool:
        """Whether the stations below should hear of it."""
        return self.event.kind == "water" and not self.event.minor

    @property
    def settled(self) -> bool:
        """Whether its note must stay, because what the neighbours saw then may be forgotten."""
        return seconds_of(self.event.timestamp) > self.fronts_s[-1] + SETTLED_S

    def revised(self, event: Event) -> Sighting:
        """The sighting after this revision of its event."""
        now_s = seconds_of(event.timestamp)
        fronts_s = [seconds_of(event.start), *self.fronts_s[1:]]
        if _has_jumped(self.event, event) or self.event.minor != event.minor:
            fronts_s.append(now_s)
        end_s = seconds_of(event.end) if event.end else now_s + LOST_S
        return Sighting(event, fronts_s, end_s)

    def span(self, travel_s: float) -> tuple[float, float]:
        """When the fronts that are still on their way will have travelled that far."""
        newest_s = self.fronts_s[-1]
        longest_s = LATEST * travel_s
        first_s = next(front_s for front_s in self.fronts_s if front_s + longest_s >= newest_s)
        return first_s + EARLIEST * travel_s, newest_s + longest_s

    def delays_s(self, source: Sighting, travel_s: float) -> list[float]:
        """The times from the source's fronts to its own that fit the travel time.

        Of a burst of its own fronts, only the first counts.
        """
        if not source.warns:
            return []
        pairs = zip([-math.inf, *self.fronts_s], self.fronts_s)
        own_s = [front_s for before_s, front_s in pairs if front_s - before_s > AT_ONCE_S]
        delays_s = (here_s - there_s for here_s in own_s for there_s in source.fronts_s)
        return [delay_s for delay_s in delays_s if EARLIEST <= delay_s / travel_s <= LATEST]

    def is_like(self, other: Sighting) -> bool:
        """Whether the strongest channel of either moved the same way in both."""
        own = _moves(self.event)
        others = _moves(other.event)
        return _strongest(own) in others or _strongest(others) in own


class Lookout(msgspec.Struct):
    """One station, as the river remembers it."""

    sightings: Dict[str, Sighting] = {}  # by the event's id
    watched: List[Tuple[float, float]] = []  # the spans in which the station judged its water
    channels: List[str] = []
    step_s: float = 0.0  # between its last two steps, or 0 if that was over a day
    lead_s: Optional[float] = None  # in the live service, its time less the steady clock's

    def watch(self, time_s: float) -> None:
        """Lengthen the newest span to this time, or begin another after a break."""
        step_s = abs(time_s - self.watched[-1][1]) if self.watched else math.inf
        unbroken = step_s <= max(HOUR_S, BREAK_STEPS * self.step_s)
        since_s = self.watched.pop()[0] if unbroken else time_s
        self.watched.append((since_s, time_s))
        self.step_s = step_s if step_s <= DAY_S else 0.0

    def forget_before(self, time_s: float) -> None:
        self.watched = [span for span in self.watched if span[1] > time_s]
        self.sightings = {key: seen for key, seen in self.sightings.items() if seen.end_s > time_s}

    def alike(self, seen: Sighting) -> list[Sighting]:
        return [each for each in self.sightings.values() if each.is_like(seen)]

    def checked(self, seen: Sighting, first_s: float, last_s: float) -> bool:
        """Whether it would have seen the change between these times, and has had no fault since."""
        channel = next(iter(seen.event.channels), "")
        for fault in self.sightings.values():
            in_time = fault.end_s > first_s and fault.fronts_s[0] < seen.fronts_s[0]
            is_gap = not fault.event.channels
            blinding = is_gap or channel in fault.event.channels
            if fault.event.kind == "sensor" and in_time and blinding:
                return False
        watched = any(since_s <= first_s and last_s <= until_s for since_s, until_s in self.watched)
        return watched and channel in self.channels


def _moves(event: Event) -> dict[Move, float]:
    """How far each channel of a water event went past its usual value or level, strongest first."""
    if event.kind != "water":
        return {}
    moves = {}
    for cause in event.causes:
        start = cause.bound if cause.expected is None else cause.expected
        if cause.value is not None and start is not None:
            rose = cause.direction == "rise" if cause.direction else cause.value > start
            moves[cause.channel, rose] = abs(cause.value - start)
    return moves


def _strongest(moves: dict[Move, float]) -> Move | None:
    return next(iter(moves), None)


def _has_jumped(before: Event, event: Event) -> bool:
    moves = _moves(event)
    strongest = _strongest(moves)
    return strongest is not None and moves[strongest] > JUMP * _moves(before).get(strongest, 0)
