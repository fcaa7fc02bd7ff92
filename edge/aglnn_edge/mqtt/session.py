"""The service's lasting session with its broker.

paho runs here without its network thread, so that nothing can die unseen. Each connection gets a
new client. So paho never sends from a queue of its own, and a packet id is never acknowledged on a
connection that did not give it.
"""

from __future__ import annotations

import math
import queue
import select
import threading
import time
from collections import deque
from typing import Any, NamedTuple, Sequence

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from aglnn_edge.errors import AglnnError
from aglnn_edge.host.logs import log
from aglnn_edge.mqtt.endpoint import Endpoint
from aglnn_edge.mqtt.topics import in_batches
from aglnn_edge.times import HOUR_S

# The wait before dialling again doubles from the first of these to the last.
FIRST_RETRY_S = 0.25
LAST_RETRY_S = 5.0
# Two clients with one id keep throwing each other off. That shows as a run of brief connections.
SETTLED_S = 20.0  # a connection that lasts this long is not brief
BRIEF_CONNECTIONS_FOR_CLASH = 3
# The window is how many messages may be sent and not yet confirmed. Each stall narrows it.
MAX_WINDOW = 1000
MIN_WINDOW = 5
WINDOW_DIVISOR = 10  # so that the first stall gives 100, which is what AWS IoT takes
STALL_S = 15.0  # with no confirmation of the oldest message
MEMORY_S = HOUR_S  # for so long, a stall narrows the window and a lost session is reported
# When the inbox is this full, further messages wait at the broker.
MAX_INBOX = 500
MAX_INBOX_BYTES = 8 << 20
# A giant message is cut to this. It is over the service's limit, so the stump is still refused.
KEPT_BYTES = 2 << 20


class Delivery(NamedTuple):
    """A message, with the client that it came through, which alone may acknowledge it."""

    message: MQTTMessage
    client: Client


class Session:
    """Stays connected and subscribed, for as long as the loop keeps calling `exchange`."""

    def __init__(
        self,
        endpoint: Endpoint,
        client_id: str,
        filters: Sequence[str],
        dropped: Sequence[str],
        will: tuple[str, bytes] | None,
    ) -> None:
        """`dropped` are filters that an earlier run may have left in the session."""
        self.endpoint = endpoint
        self.inbox: deque[Delivery] = deque()
        self.unconfirmed: dict[int, None] = {}  # packet ids, oldest first
        self.window = MAX_WINDOW
        self.established = False  # the broker should have a session, from this run or another
        self.retained_wanted: list[str] = []  # topics whose retained messages are fetched once
        self.connections = 0
        self.online = False  # logged in and subscribed
        self._client_id = client_id
        self._filters = list(filters)
        self._dropped = list(dropped)
        self._will = will

        self._client: Client | None = None
        self._dialled: queue.SimpleQueue[Client | AglnnError] = queue.SimpleQueue()
        self._retry_s = 0.0  # the wait before the next dial
        self._login_answer: ReasonCode | None = None
        self._subscribing: dict[int | None, Sequence[str]] = {}  # filters, by packet id
        self._packets = 0  # messages and confirmations read so far

        self._failure = f"connecting to {endpoint}"  # why it is not online
        self._refused: list[str] = []  # filters
        self._brief_connections = 0  # in a row
        self._online_since_s = 0.0
        self._stalled_s = -math.inf  # when the broker last stopped confirming
        self._expired_s = -math.inf  # when the broker was last found to have lost the session
        self._oldest_packet: int | None = None  # of those unconfirmed
        self._oldest_since_s = 0.0
        self._dial()

    @property
    def online_s(self) -> float:
        return time.monotonic() - self._online_since_s if self.online else 0.0

    @property
    def room(self) -> int:
        """How many more messages may be published now."""
        return self.window - len(self.unconfirmed) if self.online else 0

    def problems(self) -> list[str]:
        found = (self._clash(), self._stall(), self._failure or self._refusal())
        return [problem for problem in found if problem]

    def losses(self) -> list[str]:
        """What was lost lately. Unlike the problems, these are over, and stop nothing."""
        if time.monotonic() >= self._expired_s + MEMORY_S:
            return []
        return [
            "this service's session at the broker expired or was lost, "
            "with any readings sent while it was away"
        ]

    def exchange(self, timeout_s: float) -> None:
        """Wait for the broker, and put what it sends in `inbox`."""
        client = self._client or self._await_dial(timeout_s)
        if client is None:
            return
        sock: Any = client.socket()
        if sock is not None:
            # select cannot see bytes that TLS has already decrypted.
            has_work = self.inbox or (self.endpoint.tls and sock.pending())
            writers = [sock] if client.want_write() else []
            select.select([sock], writers, [], 0 if has_work else timeout_s)
            self._read(client)
            if client.want_write():
                client.loop_write()
            client.loop_misc()
        if client.socket() is None:
            self._lose()
        elif self.online:
            self._watch_confirmations(sock)

    def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> int:
        """Returns the packet id, which stays in `unconfirmed` until the broker has the message."""
        assert self._client is not None
        packet = self._client.publish(topic, payload, qos=1, retain=retain).mid
        self.unconfirmed[packet] = None
        return packet

    def add_filters(self, filters: Sequence[str]) -> None:
        new = [name for name in filters if name not in self._filters]
        self._filters += new
        if self._client and self._login_answer is not None:
            self._subscribe(self._client, new)

    def acknowledge(self, deliveries: Sequence[Delivery]) -> None:
        for message, client in deliveries:
            if client is self._client:
                client.ack(message.mid, message.qos)

    def close(self) -> None:
        """Log out if all was confirmed. If not, the broker is left to publish the will."""
        if self._client and not self.unconfirmed:
            self._client.disconnect()

    def _read(self, client: Client) -> None:
        """Read packets until no more have come, or the inbox is full."""
        inbox_bytes = sum(len(delivery.message.payload) for delivery in self.inbox)
        while len(self.inbox) < MAX_INBOX and inbox_bytes < MAX_INBOX_BYTES:
            packets_before = self._packets
            held_before = len(self.inbox)
            failed = client.loop_read()
            if failed or self._packets == packets_before:
                return
            for index in range(held_before, len(self.inbox)):
                inbox_bytes += len(self.inbox[index].message.payload)

    def _watch_confirmations(self, sock: Any) -> None:
        """Connect again, with a narrower window, if the broker has stopped confirming.

        Some brokers drop what is published past their limit, and MQTT 3.1.1 has no way to say so.
        """
        now_s = time.monotonic()
        oldest = next(iter(self.unconfirmed), None)
        if now_s > self._stalled_s + MEMORY_S and oldest is None:
            self.window = MAX_WINDOW  # the stall may only have been a dead link
        inbox_full = len(self.inbox) >= MAX_INBOX  # then no confirmation is read
        if oldest is None or oldest != self._oldest_packet or inbox_full:
            self._oldest_packet = oldest
            self._oldest_since_s = now_s
        elif now_s > self._oldest_since_s + STALL_S:
            sock.close()  # without logging out, so that the broker publishes the will
            self._client = None
            self.online = False
            self._retry_s = 0.0
            self.window = max(self.window // WINDOW_DIVISOR, MIN_WINDOW)
            self._stalled_s = now_s
            log.error("%s", self._stall())
            self._fail(f"connecting to {self.endpoint}")

    def _stall(self) -> str:
        """The problem to report after a stall, for long enough to see whether another follows."""
        if time.monotonic() >= self._stalled_s + 2 * STALL_S:
            return ""
        return (
            "the broker stopped confirming messages; "
            f"they will be sent again, {self.window} at a time"
        )

    def _refusal(self) -> str:
        if not self._refused:
            return ""
        filters = ", ".join(self._refused)
        return f"the broker refused the subscription to {filters}; check its access rules"

    def _dial(self) -> None:
        """Start to connect. A name lookup or a dead link can block, so it is done on a thread."""
        client = self.endpoint.client(self._client_id)
        _cut_long_messages(client)
        if self._will:
            client.will_set(*self._will, qos=1, retain=True)
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        client.on_publish = self._on_publish

        def dial() -> None:
            try:
                self.endpoint.dial(client)
                self._dialled.put(client)
            except AglnnError as error:
                self._dialled.put(error)

        timer = threading.Timer(self._retry_s, dial)
        timer.daemon = True
        timer.start()
        self._retry_s = min(max(2 * self._retry_s, FIRST_RETRY_S), LAST_RETRY_S)

    def _await_dial(self, timeout_s: float) -> Client | None:
        try:
            outcome = self._dialled.get(timeout=0 if self.inbox else timeout_s)
        except queue.Empty:
            return None
        if isinstance(outcome, AglnnError):
            self._brief_connections = 0
            self._fail(str(outcome))
            return None
        self._client = outcome
        self._login_answer = None
        return outcome

    def _lose(self) -> None:
        """Note that the connection has closed, and dial again."""
        self._client = None
        if self._login_answer is None or self._login_answer.is_failure:
            self._fail(self.endpoint.refusal(self._login_answer))
            return
        was_brief = self.online_s <= SETTLED_S
        self._brief_connections = self._brief_connections + 1 if was_brief else 0
        if self._brief_connections <= 1:
            self._retry_s = FIRST_RETRY_S
        self.online = False
        self._fail(f"lost the connection to {self.endpoint}")
        if clash := self._clash():
            log.error("%s", clash)

    def _fail(self, why: str) -> None:
        if why != self._failure:
            log.warning("%s; trying again", why)
        self._failure = why
        self._dial()

    def _clash(self) -> str:
        if self._brief_connections < BRIEF_CONNECTIONS_FOR_CLASH or self.online_s > SETTLED_S:
            return ""
        return (
            "the broker keeps closing the connection; "
            f"another client is probably using the client id {self._client_id}, "
            "so give each service its own `device` in the config"
        )

    def _on_connect(
        self, client: Client, _data: object, flags: ConnectFlags, reason: ReasonCode, _: object
    ) -> None:
        self._login_answer = reason
        if reason.is_failure:
            return
        if self.established and not flags.session_present:
            self._expired_s = time.monotonic()
            log.error("%s", *self.losses())
        for batch in in_batches(self._dropped):
            client.unsubscribe(batch)
        self._refused = []
        self._subscribing = {}
        self._subscribe(client, [*self.retained_wanted, *self._filters])
        for batch in in_batches(self.retained_wanted):
            client.unsubscribe(batch)

    def _subscribe(self, client: Client, filters: list[str]) -> None:
        for batch in in_batches(filters):
            _, packet = client.subscribe([(name, 1) for name in batch])
            self._subscribing[packet] = batch

    def _on_subscribe(
        self, _client: Client, _data: object, packet: int, reasons: list[ReasonCode], _: object
    ) -> None:
        for name, reason in zip(self._subscribing.pop(packet), reasons):
            if reason.is_failure and name not in self.retained_wanted:
                self._refused.append(name)
        if not self._subscribing:
            self._go_online()

    def _go_online(self) -> None:
        self.retained_wanted = []
        self.online = True
        self.established = True
        self._online_since_s = time.monotonic()
        self._failure = ""
        self.connections += 1
        self.unconfirmed.clear()
        filters = ", ".join(self._filters)
        log.info("connected to %s as %s; listening on %s", self.endpoint, self._client_id, filters)
        if self._refused:
            log.error("%s", self._refusal())

    def _on_message(self, client: Client, _data: object, message: MQTTMessage) -> None:
        self._packets += 1
        self.inbox.append(Delivery(message, client))

    def _on_publish(
        self, _client: Client, _data: object, packet: int, _reason: object, _: object
    ) -> None:
        self._packets += 1
        self.unconfirmed.pop(packet, None)


def _cut_long_messages(client: Any) -> None:
    """Keep only the start of a giant message.

    MQTT 3.1.1 cannot ask a broker not to send one, and paho has no limit. Held whole, it could kill
    the service before it is acknowledged, and the broker would send it again at each start.
    """
    receive = client._sock_recv

    def receive_sparingly(wanted: int) -> Any:
        if wanted > KEPT_BYTES:
            del client._in_packet["packet"][KEPT_BYTES:]
        return receive(min(wanted, KEPT_BYTES))

    client._sock_recv = receive_sparingly
