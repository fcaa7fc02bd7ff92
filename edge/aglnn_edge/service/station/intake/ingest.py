"""Files each of a station's readings in the store, once, where its timeline places it.

A reading that follows on from the newest, or is part of a backlog, is filed in the epoch, where it is scored. Any other
waits outside all epochs, until the readings after it show what it is.
"""

from __future__ import annotations

import math

from aglnn_edge.host.clock import Instant
from aglnn_edge.readings import JOIN_S
from aglnn_edge.service.station.assembly import TICK_S, belongs
from aglnn_edge.service.station.context import Context
from aglnn_edge.service.station.intake.parts import Parts
from aglnn_edge.service.station.intake.placing import MAX_STRAYS, Verdict
from aglnn_edge.service.station.intake.roster import Roster
from aglnn_edge.service.station.scoring.pipeline import Pipeline
from aglnn_edge.store.codec import Row
from aglnn_edge.store.schema import UNPLACED
from aglnn_edge.times import MINUTE_S, format_time

TRAILING_STEPS = (
    1.5  # a channel that has been missing for longer does not come with the station's own readings
)


class Ingest:
    def __init__(self, station: Context, pipeline: Pipeline) -> None:
        self._station = station
        self._state = station.state
        self._pipeline = pipeline
        self._timeline = station.state.timeline

    def take(self, row: Row, now: Instant) -> None:
        state = self._state
        timeline = self._timeline
        step_s = self._state.summary.step_s
        self._station.count("received")
        state.parts.join_s = max(row.join_s or state.parts.join_s, JOIN_S)
        stored = self._stored(row)
        repeated = {epoch for epoch, other in stored.items() if row.repeats(other)}
        # After a clock has gone back, a new reading may by chance equal an old one. It is new if it follows on.
        is_new = repeated <= {UNPLACED} or timeline.follows_on(row.time_s, step_s)
        if is_new and timeline.is_next(row.time_s, now, step_s):
            self._accept(row, stored, now)
        elif repeated:
            self._station.count("duplicate")
        else:
            self._take_stray(row, stored, now)

    def stamp(self, row: Row) -> None:
        """Adjust the time of a reading that is dated by its arrival, so that it rises or else begins an epoch."""
        state = self._state
        last_s = self._state.untimed.stamped_s
        row.time_s = round(row.time_s, 3)
        if belongs(row, state.parts.newest, state.parts.join_s):
            row.time_s = state.parts.newest.time_s
            return
        if last_s - MINUTE_S < row.time_s <= last_s:
            row.time_s = round(last_s + TICK_S, 3)
        elif row.time_s < last_s == self._timeline.newest_s:
            self._begin_epoch(row.time_s)
        state.untimed.stamped_s = row.time_s

    def stop_waiting(self) -> None:
        """File the readings that wait as late ones, or count them as misdated if they cannot be that."""
        rows = self._state.waiting
        self._state.waiting = []
        for row in rows:
            if self._timeline.is_behind(row.time_s):
                self._file(row, self._stored(row))
            else:
                self._station.count("misdated")
                self._station.refuse(
                    f"it is dated {format_time(row.time_s)}, which does not fit the station's time"
                )

    def _accept(self, row: Row, stored: dict[int, Row], now: Instant) -> None:
        """Take it as the newest reading, or as a part of that."""
        parts = self._state.parts
        if parts.takes(row):
            self._file(row, stored)
            parts.add(row)
            return
        self._lend_to(row, now)
        self.stop_waiting()
        before_s = self._timeline.advance(row.time_s, now)
        self._file(row, stored, before_s)
        parts.begin(row, now.steady_s)

    def _lend_to(self, row: Row, now: Instant) -> None:
        """Have this reading borrow the waiting values of channels that keep their own time, as an analyser's do."""
        state = self._state
        timeline = self._timeline
        step_s = self._state.summary.step_s
        for other in state.waiting[::-1]:
            has_room = other.values.keys().isdisjoint({*row.values, *row.borrowed})
            trails = state.roster.trails(other, timeline.newest_s - TRAILING_STEPS * step_s)
            if (
                has_room
                and trails
                and not other.maintenance
                and timeline.is_apart(other, row, now, step_s)
            ):
                row.borrowed.update(other.values)
                state.roster.note_arrival(other, -math.inf)
                state.waiting.remove(other)

    def _take_stray(self, row: Row, stored: dict[int, Row], now: Instant) -> None:
        """Take a reading that does not follow on, and believe its run of strays if that has become long enough."""
        state = self._state
        timeline = self._timeline
        step_s = self._state.summary.step_s
        earlier = stored.get(timeline.epoch)
        rewrites = False
        if earlier and row.adds_nothing_to(earlier):
            rewrites = self._drop(row, earlier)
        elif state.parts.takes(row):
            self._accept(row, stored, now)
            return
        else:
            self._take_late(row, stored)
        run = timeline.note_stray(row, rewrites=rewrites)
        verdict = timeline.judge(run, state.parts.newest, now, step_s)
        if verdict is Verdict.WAIT:
            return
        state.waiting = [each for each in state.waiting if each not in run.rows]
        if verdict is Verdict.RESET:
            self._begin_epoch(run.rows[0].time_s)
        for each in run.rows:
            self._accept(each, self._stored(each), now)

    def _drop(self, row: Row, earlier: Row) -> bool:
        """Drop a row that has other values for a stored reading. Returns whether it has all that reading's channels."""
        self._station.count("duplicate")
        rewrites = row.values.keys() == earlier.values.keys()
        if rewrites or row.values.items().isdisjoint(
            earlier.values.items()
        ):  # or two loggers share a channel
            self._station.refuse(f"the time {format_time(row.time_s)} came again with other values")
        return rewrites

    def _take_late(self, row: Row, stored: dict[int, Row]) -> None:
        """File a reading of a backlog at once, and make any other wait.

        A backlog races in. A reading that comes by itself may be a trailing logger's, or the start of a reset.
        """
        state = self._state
        is_behind = self._timeline.is_behind(row.time_s)
        self._station.count("late", is_behind)
        if is_behind and state.roster.came_since(row, row.arrived_s - state.summary.step_s / 2):
            self.stop_waiting()
            self._file(row, self._stored(row))
            return
        if len(state.waiting) >= MAX_STRAYS:
            self.stop_waiting()
        known = {
            name for other in stored.values() if not row.contradicts(other) for name in other.values
        }
        news = Row(
            row.time_s,
            {name: row.values[name] for name in row.values.keys() - known},
            row.maintenance,
        )
        self._station.store.add_reading(
            self._station.key, UNPLACED, news, self._stored(row).get(UNPLACED)
        )
        state.roster.note_arrival(row, row.arrived_s)
        state.waiting.append(row)

    def _begin_epoch(self, time_s: float) -> None:
        state = self._state
        self.stop_waiting()
        state.parts = Parts(join_s=state.parts.join_s)
        self._pipeline.follow_clock(time_s)
        state.roster = Roster()

    def _file(self, row: Row, stored: dict[int, Row], newest_s: float = math.inf) -> None:
        """Store it in this epoch, and take it out of any other. `newest_s` is the station's time when it came."""
        station = self._station
        timeline = self._timeline
        for epoch, other in stored.items():
            if epoch != timeline.epoch and not row.contradicts(other):
                station.store.take_out(station.key, epoch, row, other)
        station.store.add_reading(station.key, timeline.epoch, row, stored.get(timeline.epoch))
        self._pipeline.note(row)
        for time_s in self._state.roster.note(row, min(newest_s, timeline.newest_s)):
            self._pipeline.note(
                Row(time_s, {})
            )  # the steps that had a stand-in are scored again without it
        timeline.include(row.time_s)

    def _stored(self, row: Row) -> dict[int, Row]:
        return self._station.store.readings_at(self._station.key, row.time_s)
