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
BATCH_READINGS = 4000  # that are taken from the inbox in one turn
BATCH_S = 0.6  # for reading messages and restoring detectors; scoring them comes on top
FAILURES_FOR_STALL = 3  # in a row, over all stations: one may be only a bad reading


class Router:
    def __init__(self, runtime: Runtime) -> None:
        site = runtime.site
        self.inbox = Inbox(runtime.store)
        self.by_name: dict[str, Station] = {}
        self._runtime = runtime
        self._reader = PayloadReader(site.source)
        self._only = set(site.mqtt.stations)
        self._changed: dict[str, Station] = {}  # to be saved with the next commit
        self._busy: dict[str, Station] = {}  # with something to score, even if no reading comes
        self._unprepared: list[Station] = []
        self._generation = 0  # of the models, when `_unprepared` was last filled
        self._failures = 0  # in a row
        self._moves = -1  # the store's, at the last `save`; so the first one writes every station
        for name, state in runtime.store.stations():
            if self.serves(name):
                self._load(name, state)
            else:
                why = "this service no longer takes it; see `stations` under [mqtt]"
                runtime.store.disown(key_of(name), why)
        configured = [*site.stations, *site.mqtt.stations]
        for name in configured:
            plain = decode_name(name)
            if plain != name:
                raise InputError(
                    f"the config names the station {name!r} as in a topic; write {plain!r}"
                )
        self._expect([*configured, *runtime.expected])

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
            config = self._runtime.settings.station(name)
            station = Station(decode_name(name), config, self._runtime)
            self.by_name[name] = station
        station.pipeline.prepare()
        self._changed[name] = station
        return station

    def reconfigure(self, before: SiteConfig) -> None:
        """Reload each station whose settings have changed, as a restart would. `save` first."""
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
        """Score a batch from the inbox, in one block a station. Returns its count of readings."""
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
        """Have each station act on its deadlines that have passed."""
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
        """Save each detector before a stop, so that no other model or release replays its steps."""
        for station in self.by_name.values():
            station.pipeline.checkpoint()

    def save(self) -> list[StationStatus]:
        """Write the inbox and the stations that have changed, and give their statuses."""
        self.inbox.save()
        if river := self._runtime.publisher.river:
            for name in river.save(self._runtime.publisher.event):
                if name in self.by_name:
                    self._changed[name] = self.by_name[name]
        if self._moves != self._runtime.store.moves:
            self._moves = self._runtime.store.moves
            self._changed.update(self.by_name)
        changed = self._changed
        self._changed = {}
        for name, station in changed.items():
            if station.pipeline.due_s < math.inf:
                self._busy[name] = station
        return [station.save() for station in changed.values()]

    def _expect(self, names: list[str]) -> None:
        """Make the stations that are new, so that one which never speaks goes stale."""
        for written in names:
            with suppress(InputError):  # a name that no station can have, or a station too many
                name = decode_name(written)
                if self.serves(name) and name not in self.by_name:
                    self.find(name)

    def _catch_up(self) -> None:
        """Give a turn to the stations that have a replay or a backlog to score."""
        deadline = time.monotonic() + BATCH_S
        for name, station in list(self._busy.items()):
            is_due = station.pipeline.due_s <= self._runtime.clock.now.steady_s
            if is_due and time.monotonic() < deadline:
                self._changed[name] = self._busy.pop(name)
                station.score()

    def _load(self, name: str, saved: bytes) -> None:
        config = self._runtime.settings.station(name)
        try:
            state = msgspec.msgpack.decode(saved, type=StationState)
            self.by_name[name] = Station(name, config, self._runtime, state)
        except msgspec.DecodeError as error:
            warning = "%s carries on from its readings, since its saved state cannot be read: %s"
            log.error(warning, name, error)
            self.by_name[name] = Station(name, config, self._runtime)
            self.by_name[name].pipeline.take_stored_as_scored()

    def _take(self, message: Message) -> int:
        """Hand the message on by its topic. Returns the number of readings in it."""
        level, leaf = split_topic(message.topic)
        if leaf == "command" and not message.retained:
            self._take_command(level, message)
            return 0
        if leaf in RESULT_LEAVES:
            self._take_result(decode_name(level), leaf, message)
            return 0
        return self._take_readings(message)

    def _take_command(self, level: str, message: Message) -> None:
        if not message.payload:  # it only clears a retained command
            return
        name = decode_name(level)
        if name in self.by_name:  # any other may be another board's
            obey(self.find(name), read_command(message.payload), self._runtime, message.arrived)

    def _take_readings(self, message: Message) -> int:
        now = message.arrived
        retained = bool(message.retained)
        unread: list[InputError] = []
        samples = self._reader.read(message.topic, message.payload, now.wall_s, retained, unread)
        if retained and not samples:
            self._runtime.store.counters["retained"] += 1
        if all(sample.timed for sample in samples):
            self.inbox.forget_receipt(message)
        for sample in samples:
            try:
                name = decode_name(sample.station)
                if self.serves(name):
                    self.find(name).take(sample, message.topic, now)
            except AglnnError as error:
                self._refuse(message, error, sample.station)
        for cause in unread:
            self._refuse(message, cause)
        return len(samples)

    def _take_result(self, name: str, leaf: str, message: Message) -> None:
        """Take another board's result, or the status that this one left before it was restored."""
        river = self._runtime.publisher.river
        if river and not self.serves(name):
            river.receive(name, leaf, message.payload)
        elif leaf == "status" and message.retained and name in self.by_name:
            last = msgspec.json.decode(message.payload, type=StationStatus)
            if (last.device, last.station) == (self._runtime.device, name):
                self.find(name).close_unknown(last)

    def _refuse(self, message: Message, error: Exception, station: str = "") -> None:
        """Count and log the message, and have the stations that it may be for say so."""
        why = str(error) if isinstance(error, AglnnError) else repr(error)
        self._runtime.store.counters["refused"] += 1
        log.warning("refused a message on %s: %s", message.topic, why)
        if not message.payload:  # it only clears a retained message
            return
        with suppress(InputError):  # a name that no station can have, or a station too many
            names = [decode_name(station)] if station else self._senders(message.topic)
            for name in filter(self.serves, names):
                self.find(name).refuse(why)

    def _senders(self, topic: str) -> list[str]:
        """The station that the topic names, or else each that has had readings on it."""
        level, leaf = split_topic(topic)
        if leaf == "readings":
            return [decode_name(level)]
        return [name for name, station in self.by_name.items() if topic in station.state.topics]
