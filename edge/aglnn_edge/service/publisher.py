"""Puts results in the history, the outbox and the notifiers' queues, in the open transaction."""

from __future__ import annotations

from typing import TYPE_CHECKING, Sequence

import msgspec

from aglnn_edge.detect import Results
from aglnn_edge.host.clock import Clock
from aglnn_edge.host.logs import log
from aglnn_edge.messages import Event
from aglnn_edge.messages.status import Snoozed
from aglnn_edge.mqtt.topics import station_topic
from aglnn_edge.notify.news import judge
from aglnn_edge.notify.notifier import Notifier
from aglnn_edge.notify.pager import is_green
from aglnn_edge.notify.snooze import Snoozes
from aglnn_edge.service.outbox import Outbox
from aglnn_edge.store import remarks
from aglnn_edge.store.outgoing import known_revision, set_known_revision
from aglnn_edge.store.reader import StoredEvent
from aglnn_edge.store.writer import Store

if TYPE_CHECKING:
    from aglnn_edge.service.neighbours import Neighbours

_encode = msgspec.json.Encoder().encode


class Publisher:
    def __init__(
        self,
        store: Store,
        outbox: Outbox,
        notifiers: Sequence[Notifier],
        snoozes: Snoozes,
        clock: Clock,
    ) -> None:
        self._store = store
        self._outbox = outbox
        self._notifiers = notifiers
        self._clock = clock
        self.snoozes = snoozes
        self._released: list[str] = store.meta("released") or []  # events whose snooze has ended
        self.river: Neighbours | None = None

    def results(self, station: str, results: Results, detail: bool) -> None:
        """Publish their scores. Their events go through `event`."""
        payloads = [_encode(score) for score in results.scores(detail)]
        self._outbox.scores.add(station_topic(station, "score"), payloads)
        if self.river:
            self.river.watch_results(results)

    def incoming(self, station: str) -> list[str]:
        return self.river.warnings.get(station, []) if self.river else []

    def event(self, event: Event, *, paged: bool = False) -> None:
        """Store, publish and offer a revision. `paged` says that another id has paged its news."""
        event = self.river.follow(event) if self.river else event
        before = remarks.find_event(self._store, event.id)
        news = self._judge(before, event) and not paged
        message = _encode(event)
        self._store.add_event(event, message)
        self._outbox.events.add(station_topic(event.station, "event"), [message])
        for notifier in self._notifiers:
            notifier.offer(event, news)
        was_answered = before and (before.acknowledged_s or before.label == "false")
        if news and was_answered:  # whoever answered had not seen this
            remarks.unmark(self._store, event.id)
            what = f"event {event.id} got worse, and needs acknowledging again"
            self._store.audit(self._clock.now.wall_s, event.station, what, "renewed", event.id)
        if news or event.phase != "update":
            what = f"{event.level} {event.kind} event, {event.phase}"
            log.info("%s: %s: %s", event.station, what, event.summary)

    def record(self, event: Event) -> None:
        """Store an event of the past, of which no one is told."""
        self._store.add_event(event, _encode(event))

    def close_unknown(self, event: Event) -> None:
        """End an event that was paged before the store was lost. Its targets hear only the end."""
        heard = msgspec.structs.replace(event, phase="update", end=None)
        self._store.add_event(heard, _encode(heard))
        for notifier in self._notifiers:
            notifier.assume_told(heard)
        self.event(event)

    def end_snoozes(self, station: str, snoozes: list[Snoozed]) -> None:
        """End them, and page the open events that they held back.

        An offline command has no notifiers, so the pages are stored for the service to send.
        """
        events = [each.event for each in remarks.open_events(self._store, station)]
        held = [event.id for event in events if self.snoozes.cover(event)]
        self.snoozes.remove(snoozes)
        self._released = sorted({*self._released, *held})
        self._store.set_meta("released", self._released)
        self.page_released()

    def page_released(self) -> None:
        """Page each event that a snooze held back, if it is still open and not acknowledged."""
        if not (self._released and self._notifiers):
            return
        for stored in remarks.find_events(self._store, self._released):
            if stored.end_s is None and not stored.acknowledged_s and not is_green(stored.event):
                for notifier in self._notifiers:
                    notifier.offer(stored.event, True)
        self._released = []
        self._store.set_meta("released", [])

    def _judge(self, before: StoredEvent | None, event: Event) -> bool:
        """Whether the revision is news."""
        if before is None:
            return True
        # Releases up to 0.2.0 let a red event's level fall.
        newest = msgspec.structs.replace(before.event, level=before.peak)
        news, known = judge(known_revision(self._store, event.id) or newest, event)
        if event.phase == "end":
            set_known_revision(self._store, event.id, None)
            return news
        if not news:  # breaking out of a snooze is news too, since that may have held back a page
            news = self.snoozes.cover(before.event) and not self.snoozes.cover(event)
        set_known_revision(self._store, event.id, None if news else known)
        return news
