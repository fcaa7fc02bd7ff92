"""All of a service's stations, and handing each message to the one that it is for."""

from __future__ import annotations

import math
import time
from contextlib import suppress

import msgspec

from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.host.clock import Instant
from aglnn_edge.host.logs import log
from aglnn_edge.inputs.payloads import PayloadReader
from aglnn_edge.messages.status import StationStatus
from aglnn_edge.mqtt.commands import read_command
from aglnn_edge.mqtt.topics import RESULT_LEAVES, decode_name, split_topic
from aglnn_edge.service.commands import obey
from aglnn_edge.service.runtime import Runtime
from aglnn_edge.service.station.state import StationState
from aglnn_edge.service.station.station import Station
from aglnn_edge.store.inbox import Inbox, Message
from aglnn_edge.store.schema import key_of

MAX_STATIONS = 2000
BATCH_READINGS = 4000
BATCH_S = 0.6  # for reading messages and restoring detectors; scoring them comes on top
FAILURES_FOR_STALL = 3


class Router:
    def __init__(self, runtime: Runtime) -> None:
        site = runtime.site
        self.inbox = Inbox(runtime.store)
        self.by_name: dict[str, Station] = {}
        self._runtime = runtime
        self._reader = PayloadReader(site.source)
        self._only = set(site.mqtt.stations)
        self._changed: dict[str, Station] = {}
        self._busy: dict[
            str, Station
        ] = {}  # these have something to score, even if no reading comes
        self._unprepared: list[Station] = []
        self._generation = self._failures = 0
        self._moves = -1  # so that the first `save` writes every station
        for name, state in runtime.store.stations():
            if self.serves(name):
                self._load(name, state)
            else:
                runtime.store.disown(
                    key_of(name), "this service no longer takes it; see `stations` under [mqtt]"
                )
        for name in (*site.stations, *site.mqtt.stations):
            if decode_name(name) != name:
                raise InputError(
                    f"the config names the station {name!r} as in a topic; write {decode_name(name)!r}"
                )
        self._expect([*site.stations, *site.mqtt.stations, *runtime.expected])

    @property
    def stalled(self) -> bool:
        """Whether readings come and none can be scored."""
        return self._failures >= FAILURES_FOR_STALL

    def problems(self) -> list[str]:
        return ["readings arrive, but none can be scored"] if self.stalled else []

    def serves(self, name: str) -> bool:
        return not self._only or name in self._only

    def find(self, name: str) -> Station:
        """The station, made if it is new. It is saved with the next commit."""
        station = self.by_name.get(name)
        if station is None:
            if len(self.by_name) >= MAX_STATIONS:
                raise InputError(f"a service takes {MAX_STATIONS:,} stations at most")
            station = self.by_name[name] = Station(
                decode_name(name), self._runtime.settings.station(name), self._runtime
            )
        station.pipeline.prepare()
        self._changed[name] = station
        return station

    def reconfigure(self, before: SiteConfig) -> None:
        """Reload each station whose settings have changed, as a restart would. Call `save` first."""
        for name, station in list(self.by_name.items()):
            if before.station(name) != self._runtime.settings.station(name):
                station.pipeline.checkpoint()
                self.forget(name)
                self._load(name, msgspec.msgpack.encode(station.state))
        self._expect(self._runtime.expected)

    def forget(self, name: str) -> None:
        station = self.by_name.pop(name, None)
        self._changed.pop(name, None)
        self._busy.pop(name, None)
        self._unprepared = [other for other in self._unprepared if other is not station]

    def score(self) -> int:
        """Take a batch from the inbox, and give each station its share in one block. Returns the number of readings."""
        readings = 0
        deadline = time.monotonic() + BATCH_S
        while self.inbox and readings < BATCH_READINGS and time.monotonic() < deadline:
            message = self.inbox.pop()
            try:
                readings += self._take(message)
            except Exception as error:  # no message may stop the others, whatever is in it
                self._refuse(message, error)
        for station in self._changed.values():
            if station.score():
                self._failures = self._failures + 1 if station.pipeline.failure else 0
        self._catch_up()
        return readings

    def check(self, now: Instant, broker_problem: str) -> None:
        for station in self.by_name.values():
            if station.due_s <= now.steady_s:
                station.check(now, broker_problem)
                self._changed[station.name] = station

    def prepare_one(self) -> bool:
        """Restore a detector before its next reading needs it. False once all are ready."""
        if self._generation != self._runtime.models.generation:
            self._generation = self._runtime.models.generation
            self._unprepared = list(self.by_name.values())
        if self._unprepared:
            self.find(self._unprepared.pop().name)
        return bool(self._unprepared)

    def checkpoint(self) -> None:
        """Save each detector before a stop, so that no other model or release has to replay its steps."""
        for station in self.by_name.values():
            station.pipeline.checkpoint()

    def save(self) -> list[StationStatus]:
        """Write the inbox and the stations that have changed, and give their statuses."""
        self.inbox.save()
        if river := self._runtime.publisher.river:
            warned = river.save(self._runtime.publisher.event)
            self._changed.update(
                {name: self.by_name[name] for name in warned if name in self.by_name}
            )
        if self._moves != self._runtime.store.moves:
            self._moves = self._runtime.store.moves
            self._changed.update(self.by_name)
        changed = self._changed
        self._changed = {}
        self._busy.update(
            {
                name: station
                for name, station in changed.items()
                if station.pipeline.due_s < math.inf
            }
        )
        return [station.save() for station in changed.values()]

    def _expect(self, names: list[str]) -> None:
        """Make the stations that are new, so that one which never speaks goes stale."""
        for name in names:
            with suppress(InputError):
                if self.serves(name := decode_name(name)) and name not in self.by_name:
                    self.find(name)

    def _catch_up(self) -> None:
        """Give a turn to the stations that have a replay or a backlog to score."""
        deadline = time.monotonic() + BATCH_S
        for name, station in list(self._busy.items()):
            if (
                station.pipeline.due_s <= self._runtime.clock.now.steady_s
                and time.monotonic() < deadline
            ):
                self._changed[name] = self._busy.pop(name)
                station.score()

    def _load(self, name: str, saved: bytes) -> None:
        config = self._runtime.settings.station(name)
        try:
            state = msgspec.msgpack.decode(saved, type=StationState)
            self.by_name[name] = Station(name, config, self._runtime, state)
        except msgspec.DecodeError as error:
            log.error(
                "%s carries on from its readings, since its saved state cannot be read: %s",
                name,
                error,
            )
            self.by_name[name] = Station(name, config, self._runtime)
            self.by_name[name].pipeline.take_stored_as_scored()

    def _take(self, message: Message) -> int:
        now = Instant(message.wall_s, message.steady_s)
        level, leaf = split_topic(message.topic)
        if leaf == "command" and not message.retained:
            # An empty one only clears a retained command. An unknown station may be another board's.
            if message.payload and (name := decode_name(level)) in self.by_name:
                obey(self.find(name), read_command(message.payload), self._runtime, now)
            return 0
        if leaf in RESULT_LEAVES:
            self._take_result(decode_name(level), leaf, message)
            return 0
        unread: list[InputError] = []
        samples = self._reader.read(
            message.topic, message.payload, now.wall_s, bool(message.retained), unread
        )
        if message.retained and not samples:
            self._runtime.store.counters["retained"] += 1
        if all(sample.timed for sample in samples):
            self.inbox.forget_receipt(message)
        for sample in samples:
            try:
                if self.serves(name := decode_name(sample.station)):
                    self.find(name).take(sample, message.topic, now)
            except AglnnError as error:
                self._refuse(message, error, sample.station)
        for cause in unread:
            self._refuse(message, cause)
        return len(samples)

    def _take_result(self, name: str, leaf: str, message: Message) -> None:
        """Take another board's result, or the status that this board left at the broker before it was restored."""
        if (river := self._runtime.publisher.river) and not self.serves(name):
            river.receive(name, leaf, message.payload)
        elif leaf == "status" and message.retained and name in self.by_name:
            last = msgspec.json.decode(message.payload, type=StationStatus)
            if (last.device, last.station) == (self._runtime.device, name):
                self.find(name).close_unknown(last)

    def _refuse(self, message: Message, error: Exception, station: str = "") -> None:
        """Count it and tell its station. If it names none, tell each that has had readings on its topic."""
        why = str(error) if isinstance(error, AglnnError) else repr(error)
        self._runtime.store.counters["refused"] += 1
        log.warning("refused a message on %s: %s", message.topic, why)
        level, leaf = split_topic(message.topic)
        with suppress(InputError):  # a name that no station can have, or one station too many
            if station or leaf == "readings":
                names = [decode_name(station or level)]
            else:
                names = [
                    name
                    for name, other in self.by_name.items()
                    if message.topic in other.state.topics
                ]
            for name in filter(self.serves, names if message.payload else ()):
                self.find(name).refuse(why)
