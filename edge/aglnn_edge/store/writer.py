"""What the service reads from its store and writes to it."""

from __future__ import annotations

import math
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from aglnn_edge.config.sections import StorageConfig
from aglnn_edge.detect import Results
from aglnn_edge.host.clock import Every
from aglnn_edge.messages import Event
from aglnn_edge.messages.status import StationStatus
from aglnn_edge.store.admin import AUDIT, SET_META, WITHDRAW
from aglnn_edge.store.codec import VERDICT_BYTES, Checkpoint, Layout, Row, pack
from aglnn_edge.store.database import Database
from aglnn_edge.store.reader import EVENTS, StoredEvent, stored_event
from aglnn_edge.store.retention import free_older, prune_logs
from aglnn_edge.store.schema import UNPLACED, key_of
from aglnn_edge.times import seconds_of

PRUNE_S = 60.0  # between rounds of deleting what is too old

_ROW = "time, vals, maintenance, borrowed"
_READINGS = f"""SELECT {_ROW} FROM readings
    WHERE station = ? AND time > ? AND time <= ? AND epoch = ? ORDER BY time LIMIT ?"""
_RECORDS = """SELECT epoch, time, record FROM steps
    WHERE station = ? AND (epoch, time) <= (?, ?) AND length(record)
    ORDER BY epoch DESC, time DESC LIMIT ?"""
_BY_STATION = ("stations", "settings", "checkpoints", "readings", "steps", "last_values", "events")


class SettingsChange(NamedTuple):
    epoch: int
    time_s: float  # the settings hold for the readings after this
    config: bytes


class _Step(NamedTuple):
    time_s: float
    score: float | None  # SQLite stores NaN as NULL
    layout: int
    data: bytes
    record: bytes


class _LastValue(NamedTuple):
    epoch: int
    time_s: float
    value: float
    flag: int


class Store(Database):
    def __init__(self, folder: Path, config: StorageConfig) -> None:
        super().__init__(folder, config.max_size_mb << 20)
        self.counters.update((self.meta("device") or {}).get("counters", {}))
        self._keep_s = config.keep
        self._pruning = Every(PRUNE_S)
        self._row_bytes: dict[str, int] = defaultdict(int)  # each station's largest row so far
        # By station and channel, until they are written.
        self._last_values: dict[int, dict[str, _LastValue]] = defaultdict(dict)

    def meta(self, key: str) -> Any:
        found = self.read("SELECT value FROM meta WHERE key = ?", (key,))
        return msgspec.json.decode(found[0][0]) if found else None

    def set_meta(self, key: str, value: object) -> None:
        self.write(SET_META, (key, msgspec.json.encode(value)))

    def audit(
        self,
        time_s: float,
        station: str | None,
        what: str,
        action: str = "",
        event: str | None = None,
        who: str = "",
        note: str = "",
    ) -> None:
        self.write(AUDIT, (time_s, station, what, action, event, who, note))

    def readings_at(self, station: int, time_s: float) -> dict[int, Row]:
        """What is stored for that time, by epoch."""
        sql = f"SELECT epoch, {_ROW} FROM readings WHERE station = ? AND time = ?"
        return {epoch: _row(*row) for epoch, *row in self.read(sql, (station, time_s))}

    def add_reading(self, station: int, epoch: int, row: Row, earlier: Row | None) -> None:
        """Merge the row into `earlier`, which is what that time and epoch already hold."""
        values = row.values
        if earlier:  # stored values keep their order, and never change
            values = {**earlier.values, **row.values, **earlier.values}
        packed = msgspec.msgpack.encode(values)
        borrowed = msgspec.msgpack.encode(row.borrowed) if row.borrowed else None
        sql = """INSERT INTO readings VALUES (?, ?, ?, ?, ?, NULL, ?)
            ON CONFLICT (station, time, epoch) DO UPDATE SET
            vals = excluded.vals, maintenance = max(maintenance, excluded.maintenance)"""
        self.write(sql, (station, row.time_s, epoch, packed, row.maintenance, borrowed))

    def take_out(self, station: int, epoch: int, row: Row, stored: Row) -> None:
        """Remove the row's values from an epoch. The rest of `stored` stays there."""
        rest = {name: value for name, value in stored.values.items() if name not in row.values}
        sql = "DELETE FROM readings WHERE station = ? AND time = ? AND epoch = ?"
        self.write(sql, (station, row.time_s, epoch))
        if rest:
            self.add_reading(station, epoch, msgspec.structs.replace(stored, values=rest), None)

    def unplace_from(self, station: int, epoch: int, since_s: float) -> int:
        """Move the epoch's readings from that time on outside all epochs. Returns their count."""
        where = "WHERE station = ? AND time >= ? AND epoch = ?"
        parameters = (station, since_s, epoch)
        ((count,),) = self.read(f"SELECT count(*) FROM readings {where}", parameters)
        self.write(f"UPDATE OR REPLACE readings SET epoch = {UNPLACED} {where}", parameters)
        return int(count)

    def readings_between(
        self, station: int, epoch: int, after_s: float, until_s: float, limit: int = sys.maxsize
    ) -> list[Row]:
        """The period's first `limit` readings. In memory, it adds those that the disk yields."""
        parameters = (station, after_s, until_s, epoch, limit)
        rows = self.read(_READINGS, parameters)
        if self.failure:
            by_time = {row[0]: row for row in self.read_left_behind(_READINGS, parameters) + rows}
            rows = sorted(by_time.values())[:limit]
        return [_row(*row) for row in rows]

    def outer_readings(self, station: int, epoch: int) -> list[Row]:
        """The epoch's first and last readings."""
        sql = f"SELECT {_ROW} FROM readings WHERE station = ? AND epoch = ? ORDER BY time"
        first = self.read(f"{sql} ASC LIMIT 1", (station, epoch))
        last = self.read(f"{sql} DESC LIMIT 1", (station, epoch))
        return [_row(*row) for row in first + last]

    def add_steps(self, station: int, epoch: int, results: Results) -> None:
        self._write_steps(station, epoch, self._steps(results))
        self._note_last_values(station, epoch, results)

    def replace_steps(
        self, station: int, epoch: int, after_s: float, until_s: float, results: Results
    ) -> None:
        """Replace the steps of a period that was scored again. A published verdict stays."""
        sql = """SELECT time, score, layout, data, record FROM steps
            WHERE station = ? AND epoch = ? AND time > ? AND time <= ?"""
        old = {row[0]: _Step(*row) for row in self.read(sql, (station, epoch, after_s, until_s))}
        changed = []
        for step in self._steps(results):
            before = old.pop(step.time_s, None)
            if before and before.score is not None:
                data = before.data[:VERDICT_BYTES] + step.data[VERDICT_BYTES:]
                step = step._replace(score=before.score, data=data)
            if step != before:
                changed.append(step)
        gone = [(station, epoch, time_s) for time_s in old]
        self.write_many("DELETE FROM steps WHERE station = ? AND epoch = ? AND time = ?", gone)
        self._write_steps(station, epoch, changed)
        self._note_last_values(station, epoch, results)

    def forget_scoring_after(self, station: int, epoch: int, time_s: float) -> None:
        """Delete the epoch's later steps, with all that was noted of them."""
        self._last_values.pop(station, None)
        for table in ("steps", "last_values", "settings"):
            sql = f"DELETE FROM {table} WHERE station = ? AND epoch = ? AND time > ?"
            self.write(sql, (station, epoch, time_s))

    def step_before(self, station: int, epoch: int, time_s: float, count: int) -> float:
        """The time of the step with `count` more between it and that time, or minus infinity."""
        sql = """SELECT time FROM steps WHERE station = ? AND epoch = ? AND time < ?
            ORDER BY time DESC LIMIT 1 OFFSET ?"""
        found = self.read(sql, (station, epoch, time_s, count))
        return found[0][0] if found else -math.inf

    def _steps(self, results: Results) -> list[_Step]:
        """The results as rows of `steps`. This also stores the layout that they refer to."""
        names = msgspec.json.encode(Layout(results.channels))
        layout = key_of(names)
        self.write("INSERT OR IGNORE INTO layouts VALUES (?, ?)", (layout, names))
        times_s = results.times_s.tolist()
        steps = zip(times_s, results.score.tolist(), pack(results), results.records())
        return [
            _Step(time_s, score, layout, data.tobytes(), record)
            for time_s, score, data, record in steps
        ]

    def _write_steps(self, station: int, epoch: int, steps: list[_Step]) -> None:
        rows = [(station, epoch, *step) for step in steps]
        self.write_many("INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def _note_last_values(self, station: int, epoch: int, results: Results) -> None:
        """Remember each channel's last value, and write those that the newest step lacks.

        The others are written only with a checkpoint, since a replay would find them again.
        """
        if not len(results):
            return
        pending = self._last_values[station]
        times_s = results.times_s.tolist()
        columns = zip(results.channels, results.values.T.tolist(), results.flags.T.tolist())
        for name, values, flags in columns:
            for time_s, value, flag in zip(reversed(times_s), reversed(values), reversed(flags)):
                if not math.isnan(value):
                    pending[name] = _LastValue(epoch, time_s, value, flag)
                    break
        lacking = [name for name, last in pending.items() if last.time_s != times_s[-1]]
        self._write_last_values(station, lacking)

    def _write_last_values(self, station: int, channels: list[str]) -> None:
        sql = """INSERT INTO last_values VALUES (?, ?, ?, ?, ?, ?)
            ON CONFLICT (station, channel) DO UPDATE SET epoch = excluded.epoch,
            time = excluded.time, value = excluded.value, flag = excluded.flag
            WHERE (excluded.epoch, excluded.time) > (epoch, time)"""
        pending = self._last_values[station]
        self.write_many(sql, [(station, name, *pending.pop(name)) for name in channels])

    def records(
        self, station: int, limit: int, until: tuple[float, float] = (math.inf, 0)
    ) -> list[bytes]:
        """The newest of the detector's records up to an epoch and time, oldest first."""
        parameters = (station, *until, limit)
        rows = self.read(_RECORDS, parameters)
        older = self.read_left_behind(_RECORDS, parameters) if len(rows) < limit else []
        if older:
            by_place = {row[:2]: row for row in older + rows}
            rows = sorted(by_place.values(), reverse=True)[:limit]
        return [record for _, _, record in reversed(rows)]

    def add_checkpoint(self, station: int, point: Checkpoint) -> None:
        row = (station, *msgspec.structs.astuple(point))
        self.write("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?)", row)
        self._write_last_values(station, list(self._last_values[station]))

    def checkpoint_before(self, station: int, epoch: int, time_s: float) -> Checkpoint | None:
        sql = """SELECT epoch, time, replay_steps, state FROM checkpoints
            WHERE station = ? AND epoch = ? AND time < ? ORDER BY time DESC LIMIT 1"""
        found = self.read(sql, (station, epoch, time_s))
        return Checkpoint(*found[0]) if found else None

    def oldest_checkpoint_s(self, station: int, epoch: int) -> float:
        sql = "SELECT min(time) FROM checkpoints WHERE station = ? AND epoch = ?"
        ((time_s,),) = self.read(sql, (station, epoch))
        return math.inf if time_s is None else time_s

    def drop_checkpoints(self, station: int, side: Literal["<", ">"], point: Checkpoint) -> None:
        """Delete the checkpoints before `point`, or those after it."""
        sql = f"DELETE FROM checkpoints WHERE station = ? AND (epoch, time) {side} (?, ?)"
        self.write(sql, (station, *point.place))

    def settings(self, station: int) -> list[SettingsChange]:
        """Oldest first."""
        sql = "SELECT epoch, time, config FROM settings WHERE station = ? ORDER BY epoch, time"
        return [SettingsChange(*row) for row in self.read(sql, (station,))]

    def add_settings(self, station: int, epoch: int, time_s: float, config: bytes) -> None:
        row = (station, epoch, time_s, config)
        self.write("INSERT OR REPLACE INTO settings VALUES (?, ?, ?, ?)", row)

    def forget_settings(self, station: int) -> None:
        self.write("DELETE FROM settings WHERE station = ?", (station,))

    def add_event(self, event: Event, message: bytes) -> None:
        """Store a revision, whose JSON is `message`. What people have said of the event stays."""
        sql = """INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, NULL, NULL, ?, ?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET
            start = excluded.start, end = excluded.end, message = excluded.message,
            kind = excluded.kind, minor = excluded.minor, epoch = excluded.epoch,
            peak = CASE peak WHEN 'red' THEN peak ELSE excluded.peak END,
            listed = CASE listed WHEN start THEN excluded.start ELSE listed END"""
        station = key_of(event.station)
        start_s = seconds_of(event.start)
        end_s = seconds_of(event.end or event.timestamp) if event.phase == "end" else None
        epoch = self._epoch(station)
        listed_s = time.time() if epoch else start_s
        row = (
            event.id,
            station,
            start_s,
            end_s,
            message,
            event.level,
            event.kind,
            event.minor,
            listed_s,
            epoch,
        )
        self.write(sql, row)

    def forget_event(self, event_id: str) -> None:
        self.write("DELETE FROM events WHERE id = ?", (event_id,))

    def events_between(self, station: int, since_s: float, until_s: float) -> list[StoredEvent]:
        """The events that overlap that period of the station's present epoch, newest first."""
        sql = f"""{EVENTS}
            WHERE station = ? AND (end IS NULL OR (end >= ? AND epoch = ?)) AND start <= ?
            ORDER BY start DESC"""
        found = self.read(sql, (station, since_s, self._epoch(station), until_s))
        return [stored_event(*row) for row in found]

    def _epoch(self, station: int) -> int:
        """The station's present epoch. Its checkpoints show a new one before its own row does."""
        ((epoch,),) = self.read("SELECT max(epoch) FROM checkpoints WHERE station = ?", (station,))
        return epoch or 0

    def open_event_ids(self, station: int) -> list[str]:
        sql = """SELECT id FROM events INDEXED BY events_open
            WHERE station = ? AND end IS NULL ORDER BY rowid"""
        return [event_id for (event_id,) in self.read(sql, (station,))]

    def last_visit_s(self, station: str) -> float | None:
        """When it was last in maintenance, by command or by mark. If never, its first reading."""
        sql = """SELECT
            (SELECT max(time) FROM audit
                WHERE station = ?1 AND action IN ('maintenance', 'maintenance_end')),
            (SELECT max(time) FROM readings WHERE station = ?2 AND maintenance AND epoch >= 0),
            (SELECT min(time) FROM readings WHERE station = ?2 AND epoch >= 0)"""
        ((announced_s, marked_s, first_s),) = self.read(sql, (station, key_of(station)))
        return max(filter(None, (announced_s, marked_s)), default=first_s)

    def changes(self) -> int:
        """A number that goes up with each entry in the audit trail."""
        return self.read("SELECT max(rowid) FROM audit")[0][0] or 0

    def installs(self) -> list[tuple[int, str | None, str]]:
        """The number, station and model of each install that stands, newest first."""
        sql = "SELECT id, station, model FROM installs WHERE withdrawn IS NULL ORDER BY id DESC"
        return self.read(sql)

    def withdraw(self, install: int, why: str) -> None:
        self.write(WITHDRAW, (why, install))

    def requests(self) -> list[tuple[int, str, bytes, float]]:
        """The number, station, body and time of each request that waits."""
        sql = "SELECT id, station, body, time FROM requests WHERE answer IS NULL ORDER BY id"
        return self.read(sql)

    def answer(self, request: int, failure: str) -> None:
        self.write("UPDATE requests SET answer = ? WHERE id = ?", (failure, request))

    def stations(self) -> list[tuple[str, bytes]]:
        return self.read("SELECT name, state FROM stations")

    def save_station(
        self, status: StationStatus, epoch: int, replay_steps: int, state: bytes
    ) -> None:
        """Write the station's row, with its JSON padded to the largest size so far.

        SQLite overwrites a row in place if its size is the same, which spares the card.
        """
        text = msgspec.json.encode(status)
        size = max(self._row_bytes[status.station], len(text) + len(state))
        self._row_bytes[status.station] = size
        text = text.ljust(size - len(state))
        sql = """INSERT INTO stations VALUES (?, ?, ?, ?, ?, ?)
            ON CONFLICT (station) DO UPDATE SET
            epoch = excluded.epoch, replay_steps = excluded.replay_steps,
            status = excluded.status, state = excluded.state"""
        self.write(sql, (key_of(status.station), status.station, epoch, replay_steps, text, state))

    def disown(self, station: int, why: str) -> None:
        """Have the stored status of a station that is no longer served say that it is unwatched."""
        ((saved,),) = self.read("SELECT status FROM stations WHERE station = ?", (station,))
        status = msgspec.json.decode(saved, type=StationStatus).unwatched(why)
        text = msgspec.json.encode(status)
        self.write("UPDATE stations SET status = ? WHERE station = ?", (text, station))

    def forget(self, station: int) -> None:
        """Delete the station and all its history."""
        # What the targets were told goes too, or a second drill would ring no one.
        told = "CAST(told AS TEXT) != 'null' AND event IN (SELECT id FROM events WHERE station = ?)"
        self.write(f"DELETE FROM notices WHERE {told}", (station,))
        self._last_values.pop(station, None)
        for table in _BY_STATION:
            self.write(f"DELETE FROM {table} WHERE station = ?", (station,))

    def prune(self) -> None:
        """Delete what is too old to keep. Call between transactions."""
        self.check_disk()
        if self._pruning.due():
            prune_logs(self.execute)
            if self._keep_s:
                self.counters["freed"] += free_older(self.execute, self._keep_s)


def _row(time_s: float, values: bytes, maintenance: int, borrowed: bytes | None) -> Row:
    row = Row(time_s, msgspec.msgpack.decode(values), bool(maintenance))
    if borrowed:
        row.borrowed = msgspec.msgpack.decode(borrowed)
    return row
