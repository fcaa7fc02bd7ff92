"""Listening to every board on a broker, calling those that are silent, and asking something of one."""

from __future__ import annotations

import time
import uuid
from collections import deque
from contextlib import suppress

import msgspec
from paho.mqtt.client import MQTTMessage

from aglnn_edge.errors import AglnnError
from aglnn_edge.host.logs import log
from aglnn_edge.messages import Event
from aglnn_edge.messages.status import DeviceStatus, Pushed, StationStatus
from aglnn_edge.mqtt.client import Connection, SubscriptionRefused
from aglnn_edge.mqtt.commands import Answer, DeviceCommand
from aglnn_edge.mqtt.fleet import SILENT_S, Fleet
from aglnn_edge.mqtt.topics import DEVICE_STATUSES, STATION_STATUSES, decode_name, device_topic

QUIET_S = (
    0.2  # for a broker that confirms a later request before it has sent all the retained messages
)
ROLL_CALL_S = 10.0
ANSWER_S = 15.0
_ROLL_CALL = {
    "type": "ListEvents",
    "newest": 0,
}  # it changes nothing, and boards have answered it since 0.2.0
_BRIDGES, _PUSHES, _ANSWERS, _COMMANDS = (
    f"aglnn-device/+/{leaf}" for leaf in ("bridge", "pushed", "answer", "command")
)
_EVENTS = "aglnn/+/event"


class Survey:
    """A command's survey waits until it knows which boards are alive.

    One that follows the boards is given its `fleet`. It does not wait, and it keeps `news` of events.
    """

    def __init__(self, broker: Connection, fleet: Fleet | None = None) -> None:
        self.broker = broker
        self.news: deque[Event | Answer] = deque(maxlen=None if fleet else 0)
        self._fleet = fleet or Fleet()
        self._pushed: dict[str, Pushed] = {}
        self._outcomes: dict[str, str] = {}
        self._called: dict[
            str, float
        ] = {}  # by board, when it had last been heard before it was called
        self._call_id = uuid.uuid4().hex
        self._may_call = False  # the broker has passed a call on
        broker.subscribe(
            [DEVICE_STATUSES, STATION_STATUSES], qos=0
        )  # which no limit on the broker's queue cuts short
        for filters in ([_BRIDGES, _PUSHES], [_ANSWERS, _EVENTS if fleet else _COMMANDS]):
            with suppress(
                SubscriptionRefused
            ):  # a login that may read only the statuses still sees those
                broker.subscribe(filters, qos=0)
        self.listen(0.01)  # what came before those confirmations
        while self.listen(QUIET_S):
            pass
        if not fleet:
            self._await_roll_call()

    def listen(self, duration_s: float) -> bool:
        """Returns whether retained messages are still coming."""
        messages = list(self.broker.listen(duration_s))
        for message in messages:
            with suppress(
                msgspec.DecodeError, ValueError, RecursionError
            ):  # anyone may publish there
                self._take(message)
        self._call_silent_boards()
        return any(message.retain for message in messages)

    def devices(self) -> dict[str, DeviceStatus]:
        return self._fleet.devices()

    def stations(self) -> list[StationStatus]:
        return self._fleet.stations()

    def pushed(self, device: str) -> Pushed:
        return self._pushed.get(device) or Pushed()

    def send(self, device: str, request: object, station: str = "") -> str:
        """Returns the id that the answer will have."""
        command_id = uuid.uuid4().hex
        self.broker.publish(device_topic(device, "command"), _command(command_id, request, station))
        return command_id

    def ask(self, request: object, station: str = "") -> str:
        """Of the station's boards or, with no station, of them all. Returns a board that took it, or raises."""
        devices = self.devices()
        names = [
            name
            for name in (self._fleet.boards_of(station) if station else devices)
            if name in devices
        ]
        sent = {self.send(name, request, station): name for name in names if devices[name].online}
        self._outcomes = outcomes = {
            key: f"{name} has not answered, and may yet take it" for key, name in sent.items()
        }
        deadline = time.monotonic() + ANSWER_S
        silence = set(outcomes.values())
        while (
            all(outcomes.values())
            and silence & set(outcomes.values())
            and time.monotonic() < deadline
        ):
            self.listen(0.02)
        if takers := [name for key, name in sent.items() if not outcomes[key]]:
            return takers[0]
        why = [
            *sorted(set(outcomes.values())),
            *(f"{name} is offline" for name in names if not devices[name].online),
        ]
        raise AglnnError("; ".join(why) or f"no board on this broker has {station or 'reported'}")

    def _call_silent_boards(self) -> None:
        """Once in each silence, and at QoS 0, so that calls do not fill a dead board's queue."""
        silent = self._fleet.unheard(SILENT_S - ROLL_CALL_S)
        names = [name for name, heard_s in silent.items() if self._called.get(name) != heard_s]
        self._called = silent
        if not names:
            return
        # Some brokers hang up on a login that may not write, so the calls have a connection of their own.
        with suppress(AglnnError), Connection(self.broker.endpoint) as caller:
            for name in names:
                caller.publish(
                    device_topic(name, "command"), _command(self._call_id, _ROLL_CALL), qos=0
                )

    def _await_roll_call(self) -> None:
        self._await_signs_of_life(ROLL_CALL_S)
        if self._fleet.unheard(SILENT_S) and not self._may_call:
            log.warning(
                "this login may not call the boards, so their next statuses must show which are alive; waiting"
            )
            self._await_signs_of_life(SILENT_S - ROLL_CALL_S)

    def _await_signs_of_life(self, duration_s: float) -> None:
        deadline = time.monotonic() + duration_s
        while self._fleet.unheard(SILENT_S) and time.monotonic() < deadline:
            self.listen(0.02)

    def _take(self, message: MQTTMessage) -> None:
        root, level, leaf = message.topic.split("/")
        name = decode_name(level)
        payload = bytes(message.payload)
        if leaf == "status":
            self._take_status(root, name, payload, message.retain)
        elif leaf == "bridge":
            self._fleet.note_bridge(name, down=payload == b"0")
        elif leaf == "pushed":
            self._pushed[name] = msgspec.json.decode(payload or b"{}", type=Pushed)
        elif leaf == "event":
            self.news.append(msgspec.json.decode(payload, type=Event))
        elif leaf == "command":
            self._may_call |= msgspec.json.decode(payload, type=DeviceCommand).id == self._call_id
        elif not message.retain:
            self._take_answer(name, msgspec.json.decode(payload, type=Answer))

    def _take_status(self, root: str, name: str, payload: bytes, retained: bool) -> None:
        """An empty message clears a retained one."""
        of_station = root == "aglnn"
        if of_station and payload:
            self._fleet.note_station(
                msgspec.json.decode(payload, type=StationStatus), retained=retained
            )
        elif of_station:
            self._fleet.forget_station(name)
        elif payload:
            self._fleet.note_device(
                msgspec.json.decode(payload, type=DeviceStatus), retained=retained
            )
        else:
            self._fleet.forget_device(name)

    def _take_answer(self, device: str, answer: Answer) -> None:
        self._fleet.note_answer(device, answer.stations)
        self.news.append(answer)
        if answer.id in self._outcomes:
            self._outcomes[answer.id] = answer.error


def _command(command_id: str, request: object, station: str = "") -> bytes:
    return msgspec.json.encode(
        DeviceCommand(command_id, msgspec.Raw(msgspec.json.encode(request)), station)
    )
