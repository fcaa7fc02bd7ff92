"""The river in the live service: it outlasts a restart, and hears of other boards' stations."""

from __future__ import annotations

from typing import Callable, Iterable

import msgspec

from aglnn_edge.config import SiteConfig
from aglnn_edge.detect.river import River
from aglnn_edge.detect.sightings import Lookout
from aglnn_edge.errors import InputError
from aglnn_edge.host.clock import Clock
from aglnn_edge.messages import Event, Score
from aglnn_edge.messages.status import StationStatus
from aglnn_edge.store.writer import Store
from aglnn_edge.times import seconds_of

LATEST_S = 2**33  # in the year 2242; a later time is a mistake


class Neighbours(River):
    def __init__(self, site: SiteConfig, store: Store, clock: Clock) -> None:
        super().__init__(site)
        self._clock = clock
        self._store = store
        self._own = site.mqtt.stations
        self._in_maintenance: dict[str, bool] = {}  # of other boards' stations
        self.lookouts = {
            name: msgspec.convert(store.meta(f"river {name}") or {}, Lookout)
            for name in self.lookouts
        }
        self.warnings = {name: self.incoming(name) for name in self.lookouts}

    def watch(self, station: str, times_s: Iterable[float]) -> None:
        """Note scored steps, and how far the station's time is ahead of the steady clock."""
        lookout = self.lookouts[station]
        before = lookout.watched[-1:]
        super().watch(station, times_s)
        if lookout.watched[-1:] != before:
            lookout.lead_s = lookout.watched[-1][1] - self._clock.now.steady_s

    def time_at(self, lookout: Lookout) -> float:
        """The station's time. It runs on through silence and maintenance, so warnings expire."""
        running_s = 0.0 if lookout.lead_s is None else self._clock.now.steady_s + lookout.lead_s
        return max(super().time_at(lookout), running_s)

    def receive(self, station: str, leaf: str, payload: bytes) -> None:
        """Take what another board has published."""
        if station not in self.lookouts:  # it was queued under other settings
            return
        if leaf == "event":
            self.hear(_decode_event(station, payload))
        elif leaf == "status" and payload:
            status = msgspec.json.decode(payload, type=StationStatus)
            if status.channels != self.lookouts[station].channels:
                self.news_s[station] = 0.0
            self.lookouts[station].channels = status.channels
            self._in_maintenance[station] = status.state == "maintenance"
        elif leaf == "score":
            score = msgspec.json.decode(payload, type=Score)
            if score.score is not None and not self._in_maintenance.get(station):
                self.watch(station, [seconds_of(score.timestamp)])

    def save(self, publish: Callable[[Event], None]) -> list[str]:
        """Publish and store what has changed. Returns the stations whose warnings have."""
        heard = set(self.news_s)
        for event in self.outdated(self._own):
            publish(event)
        for name in heard.union(self.news_s):
            self._store.set_meta(f"river {name}", self.lookouts[name])
        warned = [name for name, warnings in self.warnings.items() if warnings]
        found = {name: self.incoming(name) for name in (*self.along(heard), *warned)}
        changed = [name for name, warnings in found.items() if warnings != self.warnings[name]]
        self.warnings.update(found)
        return changed


def _decode_event(station: str, payload: bytes) -> Event:
    event = msgspec.json.decode(payload, type=Event)
    likely = (0 < seconds_of(stamp) < LATEST_S for stamp in (event.start, event.timestamp))
    if event.station != station or not all(likely):
        raise InputError("this is not an event of that station, or its times cannot be right")
    return event
