"""Files each of a station's readings in the store, once, where its timeline places it.

A reading that follows on from the newest, or is part of a backlog, is filed in the present epoch,
where it is scored. Any other waits outside all epochs, until the next readings show what it is.
In this module, `stored` is what the store holds for a row's time, by epoch.
"""

from __future__ import annotations

import math

from aglnn_edge.channels import MAX_CHANNELS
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

TRAILING_STEPS = 1.5  # a channel that is missing for longer is not the main logger's


class Ingest:
    def __init__(self, station: Context, pipeline: Pipeline) -> None:
        self._station = station
        self._state = station.state
        self._pipeline = pipeline
        self._timeline = station.state.timeline

    def take(self, row: Row, now: Instant) -> None:
        """File the row as the newest reading, drop it as a duplicate, or treat it as a stray."""
        timeline = self._timeline
        parts = self._state.parts
        step_s = self._state.summary.step_s
        self._station.count("received")
        parts.join_s = max(row.join_s or parts.join_s, JOIN_S)
        stored = self._stored(row)
        repeated_in = {epoch for epoch, other in stored.items() if row.repeats(other)}
        # After a clock has gone back, a new reading may by chance equal an old one.
        is_new = repeated_in <= {UNPLACED} or timeline.follows_on(row.time_s, step_s)
        if is_new and timeline.is_next(row.time_s, now, step_s):
            self._accept(row, stored, now)
        elif repeated_in:
            self._station.count("duplicate")
        elif timeline.disproves_import(row.time_s, now):
            self._pipeline.take_back_import(row.time_s)
            self._accept(row, self._stored(row), now)
        else:
            self._take_stray(row, stored, now)

    def stamp(self, row: Row) -> None:
        """Adjust the time of a reading that is dated by its arrival, so that such times rise.

        If the board's clock has gone back by a minute or more, a new epoch begins instead.
        """
        parts = self._state.parts
        last_s = self._state.untimed.stamped_s
        row.time_s = round(row.time_s, 3)
        if belongs(row, parts.newest, parts.join_s):
            row.time_s = parts.newest.time_s
            return
        if last_s - MINUTE_S < row.time_s <= last_s:
            row.time_s = round(last_s + TICK_S, 3)
        elif row.time_s < last_s and last_s == self._timeline.newest_s:
            self._begin_epoch(row.time_s)
        self._state.untimed.stamped_s = row.time_s

    def stop_waiting(self) -> None:
        """File each waiting reading as a late one, or count it as misdated if it cannot be late."""
        rows = self._state.waiting
        self._state.waiting = []
        for row in rows:
            if self._timeline.is_behind(row.time_s):
                self._file(row, self._stored(row))
            else:
                date = format_time(row.time_s)
                self._station.count("misdated")
                self._station.refuse(f"it is dated {date}, which does not fit the station's time")

    def _accept(self, row: Row, stored: dict[int, Row], now: Instant) -> None:
        """File the row as the newest reading, or as a part of that reading."""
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
        """Lend the row the waiting values of channels that keep their own time, as analysers do."""
        state = self._state
        step_s = state.summary.step_s
        missing_since_s = self._timeline.newest_s - TRAILING_STEPS * step_s
        for other in state.waiting[::-1]:
            has_room = other.values.keys().isdisjoint({*row.values, *row.borrowed})
            trails = state.roster.trails(other, missing_since_s)
            can_lend = has_room and trails and not other.maintenance
            if can_lend and self._timeline.keeps_own_time(other, row, now, step_s):
                row.borrowed.update(other.values)
                state.roster.note_arrival(other, -math.inf)
                state.waiting.remove(other)

    def _take_stray(self, row: Row, stored: dict[int, Row], now: Instant) -> None:
        """Take a reading that does not follow on. Enough of them in a row are a gap or a reset."""
        state = self._state
        timeline = self._timeline
        step_s = state.summary.step_s
        earlier = stored.get(timeline.epoch)
        overlaps = self._overlaps(row)
        rewrites = False
        if earlier and row.adds_nothing_to(earlier):
            rewrites = self._drop(row, earlier)
        elif state.parts.takes(row):
            self._accept(row, stored, now)
            return
        else:
            self._take_late(row, stored)
        run = timeline.note_stray(row, rewrites=rewrites, overlaps=overlaps)
        verdict = timeline.judge(run, state.parts.newest, now, step_s)
        if verdict is Verdict.WAIT:
            return
        state.waiting = [each for each in state.waiting if each not in run.rows]
        if verdict is Verdict.RESET:
            self._begin_epoch(run.rows[0].time_s)
        for each in run.rows:
            self._accept(each, self._stored(each), now)

    def _overlaps(self, row: Row) -> bool:
        """Whether each of a stray's channels already has a value at about its time."""
        station = self._station
        after_s, until_s = self._timeline.surroundings(row.time_s, self._state.summary.step_s)
        epoch = self._timeline.epoch
        # The limit is enough for one reading whose channels each have a row of their own.
        near = station.store.readings_between(station.key, epoch, after_s, until_s, MAX_CHANNELS)
        return row.values.keys() <= {name for other in near for name in other.values}

    def _drop(self, row: Row, earlier: Row) -> bool:
        """Drop a row with other values for a stored reading. True if it has all its channels."""
        self._station.count("duplicate")
        rewrites = row.values.keys() == earlier.values.keys()
        # If it repeats some of the stored values, two loggers merely share a channel.
        all_differ = row.values.items().isdisjoint(earlier.values.items())
        if rewrites or all_differ:
            self._station.refuse(f"the time {format_time(row.time_s)} came again with other values")
        return rewrites

    def _take_late(self, row: Row, stored: dict[int, Row]) -> None:
        """File a reading of a backlog at once, and make any other wait.

        A backlog races in. A reading that comes by itself may be that of a logger which trails
        the others, or the first from a clock that has been reset.
        """
        state = self._state
        if self._timeline.is_behind(row.time_s):
            self._station.count("late")
            if state.roster.came_since(row, row.arrived_s - state.summary.step_s / 2):
                self.stop_waiting()
                self._file(row, self._stored(row))
                return
        self._make_wait(row, stored)

    def _make_wait(self, row: Row, stored: dict[int, Row]) -> None:
        """Add the row to those that wait, and store its new values outside all epochs meanwhile."""
        station = self._station
        state = self._state
        if len(state.waiting) >= MAX_STRAYS:
            self.stop_waiting()
        agreeing = [other for other in stored.values() if not row.contradicts(other)]
        known = {name for other in agreeing for name in other.values}
        new_values = {name: row.values[name] for name in row.values.keys() - known}
        unplaced = Row(row.time_s, new_values, row.maintenance)
        station.store.add_reading(station.key, UNPLACED, unplaced, self._stored(row).get(UNPLACED))
        state.roster.note_arrival(row, row.arrived_s)
        state.waiting.append(row)

    def _begin_epoch(self, time_s: float) -> None:
        """Follow a clock that has been reset. Its first reading has this time."""
        state = self._state
        self.stop_waiting()
        state.parts = Parts(join_s=state.parts.join_s)
        self._pipeline.follow_clock(time_s)
        state.roster = Roster()

    def _file(self, row: Row, stored: dict[int, Row], newest_s: float = math.inf) -> None:
        """Store the row in the present epoch, where it is scored, and take it out of any other.

        `newest_s` is the station's time when the row came.
        """
        station = self._station
        timeline = self._timeline
        for epoch, other in stored.items():
            if epoch != timeline.epoch and not row.contradicts(other):
                station.store.take_out(station.key, epoch, row, other)
        station.store.add_reading(station.key, timeline.epoch, row, stored.get(timeline.epoch))
        self._pipeline.note(row)
        for time_s in self._state.roster.note(row, min(newest_s, timeline.newest_s)):
            # The steps that had a stand-in are scored again without it.
            self._pipeline.note(Row(time_s, {}))
        timeline.include(row.time_s)

    def _stored(self, row: Row) -> dict[int, Row]:
        return self._station.store.readings_at(self._station.key, row.time_s)
