"""Times a reading from its publication to its score's arrival, through a private service."""

from __future__ import annotations

import secrets
import tempfile
import time
from pathlib import Path
from typing import Sequence

import msgspec
from paho.mqtt.client import Client, MQTTMessage

from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import AglnnError
from aglnn_edge.mqtt.client import Connection
from aglnn_edge.mqtt.endpoint import Endpoint
from aglnn_edge.mqtt.replay import messages
from aglnn_edge.mqtt.session import Session
from aglnn_edge.mqtt.topics import station_topic
from aglnn_edge.service.background import running
from aglnn_edge.service.daemon import ServiceOptions
from aglnn_edge.simulate import DAY_ROWS, simulate_station

WARMUP_READINGS = 120  # not timed, since the detector needs a day of them before it scores
PAUSE_S = 0.005  # so that each reading finds the service idle
TIMEOUT_S = 10.0


class PrivateSession(Session):
    """Prefixes every topic, and leaves no session, will or retained message at the broker."""

    # Under aglnn/ for the broker's access rules, and too deep to be taken for a station's topic.
    PREFIX = f"aglnn/bench-{secrets.token_hex(6)}/"

    def __init__(
        self, endpoint: Endpoint, _client_id: str, filters: Sequence[str], *_: object
    ) -> None:
        private_filters = [self.PREFIX + topic_filter for topic_filter in filters]
        super().__init__(endpoint, "", private_filters, [], None)

    def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> int:
        return super().publish(self.PREFIX + topic, payload)

    def _on_message(self, client: Client, data: object, message: MQTTMessage) -> None:
        message.topic = message.topic[len(self.PREFIX) :].encode()
        super()._on_message(client, data, message)


def time_publish_to_score(
    endpoint: Endpoint, model: Path | None, backend: str, count: int = 500
) -> list[float]:
    """Microseconds for each of `count` readings, the commit to disk included."""
    # /tmp may be in memory, where a commit costs nothing.
    scratch = tempfile.TemporaryDirectory(dir="/var/tmp")
    settings = ServiceOptions(
        SiteConfig(), Path(scratch.name), endpoint, model, backend, PrivateSession
    )
    with scratch, Connection(endpoint) as broker, running(settings):
        return time_round_trips(broker, count, PrivateSession.PREFIX)


def time_round_trips(broker: Connection, count: int, prefix: str = "") -> list[float]:
    """Send readings singly to a running service. Returns the microseconds until each score."""
    readings = simulate_station((WARMUP_READINGS + count) / DAY_ROWS, station="bench")
    topic = prefix + station_topic(readings.station, "readings")
    broker.subscribe([prefix + station_topic(readings.station, "score")])
    times_us = []
    for payload in map(msgspec.json.encode, messages(readings)):
        started_s = time.perf_counter()
        broker.publish(topic, payload)
        if not broker.receive(TIMEOUT_S):
            raise AglnnError(
                f"no score came back; may this login read and write aglnn/# at {broker.endpoint}?"
            )
        times_us.append((time.perf_counter() - started_s) * 1e6)
        time.sleep(PAUSE_S)
    return times_us[WARMUP_READINGS:]
