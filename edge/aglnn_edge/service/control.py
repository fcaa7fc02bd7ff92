"""Carries out what has been asked for through the store, or on the device's command topic."""

from __future__ import annotations

import time
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from paho.mqtt.client import MQTTMessage

from aglnn_edge.config import SiteConfig
from aglnn_edge.config.sections import StorageConfig
from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.host.logs import log
from aglnn_edge.mqtt.commands import MAX_COMMAND_BYTES, Answer, DeviceCommand
from aglnn_edge.mqtt.topics import device_topic
from aglnn_edge.service import commands
from aglnn_edge.service.router import BATCH_S, Router
from aglnn_edge.service.runtime import Runtime
from aglnn_edge.service.station.station import Station
from aglnn_edge.store import remarks
from aglnn_edge.store.requests import (
    Backfill,
    Forget,
    ListEvents,
    Maintain,
    ReloadModels,
    RemoteRequest,
    Request,
    Snooze,
)
from aglnn_edge.store.schema import key_of

# Only the service's own config may decide that history must go.
_UNBOUNDED = StorageConfig(max_size_mb=1 << 21)  # 2 TB


class Control:
    def __init__(self, router: Router, runtime: Runtime) -> None:
        self.forgotten: list[str] = []  # stations whose status is still to be cleared at the broker
        self._router = router
        self._runtime = runtime
        self._reloaded = 0  # the number of the request that the last reload was for

    def answer(self) -> bool:
        """Work on the requests that wait. True if there is more to do.

        Long jobs are done in order, a share at each turn, so that an import of many stations does
        not hold up scoring. Maintenance and snoozes do not wait for them.
        """
        self._expire_snoozes()
        unfinished = False
        deadline = time.monotonic() + BATCH_S
        for number, name, body, asked_s in self._runtime.store.requests():
            request = msgspec.json.decode(body, type=Request)
            if unfinished and not isinstance(request, (Maintain, Snooze)):
                continue
            try:
                if not self._carry_out(number, request, name, asked_s):
                    unfinished = True
                    continue
                failure = ""
            except AglnnError as error:
                failure = str(error)
            self._runtime.store.answer(number, failure)
            if time.monotonic() > deadline:
                unfinished = True
        return unfinished

    def obey(self, message: MQTTMessage) -> None:
        """Carry out a device command. Its answer goes out with the commit that makes the change."""
        try:
            command = msgspec.json.decode(message.payload[:MAX_COMMAND_BYTES], type=DeviceCommand)
            request = msgspec.json.decode(command.request, type=RemoteRequest)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            self._runtime.store.counters["refused"] += 1
            log.warning("refused a message on %s: %s", message.topic, error)
            return
        try:
            answer = self._answer(command, request)
        except AglnnError as error:
            answer = Answer(command.id, str(error))
        topic = device_topic(self._runtime.device, "answer")
        self._runtime.outbox.events.add(topic, [msgspec.json.encode(answer)])

    def _expire_snoozes(self) -> None:
        runtime = self._runtime
        for snooze in runtime.publisher.snoozes.expired(runtime.clock.now):
            commands.expire(snooze, runtime)
            if snooze.station in self._router.by_name:
                self._router.find(snooze.station)  # so that its status is saved
        runtime.publisher.page_released()

    def _answer(self, command: DeviceCommand, request: RemoteRequest) -> Answer:
        store = self._runtime.store
        now = self._runtime.clock.now
        if isinstance(request, ListEvents):
            event_ids = remarks.listed_events(store, request.newest, request.since)
            answer = self._with_events(command, event_ids)
            return msgspec.structs.replace(answer, stations=list(self._router.by_name))
        if isinstance(request, Maintain):
            commands.carry_out(self._station(command.station), request, self._runtime, now)
            return Answer(command.id)
        stored = remarks.find_event(store, request.event)
        if stored is None:
            raise AglnnError(f"there is no event {request.event!r}")
        commands.carry_out(self._station(stored.event.station), request, self._runtime, now)
        return self._with_events(command, [request.event])

    def _with_events(self, command: DeviceCommand, event_ids: list[str]) -> Answer:
        store = self._runtime.store
        answer = Answer(command.id)
        for stored in remarks.find_events(store, event_ids):
            answer.events.append((stored.event, stored.peak, stored.acknowledged_s, stored.label))
            answer.trails[stored.event.id] = remarks.trail_of(store, stored.event.id)
        return answer

    def _station(self, name: str) -> Station:
        if not self._router.serves(name):
            raise AglnnError(
                f"this service does not take {name!r}; see `stations` under [mqtt] in its config"
            )
        return self._router.find(name)

    def _carry_out(self, number: int, request: Request, name: str, asked_s: float) -> bool:
        """Do a request, or one share of a long one. Returns whether it is done."""
        if isinstance(request, ReloadModels):
            if self._reloaded != number:
                self._reloaded = number
                self._reload()
            return not self._router.prepare_one()
        if isinstance(request, Backfill):
            return self._station(name).pipeline.backfill(request.first_s, request.last_s)
        if isinstance(request, Forget):
            self._forget(name)
            return True
        # A period runs from when it was asked for, which may be before the service started.
        now = self._runtime.clock.now
        waited_s = max(0, round(now.wall_s - asked_s))
        request = msgspec.structs.replace(request, duration_s=request.duration_s - waited_s)
        commands.carry_out(self._station(name), request, self._runtime, now)
        return True

    def _reload(self) -> None:
        """Take up the settings and models that are now in the store."""
        before = self._runtime.settings
        self._router.save()
        self._runtime.read_settings()
        self._router.reconfigure(before)
        self._runtime.models.reload()

    def _forget(self, name: str) -> None:
        snoozes = self._runtime.publisher.snoozes
        self._router.forget(name)
        snoozes.remove(snoozes.at(name))
        self._runtime.store.forget(key_of(name))
        self.forgotten.append(name)


def answer_offline(folder: Path, site: SiteConfig) -> None:
    """Answer the requests while no service is running. The caller holds the folder."""
    runtime = Runtime(msgspec.structs.replace(site, storage=_UNBOUNDED, notify=[]), folder)
    with closing(runtime.store) as store:
        _agree_on_settings(runtime)
        router = Router(runtime)
        control = Control(router, runtime)
        unfinished = True
        while unfinished:
            unfinished = control.answer()
            router.save()
            store.set_meta("clock", runtime.clock.tick())
            store.commit()
            if store.failure:
                raise AglnnError(store.failure)


def _agree_on_settings(runtime: Runtime) -> None:
    """If only the config or only the store has station settings, give them to the other.

    If both have some, the store's stay: only a service replaces those.
    """
    stored = (runtime.store.meta("settings") or {}).get("tables", {})
    in_config = any(runtime.site.station_tables().values())
    in_store = any(stored.values())
    if in_config and not in_store:
        runtime.store_settings()
    elif in_store and not in_config:
        with suppress(InputError):  # those of a later release
            runtime.site = runtime.site.with_tables(stored)
        runtime.read_settings()
