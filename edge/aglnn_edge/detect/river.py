"""Follows a change in the water from station to station. It adds words to events, and never holds one back."""

from __future__ import annotations

import math
from typing import Iterable, Iterator, NamedTuple, Sequence

import numpy as np
from msgspec.structs import replace

from aglnn_edge.config import SiteConfig
from aglnn_edge.detect import Detector, Results
from aglnn_edge.detect.events.summary import changes
from aglnn_edge.detect.sightings import AT_ONCE_S, EARLIEST, LATEST, Lookout, Sighting
from aglnn_edge.messages import Event
from aglnn_edge.readings import Readings
from aglnn_edge.times import WEEK_S, find_zone, format_duration, format_local, seconds_of


class Explanation(NamedTuple):
    note: str  # to add to the event's summary
    upstream: str | None = None  # the id of the event that it follows
    travel_s: float | None = None


class River:
    """All the stations that have a neighbour. News may come in any order, and `outdated` gives what it changed."""

    def __init__(self, site: SiteConfig) -> None:
        self._site = site
        # For each station, the travel time from each one above it, nearest first, and to each one below.
        self._above = site.rivers()
        self._below = {
            name: {lower: above[name] for lower, above in self._above.items() if name in above}
            for name in self._above
        }
        longest_s = max(
            (travel_s for above in self._above.values() for travel_s in above.values()), default=0
        )
        self._keep_s = WEEK_S + LATEST * longest_s
        self.lookouts = {name: Lookout() for name in self._above}
        self.streamed: list[Event] = []
        self.news_s: dict[
            str, float
        ] = {}  # for each station that has news, the earliest time that it is about

    def along(self, stations: Iterable[str]) -> list[str]:
        """Every station on the rivers of these, from the top."""
        tops = dict.fromkeys([name, *self._above[name]][-1] for name in stations)
        return [name for top in tops for name in (top, *self._below[top])]

    def watch(self, station: str, times_s: Iterable[float]) -> None:
        """The station judged its water at these times."""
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
        """Take a revision of an event as it is."""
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
        told = self.lookouts[event.station].sightings.get(event.id) or Sighting(
            replace(event, revision=0)
        )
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
        """The events to `follow` again after the news since the last call. `own` narrows the stations."""
        stations = [name for name in self.along(self.news_s) if name in own or not own]
        since_s = min(self.news_s.values(), default=0.0)
        self.news_s = {}
        return [
            replace(seen.event, phase="end" if seen.event.end else "update")
            for name in stations
            for seen in self.lookouts[name].sightings.values()
            if seen.fronts_s[-1] >= since_s
            and not seen.settled
            and self._explain(seen).note != seen.note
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
        nearer = [
            seen for name in (station, *above) for seen in self.lookouts[name].sightings.values()
        ]
        followed_s = {seen.event.upstream: seen.fronts_s[-1] for seen in nearer if seen.warns}
        warnings = []
        for name, travel_s in above.items():
            for seen in self.lookouts[name].sightings.values():
                seen_since = followed_s.get(seen.event.id, 0) >= seen.fronts_s[-1]
                if seen.warns and not seen_since and now_s <= seen.span(travel_s)[1]:
                    when = self._when(seen, travel_s, station)
                    warnings.append(
                        f"At {name}, {changes(seen.event.causes)}. It may arrive here {when}."
                    )
        return warnings

    def _explain(self, seen: Sighting) -> Explanation:
        station = seen.event.station
        if seen.event.kind != "water":
            return Explanation("")
        spans = [
            f"{name} {self._when(seen, travel_s, station)}"
            for name, travel_s in self._below[station].items()
        ]
        warning = f" It may reach {', and '.join(spans)}." if spans and seen.warns else ""
        for name, travel_s in self._above[station].items():
            alike = self.lookouts[name].alike(seen)
            links = [
                (each.event.id, delay_s)
                for each in alike
                for delay_s in seen.delays_s(each, travel_s)
            ]
            if links:
                source, delay_s = min(links, key=lambda link: abs(link[1] - travel_s))
                link = f" It follows event {source}, seen at {name} {format_duration(delay_s)} earlier."
                return Explanation(link + warning, source, delay_s)
        return Explanation(self._origin(seen) + warning)

    def _origin(self, seen: Sighting) -> str:
        """Where a change that follows no other event may have come from."""
        station = seen.event.station
        if all(self._began_at_once(seen, name) for name in self.along([station])):
            return " It began at every station at once, so it may be weather."
        if not self._above[station]:
            return ""
        name, travel_s = next(iter(self._above[station].items()))
        lookout = self.lookouts[name]
        start_s = seen.fronts_s[0]
        first_s, last_s = start_s - LATEST * travel_s, start_s - EARLIEST * travel_s
        if any(
            each.fronts_s[0] <= start_s and each.end_s >= first_s for each in lookout.alike(seen)
        ):
            return f" A similar change was seen upstream at {name}, but it was minor or its time does not fit."
        if lookout.checked(seen, first_s, last_s):
            return f" It was not seen upstream at {name}, so its source probably lies between {name} and here."
        return f" Whether it passed {name} upstream is unknown: that station was stale or could not check for it."

    def _began_at_once(self, seen: Sighting, other: str) -> bool:
        """Whether the same change began at another station too soon for the water to have carried it."""
        station = seen.event.station
        travel_s = {**self._above[station], **self._below[station]}.get(other, math.inf)
        soon_s = min(AT_ONCE_S, EARLIEST * travel_s)
        return any(
            abs(each.fronts_s[0] - seen.fronts_s[0]) < soon_s
            for each in self.lookouts[other].alike(seen)
        )

    def _when(self, seen: Sighting, travel_s: float, reader: str) -> str:
        zone = find_zone(self._site.station(reader).timezone)
        first, last = (format_local(time_s, zone) for time_s in seen.span(travel_s))
        return f"between {first} and {last}"
