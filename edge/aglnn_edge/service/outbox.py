"""Scores and events wait in the store until the broker has confirmed them."""

from __future__ import annotations

from collections import deque
from typing import Sequence

from aglnn_edge.mqtt.session import Session
from aglnn_edge.store.outgoing import OutboxTable
from aglnn_edge.store.schema import LANE
from aglnn_edge.store.writer import Store

MAX_OUTBOX = 1_000_000
SPARED_SHARE = 0.2  # of the messages in flight: scores leave this room for statuses and new events


class Lane:
    """Rows are numbered in order and sent in order, so two numbers say what is sent and what is confirmed."""

    def __init__(self, table: OutboxTable) -> None:
        self.table = table
        self.cleared, self.newest = table.ends()
        self.committed = self.newest
        self.confirmed = self.cleared
        self.sent = self.cleared
        self.in_flight: deque[tuple[int, int]] = deque()

    def add(self, topic: str, payloads: Sequence[bytes]) -> None:
        self.table.add(
            [(number, topic, payload) for number, payload in enumerate(payloads, self.newest + 1)]
        )
        self.newest += len(payloads)

    def send(self, session: Session, room: int) -> None:
        self.committed = self.newest
        if self.sent < self.newest and room > 0:
            rows = self.table.after(self.sent, room)
            self.in_flight.extend(
                (session.publish(topic, payload), number) for number, topic, payload in rows
            )
            self.sent = rows[-1][0] if rows else self.newest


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
                lane.sent = lane.confirmed
                lane.in_flight.clear()
            while lane.in_flight and lane.in_flight[0][0] not in session.unconfirmed:
                lane.confirmed = lane.in_flight.popleft()[1]
            if not lane.in_flight:
                lane.confirmed = lane.sent
        self._connection = session.connections

    def send(self, session: Session) -> None:
        """Call only after a commit: a message must never go out that a restart would not send again unchanged."""
        self.events.send(session, session.room)
        self.scores.send(session, session.room - int(session.window * SPARED_SHARE))

    def clear_confirmed(self) -> None:
        for lane in self._lanes:
            if lane.cleared < lane.confirmed:
                lane.table.delete(lane.cleared, lane.confirmed)
                lane.cleared = lane.confirmed

    def trim(self) -> None:
        """Past the limit, give up the oldest scores. They stay in the history, and events are always kept."""
        if len(self) > MAX_OUTBOX:
            self.scores.table.give_up(self.scores.sent, self.scores.newest - MAX_OUTBOX)
