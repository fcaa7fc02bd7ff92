"""The service's connection to its store. No failure of the disk reaches the code that uses it.

Writes gather in one transaction until `commit`, and are remembered until then. When one fails, the cause is dealt with
and they are made again: after freeing old history if the store is full, and otherwise in a database in memory, which
goes back to the disk once that works again.
"""

from __future__ import annotations

import sqlite3
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, Iterable, Sequence

from aglnn_edge.host.logs import log
from aglnn_edge.store.connection import connect_read_only, open_for_writing
from aglnn_edge.store.retention import MAX_FREED_STEPS, Quota, free_oldest
from aglnn_edge.store.schema import PAGE_BYTES, TABLES
from aglnn_edge.store.state_dir import DATABASE, write_trouble
from aglnn_edge.times import HOUR_S

MEMORY_BYTES = 32 << 20
EVENTS_IN_MEMORY = 1000  # the newest, so that one which is found again is not paged again
LOCK_WAIT_S = 3.0
MAX_QUICK_MOVES = (
    10  # a card that damages every new file is then left to the slower pace of `check_disk`
)
ROWS_PER_CHECKPOINT = 1400  # if they come from one reading at a time, these fill most of the log

_FAILURES = (sqlite3.DatabaseError, OSError)
_OUR_MISTAKES = (sqlite3.IntegrityError, sqlite3.ProgrammingError)
_DAMAGE_WORDS = ("malformed", "not a database", "no such table")
_NEWEST_CHECKPOINTS = """SELECT station, epoch, max(time) AS time FROM checkpoints AS each
    WHERE epoch = (SELECT max(epoch) FROM checkpoints WHERE station = each.station) GROUP BY station"""
_NEEDED_IN_MEMORY = {
    **dict.fromkeys(
        ("meta", "stations", "settings", "inbox", "outbox", "notices", "receipts", "installs"), ""
    ),
    "events": f"WHERE end IS NULL OR rowid > (SELECT max(rowid) FROM events) - {EVENTS_IN_MEMORY}",
    "checkpoints": f"JOIN ({_NEWEST_CHECKPOINTS}) USING (station, epoch, time)",
    "readings": f"JOIN ({_NEWEST_CHECKPOINTS}) AS newest USING (station, epoch) WHERE readings.time > newest.time",
}


class Database:
    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder = folder
        self.counters: Counter[str] = Counter()
        self.failure = ""  # why it is in memory
        self.moves = (
            0  # between disk and memory; what the other place lacked must then be written again
        )
        self._quota = Quota(folder, max_bytes)
        self._journal: list[tuple[str, Sequence[Sequence[object]]]] = []
        self._logged_rows = 0
        self._damage = ("", 0.0)
        self._left_behind: sqlite3.Connection | None = None
        self._db: sqlite3.Connection
        try:
            self._db = self._open_disk()
            write_trouble(folder, "")
        except _FAILURES as error:
            self._move_to_memory(error)

    @property
    def changed(self) -> bool:
        return bool(self._journal)

    def problems(self) -> list[str]:
        damage, until_s = self._damage
        return [
            problem
            for problem in (self.failure, damage if time.monotonic() < until_s else "")
            if problem
        ]

    def read(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        while True:
            try:
                return self._db.execute(sql, parameters).fetchall()
            except sqlite3.DatabaseError as error:
                self._recover(error)

    def read_left_behind(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        """What can still be read from a file that could not be written."""
        rows: list[Any] = []
        with suppress(sqlite3.DatabaseError):
            rows.extend(self._left_behind.execute(sql, parameters) if self._left_behind else ())
        return rows

    def write(self, sql: str, parameters: Sequence[object] = ()) -> None:
        self.write_many(sql, (parameters,))

    def write_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        if not rows:
            return
        self._journal.append((sql, rows))
        try:
            if not self._db.in_transaction:
                self._db.execute("BEGIN IMMEDIATE")
            self._db.executemany(sql, rows)
        except sqlite3.DatabaseError as error:
            self._recover(error)

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        if sql.startswith("SELECT"):
            return self.read(sql, parameters)
        self.write(sql, parameters)
        return []

    def commit(self) -> None:
        while self._journal:
            try:
                self._db.execute("COMMIT")
                self._logged_rows += sum(len(rows) for _, rows in self._journal)
                self._journal.clear()
            except sqlite3.DatabaseError as error:
                self._recover(error)

    def checkpoint(self) -> bool:
        """Between transactions: empty the log if it is due, or SQLite would within a commit that a score waits for."""
        if self._logged_rows < ROWS_PER_CHECKPOINT:
            return False
        self._logged_rows = 0
        with suppress(
            sqlite3.DatabaseError
        ):  # the next write will meet the same failure, and deal with it
            self._db.execute("PRAGMA wal_checkpoint")
        return True

    def check_disk(self) -> None:
        """Between transactions, now and then: follow the free space, or try the disk again."""
        if not self.failure:
            with suppress(
                *_FAILURES
            ):  # the next write will meet the same failure, and deal with it
                self._quota.apply(self._db)
            return
        self._move_to_disk()
        while self.failure and self._used_bytes() > MEMORY_BYTES:
            if not free_oldest(self._db.execute, MAX_FREED_STEPS):
                break

    def close(self) -> None:
        self.commit()
        if self.failure:
            self._move_to_disk()
        self._db.close()

    def _open_disk(self) -> sqlite3.Connection:
        db = open_for_writing(self.folder, wait_s=LOCK_WAIT_S, held=True)
        self._quota.apply(db)
        return db

    def _recover(self, error: Exception) -> None:
        while True:
            if isinstance(error, _OUR_MISTAKES) or self.failure:
                raise error
            with suppress(sqlite3.DatabaseError):
                self._db.rollback()
            if not ("is full" in str(error) and self._make_room(self._db)):
                self._db.close()
                self._move_to_memory(error)
            try:
                if self._journal:
                    self._db.execute("BEGIN IMMEDIATE")
                for sql, rows in self._journal:
                    self._db.executemany(sql, rows)
                return
            except sqlite3.DatabaseError as again:
                error = again

    def _make_room(self, db: sqlite3.Connection) -> bool:
        try:
            released = self._quota.give_up_reserve()
            self._quota.apply(db)
            db.execute("PRAGMA wal_checkpoint")
            with db:
                db.execute("BEGIN IMMEDIATE")
                freed = free_oldest(db.execute, self._quota.steps_at_a_time)
        except _FAILURES:
            return False
        if released:
            log.warning(
                "the disk of %s is full; the oldest history will make way for new readings",
                self.folder,
            )
        self.counters["freed"] += freed
        return released or freed > 0

    def _move_to_memory(self, error: Exception) -> None:
        self._db = open_for_writing(None)
        self.moves += 1
        self.failure = f"the store cannot be written ({error}); readings are scored but not stored"
        path = self.folder / DATABASE
        damaged = any(words in str(error) for words in _DAMAGE_WORDS)
        with suppress(*_FAILURES):
            if damaged:
                path = _set_aside(path)
                self._damage = (
                    f"the store was damaged; it is set aside as {path.name}",
                    time.monotonic() + HOUR_S,
                )
            self._left_behind = connect_read_only(path)
        for table, which in _NEEDED_IN_MEMORY.items():
            _insert(
                self._db, table, self.read_left_behind(f"SELECT {table}.* FROM {table} {which}")
            )
        log.error("%s", self.problems()[-1])
        write_trouble(self.folder, self.failure)
        if damaged and self.moves < MAX_QUICK_MOVES:
            self._move_to_disk()

    def _move_to_disk(self) -> None:
        try:
            disk = self._open_disk()
        except _FAILURES:
            return
        while True:
            try:
                with disk:
                    disk.execute("BEGIN IMMEDIATE")
                    for table in TABLES:
                        _insert(disk, table, self._db.execute(f"SELECT * FROM {table}"))
                    disk.execute(
                        "INSERT INTO audit (time, what) VALUES (?, ?)",
                        (time.time(), self.problems()[-1]),
                    )
                break
            except sqlite3.DatabaseError as error:
                if not ("is full" in str(error) and self._make_room(disk)):
                    disk.close()
                    return
        self._db.close()
        self._db = disk
        self.failure = ""
        self.moves += 1
        write_trouble(self.folder, "")
        log.info("the store is being written again")

    def _used_bytes(self) -> int:
        return (
            int(self.read("PRAGMA page_count")[0][0] - self.read("PRAGMA freelist_count")[0][0])
            * PAGE_BYTES
        )


def _insert(db: sqlite3.Connection, table: str, rows: Iterable[Sequence[object]]) -> None:
    slots = ",".join("?" for _ in db.execute(f"PRAGMA table_info({table})"))
    db.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({slots})", rows)


def _set_aside(path: Path) -> Path:
    aside = next(
        name
        for n in count(1)
        if not (name := path.with_name(f"{path.stem}-damaged-{n}.db")).exists()
    )
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside
