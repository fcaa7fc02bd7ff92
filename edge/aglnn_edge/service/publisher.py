"""Where results go: into the history, the outbox and the queues of notifications, all in the open transaction."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Sequence

import msgspec

from aglnn_edge.logs import log
from aglnn_edge.messages import Event, Score
from aglnn_edge.mqtt.topics import station_topic
from aglnn_edge.notify.notifier import Notifier
from aglnn_edge.notify.policy import severity
from aglnn_edge.service.outbox import Outbox
from aglnn_edge.store.writer import Store

if TYPE_CHECKING:
    from aglnn_edge.service.neighbours import Neighbours

_encode = msgspec.json.Encoder().encode


class Publisher:
    def __init__(self, store: Store, outbox: Outbox, notifiers: Sequence[Notifier]) -> None:
        self._store, self._outbox, self._notifiers = store, outbox, notifiers
        self.river: Neighbours | None = None

    def scores(self, station: str, scores: Sequence[Score]) -> None:
        self._outbox.scores.add(station_topic(station, "score"), [_encode(score) for score in scores])

    def event(self, event: Event) -> None:
        event = self.river.follow(event) if self.river else event
        message, (before, marked) = _encode(event), self._store.newest_revision(event.id)
        worse = before is not None and severity(event) > severity(before)
        self._store.add_event(event, message)
        self._outbox.events.add(station_topic(event.station, "event"), [message])
        for notifier in self._notifiers:
            notifier.offer(event)
        if marked and worse:  # whoever marked it had not seen this
            self._store.unmark(event.id)
            self._store.audit(time.time(), event.station, f"event {event.id} got worse, and needs acknowledging again")
        if event.phase != "update" or worse:
            log.info("%s: %s %s event, %s: %s", event.station, event.level, event.kind, event.phase, event.summary)
