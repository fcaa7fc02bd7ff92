"""Where a reading falls in its station's time. No other code guesses about a logger's clock.

The logger's timestamp rules, but one wrong timestamp must not make a station deaf. So a reading
that does not follow on from the newest is a stray. Strays that go on following each other are
believed: there was a long gap after all, or the logger's clock has been reset. A reset begins a
new epoch, so that a time which comes round again overwrites nothing.

Strays in the past may also be a backlog. That fills empty time, faster than it was taken. A clock
that has gone back keeps the real pace, and mostly runs over readings that are stored already.

An imported file's dates are not the logger's word, so they yield to those of live readings.
"""

from __future__ import annotations

import enum
import math
from typing import List, Optional

import msgspec

from aglnn_edge.host.clock import Instant
from aglnn_edge.readings import JOIN_S
from aglnn_edge.store.codec import Row
from aglnn_edge.times import DAY_S, HOUR_S, MINUTE_S

AGREEMENT_S = 15 * MINUTE_S  # two clocks this close agree
FAR_S = 30 * DAY_S  # a logger that leaps this far ahead on its own word has had its clock set
OLDEST_BACKLOG_S = 366 * DAY_S  # a reading from this long before a station's first is no backlog
# 2 January 2001. A logger that has lost its time starts in 1970, 1980, 2000 or 2001.
FIRST_LIKELY_S = 978_307_200.0 + DAY_S
MAX_STRAYS = 128  # that are remembered
FOLLOWING_STEPS = 3  # a reading follows on if it is within this many steps, or an hour
# Strays that come up to this many times faster than they were taken still keep the real pace.
LOOSE_PACE = 4  # a logger whose clock was reset may begin with a backlog of its own
STRICT_PACE = 1.25  # in empty time, where a slow backlog is the likelier
PACE_STEPS = 2  # strays must have kept coming for this many steps to show their pace
GAP_FILLING_S = DAY_S  # and for this long in a gap, which a backlog may fill at any pace
READINGS_FOR_GAP = 2  # one alone may have a wrong date
READINGS_FOR_RESET = 4  # more than for a gap, since a wrong guess starts the station's time afresh
READINGS_FOR_REWRITE = 12  # if they replace stored ones, as a few corrected readings would too


class Verdict(enum.Enum):
    WAIT = enum.auto()
    GAP = enum.auto()
    RESET = enum.auto()


class Run(msgspec.Struct):
    """Strays that follow each other, with no reading on the station's own time between them."""

    first_s: float
    arrived_s: float  # of the first, on the steady clock
    rows: List[Row] = []  # the newest of them
    count: int = 1  # of different times
    rewrites: int = 0  # those that gave other values for a stored reading
    overlaps: int = 0  # those at about whose time their channels had stored values
    inside: bool = False  # it began between the station's first and newest readings

    @property
    def last_s(self) -> float:
        return self.rows[-1].time_s

    @property
    def in_empty_time(self) -> bool:
        """Whether most of the strays fall where their channels had no readings."""
        return self.overlaps < self.count / 2


class Timeline(msgspec.Struct):
    epoch: int = 0
    first_s: float = math.inf
    newest_s: float = -math.inf
    arrived_s: float = -math.inf  # of the newest reading, on the steady clock
    advances: int = 0  # how many readings have been the newest
    lag_s: Optional[float] = None  # of the logger's clock behind the board's, once that is known
    run: Optional[Run] = None
    imported_after_s: float = math.inf  # all readings after this time are from imported files

    @property
    def begun(self) -> bool:
        return self.newest_s > -math.inf

    def is_next(self, time_s: float, now: Instant, step_s: float) -> bool:
        """Whether a reading can be the newest at once. The board's clock may vouch for it."""
        if not self.begun:
            return FIRST_LIKELY_S < time_s < now.wall_s + DAY_S
        gap_s = time_s - self.newest_s
        earliest_s = self.newest_s if gap_s < OLDEST_BACKLOG_S else now.wall_s - DAY_S
        vouched = earliest_s < time_s < now.wall_s + AGREEMENT_S
        return vouched or self.follows_on(time_s, step_s)

    def follows_on(self, time_s: float, step_s: float) -> bool:
        return 0 < time_s - self.newest_s <= max(FOLLOWING_STEPS * step_s, HOUR_S)

    def is_behind(self, time_s: float) -> bool:
        """Whether a reading could be part of a backlog."""
        return self.first_s - OLDEST_BACKLOG_S < time_s <= self.newest_s

    def keeps_own_time(self, other: Row, row: Row, now: Instant, step_s: float) -> bool:
        """Whether `other`, whatever its date, tells of the water at `row`, the next reading.

        It does not if it fits a step of a backlog, since it is then a part of that step.
        """
        fits_a_step = abs(math.remainder(row.time_s - other.time_s, step_s)) <= JOIN_S
        is_racing = not self._keeps_pace(row.time_s, now)
        is_backlog = fits_a_step and is_racing and self.is_behind(other.time_s)
        return self.follows_on(row.time_s, step_s) and not is_backlog

    def advance(self, time_s: float, now: Instant) -> float:
        """Take a reading as the newest. Returns the time of the one before it."""
        before_s = self.newest_s
        lag_s = now.wall_s - time_s
        if abs(lag_s) < AGREEMENT_S:
            self.lag_s = 0.0
        elif self._keeps_pace(time_s, now):
            self.lag_s = lag_s
        self.newest_s = time_s
        self.arrived_s = now.steady_s
        self.advances += 1
        self.run = None
        self.imported_after_s = math.inf
        return before_s

    def begin_import(self, now: Instant) -> float:
        """Note where the live readings end. Returns the latest time that an import may have.

        That is now, by the logger's clock or the board's, whichever is ahead. Until the logger has
        been heard, any time may be right, since the board's clock may be wrong.
        """
        self.imported_after_s = min(self.imported_after_s, self.newest_s)
        if not self.advances:
            return math.inf
        logger_now_s = self.imported_after_s + now.steady_s - self.arrived_s
        return max(logger_now_s, now.wall_s) + AGREEMENT_S

    def disproves_import(self, time_s: float, now: Instant) -> bool:
        """Whether a live reading sides with the board's clock against an import dated after now."""
        import_ahead_s = self.newest_s - now.wall_s
        if import_ahead_s <= 0 or not self.imported_after_s < time_s <= self.newest_s:
            return False
        age_s = now.wall_s - time_s
        return -AGREEMENT_S < age_s < min(import_ahead_s, DAY_S)

    def take_back_import(self) -> None:
        """Make the newest live reading the newest again."""
        self.newest_s = self.imported_after_s
        if not self.begun:
            self.first_s = math.inf

    def include(self, time_s: float) -> None:
        """Widen the epoch to take in that time."""
        self.first_s = min(self.first_s, time_s)
        self.newest_s = max(self.newest_s, time_s)

    def board_time(self, time_s: float, now: Instant) -> float:
        """When a reading was taken, by the board's clock."""
        if self.lag_s is not None:
            return time_s + self.lag_s
        # A new reading from a clock that is far out is taken to be of this moment.
        clock_is_lost = time_s > self.newest_s and abs(now.wall_s - time_s) > FAR_S
        return now.wall_s if clock_is_lost else time_s

    def surroundings(self, time_s: float, step_s: float) -> tuple[float, float]:
        """The period in which a stored reading overlaps a stray. Its own run's are left out."""
        after_s = time_s - step_s / 2
        if self.run and self._continues(self.run, time_s):
            after_s = max(after_s, self.run.last_s)
        return after_s, time_s + step_s / 2

    def note_stray(self, row: Row, *, rewrites: bool, overlaps: bool) -> Run:
        """Add a stray to the run, or begin another run with it."""
        run = self.run
        if run is None or not self._continues(run, row.time_s):
            inside = self.first_s < row.time_s < self.newest_s
            run = self.run = Run(row.time_s, row.arrived_s, count=0, inside=inside)
        if not run.rows or row.time_s > run.last_s:
            run.count += 1
            run.rewrites += int(rewrites)
            run.overlaps += int(overlaps)
        run.rows = [*run.rows, row][-MAX_STRAYS:]
        return run

    def judge(self, run: Run, newest: Row, now: Instant, step_s: float) -> Verdict:
        """Decide what a run of strays is. `newest` is the station's newest reading."""
        paced = self._runs_like_a_clock(run, now, step_s)
        is_second_logger = newest.values and newest.values.keys().isdisjoint(run.rows[-1].values)
        if is_second_logger and not paced:
            return Verdict.WAIT  # it is believed only once the station's own logger has stopped
        latest_likely_s = max(self.newest_s + FAR_S, now.wall_s + DAY_S)
        if not self.begun or self.newest_s < run.first_s < latest_likely_s:
            return Verdict.GAP if run.count >= READINGS_FOR_GAP else Verdict.WAIT
        # While the newest reading is on time, other values for its past are a second logger's.
        is_on_time = abs(now.wall_s - self.newest_s) <= AGREEMENT_S + step_s
        rewritten = run.rewrites >= READINGS_FOR_REWRITE and not is_on_time
        believed = paced or rewritten or not self.is_behind(run.last_s)
        return Verdict.RESET if believed and run.count >= READINGS_FOR_RESET else Verdict.WAIT

    def begin_epoch(self) -> None:
        self.epoch += 1
        self.first_s = math.inf
        self.newest_s = -math.inf
        self.lag_s = None

    def _runs_like_a_clock(self, run: Run, now: Instant, step_s: float) -> bool:
        """Whether the strays have kept the real pace for too long to be a backlog."""
        lasted_s = now.steady_s - run.arrived_s
        span_s = run.last_s - run.first_s
        wait_s = PACE_STEPS * step_s
        like_a_backlog = run.in_empty_time and self.is_behind(run.last_s)
        if not like_a_backlog:
            return lasted_s >= max(wait_s, span_s / LOOSE_PACE)
        if run.inside:
            wait_s = GAP_FILLING_S
        return lasted_s >= max(wait_s, span_s / STRICT_PACE)

    def _continues(self, run: Run, time_s: float) -> bool:
        """Whether a stray follows the run's last, on the same side of the newest reading."""
        is_ahead = time_s > self.newest_s
        run_is_ahead = run.last_s > self.newest_s
        longest_s = FAR_S if is_ahead else DAY_S
        return is_ahead == run_is_ahead and 0 <= time_s - run.last_s <= longest_s

    def _keeps_pace(self, time_s: float, now: Instant) -> bool:
        """Whether the next reading has come in real time.

        The tolerance is capped, since after a long gap the first of a backlog nearly does.
        """
        spacing_s = time_s - self.newest_s
        waited_s = now.steady_s - self.arrived_s
        return abs(waited_s - spacing_s) < min(spacing_s / 2, AGREEMENT_S)
