"""Gives events their ids and revisions."""

from __future__ import annotations

import hashlib
from functools import lru_cache, partial
from typing import Any

import msgspec

from aglnn_edge.messages import Ending, Event, Kind, Level
from aglnn_edge.times import find_zone, format_local, format_time

TIMES_CACHED = 8  # local times, because each revision of an open event writes its start again
ID_DIGITS = 12  # hexadecimal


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
    opened: int = 0  # events so far, which tells apart the ids of two that start together


class EventLog:
    """Collects revisions until they are drained. The same readings always give the same ids."""

    def __init__(self, station: str, timezone: str, state: LogState) -> None:
        self.state = state
        self.local = lru_cache(TIMES_CACHED)(partial(format_local, zone=find_zone(timezone)))
        self._station = station
        self._pending: list[Event] = []

    def open(self, kind: Kind, level: Level, start_s: float, time_s: float, **fields: Any) -> Event:
        self.state.opened += 1
        start = format_time(start_s)
        identity = ascii((self._station, start, self.state.opened))
        event = Event(
            id=hashlib.sha256(identity.encode()).hexdigest()[:ID_DIGITS],
            revision=1,
            station=self._station,
            phase="new",
            kind=kind,
            level=level,
            start=start,
            timestamp=format_time(time_s),
            end=None,
            **fields,
        )
        return self._note(event)

    def update(self, event: Event, time_s: float, **changes: Any) -> Event:
        return self._note(revise(event, time_s, **changes))

    def end(self, event: Event, time_s: float, ending: Ending, **changes: Any) -> Event:
        return self._note(close(event, time_s, ending, **changes))

    def drain(self) -> list[Event]:
        """The revisions since the last call."""
        events = self._pending
        self._pending = []
        return events

    def _note(self, event: Event) -> Event:
        self._pending.append(event)
        return event
