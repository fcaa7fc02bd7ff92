"""Copies the stations and events of every board on a broker into a store, for the dashboard."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import msgspec

from aglnn_edge.config import SiteConfig
from aglnn_edge.config.sections import StorageConfig
from aglnn_edge.errors import AglnnError
from aglnn_edge.host.clock import Every
from aglnn_edge.messages import Event
from aglnn_edge.messages.status import DeviceStatus, StationStatus
from aglnn_edge.mqtt.client import Connection
from aglnn_edge.mqtt.commands import Answer
from aglnn_edge.mqtt.endpoint import Endpoint
from aglnn_edge.mqtt.fleet import Fleet
from aglnn_edge.mqtt.survey import Survey
from aglnn_edge.store.remarks import copy_remarks, find_event
from aglnn_edge.store.requests import ListEvents
from aglnn_edge.store.schema import key_of
from aglnn_edge.store.writer import Store
from aglnn_firmware.office.memory import LastSeen, Memory

FIRST_EVENTS = 100  # asked of a board when it comes online
LATER_EVENTS = 20  # and whenever its audit trail grows
TURN_S = 0.25
RETRY_S = 2.0  # between tries to reach the broker
REMEMBER_S = 2.0  # between two writes of the memory
# A request is sent at once or never. Later, it could silence what has got worse meanwhile.
REQUEST_S = 5.0
NO_BROKER = "the office has no contact with its broker, so nothing was sent to the board"


class Mirror:
    """Fills the store, and relays the dashboard's requests. The caller holds `folder`."""

    def __init__(self, folder: Path, site: SiteConfig, endpoint: Endpoint, memory: Memory) -> None:
        self._store = Store(folder, StorageConfig())
        self._store.set_meta("mirror", True)
        self._site = site
        self._endpoint = endpoint
        self._memory = memory
        self._fleet = Fleet()
        self._revisions: dict[str, int] = {}  # by event, the newest that was copied
        self._stations: dict[str, StationStatus] = {}
        # By board: how far its audit trail had come when it was last asked for events.
        self._changes: dict[str, int] = {}
        # By online board: the id of the first request for events that it was sent.
        self._listings: dict[str, str] = {}
        self._listed: set[str] = set()  # the boards that have answered that request
        self._health: object = None  # as it was last committed
        self._remembering = Every(REMEMBER_S)
        self._unremembered = False
        self._recall(memory.load())

    def start(self, broker: Connection) -> Survey:
        """Take what the broker has, in place of what was known before."""
        self._fleet.lose_contact()
        self._listings.clear()
        survey = Survey(broker, self._fleet)
        self._copy(survey)
        return survey

    def run(self) -> NoReturn:
        while True:
            try:
                with Connection(self._endpoint) as broker:
                    self._follow(self.start(broker))
            except AglnnError as error:
                self._wait_for_broker(str(error))
            except SystemExit:
                self._remember()
                raise

    def _remember(self) -> None:
        open_events = Answer("")
        for status in self._stations.values():
            for event_id in status.open_events:
                if stored := find_event(self._store, event_id):
                    entry = (stored.event, stored.peak, stored.acknowledged_s, stored.label)
                    open_events.events.append(entry)
        devices = list(self._fleet.devices().values())
        self._memory.save(LastSeen(devices, list(self._stations.values()), open_events))
        self._unremembered = False

    def _recall(self, seen: LastSeen) -> None:
        for device in seen.devices:
            stopped = device.stopped("it has not reported since this dashboard started")
            self._fleet.note_device(stopped, retained=True)
        for station in seen.stations:
            self._fleet.note_station(station, retained=True)
        self._copy_answer(seen.open_events)

    def _follow(self, survey: Survey) -> NoReturn:
        while True:
            self._ask_for_events(survey)
            for number, station, body, asked_s in self._store.requests():
                self._store.answer(number, _relay(survey, station, body, asked_s))
            survey.listen(TURN_S)
            self._copy(survey)

    def _wait_for_broker(self, why: str) -> None:
        deadline = time.monotonic() + RETRY_S
        while time.monotonic() < deadline:
            for number, *_ in self._store.requests():
                self._store.answer(number, NO_BROKER)
            self._commit(online=False, problems=[why])
            time.sleep(TURN_S)

    def _ask_for_events(self, survey: Survey) -> None:
        for name, device in survey.devices().items():
            if not device.online:
                self._listings.pop(name, None)
                continue
            if name not in self._listings:
                request = ListEvents(FIRST_EVENTS, self._changes.get(name))
                self._listings[name] = survey.send(name, request)
            elif device.changes != self._changes[name]:
                survey.send(name, ListEvents(LATER_EVENTS, self._changes[name]))
            self._changes[name] = device.changes

    def _copy(self, survey: Survey) -> None:
        while survey.news:
            news = survey.news.popleft()
            if isinstance(news, Answer):
                self._copy_answer(news)
            else:
                self._copy_event(news)
        self._copy_stations(survey.stations())
        devices = survey.devices()
        problems = [f"{name}: {why}" for name, device in devices.items() for why in device.problems]
        self._commit(online=True, problems=problems)

    def _copy_answer(self, answer: Answer) -> None:
        for board, command_id in self._listings.items():
            if command_id == answer.id:
                self._listed.add(board)
        for event, *remarks in answer.events:
            self._copy_event(event)
            copy_remarks(self._store, event.id, remarks, answer.trails.get(event.id, []))

    def _copy_event(self, event: Event) -> None:
        if event.revision >= self._revisions.get(event.id, 0):
            with suppress(msgspec.ValidationError):  # raised for a time that cannot be read
                self._store.add_event(event, msgspec.json.encode(event))
                self._revisions[event.id] = event.revision

    def _copy_stations(self, statuses: list[StationStatus]) -> None:
        before = self._stations
        self._stations = {status.station: status for status in statuses}
        for name in before.keys() - self._stations.keys():
            self._store.forget(key_of(name))
        for name, status in self._stations.items():
            if status != before.get(name):
                self._store.save_station(status, 0, 0, b"")
        old_zones = {name: status.timezone for name, status in before.items()}
        if any(status.timezone != old_zones.get(name) for name, status in self._stations.items()):
            self._save_zones()

    def _save_zones(self) -> None:
        """Put each station's time zone into the settings, where the dashboard looks for it."""
        tables = self._site.station_tables()
        for name, status in self._stations.items():
            table = tables.setdefault("stations", {}).setdefault(name, {})
            table["timezone"] = status.timezone
        self._store.set_meta("settings", {"tables": tables})

    def _commit(self, online: bool, problems: list[str]) -> None:
        unlisted = sorted(  # the stations whose board has not yet listed its events
            name for name, status in self._stations.items() if status.device not in self._listed
        )
        health = (online, problems, unlisted)
        if self._store.changed or health != self._health:
            self._health = health
            state = "degraded" if problems else "ok"
            self._store.set_meta("device", DeviceStatus("", online, state, problems))
            self._store.set_meta("unlisted", unlisted)
            self._store.commit()
            self._unremembered = True
        if self._unremembered and self._remembering.due():
            self._remember()


def _relay(survey: Survey, station: str, request: bytes, asked_s: float) -> str:
    """Pass a request on as it is. Returns why it failed, or nothing."""
    if time.time() > asked_s + REQUEST_S:
        return "the office could not send it in time, so nothing was sent to the board"
    try:
        survey.ask(msgspec.Raw(request), station)
    except AglnnError as error:
        return str(error)
    return ""
