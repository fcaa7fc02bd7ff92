"""Keeps the broker's retained statuses true. Only the newest matters, so none uses the outbox."""

from __future__ import annotations

from itertools import islice
from typing import Union

import msgspec

from aglnn_edge.host.clock import Every
from aglnn_edge.messages.status import DeviceStatus, StationStatus
from aglnn_edge.mqtt.session import Session

REFRESH_S = 5.0  # for counters and times; any other change is sent at once

Status = Union[StationStatus, DeviceStatus]


class Presence:
    def __init__(self) -> None:
        # These three are by topic.
        self._newest: dict[str, Status] = {}  # all are sent again on each new connection
        self._urgent: dict[str, Status | None] = {}  # to send now; None clears the topic
        self._routine: dict[str, Status] = {}  # to send at the next refresh
        self._refresh = Every(REFRESH_S)
        self._connection = 0  # the number of the session's connection that was last sent on

    @property
    def waiting(self) -> bool:
        return bool(self._urgent)

    def update(self, topic: str, status: Status) -> None:
        before = self._newest.get(topic)
        self._newest[topic] = status
        if before is None or topic in self._urgent or before.headline != status.headline:
            self._urgent[topic] = status
            self._routine.pop(topic, None)
        else:
            self._routine[topic] = status

    def clear(self, topic: str) -> None:
        self._newest.pop(topic, None)
        self._routine.pop(topic, None)
        self._urgent[topic] = None

    def send(self, session: Session) -> None:
        """Publish the statuses that are due, as far as the session has room."""
        if self._connection != session.connections:
            self._connection = session.connections
            self._urgent.update(self._newest)
        if self._routine and self._refresh.due():
            self._urgent.update(self._routine)
            self._routine.clear()
        for topic in list(islice(self._urgent, max(0, session.room))):
            status = self._urgent.pop(topic)
            session.publish(topic, msgspec.json.encode(status) if status else b"", retain=True)
