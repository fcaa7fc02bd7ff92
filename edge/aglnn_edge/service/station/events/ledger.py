"""Publishes a station's events, and corrects them when its readings are scored again."""

from __future__ import annotations

import math
from operator import attrgetter
from typing import Iterable, NamedTuple, Sequence

from msgspec.structs import replace

from aglnn_edge.detect.events.log import close
from aglnn_edge.messages import Event
from aglnn_edge.service.runtime import Runtime
from aglnn_edge.service.station.assembly import TICK_S
from aglnn_edge.service.station.events.matching import alike, pair, span, was_paged
from aglnn_edge.service.station.events.own import hashed_id, is_own
from aglnn_edge.store.remarks import find_event
from aglnn_edge.store.schema import key_of
from aglnn_edge.times import seconds_of
from aglnn_edge.wording.text import listed


class Alias(NamedTuple):
    """How the revisions of one of the detector's events are published."""

    id: str
    raised: int = 0  # how many more turns to red were published than this detector has had


class Finding(NamedTuple):
    """An event that was found in past readings: its gravest revision, and its newest."""

    gravest: Event
    newest: Event


class EventLedger:
    """Publishes a detector's events. One that is found again keeps the id that people know."""

    def __init__(self, station: str, runtime: Runtime) -> None:
        self._key = key_of(station)
        self._runtime = runtime
        self._aliases: dict[str, Alias] = {}  # by the detector's id

    def publish(self, event: Event, *, paged: bool = False) -> None:
        """Publish a detector's revision under its alias. With `paged`, it pages no one again."""
        alias = self._aliases.pop(event.id, None) or Alias(self._unused_id(event.id))
        stored = find_event(self._runtime.store, alias.id)
        if event.phase != "end":
            self._aliases[event.id] = alias
            event = replace(event, phase="update" if stored else "new")
        event = replace(event, id=alias.id, revision=1, raised=event.raised + alias.raised)
        if stored:
            minor = event.minor and stored.event.minor
            event = replace(event, revision=stored.event.revision + 1, minor=minor)
        self._runtime.publisher.event(event, paged=paged)

    def reconcile(self, revisions: Iterable[Event], since_s: float) -> None:
        """Make the published events agree with those of a replay.

        This covers the events that are open, or that ended after `since_s`. That is infinite if no
        reading has changed, as after a restart.
        """
        told = self.told(since_s, math.inf)
        known = [each for each in told if not is_own(each)]
        self._aliases.clear()
        found_again = self._tell(findings(revisions, since_s, math.inf), known, told)
        for event in known:
            if event not in found_again:
                self._withdraw(event, late=since_s < math.inf)

    def add(self, found: Sequence[Finding], told: Sequence[Event]) -> None:
        """Publish the events that the fixed levels found, unless the detector has told of them."""
        known = [each for each in told if is_own(each)]
        others = [each for each in told if each not in known]
        self._tell([each for each in found if not _is_among(each.newest, others)], known, told)

    def record_imported(self, revisions: Iterable[Event], first_s: float, last_s: float) -> None:
        """Store the events that are over in an imported period, so that its record is whole.

        They are not published. One that is still open is left to `reconcile`.
        """
        ended = [each.newest for each in findings(revisions, first_s, last_s) if each.newest.end]
        unknown = [
            event
            for event in ended
            if not any(alike(event, other) for other in self.told(*span(event)))
        ]
        for event in unknown:
            self._runtime.publisher.record(replace(event, id=self._unused_id(event.id), revision=1))

    def forget_imported(self, after_s: float) -> None:
        """Delete what `record_imported` stored for the readings after that time."""
        for event in self.told(after_s + TICK_S, math.inf):
            never_published = event.end and event.revision == 1 and not is_own(event)
            if never_published:
                self._runtime.store.forget_event(event.id)

    def told(self, since_s: float, until_s: float) -> list[Event]:
        """The published events of that period that have not been withdrawn."""
        stored = self._runtime.store.events_between(self._key, since_s, until_s)
        return [each.event for each in stored if each.event.ending != "withdrawn"]

    def _tell(
        self, found: Sequence[Finding], known: Sequence[Event], told: Sequence[Event]
    ) -> list[Event]:
        """Publish each finding as a revision of a `known` event, or else as a new event.

        Returns the known events that were found again.
        """
        pairs = pair((each.newest for each in found), known)
        for gravest, newest in found:
            paged = was_paged(newest, told)
            is_news = True
            if before := pairs.get(newest.id):
                self._aliases[newest.id] = Alias(before.id, max(0, before.raised - newest.raised))
                is_unpaged_red = newest.level == "red" and not paged
                no_longer_minor = before.minor and not newest.minor
                is_news = is_unpaged_red or no_longer_minor
                if not is_news and _says_the_same(newest, before):
                    continue
            if is_news and newest.end:
                # The worst of it goes first, since a page about the end would not tell of the harm.
                self.publish(replace(gravest, phase="update", end=None, ending=None), paged=paged)
            self.publish(newest, paged=paged)
        return list(pairs.values())

    def _unused_id(self, event_id: str) -> str:
        """That id, or one that follows from it if a stored event already has it."""
        while find_event(self._runtime.store, event_id):
            event_id = hashed_id(event_id[0], event_id)
        return event_id

    def _withdraw(self, event: Event, *, late: bool) -> None:
        """End an event that a replay did not find. `late` says that late readings caused that."""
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
    """The events that overlap the period, from all their revisions."""
    found: dict[str, Finding] = {}
    for revision in revisions:
        # A gap that a replay finds is what is left of one that was told of, so it is minor.
        is_gap = not revision.channels
        newest = replace(revision, delayed=True, minor=revision.minor or is_gap)
        gravest = newest
        if earlier := found.get(newest.id):
            gravest = max(earlier.gravest, newest, key=_gravity)
        found[newest.id] = Finding(gravest, newest)
    return [each for each in found.values() if _overlaps(each.newest, since_s, until_s)]


def _gravity(event: Event) -> tuple[int, bool]:
    return event.raised, not event.minor


def _overlaps(event: Event, since_s: float, until_s: float) -> bool:
    start_s, end_s = span(event)
    return start_s <= until_s and end_s >= since_s


def _is_among(event: Event, others: Iterable[Event]) -> bool:
    """Whether one of the others tells of the same trouble, at its level or above."""
    return any(alike(event, other) and other.level in ("red", event.level) for other in others)


def _says_the_same(found: Event, told: Event) -> bool:
    """Whether no fact has changed. A published summary may go on about the stations upstream."""
    facts = attrgetter("level", "start", "end", "channels", "eased")
    return facts(found) == facts(told) and found.summary in told.summary
