"""Reads the store from outside the service: for the command line, the dashboard and `doctor`."""

from __future__ import annotations

import math
import time
from itertools import chain, starmap
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterable, Iterator, NamedTuple, Sequence

import msgspec

from aglnn_edge.errors import InputError
from aglnn_edge.messages import Event
from aglnn_edge.messages.status import DeviceStatus, StationStatus
from aglnn_edge.store.connection import open_for_reading, plain_errors
from aglnn_edge.store.schema import key_of
from aglnn_edge.store.state_dir import FROZEN_S, is_frozen, is_held, read_trouble
from aglnn_edge.times import format_duration

if TYPE_CHECKING:
    from aglnn_edge.config import SiteConfig
    from aglnn_edge.store.codec import StoredSteps

FORCED_COMMIT_S = 60.0  # a working service commits at least this often
MISSED_COMMITS = 3  # after this many, the store is no longer being kept up
NOT_RUNNING = "the service is not running"
NO_BROKER = "the service has no contact with its broker, so no reading can arrive"
_ROUNDING_S = 0.001  # an event gives its times to the millisecond
_INSTANT_S = 1e-4  # added to the end of a period, so that a step at that very time is in it
_PAGE_ROWS = 5000  # a long read would keep the write-ahead log from being reused
EVENTS = "SELECT message, start, end, peak, acknowledged, label FROM events"
_STEPS = "FROM steps WHERE station = ? AND epoch = ? AND time >= ? AND time < ?"


class StoredEvent(NamedTuple):
    event: Event  # its newest revision
    start_s: float
    end_s: float | None  # None while it is open
    peak: str  # the highest level that it reached
    acknowledged_s: float | None
    label: str | None  # "real" or "false"


class EventFilter(NamedTuple):
    station: str | None = None
    kind: str | None = None
    level: str | None = None  # the highest that it reached
    since_s: float = -math.inf  # an event counts if it overlaps the period
    until_s: float = math.inf
    open_only: bool = False
    unacknowledged: bool = False
    minor: bool = True  # whether minor events count too

    def where(self) -> tuple[str, list[object]]:
        """The filter as an SQL condition, and its parameters."""
        clauses = ["start <= ? AND (end IS NULL OR end >= ?)"]
        parameters: list[object] = [self.until_s, self.since_s]
        station = None if self.station is None else key_of(self.station)
        for column, value in (("station", station), ("kind", self.kind), ("peak", self.level)):
            if value is not None:
                clauses.append(f"{column} = ?")
                parameters.append(value)
        if self.open_only:
            clauses.append("end IS NULL")
        if self.unacknowledged:
            clauses.append("acknowledged IS NULL")
        if not self.minor:
            clauses.append("NOT minor")
        return " AND ".join(clauses), parameters


class LastValue(NamedTuple):
    time_s: float
    value: float
    flag: int


class StoredReading(NamedTuple):
    time_s: float
    values: dict[str, float]
    maintenance: bool
    label: int | None  # from an imported file


class AuditEntry(NamedTuple):
    """Something that a person did, or a change to what the service runs."""

    time_s: float
    station: str | None  # None for the whole service
    what: str
    action: str  # a word for programs, such as acknowledge; empty for a change to the service
    event: str | None
    who: str
    note: str


class Queries:
    """A read-only view that never delays the service. It is cheap to open, and has one thread."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with plain_errors(folder):
            self._db = open_for_reading(folder)

    def __enter__(self) -> Queries:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        with plain_errors(self.folder):
            return self._db.execute(sql, parameters).fetchall()

    def meta(self, key: str, kind: Any = Any) -> Any:
        found = self.rows("SELECT value FROM meta WHERE key = ?", key)
        return msgspec.json.decode(found[0][0], type=kind) if found else None

    def running(self) -> bool:
        return is_held(self.folder)

    def device(self) -> DeviceStatus:
        """The service's own status, corrected if it has stopped or can no longer write it."""
        status = self.meta("device", DeviceStatus) or DeviceStatus("", online=False)
        if not self.running():
            return status.stopped(NOT_RUNNING)
        if outdated := self._why_outdated():
            return msgspec.structs.replace(status, state="degraded", problems=[outdated])
        return status

    def stations(self) -> list[StationStatus]:
        """Worst first. All are stale while the store is not kept up, or the broker is away."""
        return sorted(self._statuses("1"), key=lambda status: (status.urgency, status.station))

    def station(self, name: str) -> StationStatus:
        found = self._statuses("station = ?", key_of(name))
        if not found:
            raise InputError(f"there is no station {name!r}; `aglnn-edge status` lists them")
        return found[0]

    def events(
        self, station: str | None = None, *, limit: int = -1, offset: int = 0, **more: Any
    ) -> list[StoredEvent]:
        """Newest first. `more` takes the other fields of `EventFilter`."""
        where, values = EventFilter(station, **more).where()
        sql = f"{EVENTS} WHERE {where} ORDER BY listed DESC, start DESC LIMIT ? OFFSET ?"
        return [stored_event(*row) for row in self.rows(sql, *values, limit, offset)]

    def each_event(self, chosen: EventFilter) -> Iterator[StoredEvent]:
        """Oldest first, and one at a time, since 100,000 at once would take 400 MB."""
        where, values = chosen.where()
        with plain_errors(self.folder):
            rows = self._db.execute(f"{EVENTS} WHERE {where} ORDER BY listed", values)
            yield from starmap(stored_event, rows)

    def event_count(self, chosen: EventFilter) -> int:
        where, values = chosen.where()
        return int(self.rows(f"SELECT count(*) FROM events WHERE {where}", *values)[0][0])

    def event(self, event_id: str) -> StoredEvent:
        found = self.rows(f"{EVENTS} WHERE id = ?", event_id)
        if not found:
            raise InputError(f"there is no event {event_id!r}; `aglnn-edge events` lists them")
        return stored_event(*found[0])

    def epochs(self, station: str) -> dict[int, tuple[float, float]]:
        """The times of the first and last step of each epoch that has any, oldest epoch first."""
        ends = {epoch: self._ends(station, epoch) for epoch in self._epochs(station)}
        return {epoch: pair for epoch, pair in ends.items() if pair[0] is not None}

    def span(self, station: str) -> tuple[float, float] | None:
        """The times of the earliest step and of the one scored last."""
        ends = list(self.epochs(station).values())
        return (min(first for first, _ in ends), ends[-1][1]) if ends else None

    def steps(
        self,
        station: str,
        since_s: float = -math.inf,
        until_s: float = math.inf,
        *,
        max_steps: int | None = None,
        epochs: Iterable[int] | None = None,
        keep_s: Sequence[float] = (),
    ) -> StoredSteps:
        """The steps of a period, with both its ends.

        Past `max_steps`, the period is cut into parts and each gives its step with the top score.
        The first of the steps at the times in `keep_s` are given too, up to half of `max_steps`.
        """
        key = key_of(station)
        limit = -1 if max_steps is None else max_steps + 1
        sql = f"SELECT time, layout, data {_STEPS} ORDER BY time LIMIT ?"
        rows = []
        thinned = False
        for epoch in epochs or self._epochs(station):
            first_s, last_s = self._ends(station, epoch, since_s, until_s)
            if first_s is None:
                continue
            found = self.rows(sql, key, epoch, first_s, last_s + _INSTANT_S, limit)
            if max_steps is not None and len(found) > max_steps:
                within_s = [time_s for time_s in keep_s if first_s <= time_s <= last_s]
                kept_s = within_s[: (max_steps - 1) // 2]
                peaks = self._peaks(key, epoch, first_s, last_s, max_steps - len(kept_s))
                found = list({*peaks, *self._steps_at(key, epoch, kept_s)})
                thinned = True
            rows += found
        return self._unpack(sorted(rows, key=itemgetter(0)), thinned)

    def newest_steps(self, station: str, count: int = 1) -> StoredSteps:
        """The steps that were scored last, in that order."""
        sql = """SELECT time, layout, data FROM steps WHERE station = ?
            ORDER BY epoch DESC, time DESC LIMIT ?"""
        return self._unpack(self.rows(sql, key_of(station), count)[::-1])

    def last_values(self, station: str) -> dict[str, LastValue]:
        sql = "SELECT channel, time, value, flag FROM last_values WHERE station = ?"
        return {channel: LastValue(*rest) for channel, *rest in self.rows(sql, key_of(station))}

    def reading_count(self, station: str) -> int:
        ((count,),) = self.rows("SELECT count(*) FROM readings WHERE station = ?", key_of(station))
        return int(count)

    def readings(
        self, station: str, since_s: float = -math.inf, until_s: float = math.inf
    ) -> Iterator[StoredReading]:
        """As they came, late ones too, in time order."""
        after = (since_s, -math.inf)
        sql = """SELECT time, epoch, vals, maintenance, label FROM readings
            WHERE station = ? AND (time, epoch) > (?, ?) AND time <= ?
            ORDER BY time, epoch LIMIT ?"""
        while page := self.rows(sql, key_of(station), *after, until_s, _PAGE_ROWS):
            for time_s, _, packed, maintenance, label in page:
                values = msgspec.msgpack.decode(packed)
                yield StoredReading(time_s, values, bool(maintenance), label)
            after = page[-1][:2]

    def maintenance_marks(self, station: str) -> list[tuple[float, bool]]:
        """The time of each reading taken in maintenance, and whether the next one was too."""
        following = """SELECT maintenance FROM readings WHERE station = ?1 AND time > marked.time
            ORDER BY time LIMIT 1"""
        sql = f"""SELECT time, ifnull(({following}), 0) FROM readings AS marked
            WHERE station = ?1 AND maintenance ORDER BY time"""
        return self.rows(sql, key_of(station))

    def audit(
        self,
        station: str | None = None,
        *,
        since_s: float = -math.inf,
        until_s: float = math.inf,
        actions: Sequence[str] = (),
        event: str | None = None,
        limit: int = -1,
    ) -> list[AuditEntry]:
        """Newest first. A station's entries include those of the whole service."""
        tests: dict[str, Sequence[object]] = {"time BETWEEN ? AND ?": (since_s, until_s)}
        if station is not None:
            tests["(station = ? OR station IS NULL)"] = (station,)
        if actions:
            tests[f"action IN ({', '.join('?' * len(actions))})"] = actions
        if event is not None:
            tests["event = ?"] = (event,)
        sql = f"""SELECT time, station, what, action, event, who, note FROM audit
            WHERE {" AND ".join(tests)} ORDER BY time DESC, rowid DESC LIMIT ?"""
        found = self.rows(sql, *chain(*tests.values()), limit)
        return list(starmap(AuditEntry, found))

    def settings(self, site: SiteConfig) -> SiteConfig:
        """The config, with any station settings that were pushed over it.

        If the config has no station settings, it gets those that the service ran with.
        """
        stored = self.meta("settings")
        if any(site.station_tables().values()):
            return site.with_settings(stored)
        if stored:
            return site.with_tables(stored["tables"])
        zones = {status.station: {"timezone": status.timezone} for status in self.stations()}
        return site.with_tables({"stations": zones})

    def _why_outdated(self) -> str:
        """Why the store does not show the present, though a service is running. Else empty."""
        clock = self.meta("clock")
        quiet_s = time.time() - clock[0] if clock else 0.0
        if trouble := read_trouble(self.folder):
            return trouble
        if quiet_s > MISSED_COMMITS * FORCED_COMMIT_S:
            return f"the service has stored nothing for {format_duration(quiet_s)}"
        if is_frozen(self.folder):
            return f"the service has not responded for over {format_duration(FROZEN_S)}"
        return ""

    def _statuses(self, where: str, *parameters: object) -> list[StationStatus]:
        found = self.rows(f"SELECT status FROM stations WHERE {where}", *parameters)
        statuses = [msgspec.json.decode(status, type=StationStatus) for (status,) in found]
        why = self._why_outdated() if self.running() else NOT_RUNNING
        if why:
            return [status.unwatched(why) for status in statuses]
        if self.device().online:
            return statuses
        # A station that is stale already keeps its own reason.
        return [each if each.state == "stale" else each.unwatched(NO_BROKER) for each in statuses]

    def _epochs(self, station: str) -> range:
        found = self.rows("SELECT epoch FROM stations WHERE station = ?", key_of(station))
        return range(found[0][0] + 1 if found else 0)

    def _ends(
        self, station: str, epoch: int, since_s: float = -math.inf, until_s: float = math.inf
    ) -> Any:
        """The times of the first and the last step of that period, or None twice."""
        sql = f"SELECT (SELECT min(time) {_STEPS}), (SELECT max(time) {_STEPS})"
        period = (key_of(station), epoch, since_s, until_s + _INSTANT_S)
        return self.rows(sql, *period, *period)[0]

    def _unpack(self, rows: list[Any], thinned: bool = False) -> StoredSteps:
        from aglnn_edge.store.codec import Layout, unpack

        sql = "SELECT names FROM layouts WHERE layout = ?"
        keys = set(map(itemgetter(1), rows))
        layouts = {key: msgspec.json.decode(self.rows(sql, key)[0][0], type=Layout) for key in keys}
        return unpack(rows, layouts, thinned)

    def _steps_at(self, key: int, epoch: int, times_s: Sequence[float]) -> list[Any]:
        sql = f"SELECT time, layout, data {_STEPS}"
        return [
            row
            for at_s in times_s
            for row in self.rows(sql, key, epoch, at_s - _ROUNDING_S, at_s + _ROUNDING_S)
        ]

    def _peaks(
        self, key: int, epoch: int, first_s: float, last_s: float, max_steps: int
    ) -> list[Any]:
        """The top step of each part of the period. The last step, the present, is its own part."""
        parts = max(max_steps - 1, 1)
        edges = [first_s + (last_s - first_s) * part / parts for part in range(parts)]
        if max_steps > 1:
            edges.append(last_s)
        edges.append(last_s + _INSTANT_S)
        # Beside max(), SQLite gives the other columns of the row that holds the maximum.
        sql = f"SELECT time, layout, data, max(ifnull(score, -1e30)) {_STEPS}"
        peaks = [self.rows(sql, key, epoch, *part)[0] for part in zip(edges, edges[1:])]
        return [peak[:3] for peak in peaks if peak[0] is not None]


def stored_event(message: bytes, *rest: Any) -> StoredEvent:
    return StoredEvent(msgspec.json.decode(message, type=Event), *rest)
