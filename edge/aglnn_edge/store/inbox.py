"""Messages that the broker has handed over wait here, in the store, until their turn to be scored.

Taking a message is far cheaper than scoring it. So a burst is drained from the broker before its
queue can overflow, and is then scored in blocks.
"""

from __future__ import annotations

from collections import deque
from itertools import islice
from typing import NamedTuple

from paho.mqtt.client import MQTTMessage

from aglnn_edge.host.clock import Instant
from aglnn_edge.inputs.payloads.reader import MAX_PAYLOAD_BYTES
from aglnn_edge.store.schema import key_of
from aglnn_edge.store.writer import Store

MAX_MESSAGES = 10_000  # past these, the rest waits at the broker
MAX_BYTES = 16 << 20
RECEIPTS_KEPT = 2048  # more than a broker has in flight, and fewer than its packet ids


class Message(NamedTuple):
    number: int
    topic: str
    payload: bytes
    retained: bool
    wall_s: float  # when it arrived
    steady_s: float

    @property
    def arrived(self) -> Instant:
        return Instant(self.wall_s, self.steady_s)


class Inbox:
    def __init__(self, store: Store) -> None:
        self._store = store
        # The numbers of the newest message, and of the last one that was taken to be scored.
        self._newest, self._done = map(int, store.meta("inbox") or (0, 0))
        found = store.read("SELECT * FROM inbox WHERE id > ? ORDER BY id", (self._done,))
        self._waiting = deque(Message(*row) for row in found)
        self._bytes = sum(len(message.payload) for message in self._waiting)
        self._saved = (self._newest, self._done)
        self._receipts: dict[int, int] = {}  # not yet written, by the number of their message

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def full(self) -> bool:
        return len(self._waiting) >= MAX_MESSAGES or self._bytes >= MAX_BYTES

    def add(self, message: MQTTMessage, now: Instant) -> None:
        """Queue a message, unless it is one that comes again after a lost acknowledgement."""
        topic = message.topic
        payload = bytes(message.payload[: MAX_PAYLOAD_BYTES + 1])  # enough to be refused
        digest = key_of(f"{message.mid} {topic} ".encode() + payload)
        if message.dup and self._store.read("SELECT 1 FROM receipts WHERE digest = ?", (digest,)):
            return
        self._newest += 1
        self._receipts[self._newest] = digest
        self._waiting.append(Message(self._newest, topic, payload, message.retain, *now))
        self._bytes += len(payload)

    def pop(self) -> Message:
        message = self._waiting.popleft()
        self._bytes -= len(message.payload)
        self._done = message.number
        return message

    def forget_receipt(self, message: Message) -> None:
        """Spare the card the receipt of a message that does no harm if it comes again."""
        self._receipts.pop(message.number, None)

    def save(self) -> None:
        """Store the waiting messages, and delete those done. One scored at once is not written."""
        if self._saved == (self._newest, self._done):
            return
        saved_newest, saved_done = self._saved
        if saved_done < min(saved_newest, self._done):
            self._store.write("DELETE FROM inbox WHERE id <= ?", (self._done,))
        unsaved = list(islice(reversed(self._waiting), self._newest - saved_newest))[::-1]
        self._store.write_many("INSERT OR REPLACE INTO inbox VALUES (?, ?, ?, ?, ?, ?)", unsaved)
        receipts = [(number % RECEIPTS_KEPT, digest) for number, digest in self._receipts.items()]
        self._store.write_many("INSERT OR REPLACE INTO receipts VALUES (?, ?)", receipts)
        self._receipts = {}
        self._saved = (self._newest, self._done)
        self._store.set_meta("inbox", self._saved)
