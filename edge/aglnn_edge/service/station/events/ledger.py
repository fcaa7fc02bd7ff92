"""What a station has said of its events, and correcting that when its readings are scored again."""

from __future__ import annotations

import math
from typing import Iterable, NamedTuple, Sequence

from msgspec.structs import replace

from aglnn_edge.detect.events.log import close
from aglnn_edge.messages import Event
from aglnn_edge.service.runtime import Runtime
from aglnn_edge.service.station.events.matching import alike, pair, span, was_paged
from aglnn_edge.service.station.events.own import is_own
from aglnn_edge.store.remarks import find_event
from aglnn_edge.store.schema import key_of
from aglnn_edge.times import seconds_of
from aglnn_edge.wording.text import listed


class Alias(NamedTuple):
    """How the revisions of one of the detector's events are published."""

    id: str
    raised: int = 0  # how many more turns to red were published than this detector has had


class Finding(NamedTuple):
    """An event that was found in the past."""

    gravest: Event
    newest: Event


class EventLedger:
    """Publishes a detector's events. One that is found again keeps the id that people know it by."""

    def __init__(self, station: str, runtime: Runtime) -> None:
        self._key = key_of(station)
        self._runtime = runtime
        self._aliases: dict[str, Alias] = {}  # by the detector's id

    def publish(self, event: Event, *, paged: bool = False) -> None:
        """Publish a detector's revision under the id that people know. `paged` says that its news has been paged."""
        alias = self._aliases.pop(event.id, None) or Alias(self._unused_id(event.id))
        stored = find_event(self._runtime.store, alias.id)
        if event.phase != "end":
            self._aliases[event.id] = alias
            event = replace(event, phase="update" if stored else "new")
        event = replace(event, id=alias.id, revision=1, raised=event.raised + alias.raised)
        if stored:
            event = replace(
                event, revision=stored.event.revision + 1, minor=event.minor and stored.event.minor
            )
        self._runtime.publisher.event(event, paged=paged)

    def reconcile(self, revisions: Iterable[Event], since_s: float) -> None:
        """Make what was published agree with a replay's events: those that are open, or ended after `since_s`."""
        told = self.told(since_s, math.inf)
        known = [each for each in told if not is_own(each)]
        self._aliases.clear()
        found_again = self._tell(findings(revisions, since_s, math.inf), known, told)
        for event in known:
            if event not in found_again:
                self._withdraw(event, late=since_s < math.inf)

    def add(self, found: Sequence[Finding], told: Sequence[Event]) -> None:
        """Publish the events of readings that the detector has not seen, unless it has told of the same."""
        known = [each for each in told if is_own(each)]
        others = [each for each in told if each not in known]
        self._tell([each for each in found if not _is_among(each.newest, others)], known, told)

    def told(self, since_s: float, until_s: float) -> list[Event]:
        """The published events of that period that stand."""
        stored = self._runtime.store.events_between(self._key, since_s, until_s)
        return [each.event for each in stored if each.event.ending != "withdrawn"]

    def _tell(
        self, found: Sequence[Finding], known: Sequence[Event], told: Sequence[Event]
    ) -> list[Event]:
        """Publish each as a revision of a `known` event, or else as a new one. Returns the known ones it used."""
        pairs = pair((each.newest for each in found), known)
        for gravest, newest in found:
            paged = was_paged(newest, told)
            is_news = True
            if before := pairs.get(newest.id):
                self._aliases[newest.id] = Alias(before.id, max(0, before.raised - newest.raised))
                is_news = (newest.level == "red" and not paged) or newest.minor < before.minor
                if not is_news and _says_the_same(newest, before):
                    continue
            if (
                is_news and newest.end
            ):  # a page tells of the harm, where one about the end would not
                self.publish(replace(gravest, phase="update", end=None, ending=None), paged=paged)
            self.publish(newest, paged=paged)
        return list(pairs.values())

    def _unused_id(self, event_id: str) -> str:
        while find_event(self._runtime.store, event_id):
            event_id = f"{event_id[0]}{key_of(event_id) % 16**11:011x}"
        return event_id

    def _withdraw(self, event: Event, *, late: bool) -> None:
        if not late:
            summary = f"{event.summary} Closed because the station's detector was started afresh."
        elif event.kind == "sensor":
            probes = listed(event.channels) or "the logger"
            summary = f"Late readings show that {probes} kept working; they are checked."
        else:
            summary = f"{event.summary} Closed because readings that came late show otherwise."
        end_s = seconds_of(event.end or event.timestamp)
        self._runtime.publisher.event(close(event, end_s, "withdrawn", summary=summary))


def findings(revisions: Iterable[Event], since_s: float, until_s: float) -> list[Finding]:
    """The events that overlap the period."""
    found: dict[str, Finding] = {}
    for revision in revisions:
        is_gap = (
            not revision.channels
        )  # in a replay, that is what late readings have left of one that was told of
        event = replace(revision, delayed=True, minor=revision.minor or is_gap)
        gravest = found.get(event.id, Finding(event, event)).gravest
        found[event.id] = Finding(
            max(gravest, event, key=lambda each: (each.raised, not each.minor)), event
        )
    return [
        each
        for each in found.values()
        if span(each.newest)[0] <= until_s and span(each.newest)[1] >= since_s
    ]


def _is_among(event: Event, others: Iterable[Event]) -> bool:
    return any(alike(event, other) and other.level in ("red", event.level) for other in others)


def _says_the_same(found: Event, told: Event) -> bool:
    """Whether no fact has changed. A published summary may have more at its end, about the stations up the river."""
    facts = [
        (event.level, event.start, event.end, event.channels, event.eased)
        for event in (found, told)
    ]
    return facts[0] == facts[1] and found.summary in told.summary
