"""What people have said of events, as the service and the office read and write it."""

from __future__ import annotations

from typing import Any, Iterable, Sequence

from aglnn_edge.store.database import Database
from aglnn_edge.store.reader import EVENTS, StoredEvent, stored_event
from aglnn_edge.store.schema import key_of

MAX_EVENTS = 100  # in one answer to the office
MAX_REMARKS = 10  # for each event in it
_MAX_ROWID = 2**62  # a much larger number would not fit SQLite's integers
_TRAIL = "time, station, what, action, event, who, note"


def find_event(db: Database, event_id: str) -> StoredEvent | None:
    found = db.read(f"{EVENTS} WHERE id = ?", (event_id,))
    return stored_event(*found[0]) if found else None


def find_events(db: Database, event_ids: Iterable[str]) -> list[StoredEvent]:
    """Those of them that are stored."""
    found = [find_event(db, event_id) for event_id in event_ids]
    return [stored for stored in found if stored]


def open_events(db: Database, station: str) -> list[StoredEvent]:
    found = db.read(f"{EVENTS} WHERE station = ? AND end IS NULL", (key_of(station),))
    return [stored_event(*row) for row in found]


def unmark(db: Database, event_id: str) -> None:
    """Take away its acknowledgement and any mark of "false alarm"."""
    sql = "UPDATE events SET acknowledged = NULL, label = nullif(label, 'false') WHERE id = ?"
    db.write(sql, (event_id,))


def listed_events(db: Database, newest: int, since: int | None) -> list[str]:
    """The ids of the open events, the newest, and those in the audit trail after row `since`."""
    sql = """SELECT id FROM events WHERE end IS NULL
        UNION SELECT * FROM (SELECT id FROM events ORDER BY listed DESC LIMIT ?)
        UNION SELECT * FROM (
            SELECT event FROM audit WHERE rowid > ? AND event NOTNULL ORDER BY rowid DESC LIMIT ?
        )"""
    newest = min(max(newest, 0), MAX_EVENTS)
    if since is not None:
        since = min(max(since, 0), _MAX_ROWID)
    return [event_id for (event_id,) in db.read(sql, (newest, since, MAX_EVENTS))]


def trail_of(db: Database, event_id: str) -> list[Any]:
    """The event's newest rows of the audit trail, oldest first."""
    sql = f"SELECT {_TRAIL} FROM audit WHERE event = ? ORDER BY rowid DESC LIMIT ?"
    return db.read(sql, (event_id, MAX_REMARKS))[::-1]


def copy_remarks(
    db: Database, event_id: str, remarks: Sequence[object], trail: Sequence[Sequence[object]]
) -> None:
    """Copy what a board says of an event. `remarks` are its peak, acknowledgement and label."""
    sql = "UPDATE events SET peak = ?, acknowledged = ?, label = ? WHERE id = ?"
    db.write(sql, (*remarks, event_id))
    db.write("DELETE FROM audit WHERE event = ?", (event_id,))
    db.write_many(f"INSERT INTO audit ({_TRAIL}) VALUES (?, ?, ?, ?, ?, ?, ?)", trail)
