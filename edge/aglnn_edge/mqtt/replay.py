"""Publishing readings as a sensor would."""

from __future__ import annotations

import math
import time
from bisect import bisect_right
from contextlib import suppress
from typing import Iterator

import msgspec

from aglnn_edge.mqtt.client import Connection, SubscriptionRefused
from aglnn_edge.mqtt.topics import station_topic
from aglnn_edge.readings import Readings
from aglnn_edge.times import format_time, seconds_of

MAX_LEAD = 400  # readings ahead of the newest score; by default a broker queues only 1,000
PATIENCE_S = 5.0  # with no new score for so long, no service is taken to be listening
BLIND_RATE = 500.0  # readings a second, while no service answers
_CATCH_UP_S = 0.1  # the most lost time that is made up by sending faster
_STAMP_ROUNDING_S = 0.001  # a score's timestamp is rounded to the millisecond


def messages(readings: Readings) -> Iterator[dict[str, object]]:
    """Each row as a message for the readings topic."""
    for index, time_s in enumerate(readings.times_s.tolist()):
        message: dict[str, object] = {"timestamp": format_time(time_s)}
        message.update(readings.present_values(index))
        if readings.maintenance is not None and readings.maintenance[index]:
            message["maintenance"] = True
        yield message


class _Stamped(msgspec.Struct):
    timestamp: str


class Replay:
    """Sends as fast as the service scores, or at `rate` readings a second if that is slower."""

    def __init__(self, broker: Connection, readings: Readings, rate: float | None = None) -> None:
        self._broker = broker
        self._readings = readings
        self._rate = rate
        self._topic = station_topic(readings.station, "readings")
        self._times_s = readings.times_s.tolist()
        self._scored = 0  # how many of the readings the service has scored
        self._following = True  # scores are coming, and so can set the pace

    def send(self) -> Iterator[None]:
        """Yields after each reading."""
        with suppress(SubscriptionRefused):  # a sensor's login may be allowed to write only
            self._broker.subscribe([station_topic(self._readings.station, "score")])
        next_s = time.monotonic()
        for sent, message in enumerate(messages(self._readings)):
            self._await_scores(sent - MAX_LEAD)
            while time.monotonic() < next_s:
                self._listen(next_s - time.monotonic())
            rate = self._rate or (math.inf if self._following else BLIND_RATE)
            next_s = max(next_s, time.monotonic() - _CATCH_UP_S) + 1 / rate
            self._broker.publish(self._topic, msgspec.json.encode(message))
            yield

    def _await_scores(self, wanted: int) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while self._following and self._scored < wanted:
            if self._listen(PATIENCE_S):
                deadline = time.monotonic() + PATIENCE_S
            self._following = time.monotonic() < deadline

    def _listen(self, timeout_s: float) -> bool:
        """Wait for scores. Returns whether the service has got any further."""
        heard = self._broker.receive(timeout_s)
        if not heard:
            return False
        try:
            newest = msgspec.json.decode(heard[-1].payload, type=_Stamped)
        except msgspec.DecodeError:
            return False
        scored = bisect_right(self._times_s, seconds_of(newest.timestamp) + _STAMP_ROUNDING_S)
        if scored <= self._scored:
            return False
        self._scored = scored
        self._following = True
        return True
