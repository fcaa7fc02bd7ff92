"""The rows of what waits to go out: messages for the broker, and notices for each target."""

from __future__ import annotations

from typing import Any, NamedTuple, Optional, Sequence

import msgspec

from aglnn_edge.messages import Event
from aglnn_edge.store.database import Database
from aglnn_edge.store.schema import LANE

_decode: Any = msgspec.json.Decoder(Optional[Event]).decode
_NO_ONE = ""  # the target of the rows that hold what is the same for all targets


class OutboxTable:
    """One lane of the outbox: the rows that are numbered up from `floor`."""

    def __init__(self, db: Database, floor: int) -> None:
        self._db = db
        self._floor = floor
        self._ceiling = floor + LANE

    def ends(self) -> tuple[int, int]:
        """The number before the first, and the last."""
        lane = f"FROM outbox WHERE id > {self._floor} AND id < {self._ceiling}"
        ((first, last),) = self._db.read(f"SELECT (SELECT min(id) {lane}), (SELECT max(id) {lane})")
        return (first - 1, last) if last else (self._floor, self._floor)

    def add(self, rows: Sequence[tuple[int, str, bytes]]) -> None:
        self._db.write_many("INSERT OR REPLACE INTO outbox VALUES (?, ?, ?)", rows)

    def after(self, number: int, limit: int) -> list[tuple[int, str, bytes]]:
        sql = "SELECT * FROM outbox WHERE id > ? AND id < ? ORDER BY id LIMIT ?"
        return self._db.read(sql, (number, self._ceiling, limit))

    def delete(self, after: int, last: int) -> None:
        self._db.write("DELETE FROM outbox WHERE id > ? AND id <= ?", (after, last))

    def give_up(self, after: int, last: int) -> None:
        """Delete them unsent, and count them."""
        sql = "SELECT count(*) FROM outbox WHERE id > ? AND id <= ?"
        ((count,),) = self._db.read(sql, (after, last))
        self._db.counters["dropped"] += count
        self.delete(after, last)


class Notice(NamedTuple):
    """Where one target stands with one event. Times are on the steady clock."""

    event: Event  # its newest revision
    queued_s: float
    due_s: float | None = None  # None if nothing waits
    told: Event | None = None  # the revision that the target heard last
    reminder: bool = False  # what waits is no news
    settled: bool = False  # the event is acknowledged, or no longer open
    station_red: bool = False  # a red event is open at its station

    @property
    def closing(self) -> bool:
        """Whether it tells of the end of a red that the target has heard of."""
        heard_red = self.told is not None and self.told.level == "red" and self.told.phase != "end"
        return heard_red and self.event.phase == "end"

    @property
    def red(self) -> bool:
        """Whether it is sent as red. News of a red is, even if it has eased; a reminder is not."""
        return self.event.level == "red" and not (self.reminder and self.event.eased)

    @property
    def urgency(self) -> int:
        """The higher, the sooner it is sent."""
        if self.closing:
            return 0
        return 2 if self.red else 1


class NoticeTable:
    def __init__(self, db: Database, target: str) -> None:
        self._db = db
        self._target = target

    def find(self, event_id: str) -> Notice | None:
        return next(iter(self._select("event = ?", event_id)), None)

    def due(self, now_s: float) -> list[Notice]:
        return self._select("due <= ? ORDER BY queued", now_s)

    def put(self, notice: Notice) -> None:
        # A reminder is stored as a body that the target has already been told.
        body = msgspec.json.encode(notice.told if notice.reminder else notice.event)
        told = msgspec.json.encode(notice.told)
        row = (self._target, notice.event.id, notice.queued_s, notice.due_s, body, told)
        self._db.write("INSERT OR REPLACE INTO notices VALUES (?, ?, ?, ?, ?, ?)", row)

    def take_all(self) -> list[Notice]:
        """Delete them, and return those that can still lead to a page."""
        notices = self._select("(due IS NOT NULL OR (id IS NOT NULL AND end IS NULL))")
        self._db.write("DELETE FROM notices WHERE target = ?", (self._target,))
        return notices

    def _select(self, where: str, *parameters: object) -> list[Notice]:
        sql = f"""SELECT ifnull(message, body), queued, due, told, body = told,
            id IS NULL OR end IS NOT NULL OR acknowledged IS NOT NULL,
            station IN (SELECT station FROM events WHERE end IS NULL AND peak = 'red')
            FROM notices LEFT JOIN events ON id = event WHERE target = ? AND {where}"""
        found = self._db.read(sql, (self._target, *parameters))
        return [
            Notice(_decode(event), queued_s, due_s, _decode(told), *map(bool, flags))
            for event, queued_s, due_s, told, *flags in found
        ]


def notified_targets(db: Database) -> set[str]:
    found = db.read("SELECT DISTINCT target FROM notices WHERE target != ?", (_NO_ONE,))
    return {target for (target,) in found}


def known_revision(db: Database, event_id: str) -> Event | None:
    """The revision that the event's next one is compared with for news, if not its newest."""
    found = db.read("SELECT told FROM notices WHERE target = ? AND event = ?", (_NO_ONE, event_id))
    return _decode(found[0][0]) if found else None


def set_known_revision(db: Database, event_id: str, known: Event | None) -> None:
    if known is None:
        db.write("DELETE FROM notices WHERE target = ? AND event = ?", (_NO_ONE, event_id))
    else:
        row = (_NO_ONE, event_id, msgspec.json.encode(known))
        db.write("INSERT OR REPLACE INTO notices VALUES (?, ?, 0, NULL, 'null', ?)", row)
