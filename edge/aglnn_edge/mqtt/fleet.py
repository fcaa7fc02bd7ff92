"""What may be believed of the boards on a broker, and of their stations.

A retained status proves nothing: a broker that crashes restores `online: true`, and sends no last
will. A board's clock proves nothing either. So a board counts as online only while something new
keeps coming from it, timed by the listener's own clock.
"""

from __future__ import annotations

import math
import time
from collections import defaultdict
from dataclasses import dataclass, field

import msgspec

from aglnn_edge.messages.status import DeviceStatus, StationStatus

SILENT_S = 80.0  # a board publishes its status each minute; the rest is for a slow link
_NAMED_STATIONS = 3  # in the sentence on a clash


@dataclass
class _Board:
    status: DeviceStatus | None = None
    heard_s: float = -math.inf
    bridge_down: bool = False
    takes: set[str] = field(default_factory=set)  # the stations that it has lately spoken for
    listed: bool = False  # it has named all that it takes, which older releases cannot

    @property
    def claims_online(self) -> bool:
        return self.status is not None and self.status.online

    def is_silent_for(self, duration_s: float) -> bool:
        return time.monotonic() > self.heard_s + duration_s

    def why_disbelieved(self) -> str:
        """Why it is offline whatever its status says; empty if there is no such reason."""
        if self.bridge_down:
            return "its bridge is down"
        if self.claims_online and self.is_silent_for(SILENT_S):
            return "it gives no sign of life"
        return ""


class Fleet:
    """All that has been heard. It outlasts a connection, and so whatever the broker loses."""

    def __init__(self) -> None:
        self._boards: dict[str, _Board] = defaultdict(_Board)
        self._stations: dict[str, dict[str, StationStatus]] = {}  # by station, then by board
        # Each station, with its board, that has not been heard of on the present connection.
        self._remembered: set[tuple[str, str]] = set()

    def lose_contact(self) -> None:
        """Call when the connection ends. Each board must then show again that it is alive."""
        for name, board in self._boards.items():
            self._boards[name] = _Board(board.status)
        self._remembered = {
            (station, name) for station, statuses in self._stations.items() for name in statuses
        }

    def note_device(self, status: DeviceStatus, *, retained: bool) -> None:
        board = self._boards[status.device]
        if not status.online:
            self._boards[status.device] = _Board(status, bridge_down=board.bridge_down)
            return
        # A bridge that connects sends the retained statuses again, as if they were new.
        is_new = not retained and status != board.status
        if is_new:
            board.heard_s = time.monotonic()
        board.status = status

    def note_station(self, status: StationStatus, *, retained: bool) -> None:
        earlier = self._stations.get(status.station, {})
        of_live_boards = {name: each for name, each in earlier.items() if self._is_online(name)}
        self._stations[status.station] = {**of_live_boards, status.device: status}
        self._remembered.discard((status.station, status.device))
        if not retained:
            self._boards[status.device].takes.add(status.station)

    def note_answer(self, device: str, stations: list[str]) -> None:
        """An answer is a sign of life. If it has `stations`, they are all that the board takes."""
        board = self._boards[device]
        board.heard_s = time.monotonic()
        if not stations:
            return
        board.takes.update(stations)
        board.listed = True
        remembered = {station for station, name in self._remembered if name == device}
        for station in remembered - board.takes:
            if list(self._stations.get(station, ())) == [device]:
                self.forget_station(station)  # it was removed while there was no contact

    def note_bridge(self, device: str, *, down: bool) -> None:
        self._boards[device].bridge_down = down

    def forget_device(self, device: str) -> None:
        self._boards[device].status = None

    def forget_station(self, station: str) -> None:
        self._stations.pop(station, None)
        for board in self._boards.values():
            board.takes.discard(station)

    def unheard(self, for_s: float) -> dict[str, float]:
        """The boards that claim to be online but have been silent so long, and since when."""
        return {
            name: board.heard_s
            for name, board in self._boards.items()
            if board.claims_online and not board.bridge_down and board.is_silent_for(for_s)
        }

    def boards_of(self, station: str) -> list[str]:
        """The boards that take the station, or once did."""
        takers = (name for name, board in self._boards.items() if station in board.takes)
        return sorted({*takers, *self._stations.get(station, ())})

    def devices(self) -> dict[str, DeviceStatus]:
        """Each board's status as it may be believed, worst first."""
        shared: dict[tuple[str, ...], list[str]] = defaultdict(list)  # stations, by their boards
        for station, boards in self._clashes().items():
            shared[boards].append(station)
        found = []
        for name, board in self._boards.items():
            if board.status is None:
                continue
            clashes = [
                _describe_clash(name, boards, stations)
                for boards, stations in shared.items()
                if name in boards
            ]
            found.append(_as_believed(board.status, board.why_disbelieved(), clashes))
        found.sort(key=lambda status: (status.online, not status.problems, status.device))
        return {status.device: status for status in found}

    def stations(self) -> list[StationStatus]:
        """Each station's status, worst first. One that no live board watches is marked so."""
        clashes = self._clashes()
        found = [self._station(station, clashes.get(station, ())) for station in self._stations]
        return sorted(found, key=lambda status: (status.urgency, status.station))

    def _station(self, station: str, clashing: tuple[str, ...]) -> StationStatus:
        statuses = self._stations[station].values()
        watched = [status for status in statuses if not self._why_unwatched(status)]
        shown = watched or [status.unwatched(self._why_unwatched(status)) for status in statuses]
        worst = min(shown, key=lambda status: (status.urgency, status.device))
        if not clashing:
            return worst
        clash = f"the boards {' and '.join(clashing)} clash, as each takes it"
        why = f"{worst.why}; {clash}" if worst.why else clash
        state = "degraded" if worst.state == "ok" else worst.state
        return msgspec.structs.replace(worst, state=state, why=why)

    def _why_unwatched(self, status: StationStatus) -> str:
        if not self._is_online(status.device):
            return "its service is offline"
        board = self._boards[status.device]
        dropped = board.listed and status.station not in board.takes
        if dropped or (status.station, status.device) in self._remembered:
            return "its service no longer reports on it"
        return ""

    def _clashes(self) -> dict[str, tuple[str, ...]]:
        """Each station that several live boards take, with those boards."""
        takers = defaultdict(list)
        for name in sorted(filter(self._is_online, self._boards)):
            for station in self._boards[name].takes:
                takers[station].append(name)
        return {
            station: tuple(names) for station, names in sorted(takers.items()) if len(names) > 1
        }

    def _is_online(self, device: str) -> bool:
        board = self._boards.get(device)
        return board is not None and board.claims_online and not board.why_disbelieved()


def _as_believed(status: DeviceStatus, why_offline: str, clashes: list[str]) -> DeviceStatus:
    if why_offline:
        return status.stopped(why_offline)
    if clashes:
        problems = [*clashes, *status.problems]
        return msgspec.structs.replace(status, state="degraded", problems=problems)
    return status


def _describe_clash(board: str, boards: tuple[str, ...], stations: list[str]) -> str:
    named = ", ".join(stations[:_NAMED_STATIONS])
    if more := len(stations[_NAMED_STATIONS:]):
        named += f" and {more} more"
    others = " and ".join(name for name in boards if name != board)
    remedy = "give each board its own stations under [mqtt]"
    return f"it clashes with {others} over {named}, so {remedy}"
