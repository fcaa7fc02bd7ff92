"""Keeping the store within its size, and within the disk."""

from __future__ import annotations

import shutil
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, Tuple

from aglnn_edge.host.logs import log
from aglnn_edge.store.schema import UNPLACED
from aglnn_edge.store.state_dir import DATABASE

RESERVE_BYTES = 12 << 20
RESERVES_PER_DISK = 8  # on a very small disk, the reserve is only an eighth of it
RESERVES_TO_SPARE = 3  # free, before one is taken: taking it must not fill the disk
MAX_FREED_STEPS = 2000  # at a time, so that the deletion itself fits in the log
MAX_EXPIRED_STEPS = 20_000  # in one round of pruning, so that scoring does not wait long for it
FREED_STEP_BYTES = 4096  # of the log, at most, for each step that is deleted

ALWAYS_SPARED_STEPS = 200  # with these, a restart still needs no warm-up
MAX_LOG_ROWS = 100_000  # in each table that only grows: years of a busy board's events
# The tables that only grow, each with the condition under which a row is finished with.
_LOGS = {
    "events": "end IS NOT NULL AND label IS NULL",
    "notices": "due IS NULL",
    "requests": "answer IS NOT NULL",
    "audit": "1",
}

_LABELLED = """(label IS NOT NULL OR EXISTS (
    SELECT 1 FROM events WHERE events.station = readings.station AND events.label IS NOT NULL
        AND readings.time BETWEEN events.start AND ifnull(events.end, readings.time)))"""

Execute = Callable[..., Any]
Place = Tuple[int, float]  # a step's epoch and time


class Quota:
    """Caps the database so that it is full before the disk is.

    Deleting rows takes space in the write-ahead log. So a reserve file is held too, and is given up
    when another program fills the disk.
    """

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self._reserve = folder / "reserve"
        self._max_bytes = max_bytes
        self._margin_bytes = min(
            RESERVE_BYTES, shutil.disk_usage(folder).total // RESERVES_PER_DISK
        )
        self.steps_at_a_time = min(MAX_FREED_STEPS, self._margin_bytes // FREED_STEP_BYTES)

    def apply(self, db: sqlite3.Connection) -> None:
        """Set the cap by the space that is free now, and take the reserve if there is room."""
        (page_bytes,) = db.execute("PRAGMA page_size").fetchone()
        free_bytes = shutil.disk_usage(self._folder).free
        room_bytes = (self._folder / DATABASE).stat().st_size + free_bytes - self._margin_bytes
        max_pages = max(1, min(room_bytes, self._max_bytes) // page_bytes)
        log_pages = max(1, self._margin_bytes // 3 // page_bytes)  # well within the margin
        db.execute(f"PRAGMA max_page_count = {max_pages}")
        db.execute(f"PRAGMA wal_autocheckpoint = {log_pages}")
        db.execute(f"PRAGMA journal_size_limit = {self._margin_bytes}")
        has_room_to_spare = free_bytes > RESERVES_TO_SPARE * self._margin_bytes
        if has_room_to_spare and not self._reserve.exists():
            with suppress(OSError):
                self._reserve.write_bytes(bytes(self._margin_bytes))

    def give_up_reserve(self) -> bool:
        """Delete the reserve if the disk is nearly full. Returns whether it did."""
        is_nearly_full = shutil.disk_usage(self._folder).free <= self._margin_bytes // 2
        if not is_nearly_full or not self._reserve.exists():
            return False
        self._reserve.unlink()
        return True


def free_oldest(execute: Execute, wanted: int) -> int:
    """Delete about `wanted` of the oldest steps, with their readings. Labelled readings go last."""
    return (
        _free_steps(execute, wanted, most_spared=sys.maxsize)
        or _free_misdated(execute, wanted)
        or _free_steps(execute, wanted, most_spared=ALWAYS_SPARED_STEPS)
        or _free_labelled(execute, wanted)
    )


def _free_steps(execute: Execute, wanted: int, most_spared: int) -> int:
    """Delete the oldest steps. Each station keeps those that a restart needs, to `most_spared`."""
    first_time = """SELECT time FROM steps WHERE steps.station = stations.station
        ORDER BY epoch, time LIMIT 1"""
    stations = list(execute(f"SELECT station, replay_steps FROM stations ORDER BY ({first_time})"))
    freed = 0
    for station, replay_steps in stations:
        if first_kept := _first_kept(execute, station, wanted, min(replay_steps, most_spared)):
            freed += _delete_before(execute, station, first_kept)
        if freed >= wanted:
            break
    return freed


def free_older(execute: Execute, keep_s: float) -> int:
    """Delete some of the history that is that much older than its station's newest step.

    The board's clock is not used, since a wrong date would delete everything.
    """
    freed = 0
    for station, replay_steps in list(execute("SELECT station, replay_steps FROM stations")):
        if freed >= MAX_EXPIRED_STEPS:
            break
        oldest = _step_at(execute, station, "ASC", 0)
        newest = _step_at(execute, station, "DESC", 0)
        if not oldest or not newest:
            continue
        oldest_epoch, oldest_s = oldest
        _, newest_s = newest
        expiry_s = newest_s - keep_s
        if oldest_s >= expiry_s:
            continue
        if first_kept := _first_kept(execute, station, MAX_FREED_STEPS, replay_steps):
            freed += _delete_before(execute, station, min(first_kept, (oldest_epoch, expiry_s)))
    return freed


def prune_logs(execute: Execute) -> None:
    """Delete the oldest finished rows of the small tables, which would otherwise grow for ever."""
    for table, finished in _LOGS.items():
        sql = f"SELECT (SELECT min(rowid) FROM {table}), (SELECT max(rowid) FROM {table})"
        ((first, last),) = execute(sql)
        if first is not None and last - first > MAX_LOG_ROWS:
            execute(f"DELETE FROM {table} WHERE rowid < ? AND {finished}", (last - MAX_LOG_ROWS,))


def _free_misdated(execute: Execute, wanted: int) -> int:
    """Delete misdated readings. They belong to no step, so nothing else would free them."""
    return _delete_readings(execute, "epoch = ? LIMIT ?", UNPLACED, wanted)


def _free_labelled(execute: Execute, wanted: int) -> int:
    """Delete readings from before their station's first step. Only labelled ones are left there."""
    first_step = """SELECT epoch, time FROM steps WHERE station = readings.station
        ORDER BY epoch, time LIMIT 1"""
    where = f"(epoch, time) < ({first_step}) ORDER BY time LIMIT ?"
    freed = _delete_readings(execute, where, wanted)
    if freed:
        warning = "freed %s labelled readings to make room; `history export` saves the rest"
        log.warning(warning, f"{freed:,}")
    return freed


def _delete_readings(execute: Execute, where: str, *parameters: object) -> int:
    found = list(execute(f"SELECT station, time, epoch FROM readings WHERE {where}", parameters))
    for key in found:
        execute("DELETE FROM readings WHERE station = ? AND time = ? AND epoch = ?", key)
    return len(found)


def _first_kept(execute: Execute, station: int, freed: int, spared: int) -> Place | None:
    """The first step that stays if `freed` are deleted and the newest `spared` are not.

    None if the station has no step to spare.
    """
    first_spared = _step_at(execute, station, "DESC", spared)
    if first_spared is None:
        return None
    after_freed = _step_at(execute, station, "ASC", freed)
    return min(first_spared, after_freed or first_spared)


def _step_at(execute: Execute, station: int, order: str, offset: int) -> Place | None:
    """The step that is `offset` from the station's oldest (ASC) or its newest (DESC)."""
    sql = f"""SELECT epoch, time FROM steps WHERE station = ?
        ORDER BY epoch {order}, time {order} LIMIT 1 OFFSET ?"""
    return next(iter(execute(sql, (station, offset))), None)


def _delete_before(execute: Execute, station: int, step: Place) -> int:
    """Delete the earlier steps, with their checkpoints and unlabelled readings. Counts steps."""
    older = "WHERE station = ? AND (epoch, time) < (?, ?)"
    place = (station, *step)
    sql = f"SELECT epoch, max(time), count(*) FROM steps {older} GROUP BY epoch"
    counts = list(execute(sql, place))
    for epoch, last_s, _ in counts:
        sql = f"""DELETE FROM readings
            WHERE station = ? AND time <= ? AND epoch IN (?, ?) AND NOT {_LABELLED}"""
        execute(sql, (station, last_s, epoch, UNPLACED))
    execute(f"DELETE FROM steps {older}", place)
    if counts:
        execute(f"DELETE FROM checkpoints {older}", place)
    return sum(count for _, _, count in counts)
