"""The service's connection to its store. No failure of the disk reaches the code that uses it.

Writes gather in one transaction until `commit`, and are remembered until then. When one fails, the
cause is dealt with and they are all made again. If the store is full, old history is freed first.
Otherwise they go to a database in memory, which moves back to the disk once that works again.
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

MEMORY_BYTES = 32 << 20  # of history, while the disk cannot be written
EVENTS_IN_MEMORY = 1000  # the newest, so that one which is found again is not paged again
LOCK_WAIT_S = 3.0  # for a command's transaction; after that, scoring goes on in memory
MAX_QUICK_MOVES = 10  # then a card that damages each new file is left to the slower `check_disk`
ROWS_PER_CHECKPOINT = 1400  # if they come from one reading at a time, these fill most of the log
DAMAGE_SHOWN_S = HOUR_S

_FAILURES = (sqlite3.DatabaseError, OSError)
_OUR_MISTAKES = (sqlite3.IntegrityError, sqlite3.ProgrammingError)
_DAMAGE_WORDS = ("malformed", "not a database", "no such table")
_NEWEST_CHECKPOINTS = """SELECT station, epoch, max(time) AS time FROM checkpoints AS each
    WHERE epoch = (SELECT max(epoch) FROM checkpoints WHERE station = each.station)
    GROUP BY station"""
# The tables that scoring needs, each with the clause that picks its rows.
_NEEDED_IN_MEMORY = {
    "meta": "",
    "stations": "",
    "settings": "",
    "inbox": "",
    "outbox": "",
    "notices": "",
    "receipts": "",
    "installs": "",
    "events": f"WHERE end IS NULL OR rowid > (SELECT max(rowid) FROM events) - {EVENTS_IN_MEMORY}",
    "checkpoints": f"JOIN ({_NEWEST_CHECKPOINTS}) USING (station, epoch, time)",
    "readings": f"""JOIN ({_NEWEST_CHECKPOINTS}) AS newest USING (station, epoch)
        WHERE readings.time > newest.time""",
}


class Database:
    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder = folder
        self.counters: Counter[str] = Counter()
        self.failure = ""  # why it is in memory
        self.moves = 0  # between disk and memory; after each, the stations must be saved again
        self._quota = Quota(folder, max_bytes)
        self._journal: list[tuple[str, Sequence[Sequence[object]]]] = []  # the uncommitted writes
        self._logged_rows = 0
        self._damage = ""
        self._damage_until_s = 0.0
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
        problems = [self.failure] if self.failure else []
        if time.monotonic() < self._damage_until_s:
            problems.append(self._damage)
        return problems

    def read(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        while True:
            try:
                return self._db.execute(sql, parameters).fetchall()
            except sqlite3.DatabaseError as error:
                self._recover(error)

    def read_left_behind(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        """What can still be read from a file that could not be written, up to any damage."""
        rows: list[Any] = []
        if self._left_behind:
            with suppress(sqlite3.DatabaseError):
                rows.extend(self._left_behind.execute(sql, parameters))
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
        """Read or write, for code that is also given a plain connection's `execute`."""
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
        """Empty the write-ahead log if that is due, and say whether it was.

        Call between transactions. Otherwise SQLite does it within a commit that a score waits for.
        """
        if self._logged_rows < ROWS_PER_CHECKPOINT:
            return False
        self._logged_rows = 0
        with suppress(sqlite3.DatabaseError):  # the next write meets the failure, and handles it
            self._db.execute("PRAGMA wal_checkpoint")
        return True

    def check_disk(self) -> None:
        """Between transactions, now and then: follow the free space, or try the disk again."""
        if not self.failure:
            with suppress(*_FAILURES):  # the next write meets the failure, and handles it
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
        """Make room or move to memory, and then make the transaction's writes again."""
        while True:
            if isinstance(error, _OUR_MISTAKES) or self.failure:
                raise error
            with suppress(sqlite3.DatabaseError):
                self._db.rollback()
            if not self._make_room(self._db, error):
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

    def _make_room(self, db: sqlite3.Connection, error: Exception) -> bool:
        """Free some space, if the error is that the store is full. Returns whether any was."""
        if "is full" not in str(error):
            return False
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
            warning = "the disk of %s is full; the oldest history will make way for new readings"
            log.warning(warning, self.folder)
        self.counters["freed"] += freed
        return released or freed > 0

    def _move_to_memory(self, error: Exception) -> None:
        """Go on in memory, with what scoring needs from the file. Set a damaged file aside."""
        self._db = open_for_writing(None)
        self.moves += 1
        self.failure = f"the store cannot be written ({error}); readings are scored but not stored"
        path = self.folder / DATABASE
        damaged = any(words in str(error) for words in _DAMAGE_WORDS)
        with suppress(*_FAILURES):
            if damaged:
                path = _set_aside(path)
                self._damage = f"the store was damaged; it is set aside as {path.name}"
                self._damage_until_s = time.monotonic() + DAMAGE_SHOWN_S
            self._left_behind = connect_read_only(path)
        for table, clause in _NEEDED_IN_MEMORY.items():
            rows = self.read_left_behind(f"SELECT {table}.* FROM {table} {clause}")
            _insert(self._db, table, rows)
        log.error("%s", self.problems()[-1])
        write_trouble(self.folder, self.failure)
        if damaged and self.moves < MAX_QUICK_MOVES:
            self._move_to_disk()

    def _move_to_disk(self) -> None:
        """Go back to the disk with all that is in memory, if the disk now works."""
        try:
            disk = self._open_disk()
        except _FAILURES:
            return
        while True:
            try:
                self._copy_to(disk)
                break
            except sqlite3.DatabaseError as error:
                if not self._make_room(disk, error):
                    disk.close()
                    return
        self._db.close()
        self._db = disk
        self.failure = ""
        self.moves += 1
        write_trouble(self.folder, "")
        log.info("the store is being written again")

    def _copy_to(self, disk: sqlite3.Connection) -> None:
        with disk:
            disk.execute("BEGIN IMMEDIATE")
            for table in TABLES:
                _insert(disk, table, self._db.execute(f"SELECT * FROM {table}"))
            trouble = self.problems()[-1]
            disk.execute("INSERT INTO audit (time, what) VALUES (?, ?)", (time.time(), trouble))

    def _used_bytes(self) -> int:
        ((pages,),) = self.read("PRAGMA page_count")
        ((free_pages,),) = self.read("PRAGMA freelist_count")
        return int(pages - free_pages) * PAGE_BYTES


def _insert(db: sqlite3.Connection, table: str, rows: Iterable[Sequence[object]]) -> None:
    slots = ",".join("?" for _ in db.execute(f"PRAGMA table_info({table})"))
    db.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({slots})", rows)


def _set_aside(path: Path) -> Path:
    """Give a damaged database and its log the next free name, and return that."""
    names = (path.with_name(f"{path.stem}-damaged-{number}.db") for number in count(1))
    aside = next(name for name in names if not name.exists())
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside
