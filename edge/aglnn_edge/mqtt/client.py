"""A command's connection to a broker."""

from __future__ import annotations

import time
from typing import Callable, Iterator, Sequence

from paho.mqtt.client import MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.mqtt.endpoint import CONNECT_TIMEOUT_S, Endpoint
from aglnn_edge.mqtt.topics import in_batches

ANSWER_TIMEOUT_S = 60.0
PUBLISH_WINDOW = 100  # messages sent and not yet confirmed; AWS IoT drops any more
_TURN_S = 1.0  # the longest wait on the socket, so that paho can send its keepalives


class SubscriptionRefused(AglnnError):
    """The broker's access rules do not let this login read a topic."""


class Connection:
    """A brief connection, for a command that sends or listens and ends. Failures raise AglnnError.

    with Connection(Endpoint.resolve(url, site.mqtt)) as broker:
        broker.subscribe(["aglnn/+/score"])
        for message in broker.listen(10.0): ...
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._heard: list[MQTTMessage] = []
        self._answers: list[ReasonCode] = []  # to the login, and then to each subscription
        self._unconfirmed = 0
        self._client = endpoint.client()
        self._client.on_connect = self._on_connect
        self._client.on_subscribe = self._on_subscribe
        self._client.on_message = self._on_message
        self._client.on_publish = self._on_publish

    def __enter__(self) -> Connection:
        self.endpoint.dial(self._client)
        deadline = time.monotonic() + CONNECT_TIMEOUT_S
        while not self._answers and time.monotonic() < deadline:
            closed = self._client.loop(_TURN_S)
            if closed:
                break
        answer = self._answers.pop() if self._answers else None
        if answer is None or answer.is_failure:
            raise AglnnError(self.endpoint.refusal(answer))
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self.flush()
        finally:
            self._client.disconnect()

    def subscribe(self, filters: Sequence[str], qos: int = 1) -> None:
        try:
            for batch in in_batches(list(filters)):
                self._client.subscribe([(topic_filter, qos) for topic_filter in batch])
        except ValueError:
            raise InputError(f"not a topic filter: {', '.join(filters)}") from None
        self._wait_for(lambda: len(self._answers) >= len(filters))
        answers = self._answers
        self._answers = []
        refused = ", ".join(name for name, answer in zip(filters, answers) if answer.is_failure)
        if refused:
            raise SubscriptionRefused(
                f"the broker at {self.endpoint} refused the subscription to {refused}"
            )

    def publish(
        self, topic: str, payload: bytes | str, *, retain: bool = False, qos: int = 1
    ) -> None:
        self._wait_for(lambda: self._unconfirmed < PUBLISH_WINDOW)
        self._unconfirmed += 1
        self._client.publish(topic, payload, qos=qos, retain=retain)

    def flush(self) -> None:
        """Wait until the broker has confirmed everything published."""
        self._wait_for(lambda: not self._unconfirmed)

    def receive(self, timeout_s: float) -> list[MQTTMessage]:
        """Wait for messages, and return as soon as there are any. Empty after `timeout_s`."""
        deadline = time.monotonic() + timeout_s
        while not self._heard:
            left_s = max(0.0, deadline - time.monotonic())
            self._turn(min(left_s, _TURN_S))
            if time.monotonic() >= deadline:
                break
        heard = self._heard
        self._heard = []
        return heard

    def listen(self, duration_s: float) -> Iterator[MQTTMessage]:
        deadline = time.monotonic() + duration_s
        while time.monotonic() < deadline:
            yield from self.receive(deadline - time.monotonic())

    def _on_connect(
        self, _client: object, _data: object, _flags: object, reason: ReasonCode, _: object
    ) -> None:
        self._answers.append(reason)

    def _on_subscribe(
        self, _client: object, _data: object, _packet: int, reasons: list[ReasonCode], _: object
    ) -> None:
        self._answers.extend(reasons)

    def _on_message(self, _client: object, _data: object, message: MQTTMessage) -> None:
        self._heard.append(message)

    def _on_publish(self, *_: object) -> None:
        self._unconfirmed -= 1

    def _wait_for(self, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + ANSWER_TIMEOUT_S
        while not done():
            if time.monotonic() > deadline:
                raise AglnnError(f"the broker at {self.endpoint} stopped answering")
            self._turn(_TURN_S)

    def _turn(self, timeout_s: float) -> None:
        if self._client.loop(timeout_s):
            raise AglnnError(f"lost the connection to {self.endpoint}")
