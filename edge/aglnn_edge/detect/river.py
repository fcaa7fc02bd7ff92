"""Follows a change in the water from station to station.

It only adds words to events, and never holds one back.
"""

from __future__ import annotations

import math
from typing import Iterable, Iterator, NamedTuple, Sequence

import numpy as np
from msgspec.structs import replace

from aglnn_edge.config import SiteConfig
from aglnn_edge.detect import Detector, Results
from aglnn_edge.detect.events.summary import changes
from aglnn_edge.detect.sightings import AT_ONCE_S, EARLIEST, LATEST, SETTLED_S, Lookout, Sighting
from aglnn_edge.messages import Event
from aglnn_edge.readings import Readings
from aglnn_edge.times import find_zone, format_duration, format_local, seconds_of

SIMILAR_ABOVE = (
    " A similar change was seen upstream at {name}, but it was minor or its time does not fit."
)
NOT_SEEN_ABOVE = (
    " It was not seen upstream at {name}, so its source probably lies between {name} and here."
)
UNKNOWN_ABOVE = (
    " Whether it passed {name} upstream is unknown: "
    "that station was stale or could not check for it."
)


class Explanation(NamedTuple):
    note: str  # to add to the event's summary
    upstream: str | None = None  # the id of the event that it follows
    travel_s: float | None = None


class River:
    """All the stations that have a neighbour.

    News may come in any order. `outdated` gives the events whose words it has changed.
    """

    def __init__(self, site: SiteConfig) -> None:
        self._site = site
        # For each station, the travel times from those above it, nearest first, and to those below.
        self._above = site.rivers()
        self._below = {
            name: {lower: above[name] for lower, above in self._above.items() if name in above}
            for name in self._above
        }
        travels_s = [travel_s for above in self._above.values() for travel_s in above.values()]
        self._keep_s = SETTLED_S + LATEST * max(travels_s, default=0)
        self.lookouts = {name: Lookout() for name in self._above}
        self.streamed: list[Event] = []
        self.news_s: dict[str, float] = {}  # by station, the earliest time that its news is about

    def along(self, stations: Iterable[str]) -> list[str]:
        """Every station on the rivers of these, from the top."""
        tops = dict.fromkeys(map(self._top, stations))
        return [name for top in tops for name in (top, *self._below[top])]

    def watch(self, station: str, times_s: Iterable[float]) -> None:
        """Note that the station judged its water at these times."""
        lookout = self.lookouts[station]
        for time_s in times_s:
            watched_s = lookout.watched[-1][1] if lookout.watched else time_s
            self.news_s.setdefault(station, min(time_s, watched_s))
            lookout.watch(time_s)

    def watch_results(self, results: Results) -> None:
        if results.station in self.lookouts and len(results):
            self.lookouts[results.station].channels = list(results.channels)
            judged = np.isfinite(results.score) & ~results.maintenance
            self.watch(results.station, results.times_s[judged].tolist())

    def hear(self, event: Event) -> Sighting:
        """Remember a revision of an event, and add no words to it."""
        lookout = self.lookouts[event.station]
        seen = lookout.sightings.get(event.id, Sighting(event)).revised(event)
        lookout.forget_before(seconds_of(event.timestamp) - self._keep_s)
        lookout.sightings[event.id] = seen
        since_s = seen.fronts_s[0] - AT_ONCE_S
        self.news_s[event.station] = min(since_s, self.news_s.get(event.station, since_s))
        return seen

    def follow(self, event: Event) -> Event:
        """The revision to publish in place of this one."""
        if event.station not in self.lookouts:
            return event
        sightings = self.lookouts[event.station].sightings
        told = sightings.get(event.id) or Sighting(replace(event, revision=0))
        seen = self.hear(event)
        if told.note and seen.settled:
            explanation = Explanation(told.note, told.event.upstream, told.event.travel_s)
        else:
            explanation = self._explain(seen)
        seen.note = explanation.note
        seen.event = replace(
            event,
            revision=max(event.revision, told.event.revision + 1),
            summary=event.summary.replace(told.note, "") + explanation.note,
            upstream=explanation.upstream,
            travel_s=explanation.travel_s,
        )
        return seen.event

    def outdated(self, own: Sequence[str] = ()) -> list[Event]:
        """The events to `follow` again after the latest news, of all stations or only the `own`."""
        stations = [name for name in self.along(self.news_s) if name in own or not own]
        since_s = min(self.news_s.values(), default=0.0)
        self.news_s = {}
        return [
            replace(seen.event, phase="end" if seen.event.end else "update")
            for name in stations
            for seen in self.lookouts[name].sightings.values()
            if seen.fronts_s[-1] >= since_s and self._has_wrong_note(seen)
        ]

    def stream(self, detector: Detector, readings: Readings) -> Iterator[Results]:
        """Score one station of a file, and keep its events for `replay`."""
        for results in detector.stream(readings):
            self.watch_results(results)
            self.streamed += results.events
            yield results

    def replay(self) -> list[Event]:
        """The revisions of all the file's stations, as the live service would have told them."""
        if not self.lookouts:
            return list(self.streamed)
        told = []
        for event in sorted(self.streamed, key=lambda event: seconds_of(event.timestamp)):
            told.append(self.follow(event))
            told += map(self.follow, self.outdated())
        return told

    def time_at(self, lookout: Lookout) -> float:
        """The latest that it is known to be at a station."""
        return max((end_s for _, end_s in lookout.watched), default=0.0)

    def incoming(self, station: str) -> list[str]:
        """A warning of each change that is on its way to the station."""
        now_s = max(self.time_at(self.lookouts[name]) for name in self.along([station]))
        above = self._above[station]
        followed_s = self._followed_s([station, *above])
        warnings = []
        for name, travel_s in above.items():
            for seen in self.lookouts[name].sightings.values():
                seen_nearer = followed_s.get(seen.event.id, 0) >= seen.fronts_s[-1]
                _, latest_s = seen.span(travel_s)
                if seen.warns and not seen_nearer and now_s <= latest_s:
                    what = changes(seen.event.causes)
                    when = self._when(seen, travel_s, station)
                    warnings.append(f"At {name}, {what}. It may arrive here {when}.")
        return warnings

    def _top(self, station: str) -> str:
        """The station that is furthest up the same river."""
        return next(reversed(self._above[station]), station)

    def _followed_s(self, stations: Iterable[str]) -> dict[str | None, float]:
        """By the id of each event that one at these stations follows, that one's newest front."""
        return {
            seen.event.upstream: seen.fronts_s[-1]
            for name in stations
            for seen in self.lookouts[name].sightings.values()
            if seen.warns
        }

    def _has_wrong_note(self, seen: Sighting) -> bool:
        return not seen.settled and self._explain(seen).note != seen.note

    def _explain(self, seen: Sighting) -> Explanation:
        """Where a change in the water came from, and where it is going."""
        if seen.event.kind != "water":
            return Explanation("")
        source = self._source(seen) or Explanation(self._origin(seen))
        return source._replace(note=source.note + self._way_down(seen))

    def _source(self, seen: Sighting) -> Explanation | None:
        """The event that it follows: at the nearest station above, the best fit in time."""
        for name, travel_s in self._above[seen.event.station].items():
            links = [
                (earlier.event.id, delay_s)
                for earlier in self.lookouts[name].alike(seen)
                for delay_s in seen.delays_s(earlier, travel_s)
            ]
            if links:
                source, delay_s = min(links, key=lambda link: abs(link[1] - travel_s))
                delay = format_duration(delay_s)
                note = f" It follows event {source}, seen at {name} {delay} earlier."
                return Explanation(note, source, delay_s)
        return None

    def _way_down(self, seen: Sighting) -> str:
        """When it may reach each station below, or "" if there is nothing to warn of."""
        station = seen.event.station
        below = self._below[station]
        if not (below and seen.warns):
            return ""
        arrivals = [f"{name} {self._when(seen, below[name], station)}" for name in below]
        return f" It may reach {', and '.join(arrivals)}."

    def _origin(self, seen: Sighting) -> str:
        """Where a change that follows no other event may have come from."""
        station = seen.event.station
        if all(self._began_at_once(seen, name) for name in self.along([station])):
            return " It began at every station at once, so it may be weather."
        if not self._above[station]:
            return ""

        nearest, travel_s = next(iter(self._above[station].items()))
        lookout = self.lookouts[nearest]
        start_s = seen.fronts_s[0]
        # If it came from there, it passed between these times.
        first_s = start_s - LATEST * travel_s
        last_s = start_s - EARLIEST * travel_s
        alike = lookout.alike(seen)
        if any(each.fronts_s[0] <= start_s and each.end_s >= first_s for each in alike):
            return SIMILAR_ABOVE.format(name=nearest)
        if lookout.checked(seen, first_s, last_s):
            return NOT_SEEN_ABOVE.format(name=nearest)
        return UNKNOWN_ABOVE.format(name=nearest)

    def _began_at_once(self, seen: Sighting, other: str) -> bool:
        """Whether it also began at another station, too soon for the water to have carried it."""
        station = seen.event.station
        travels_s = {**self._above[station], **self._below[station]}
        soon_s = min(AT_ONCE_S, EARLIEST * travels_s.get(other, math.inf))
        alike = self.lookouts[other].alike(seen)
        return any(abs(each.fronts_s[0] - seen.fronts_s[0]) < soon_s for each in alike)

    def _when(self, seen: Sighting, travel_s: float, reader: str) -> str:
        """When it will have travelled that far, in the zone of the station that is told."""
        zone = find_zone(self._site.station(reader).timezone)
        first, last = (format_local(time_s, zone) for time_s in seen.span(travel_s))
        return f"between {first} and {last}"
