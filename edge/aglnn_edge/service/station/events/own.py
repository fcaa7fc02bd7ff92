"""The events that the service opens or ends itself, which no detector knows."""

from __future__ import annotations

from aglnn_edge.detect.events.log import close
from aglnn_edge.messages import Event
from aglnn_edge.messages.status import StationStatus
from aglnn_edge.store.schema import key_of
from aglnn_edge.times import format_time

OWN_PREFIX = "s"  # a detector's ids are hexadecimal
ID_DIGITS = 11  # after the first character, so that an id is as long as a detector's
LOST_REVISION = 1_000_000  # higher than any that a listener has had


def is_own(event: Event) -> bool:
    return event.id.startswith(OWN_PREFIX) or event.revision >= LOST_REVISION


def hashed_id(prefix: str, text: str) -> str:
    return f"{prefix}{key_of(text) % 16**ID_DIGITS:0{ID_DIGITS}x}"


def own_id(station: str, unique: object) -> str:
    return hashed_id(OWN_PREFIX, f"{station} {unique}")


def own_event(station: str, unique: object, start_s: float, time_s: float, summary: str) -> Event:
    """A new orange sensor event. Its id follows from `unique`, so a restart gives the same."""
    return Event(
        id=own_id(station, unique),
        revision=1,
        station=station,
        phase="new",
        kind="sensor",
        level="orange",
        start=format_time(round(start_s)),
        timestamp=format_time(round(time_s)),
        end=None,
        channels=[],
        summary=summary,
    )


def lost_event(last: StationStatus, event_id: str, time_s: float) -> Event:
    """The end of an event that opened after a backup. Only its station's `last` status is known."""
    summary = (
        "This event opened after the backup that the board has been restored from, so it is no"
        " longer followed. If the trouble goes on, a new event will say so."
    )
    event = own_event(last.station, event_id, time_s, time_s, summary)
    level = "red" if last.level == "red" else "orange"
    kind = "sensor" if event_id.startswith(OWN_PREFIX) else "water"
    return close(event, time_s, "lost", id=event_id, revision=LOST_REVISION, level=level, kind=kind)
