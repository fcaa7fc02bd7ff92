"""Readings on their way to the broker. Each is a file until the broker has confirmed it."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import Collection, Dict, NamedTuple, NoReturn

import msgspec

from aglnn_edge.errors import AglnnError
from aglnn_edge.host.disk import replacing
from aglnn_edge.host.logs import log
from aglnn_edge.mqtt.client import Connection
from aglnn_edge.mqtt.endpoint import Endpoint
from aglnn_edge.mqtt.topics import station_topic
from aglnn_edge.times import format_time

FOLDER = "poll-spool-1"  # in the state folder, with the version of its files
MAX_READINGS = 100_000  # ten weeks at one a minute; each takes a block of the disk
JOIN_S = 5.0  # how long a reading waits for those of its station's other instruments
RETRY_S = 10.0
_BATCH = 2000  # readings looked at in one go, so that a backlog does not hold the lock for long
_IDLE_S = 0.2  # between looks, while nothing is due


class _Reading(NamedTuple):
    station: str
    time_s: float
    values: Dict[str, float]


class Spool:
    def __init__(self, folder: Path, shared_stations: Collection[str]) -> None:
        """`shared_stations` are those with several instruments, whose readings are joined."""
        self._folder = folder
        self._shared_stations = shared_stations
        self._lock = threading.Lock()
        self._waiting: dict[Path, tuple[_Reading, float]] = {}  # with when it is due; oldest first
        paths = sorted(folder.glob("[0-9]*[0-9].json"))
        self._numbers = count(int(paths[-1].stem) + 1 if paths else 0)
        for path in paths:
            try:
                self._waiting[path] = msgspec.json.decode(path.read_bytes(), type=_Reading), 0.0
            except (OSError, msgspec.DecodeError) as error:
                log.warning("cannot read %s: %s", path, error)

    def add(self, station: str, time_s: float, values: dict[str, float]) -> None:
        reading = _Reading(station, time_s, values)
        path = self._folder / f"{next(self._numbers):012}.json"
        try:
            with replacing(path) as draft:
                draft.write_bytes(msgspec.json.encode(reading))
        except OSError as error:
            log.warning(
                "cannot write in %s (%s), so readings wait in memory", self._folder, error.strerror
            )
        wait_s = JOIN_S if station in self._shared_stations else 0.0
        with self._lock:
            self._waiting[path] = reading, time.monotonic() + wait_s
            oldest = next(iter(self._waiting))
        if len(self._waiting) > MAX_READINGS:
            log.warning("%s readings wait for the broker, so the oldest makes way", MAX_READINGS)
            self._remove(oldest)

    def publish_forever(self, endpoint: Endpoint) -> NoReturn:
        while True:
            try:
                with Connection(endpoint) as broker:
                    log.info("publishing to %s", endpoint)
                    while True:
                        sent_any = self._publish_due(broker)
                        broker.receive(0.0 if sent_any else _IDLE_S)
            except AglnnError as error:
                log.warning("%s; readings wait in %s", error, self._folder)
                time.sleep(RETRY_S)

    def _publish_due(self, broker: Connection) -> bool:
        """Publish the readings that are due, and return whether there were any.

        Those of one station and time make one message, which goes when the first of them is due.
        """
        messages: dict[tuple[str, float], dict[str, object]] = {}
        sent = []
        with self._lock:
            for path, (reading, due_s) in islice(self._waiting.items(), _BATCH):
                key = (reading.station, reading.time_s)
                if due_s <= time.monotonic() or key in messages:
                    message = messages.setdefault(key, {"timestamp": format_time(reading.time_s)})
                    message.update(reading.values)
                    sent.append(path)
        for (station, _), message in messages.items():
            broker.publish(station_topic(station, "readings"), msgspec.json.encode(message))
        broker.flush()
        for path in sent:
            self._remove(path)
        return bool(sent)

    def _remove(self, path: Path) -> None:
        with self._lock, suppress(OSError):
            self._waiting.pop(path, None)
            path.unlink()
