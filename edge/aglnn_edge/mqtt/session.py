"""The service's lasting session with its broker.

paho runs here without its network thread, so nothing can die unseen, and with a new client for each connection, so it
never sends from a queue of its own, and a packet id is never acknowledged on a connection that did not give it.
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

FIRST_RETRY_S = 0.25
LAST_RETRY_S = 5.0
SETTLED_S = 20.0  # a connection that has lasted this long is not being fought over
BRIEF_CONNECTIONS_FOR_CLASH = 3
MAX_WINDOW, MIN_WINDOW = 1000, 5  # messages sent and not yet confirmed
STALL_S = 15.0  # with no confirmation of the oldest of them
MEMORY_S = HOUR_S  # for which a stall narrows the window, and a lost session is reported
MAX_INBOX = 500  # past these, the rest waits at the broker
MAX_INBOX_BYTES = 8 << 20
KEPT_BYTES = (
    2 << 20
)  # of one message: more than any that is taken, so that what is kept is still refused as too large


class Delivery(NamedTuple):
    message: MQTTMessage
    client: Client


class Session:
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
        self.established = (
            False  # the broker should have a session, from this run or an earlier one
        )
        self.retained_wanted: list[
            str
        ] = []  # topics whose retained messages are fetched once, on connecting
        self.connections = 0
        self.online = False  # logged in and subscribed
        self._client_id = client_id
        self._filters = list(filters)
        self._dropped = list(dropped)
        self._will = will
        self._client: Client | None = None
        self._dialled: queue.SimpleQueue[Client | AglnnError] = queue.SimpleQueue()
        self._answer: ReasonCode | None = None
        self._failure = f"connecting to {endpoint}"
        self._subscribing: dict[int | None, Sequence[str]] = {}  # by packet id
        self._refused: list[str] = []
        self._since_s = 0.0
        self._stalled_s = self._expired_s = -math.inf
        self._oldest: tuple[int | None, float] = (
            None,
            0.0,
        )  # an unconfirmed packet, and since when
        self._brief_connections = 0
        self._retry_s = 0.0
        self._packets = 0
        self._dial()

    @property
    def online_s(self) -> float:
        return time.monotonic() - self._since_s if self.online else 0.0

    @property
    def room(self) -> int:
        """How many more messages may be published now."""
        return self.window - len(self.unconfirmed) if self.online else 0

    def problems(self) -> list[str]:
        refusal = f"the broker refused the subscription to {', '.join(self._refused)}; check its access rules"
        found = (self._clash(), self._stall(), self._failure or (self._refused and refusal))
        return [problem for problem in found if problem]

    def losses(self) -> list[str]:
        """Unlike the problems, these are over, and stop nothing."""
        loss = "this service's session at the broker expired or was lost, with any readings sent while it was away"
        return [loss] if time.monotonic() < self._expired_s + MEMORY_S else []

    def exchange(self, timeout_s: float) -> None:
        """Wait for the broker, and put what it sends in `inbox`."""
        client = self._client or self._await_dial(timeout_s)
        if client is None:
            return
        sock: Any = client.socket()
        if sock is not None:
            waiting = self.inbox or (self.endpoint.tls and sock.pending())
            select.select(
                [sock], [sock] if client.want_write() else [], [], 0 if waiting else timeout_s
            )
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
        packet = self._client.publish(topic, payload, 1, retain).mid
        self.unconfirmed[packet] = None
        return packet

    def add_filters(self, filters: Sequence[str]) -> None:
        new = [name for name in filters if name not in self._filters]
        self._filters += new
        if self._client and self._answer is not None:
            self._subscribe(self._client, new)

    def acknowledge(self, deliveries: Sequence[Delivery]) -> None:
        for message, client in deliveries:
            if client is self._client:
                client.ack(message.mid, message.qos)

    def close(self) -> None:
        """Unless all that was sent has been confirmed, the broker is left to publish the will."""
        if self._client and not self.unconfirmed:
            self._client.disconnect()

    def _read(self, client: Client) -> None:
        inbox_bytes = sum(len(delivery.message.payload) for delivery in self.inbox)
        while len(self.inbox) < MAX_INBOX and inbox_bytes < MAX_INBOX_BYTES:
            packets = self._packets
            held = len(self.inbox)
            if client.loop_read() or self._packets == packets:
                return
            inbox_bytes += sum(
                len(self.inbox[index].message.payload) for index in range(held, len(self.inbox))
            )

    def _watch_confirmations(self, sock: Any) -> None:
        """Some brokers drop what is published past their limit, and MQTT 3.1.1 has no way to say so."""
        now_s = time.monotonic()
        oldest = next(iter(self.unconfirmed), None)
        if now_s > self._stalled_s + MEMORY_S and oldest is None:
            self.window = MAX_WINDOW  # the stall may only have been a dead link
        if oldest is None or oldest != self._oldest[0] or len(self.inbox) >= MAX_INBOX:
            self._oldest = (oldest, now_s)
        elif now_s > self._oldest[1] + STALL_S:
            sock.close()  # with no farewell, so that the broker publishes the will
            self._client = None
            self.online = False
            self._retry_s = 0.0
            self.window = max(self.window // 10, MIN_WINDOW)
            self._stalled_s = now_s
            log.error("%s", self._stall())
            self._fail(f"connecting to {self.endpoint}")

    def _stall(self) -> str:
        stall = f"the broker stopped confirming messages; they will be sent again, {self.window} at a time"
        return stall if time.monotonic() < self._stalled_s + 2 * STALL_S else ""

    def _dial(self) -> None:
        """On a thread, because a name lookup or a dead link can block for longer than the loop may."""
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
        self._answer = None
        return outcome

    def _lose(self) -> None:
        self._client = None
        if self._answer is None or self._answer.is_failure:
            self._fail(self.endpoint.refusal(self._answer))
            return
        settled = self.online_s > SETTLED_S
        self._brief_connections = 0 if settled else self._brief_connections + 1
        self._retry_s = FIRST_RETRY_S if settled or self._brief_connections == 1 else self._retry_s
        self.online = False
        self._fail(f"lost the connection to {self.endpoint}")
        if self._clash():
            log.error("%s", self._clash())

    def _fail(self, why: str) -> None:
        if why != self._failure:
            log.warning("%s; trying again", why)
        self._failure = why
        self._dial()

    def _clash(self) -> str:
        if self._brief_connections < BRIEF_CONNECTIONS_FOR_CLASH or self.online_s > SETTLED_S:
            return ""
        return (
            f"the broker keeps closing the connection; another client is probably using the client id "
            f"{self._client_id}, so give each service its own `device` in the config"
        )

    def _on_connect(
        self, client: Client, _data: object, flags: ConnectFlags, reason: ReasonCode, _: object
    ) -> None:
        self._answer = reason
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
            self._subscribing[client.subscribe([(name, 1) for name in batch])[1]] = batch

    def _on_subscribe(
        self, _client: Client, _data: object, packet: int, reasons: list[ReasonCode], _: object
    ) -> None:
        refused = [
            name
            for name, reason in zip(self._subscribing.pop(packet), reasons)
            if reason.is_failure
        ]
        self._refused += [name for name in refused if name not in self.retained_wanted]
        if self._subscribing:
            return
        self.retained_wanted = []
        self.online = True
        self.established = True
        self._since_s = time.monotonic()
        self._failure = ""
        self.connections += 1
        self.unconfirmed.clear()
        log.info(
            "connected to %s as %s; listening on %s",
            self.endpoint,
            self._client_id,
            ", ".join(self._filters),
        )
        if self._refused:
            log.error("%s", self.problems()[-1])

    def _on_message(self, client: Client, _data: object, message: MQTTMessage) -> None:
        self._packets += 1
        self.inbox.append(Delivery(message, client))

    def _on_publish(
        self, _client: Client, _data: object, packet: int, _reason: object, _: object
    ) -> None:
        self._packets += 1
        self.unconfirmed.pop(packet, None)


def _cut_long_messages(client: Any) -> None:
    """Keep only the start of a giant message. MQTT 3.1.1 cannot ask a broker not to send one, and paho has no limit.

    Held whole, it could kill the service before it is acknowledged, and the broker would send it again at each start.
    """
    receive = client._sock_recv

    def receive_sparingly(wanted: int) -> Any:
        if wanted > KEPT_BYTES:
            del client._in_packet["packet"][KEPT_BYTES:]
        return receive(min(wanted, KEPT_BYTES))

    client._sock_recv = receive_sparingly
