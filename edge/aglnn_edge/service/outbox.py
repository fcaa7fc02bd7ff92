"""Scores and events wait in the store until the broker has confirmed them."""

from __future__ import annotations

from collections import deque
from typing import Sequence

from aglnn_edge.mqtt.session import Session
from aglnn_edge.store.outgoing import OutboxTable
from aglnn_edge.store.schema import LANE
from aglnn_edge.store.writer import Store

MAX_OUTBOX = 1_000_000  # messages; past this, a long outage gives up its oldest scores
SPARED_SHARE = 0.2  # of the messages in flight: scores leave this room for statuses and events


class Lane:
    """A queue of messages. They are numbered and sent in order, so each stage is one number."""

    def __init__(self, table: OutboxTable) -> None:
        self.table = table
        before_first, last = table.ends()
        self.newest = last
        self.committed = last
        self.sent = before_first
        self.confirmed = before_first  # by the broker
        self.cleared = before_first  # from the table
        self.in_flight: deque[tuple[int, int]] = deque()  # each packet's id and its row's number

    def add(self, topic: str, payloads: Sequence[bytes]) -> None:
        numbered = enumerate(payloads, self.newest + 1)
        self.table.add([(number, topic, payload) for number, payload in numbered])
        self.newest += len(payloads)

    def send(self, session: Session, room: int) -> None:
        """Publish up to `room` more. All that has been added must have been committed."""
        self.committed = self.newest
        if self.sent < self.newest and room > 0:
            rows = self.table.after(self.sent, room)
            for number, topic, payload in rows:
                self.in_flight.append((session.publish(topic, payload), number))
            self.sent = rows[-1][0] if rows else self.newest

    def note_confirmed(self, session: Session) -> None:
        while self.in_flight:
            packet, number = self.in_flight[0]
            if packet in session.unconfirmed:
                return
            self.in_flight.popleft()
            self.confirmed = number
        self.confirmed = self.sent

    def rewind(self) -> None:
        """Send again all that is not confirmed."""
        self.sent = self.confirmed
        self.in_flight.clear()


class Outbox:
    def __init__(self, store: Store) -> None:
        self.events = Lane(OutboxTable(store, -LANE))
        self.scores = Lane(OutboxTable(store, 0))
        self._lanes = (self.events, self.scores)
        self._connection = 0

    def __len__(self) -> int:
        return sum(lane.newest - lane.confirmed for lane in self._lanes)

    @property
    def has_unsent(self) -> bool:
        return any(lane.sent < lane.newest for lane in self._lanes)

    @property
    def backlog(self) -> int:
        """How many messages were ready at the last `send`, and are still not confirmed."""
        return sum(lane.committed - lane.confirmed for lane in self._lanes)

    def note_confirmed(self, session: Session) -> None:
        """Call after each exchange with the broker."""
        for lane in self._lanes:
            if self._connection != session.connections:
                lane.rewind()
            lane.note_confirmed(session)
        self._connection = session.connections

    def send(self, session: Session) -> None:
        """Call only after a commit: nothing may go out that a restart would not send unchanged."""
        self.events.send(session, session.room)
        self.scores.send(session, session.room - int(session.window * SPARED_SHARE))

    def clear_confirmed(self) -> None:
        for lane in self._lanes:
            if lane.cleared < lane.confirmed:
                lane.table.delete(lane.cleared, lane.confirmed)
                lane.cleared = lane.confirmed

    def trim(self) -> None:
        """Past the limit, give up the oldest scores. They stay in the history. Events are kept."""
        if len(self) > MAX_OUTBOX:
            self.scores.table.give_up(self.scores.sent, self.scores.newest - MAX_OUTBOX)
