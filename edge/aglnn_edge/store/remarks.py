"""What people have said of events, as the service and the office read and write it."""

from __future__ import annotations

from typing import Any, Sequence

from aglnn_edge.store.database import Database
from aglnn_edge.store.reader import EVENTS, StoredEvent, stored_event
from aglnn_edge.store.schema import key_of

MAX_EVENTS = 100  # in one answer to the office
MAX_REMARKS = 10  # for each event in it
_TRAIL = "time, station, what, action, event, who, note"


def find_event(db: Database, event_id: str) -> StoredEvent | None:
    return next(
        (stored_event(*row) for row in db.read(f"{EVENTS} WHERE id = ?", (event_id,))), None
    )


def open_events(db: Database, station: str) -> list[StoredEvent]:
    return [
        stored_event(*row)
        for row in db.read(f"{EVENTS} WHERE station = ? AND end IS NULL", (key_of(station),))
    ]


def unmark(db: Database, event_id: str) -> None:
    """Take away its acknowledgement and any mark of "false alarm"."""
    db.write(
        "UPDATE events SET acknowledged = NULL, label = nullif(label, 'false') WHERE id = ?",
        (event_id,),
    )


def listed_events(db: Database, newest: int, since: int | None) -> list[str]:
    """The ids of the open ones, the newest, and those that the audit trail names after its row `since`."""
    sql = """SELECT id FROM events WHERE end IS NULL
        UNION SELECT * FROM (SELECT id FROM events ORDER BY listed DESC LIMIT ?)
        UNION SELECT * FROM (SELECT event FROM audit WHERE rowid > ? AND event NOTNULL ORDER BY rowid DESC LIMIT ?)"""
    newest = min(max(newest, 0), MAX_EVENTS)
    since = since and min(max(since, 0), 2**62)  # more would not fit SQLite's integers
    return [event_id for (event_id,) in db.read(sql, (newest, since, MAX_EVENTS))]


def trail_of(db: Database, event_id: str) -> list[Any]:
    """The event's newest rows of the audit trail, oldest first."""
    sql = f"SELECT {_TRAIL} FROM audit WHERE event = ? ORDER BY rowid DESC LIMIT ?"
    return db.read(sql, (event_id, MAX_REMARKS))[::-1]


def copy_remarks(
    db: Database, event_id: str, remarks: Sequence[object], trail: Sequence[Sequence[object]]
) -> None:
    """Take over what a board has said of an event: its peak, when it was acknowledged, its label, and its trail."""
    db.write(
        "UPDATE events SET peak = ?, acknowledged = ?, label = ? WHERE id = ?", (*remarks, event_id)
    )
    db.write("DELETE FROM audit WHERE event = ?", (event_id,))
    db.write_many(f"INSERT INTO audit ({_TRAIL}) VALUES (?, ?, ?, ?, ?, ?, ?)", trail)
