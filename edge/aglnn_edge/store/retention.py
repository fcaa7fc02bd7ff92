"""Keeping the store within its size, and within the disk."""

from __future__ import annotations

import shutil
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable

from aglnn_edge.host.logs import log
from aglnn_edge.store.schema import UNPLACED
from aglnn_edge.store.state_dir import DATABASE

RESERVE_BYTES = 12 << 20
MAX_FREED_STEPS = 2000  # at a time, so that the deletion itself fits in the log
MAX_EXPIRED_STEPS = 20_000  # in one round of pruning, so that scoring does not wait long for it
FREED_STEP_BYTES = 4096  # of the log, at most, for each step that is deleted

ALWAYS_SPARED_STEPS = 200  # with these, a restart still needs no warm-up
MAX_LOG_ROWS = 100_000
_LOGS = {
    "events": "end IS NOT NULL AND label IS NULL",
    "notices": "due IS NULL",
    "requests": "answer IS NOT NULL",
    "audit": "1",
}

_LABELLED = """(label IS NOT NULL OR EXISTS (SELECT 1 FROM events WHERE events.station = readings.station
    AND events.label IS NOT NULL AND readings.time BETWEEN events.start AND ifnull(events.end, readings.time)))"""

Execute = Callable[..., Any]


class Quota:
    """Caps the database so that it is full before the disk is.

    Deleting rows takes space in the write-ahead log, so a reserve file is held too, and is given up when another
    program fills the disk.
    """

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self._reserve = folder / "reserve"
        self._max_bytes = max_bytes
        self._margin_bytes = min(RESERVE_BYTES, shutil.disk_usage(folder).total // 8)
        self.steps_at_a_time = min(MAX_FREED_STEPS, self._margin_bytes // FREED_STEP_BYTES)

    def apply(self, db: sqlite3.Connection) -> None:
        (page_bytes,) = db.execute("PRAGMA page_size").fetchone()
        free_bytes = shutil.disk_usage(self._folder).free
        room_bytes = (self._folder / DATABASE).stat().st_size + free_bytes - self._margin_bytes
        db.execute(
            f"PRAGMA max_page_count = {max(1, min(room_bytes, self._max_bytes) // page_bytes)}"
        )
        db.execute(f"PRAGMA wal_autocheckpoint = {max(1, self._margin_bytes // 3 // page_bytes)}")
        db.execute(f"PRAGMA journal_size_limit = {self._margin_bytes}")
        if free_bytes > 3 * self._margin_bytes and not self._reserve.exists():
            with suppress(OSError):
                self._reserve.write_bytes(bytes(self._margin_bytes))

    def give_up_reserve(self) -> bool:
        if (
            shutil.disk_usage(self._folder).free > self._margin_bytes // 2
            or not self._reserve.exists()
        ):
            return False
        self._reserve.unlink()
        return True


def free_oldest(execute: Execute, wanted: int) -> int:
    """Delete about `wanted` of the oldest steps, and their readings. Labelled readings go last of all."""
    return (
        _free_steps(execute, wanted, sys.maxsize)
        or _free_misdated(execute, wanted)
        or _free_steps(execute, wanted, ALWAYS_SPARED_STEPS)
        or _free_labelled(execute, wanted)
    )


def _free_steps(execute: Execute, wanted: int, most_spared: int) -> int:
    first_time = (
        "SELECT time FROM steps WHERE steps.station = stations.station ORDER BY epoch, time LIMIT 1"
    )
    freed = 0
    for station, replay_steps in list(
        execute(f"SELECT station, replay_steps FROM stations ORDER BY ({first_time})")
    ):
        if spared := _step_at(execute, station, "DESC", min(replay_steps, most_spared)):
            freed += _delete_before(
                execute, station, min(spared, _step_at(execute, station, "ASC", wanted) or spared)
            )
        if freed >= wanted:
            break
    return freed


def free_older(execute: Execute, keep_s: float) -> int:
    """Delete some of the history that is that much older than its station's newest step. No board's clock is used."""
    freed = 0
    for station, replay_steps in list(execute("SELECT station, replay_steps FROM stations")):
        oldest = _step_at(execute, station, "ASC", 0)
        newest = _step_at(execute, station, "DESC", 0)
        if (
            not oldest
            or not newest
            or oldest[1] >= newest[1] - keep_s
            or freed >= MAX_EXPIRED_STEPS
        ):
            continue
        if spared := _step_at(execute, station, "DESC", replay_steps):
            most = _step_at(execute, station, "ASC", MAX_FREED_STEPS) or spared
            freed += _delete_before(
                execute, station, min(spared, most, (oldest[0], newest[1] - keep_s))
            )
    return freed


def prune_logs(execute: Execute) -> None:
    """Delete the oldest finished rows of the small tables, which would otherwise grow for ever."""
    for table, finished in _LOGS.items():
        ((first, last),) = execute(
            f"SELECT (SELECT min(rowid) FROM {table}), (SELECT max(rowid) FROM {table})"
        )
        if first is not None and last - first > MAX_LOG_ROWS:
            execute(f"DELETE FROM {table} WHERE rowid < ? AND {finished}", (last - MAX_LOG_ROWS,))


def _free_misdated(execute: Execute, wanted: int) -> int:
    """Delete misdated readings. They belong to no step, so nothing else would free them."""
    return _delete_readings(execute, "epoch = ? LIMIT ?", UNPLACED, wanted)


def _free_labelled(execute: Execute, wanted: int) -> int:
    """Delete readings from before their station's first step. By now only labelled ones are left there."""
    first_step = "SELECT epoch, time FROM steps WHERE station = readings.station ORDER BY epoch, time LIMIT 1"
    freed = _delete_readings(
        execute, f"(epoch, time) < ({first_step}) ORDER BY time LIMIT ?", wanted
    )
    if freed:
        log.warning(
            "freed %s labelled readings to make room; `history export` saves the rest", f"{freed:,}"
        )
    return freed


def _delete_readings(execute: Execute, where: str, *parameters: object) -> int:
    found = list(execute(f"SELECT station, time, epoch FROM readings WHERE {where}", parameters))
    for key in found:
        execute("DELETE FROM readings WHERE station = ? AND time = ? AND epoch = ?", key)
    return len(found)


def _step_at(execute: Execute, station: int, order: str, offset: int) -> tuple[int, float] | None:
    sql = f"SELECT epoch, time FROM steps WHERE station = ? ORDER BY epoch {order}, time {order} LIMIT 1 OFFSET ?"
    return next(iter(execute(sql, (station, offset))), None)


def _delete_before(execute: Execute, station: int, step: tuple[int, float]) -> int:
    older = "FROM steps WHERE station = ? AND (epoch, time) < (?, ?)"
    counts = list(
        execute(f"SELECT epoch, max(time), count(*) {older} GROUP BY epoch", (station, *step))
    )
    for epoch, last_s, _ in counts:
        sql = f"DELETE FROM readings WHERE station = ? AND time <= ? AND epoch IN (?, ?) AND NOT {_LABELLED}"
        execute(sql, (station, last_s, epoch, UNPLACED))
    execute(f"DELETE {older}", (station, *step))
    if counts:
        execute(
            "DELETE FROM checkpoints WHERE station = ? AND (epoch, time) < (?, ?)", (station, *step)
        )
    return sum(count for _, _, count in counts)
