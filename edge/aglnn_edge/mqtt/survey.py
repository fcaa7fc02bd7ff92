"""Listening to every board on a broker, calling the silent ones, and sending requests to them."""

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

QUIET_S = 0.2  # a broker may confirm a later request before it has sent all the retained messages
ROLL_CALL_S = 10.0  # for a board to answer a call
ANSWER_S = 15.0  # for a board to answer a request
_TURN_S = 0.02  # between looks at whether an answer has come
# This request changes nothing, and boards have answered it since 0.2.0.
_ROLL_CALL = {"type": "ListEvents", "newest": 0}

_BRIDGES = "aglnn-device/+/bridge"
_PUSHES = "aglnn-device/+/pushed"
_ANSWERS = "aglnn-device/+/answer"
_COMMANDS = "aglnn-device/+/command"
_EVENTS = "aglnn/+/event"


class Survey:
    """What a broker tells of its boards and stations.

    Made without a `fleet`, as for one command, it waits until it knows which boards are alive.
    Given one, as by the office's dashboard, it does not wait, and it collects `news` of events.
    """

    def __init__(self, broker: Connection, fleet: Fleet | None = None) -> None:
        self.broker = broker
        self.news: deque[Event | Answer] = deque(maxlen=None if fleet else 0)
        self._fleet = fleet or Fleet()
        self._pushed: dict[str, Pushed] = {}
        self._outcomes: dict[str, str] = {}  # by command id, why it is not taken; empty once it is
        self._called: dict[str, float] = {}  # by board, the start of the silence it was called in
        self._call_id = uuid.uuid4().hex
        self._may_call = False  # the broker has passed a call on

        # At QoS 0, no limit on the broker's queue cuts the retained messages short.
        broker.subscribe([DEVICE_STATUSES, STATION_STATUSES], qos=0)
        for filters in ([_BRIDGES, _PUSHES], [_ANSWERS, _EVENTS if fleet else _COMMANDS]):
            with suppress(SubscriptionRefused):  # a login may be allowed only the statuses
                broker.subscribe(filters, qos=0)
        self.listen(_TURN_S)  # what came before those confirmations
        while self.listen(QUIET_S):
            pass
        if not fleet:
            self._await_roll_call()

    def listen(self, duration_s: float) -> bool:
        """Take in messages for so long. Returns whether retained ones are still coming."""
        messages = list(self.broker.listen(duration_s))
        for message in messages:
            # Anyone may publish anything on these topics.
            with suppress(msgspec.DecodeError, ValueError, RecursionError):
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
        """Send a request to one board. Returns the id that its answer will have."""
        command_id = uuid.uuid4().hex
        self.broker.publish(device_topic(device, "command"), _command(command_id, request, station))
        return command_id

    def ask(self, request: object, station: str = "") -> str:
        """Send a request to the station's boards or, with no station, to them all.

        Returns a board that took it. If none did, raises AglnnError with their reasons.
        """
        devices = self.devices()
        wanted = self._fleet.boards_of(station) if station else list(devices)
        known = [name for name in wanted if name in devices]
        online = [name for name in known if devices[name].online]
        sent = {self.send(name, request, station): name for name in online}
        self._await_answers(sent)
        for command_id, name in sent.items():
            if not self._outcomes[command_id]:
                return name
        reasons = sorted(set(self._outcomes.values()))
        reasons += [f"{name} is offline" for name in known if name not in online]
        if not reasons:
            raise AglnnError(f"no board on this broker has {station or 'reported'}")
        raise AglnnError("; ".join(reasons))

    def _await_answers(self, sent: dict[str, str]) -> None:
        """Fill in `_outcomes` until one board has taken the request, or all have refused it."""
        silences = {
            command_id: f"{name} has not answered, and may yet take it"
            for command_id, name in sent.items()
        }
        self._outcomes = dict(silences)
        deadline = time.monotonic() + ANSWER_S
        while time.monotonic() < deadline:
            is_taken = "" in self._outcomes.values()
            is_awaited = any(self._outcomes[key] == silence for key, silence in silences.items())
            if is_taken or not is_awaited:
                return
            self.listen(_TURN_S)

    def _call_silent_boards(self) -> None:
        """Call each once in a silence, at QoS 0, so that no dead board's queue fills up."""
        silent = self._fleet.unheard(SILENT_S - ROLL_CALL_S)
        names = [name for name, heard_s in silent.items() if self._called.get(name) != heard_s]
        self._called = silent
        if not names:
            return
        call = _command(self._call_id, _ROLL_CALL)
        # Some brokers hang up on a login that may not write, so the calls get their own connection.
        with suppress(AglnnError), Connection(self.broker.endpoint) as caller:
            for name in names:
                caller.publish(device_topic(name, "command"), call, qos=0)

    def _await_roll_call(self) -> None:
        self._await_signs_of_life(ROLL_CALL_S)
        if self._fleet.unheard(SILENT_S) and not self._may_call:
            log.warning(
                "this login may not call the boards, "
                "so their next statuses must show which are alive; waiting"
            )
            self._await_signs_of_life(SILENT_S - ROLL_CALL_S)

    def _await_signs_of_life(self, duration_s: float) -> None:
        deadline = time.monotonic() + duration_s
        while self._fleet.unheard(SILENT_S) and time.monotonic() < deadline:
            self.listen(_TURN_S)

    def _take(self, message: MQTTMessage) -> None:
        root, level, leaf = message.topic.split("/")
        name = decode_name(level)
        payload = bytes(message.payload)
        if leaf == "status" and root == "aglnn":
            self._take_station_status(name, payload, message.retain)
        elif leaf == "status":
            self._take_device_status(name, payload, message.retain)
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

    def _take_station_status(self, name: str, payload: bytes, retained: bool) -> None:
        if not payload:  # the retained status has been cleared
            self._fleet.forget_station(name)
            return
        status = msgspec.json.decode(payload, type=StationStatus)
        self._fleet.note_station(status, retained=retained)

    def _take_device_status(self, name: str, payload: bytes, retained: bool) -> None:
        if not payload:
            self._fleet.forget_device(name)
            return
        status = msgspec.json.decode(payload, type=DeviceStatus)
        self._fleet.note_device(status, retained=retained)

    def _take_answer(self, device: str, answer: Answer) -> None:
        self._fleet.note_answer(device, answer.stations)
        self.news.append(answer)
        if answer.id in self._outcomes:
            self._outcomes[answer.id] = answer.error


def _command(command_id: str, request: object, station: str = "") -> bytes:
    encoded = msgspec.Raw(msgspec.json.encode(request))
    return msgspec.json.encode(DeviceCommand(command_id, encoded, station))
