"""The service's loop. It sets the order: take, score, commit, only then acknowledge and send."""

from __future__ import annotations

import gc
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Callable, NamedTuple

import msgspec

from aglnn_edge.config import SiteConfig
from aglnn_edge.host.logs import log
from aglnn_edge.messages.status import DeviceStatus, SoftwareStatus, UpdateStatus
from aglnn_edge.mqtt.endpoint import Endpoint
from aglnn_edge.mqtt.presence import Presence
from aglnn_edge.mqtt.session import Delivery, Session
from aglnn_edge.mqtt.topics import device_topic, station_topic, subscriptions
from aglnn_edge.notify.notifier import hand_over
from aglnn_edge.service.control import Control
from aglnn_edge.service.health import Health
from aglnn_edge.service.memory import release_memory
from aglnn_edge.service.router import Router
from aglnn_edge.service.runtime import Runtime
from aglnn_edge.service.schedule import Schedule
from aglnn_edge.service.supervision import Heartbeat, Watchdog
from aglnn_edge.store.reader import NOT_RUNNING
from aglnn_edge.store.state_dir import OLD_DATABASE, Pulse

DRAIN_S = 1.5  # at a stop, for scoring and sending what is left
FAREWELL_S = 1.0  # and then for the statuses which say that the service has stopped
STOPPING_WAIT_S = 0.02  # for the broker's answers, in each round of a stop
GC_THRESHOLD = 20_000  # with Python's default, each burst of messages sets off a full collection
MAX_DROPPED_FILTERS = 100  # old subscriptions that are remembered, to give them up at the broker


class ServiceOptions(NamedTuple):
    site: SiteConfig
    folder: Path
    endpoint: Endpoint
    model: Path | None = None
    backend: str = "auto"
    session_type: type[Session] = Session
    problems: Callable[[], list[str]] = list  # of what runs beside it, such as the dashboard
    receiver: Callable[[Runtime], Any] | None = None  # makes what takes updates
    # Tries out a release that was pushed, before the service says that it is ready.
    trial: Callable[[Router, Session, Watchdog, threading.Event], None] | None = None


class Service:
    """One board's service. The caller holds the state folder."""

    def __init__(self, options: ServiceOptions) -> None:
        self._heartbeat = options.site.heartbeat and Heartbeat(options.site.heartbeat)
        self._trial = options.trial
        runtime = Runtime(options.site, options.folder, options.model, options.backend)
        runtime.store_settings()
        router = Router(runtime)
        self._runtime = runtime
        self._router = router
        self._store = runtime.store
        self._inbox = router.inbox
        self._outbox = runtime.outbox
        self._control = Control(router, runtime)
        self._receiver = options.receiver and options.receiver(runtime)
        self._handlers = {device_topic(runtime.device, "command"): self._control.obey}
        if self._receiver:
            self._handlers[device_topic(runtime.device, "update")] = self._receiver.take
        self.session = self._open_session(options)
        self.session.established = bool(self._store.meta("session"))
        if self._store.meta("restored"):
            # The statuses left at the broker list the events that opened after the backup.
            topics = [station_topic(name, "status") for name in router.by_name]
            self.session.retained_wanted = topics
        hand_over(self._store, runtime.notifiers)
        self._health = Health(runtime, router, self.session, options.problems)
        self._schedule = Schedule()
        self._presence = Presence()
        self._watchdog = Watchdog()

    def run(self, stop: threading.Event) -> None:
        model = self._runtime.models.default
        log.info("model %s on %s (%s)", model.id, model.backend.name, model.backend.reason)
        log.info("device %s keeps its state in %s", self._runtime.device, self._store.folder)
        gc.set_threshold(GC_THRESHOLD)
        if self._trial:
            self._trial(self._router, self.session, self._watchdog, stop)
        self._report_ready()
        with closing(Pulse(self._store.folder)) as pulse:
            while not stop.is_set():
                pulse.beat()
                self.turn()
        self._watchdog.tell("STOPPING=1")
        self.close()

    def turn(self) -> None:
        """One round of the loop."""
        schedule = self._schedule
        self._exchange(schedule.wait_s(len(self._inbox)))
        deliveries = self._receive()
        waiting = len(self._inbox)
        sending = self.session.online and self._outbox.has_unsent
        schedule.begin_turn(len(deliveries), sending, waiting)
        scoring = schedule.scoring_due(self._inbox.full)
        readings = 0
        if scoring:
            readings = self._router.score()
            schedule.note_scored(waiting - len(self._inbox))
        if schedule.housekeeping_due(scoring):
            self._keep_house()
        self._commit(readings)
        self.session.acknowledge(deliveries)
        self._send()
        for notifier in self._runtime.notifiers:
            notifier.dispatch()
        log_was_emptied = self._store.checkpoint()
        if schedule.pruning.due() or log_was_emptied:
            self._prune()

    def close(self) -> None:
        """Score and send what there is time for. The rest is in the store, or at the broker."""
        deadline = time.monotonic() + DRAIN_S
        while self._unfinished and time.monotonic() < deadline:
            self._exchange(0.0 if self._inbox else STOPPING_WAIT_S)
            self._commit(self._router.score())
            self._send()
        self._announce_stop()
        self.session.close()
        self._router.checkpoint()
        self._outbox.clear_confirmed()
        self._commit()
        self._store.close()
        log.info("stopped")

    def _announce_stop(self) -> None:
        """Leave statuses at the broker which say that no station is being watched."""
        session = self.session
        presence = self._presence
        for name, station in self._router.by_name.items():
            presence.update(station_topic(name, "status"), station.status().unwatched(NOT_RUNNING))
        stopped = self._health.status().stopped(NOT_RUNNING)
        presence.update(device_topic(self._runtime.device), stopped)
        deadline = time.monotonic() + FAREWELL_S
        while session.online and time.monotonic() < deadline:
            if not presence.waiting and not session.unconfirmed:
                return
            presence.send(session)
            self._exchange(STOPPING_WAIT_S)

    @property
    def _unfinished(self) -> bool:
        publishing = self.session.online and self._outbox
        # A page that is cut off would be sent again at the next start.
        paging = any(notifier.sending for notifier in self._runtime.notifiers)
        return bool(self._inbox or publishing or paging)

    def _open_session(self, options: ServiceOptions) -> Session:
        """A session with today's subscriptions, which gives up those of earlier configs."""
        filters = [*subscriptions(self._runtime.settings), *self._handlers]
        earlier = self._store.meta("filters") or []
        device = self._runtime.device
        dropped = [topic_filter for topic_filter in earlier if topic_filter not in filters]
        self._store.set_meta("filters", [*filters, *dropped[:MAX_DROPPED_FILTERS]])
        will = (device_topic(device), msgspec.json.encode(self._last_will()))
        client_id = options.site.mqtt.client_id or f"aglnn-{device}"
        return options.session_type(options.endpoint, client_id, filters, dropped, will)

    def _last_will(self) -> DeviceStatus:
        """The status that the broker publishes if it loses the service."""
        runtime = self._runtime
        problem = "the broker has lost its connection to the service"
        status = DeviceStatus(runtime.device, online=False, problems=[problem])
        if runtime.update:
            status.update = UpdateStatus(runtime.update.serial, state="unknown")
        if runtime.software:
            push = UpdateStatus(runtime.software.push.serial, state="unknown")
            status.software = SoftwareStatus(runtime.software.running, push)
        return status

    def _report_ready(self) -> None:
        """Tell systemd, and delete the store from before an upgrade.

        Until now an installer may put that store back, so no message may have been acknowledged.
        """
        old_store = self._store.folder / OLD_DATABASE
        while old_store.exists() and self._router.prepare_one():
            self._watchdog.ask_for_time()
        self._watchdog.tell("READY=1")
        with suppress(OSError):
            old_store.unlink()

    def _exchange(self, timeout_s: float) -> None:
        """Wait up to that long for the broker, then note the time and what has been delivered."""
        self.session.exchange(timeout_s)
        self._runtime.clock.tick()
        self._outbox.note_confirmed(self.session)
        for notifier in self._runtime.notifiers:
            notifier.collect()

    def _receive(self) -> list[Delivery]:
        """Queue or handle the messages that have come. Returns them, to be acknowledged."""
        deliveries = []
        while self.session.inbox and not self._inbox.full:
            delivery = self.session.inbox.popleft()
            deliveries.append(delivery)
            handler = self._handlers.get(delivery.message.topic)
            if handler is None:
                self._inbox.add(delivery.message, self._runtime.clock.now)
            elif not delivery.message.retain:
                handler(delivery.message)
        return deliveries

    def _keep_house(self) -> None:
        """Answer requests, check the stations' deadlines, and give signs of life."""
        session = self.session
        router = self._router
        settings = self._runtime.settings
        more_requests = self._control.answer()
        more_to_restore = router.prepare_one()
        self._schedule.working = more_requests or more_to_restore
        if settings is not self._runtime.settings:  # a station may have a new neighbour
            session.add_filters(subscriptions(self._runtime.settings))
        while self._control.forgotten:
            self._presence.clear(station_topic(self._control.forgotten.pop(), "status"))
        if self._schedule.deadlines_due(session, len(self._inbox)):
            broker_problem = "" if session.online else "; ".join(session.problems())
            router.check(self._runtime.clock.now, broker_problem)
        if self._receiver:
            self._receiver.beat()
        if not router.stalled:
            self._watchdog.feed(self._health.problems())
            if self._heartbeat and not session.problems():
                self._heartbeat.beat()

    def _prune(self) -> None:
        """Free space and memory. This comes last in a turn, so that no result waits for it."""
        self._outbox.trim()
        self._commit()
        self._store.prune()
        self._commit()
        release_memory()

    def _commit(self, readings: int = 0) -> None:
        """Commit what has changed. If the disk has failed, `readings` count as not stored."""
        for station in self._router.save():
            self._presence.update(station_topic(station.station, "status"), station)
        if device := self._health.status_to_commit():
            self._outbox.clear_confirmed()
            self._presence.update(device_topic(device.device), device)
            self._store.set_meta("device", device)
            self._store.set_meta("session", self.session.established)
            self._store.set_meta("restored", bool(self.session.retained_wanted))
            self._store.set_meta("clock", self._runtime.clock.now)
            self._store.commit()
        if self._store.failure:
            self._store.counters["not_stored"] += readings

    def _send(self) -> None:
        self._outbox.send(self.session)
        self._presence.send(self.session)
