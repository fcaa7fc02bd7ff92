"""What may be believed of the boards on a broker, and of their stations.

A retained status proves nothing: a broker that crashes restores `online: true`, and sends no last will. Nor does a
board's clock. So a board is online only while something new keeps coming from it, timed by the listener's own clock.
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
    takes: set[str] = field(
        default_factory=set
    )  # the stations that its running service has spoken for
    listed: bool = False  # it has named all that it takes, which older releases cannot


class Fleet:
    """It outlasts a connection, so a station that the broker has lost is still shown."""

    def __init__(self) -> None:
        self._boards: dict[str, _Board] = defaultdict(_Board)
        self._stations: dict[str, dict[str, StationStatus]] = {}  # by station, then by board
        self._remembered: set[tuple[str, str]] = (
            set()
        )  # each station and board that only an earlier connection gave

    def lose_contact(self) -> None:
        """From now on, all that is known is only remembered."""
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
        if (
            not retained and status != board.status
        ):  # a bridge that connects sends the retained ones again, as if new
            board.heard_s = time.monotonic()
        board.status = status

    def note_station(self, status: StationStatus, *, retained: bool) -> None:
        others = {
            name: each
            for name, each in self._stations.get(status.station, {}).items()
            if self._is_online(name)
        }
        self._stations[status.station] = {**others, status.device: status}
        self._remembered.discard((status.station, status.device))
        if not retained:
            self._boards[status.device].takes.add(status.station)

    def note_answer(self, device: str, stations: list[str]) -> None:
        board = self._boards[device]
        board.heard_s = time.monotonic()
        if not stations:
            return
        board.takes.update(stations)
        board.listed = True
        for station, name in list(self._remembered):
            if (
                name == device
                and station not in board.takes
                and list(self._stations.get(station, ())) == [device]
            ):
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
        """The boards that claim to be online and have been silent for so long, each with when it was last heard."""
        return {
            name: board.heard_s
            for name, board in self._boards.items()
            if board.status and board.status.online and not board.bridge_down
            if time.monotonic() > board.heard_s + for_s
        }

    def boards_of(self, station: str) -> list[str]:
        """Those that take it, or did."""
        takers = (name for name, board in self._boards.items() if station in board.takes)
        return sorted({*takers, *self._stations.get(station, ())})

    def devices(self) -> dict[str, DeviceStatus]:
        """Worst first."""
        shared: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for station, names in self._clashes().items():
            shared[names].append(station)
        found = []
        for name, board in self._boards.items():
            if board.status:
                clashes = [
                    _describe_clash(name, names, stations)
                    for names, stations in shared.items()
                    if name in names
                ]
                found.append(_as_believed(board.status, self._why_offline(board), clashes))
        return {
            d.device: d for d in sorted(found, key=lambda d: (d.online, not d.problems, d.device))
        }

    def stations(self) -> list[StationStatus]:
        """Worst first. A dead service cannot take back its stations' statuses, so that is done here."""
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
        why = "; ".join(
            filter(
                None, [worst.why, f"the boards {' and '.join(clashing)} clash, as each takes it"]
            )
        )
        return msgspec.structs.replace(
            worst, state="degraded" if worst.state == "ok" else worst.state, why=why
        )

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
        return bool(board and board.status and board.status.online and not self._why_offline(board))

    @staticmethod
    def _why_offline(board: _Board) -> str:
        """Where the board could not say so itself."""
        if board.bridge_down:
            return "its bridge is down"
        if board.status and board.status.online and time.monotonic() > board.heard_s + SILENT_S:
            return "it gives no sign of life"
        return ""


def _as_believed(status: DeviceStatus, why_offline: str, clashes: list[str]) -> DeviceStatus:
    if why_offline:
        return status.stopped(why_offline)
    if clashes:
        return msgspec.structs.replace(
            status, state="degraded", problems=[*clashes, *status.problems]
        )
    return status


def _describe_clash(board: str, boards: tuple[str, ...], stations: list[str]) -> str:
    named = ", ".join(stations[:_NAMED_STATIONS])
    if more := len(stations[_NAMED_STATIONS:]):
        named += f" and {more} more"
    others = " and ".join(name for name in boards if name != board)
    return (
        f"it clashes with {others} over {named}, so give each board its own stations under [mqtt]"
    )
