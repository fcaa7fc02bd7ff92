"""Gives events their ids and revisions."""

from __future__ import annotations

import hashlib
from functools import lru_cache, partial
from typing import Any

import msgspec

from aglnn_edge.messages import Ending, Event, Kind, Level
from aglnn_edge.times import find_zone, format_local, format_time

TIMES_KEPT = 8  # as written, because each revision of an open event repeats its start


def revise(event: Event, time_s: float, **changes: Any) -> Event:
    """The event's next revision."""
    changes = {
        "phase": "update",
        "revision": event.revision + 1,
        "timestamp": format_time(time_s),
        **changes,
    }
    return msgspec.structs.replace(event, **changes)


def close(event: Event, time_s: float, ending: Ending, **changes: Any) -> Event:
    """The event's last revision."""
    last = {"phase": "end", "end": format_time(time_s), "ending": ending, "forecast": None}
    return revise(event, time_s, **{**changes, **last})


class LogState(msgspec.Struct):
    opened: int = 0


class EventLog:
    """The same readings always give the same events, ids included."""

    def __init__(self, station: str, timezone: str, state: LogState) -> None:
        self.state = state
        self.local = lru_cache(TIMES_KEPT)(partial(format_local, zone=find_zone(timezone)))
        self._station = station
        self._pending: list[Event] = []

    def open(self, kind: Kind, level: Level, start_s: float, time_s: float, **fields: Any) -> Event:
        self.state.opened += 1
        start = format_time(start_s)
        digest = hashlib.sha256(
            ascii((self._station, start, self.state.opened)).encode()
        ).hexdigest()
        return self._note(
            Event(
                digest[:12],
                1,
                self._station,
                "new",
                kind,
                level,
                start,
                format_time(time_s),
                None,
                **fields,
            )
        )

    def update(self, event: Event, time_s: float, **changes: Any) -> Event:
        return self._note(revise(event, time_s, **changes))

    def end(self, event: Event, time_s: float, ending: Ending, **changes: Any) -> Event:
        return self._note(close(event, time_s, ending, **changes))

    def drain(self) -> list[Event]:
        events = self._pending
        self._pending = []
        return events

    def _note(self, event: Event) -> Event:
        self._pending.append(event)
        return event
