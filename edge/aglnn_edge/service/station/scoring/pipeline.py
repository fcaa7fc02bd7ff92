"""Scores a station's stored readings, and publishes the results.

There is one way to do it: go back to a checkpoint from before the earliest reading that has
changed, and score the stored rows from there. Steps that were published already are replayed in
silence, and only their events are corrected. For a live reading, the checkpoint is the detector in
memory. For a restart it is the newest in the store, and for an import there is none. While a long
replay runs, the detector from before it goes on scoring the new readings.
"""

from __future__ import annotations

import math
from bisect import bisect
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Iterator

from msgspec.structs import replace

from aglnn_edge.detect import Results
from aglnn_edge.detect.events.log import close
from aglnn_edge.detect.state import NewerStateError
from aglnn_edge.errors import AglnnError
from aglnn_edge.host.logs import log
from aglnn_edge.messages import Event, Outlook
from aglnn_edge.service.station.assembly import TICK_S, belongs
from aglnn_edge.service.station.context import Context
from aglnn_edge.service.station.events.ledger import EventLedger
from aglnn_edge.service.station.events.own import own_event
from aglnn_edge.service.station.intake.placing import AGREEMENT_S
from aglnn_edge.service.station.intake.roster import Roster
from aglnn_edge.service.station.scoring.checkpoints import Checkpoints
from aglnn_edge.service.station.scoring.feed import Feed
from aglnn_edge.service.station.scoring.settings import note_settings, settings_from
from aglnn_edge.service.station.scoring.unscored import judge_by_levels
from aglnn_edge.service.station.state import Progress
from aglnn_edge.store.codec import Row
from aglnn_edge.times import MINUTE_S, seconds_of
from aglnn_edge.wording.text import plural

SETTLE_S = 2.0  # for the rest of a backlog to come, before it is scored
MAX_SETTLE_S = MINUTE_S  # a backlog that keeps coming is scored this often
PAGES_AT_A_TIME = 10  # then the other stations have their turn
IMPORT_PAGES_AT_A_TIME = 1  # an import is never urgent, and a live red must not wait for it
PROMPT_STEPS = 2  # an event that is older than this, and than clocks may differ, is `delayed`


class Backlog:
    """Late readings that wait for the detector to go back to them."""

    def __init__(self) -> None:
        self.since_s = math.inf  # the earliest of their times
        self.due_s = math.inf  # on the steady clock
        self._latest_s = math.inf  # `due_s` is put off no further than this

    def add(self, time_s: float, now_s: float) -> None:
        self.since_s = min(self.since_s, time_s)
        self._latest_s = min(self._latest_s, now_s + MAX_SETTLE_S)
        self.due_s = min(now_s + SETTLE_S, self._latest_s)


class Pipeline:
    def __init__(self, station: Context) -> None:
        self.blocked = ""  # why nothing can be scored, for as long as this release runs
        self.forecast: dict[str, list[Outlook]] = {}
        self._station = station
        self._state = station.state
        self._runtime = station.runtime
        self._ledger = EventLedger(station.name, station.runtime)
        self._checkpoints = Checkpoints(station)
        self._feed = Feed(station, self._ledger)  # the newest, which checkpoints are taken from
        self._live: Feed | None = None  # scores new readings; it is `_feed` once a replay is over
        self._backlog = Backlog()
        self._late_s: list[float] = []  # the times of readings filed behind the published steps
        self._replay: Iterator[bool] = iter(())
        self._unreconciled: list[Event] | None = None  # a replay's events, until the next live step
        self._restored = False
        self._importing = False
        self._imported: tuple[float, float] | None = None  # a period whose events are to be stored
        self._behind = False  # there may be stored readings to score

    @property
    def failure(self) -> str:
        """Why the newest readings are not scored."""
        return self.blocked or (self._live or self._feed).failure

    @property
    def due_s(self) -> float:
        """When `score` has something to do, even if no reading comes."""
        return -math.inf if self._behind else self._backlog.due_s

    def note(self, row: Row) -> None:
        """Note that the readings have changed at the row's time. Call `score` before a commit."""
        progress = self._state.progress
        if row.time_s <= progress.scored_s or belongs(row, progress.step, self._state.parts.join_s):
            self._late_s.append(row.time_s)

    def prepare(self) -> None:
        """Restore the detector, with the model that it should have. This publishes nothing."""
        if not self._restored:
            self._go_back(self._state.progress.dirty_s)
        scorer = self._feed.scorer
        if scorer.outdated:
            with suppress(AglnnError):  # the next reading will meet the failure, and tell of it
                self._state.summary.note_model(scorer.detector(), scorer.choice)
                self.checkpoint()  # or a restart would replay the last model's steps with this one

    def score(self) -> None:
        """Do one turn's share of the replay, and of the new readings."""
        self.prepare()
        self._take_late()
        # A replay ends before the next begins, or a trickle of late readings would let none end.
        is_replaying = self._live is not self._feed
        if not is_replaying and self._backlog.due_s <= self._runtime.clock.now.steady_s:
            self._go_back(self._state.progress.dirty_s)
        replay_pages = IMPORT_PAGES_AT_A_TIME if self._importing else PAGES_AT_A_TIME
        more_to_replay = _take_turn(self._replay, replay_pages)
        more_to_score = _take_turn(self._score_new(), PAGES_AT_A_TIME)
        self._behind = more_to_replay or more_to_score

    def close_step(self) -> None:
        """Score the step that is being gathered. Anything that still comes for it is late."""
        if not self._behind:
            self._feed.close_step(self._publish)
            self._state.timeline.include(self._state.progress.scored_s)

    def follow_clock(self, time_s: float) -> None:
        """Finish the epoch, and begin the next, whose first reading will have this time."""
        station = self._station
        state = self._state
        self._finish()
        self._feed.close_step(self._publish)
        state.timeline.begin_epoch()
        epoch = state.timeline.epoch
        # The epoch starts early enough for any part of its first reading that is dated earlier.
        state.progress = Progress(scored_s=time_s - 2 * state.parts.join_s)
        # If this fails, the new epoch has no checkpoint, so the detector starts afresh.
        with suppress(AglnnError):
            scorer = self._feed.scorer
            summary = scorer.run(lambda detector: detector.follow_clock(time_s)).summary
            start = replace(scorer.point, epoch=epoch, time_s=state.progress.scored_s)
            self._checkpoints.save(start)
            event = own_event(station.name, ("clock", epoch, time_s), time_s, time_s, summary)
            self._runtime.publisher.event(event)
            self._runtime.publisher.event(close(event, time_s, "recovered"))
        self._go_back(math.inf)

    def backfill(self, first_s: float = -math.inf, last_s: float = math.inf) -> bool:
        """After an import of that period, replay one more page of the whole history.

        Returns True once all is done.
        """
        if self.blocked:
            raise AglnnError(f"{self._station.name}: {self.blocked}")
        if not self._importing:
            self.score()
            if self._behind:
                return False  # or live readings that are not yet scored would count as imported
            self._set_aside_from(self._state.timeline.begin_import(self._runtime.clock.now))
            self.take_stored_as_scored()
            self._station.store.forget_settings(self._station.key)
            self._imported = first_s, last_s
            self._go_back(-math.inf)
        self._importing = next(self._replay, False)
        return not self._importing

    def take_back_import(self, since_s: float) -> None:
        """Set aside the imported readings from that time on, and go back to before them."""
        station = self._station
        state = self._state
        self._set_aside_from(since_s)
        state.timeline.take_back_import()
        state.roster = Roster()
        state.progress = Progress(dirty_s=state.progress.dirty_s)
        self.take_stored_as_scored()
        station.store.forget_scoring_after(
            station.key, state.timeline.epoch, state.timeline.newest_s
        )
        self._ledger.forget_imported(state.timeline.newest_s)
        self._live = None  # it has been given those readings
        self._go_back(min(state.progress.dirty_s, state.timeline.newest_s))

    def take_stored_as_scored(self) -> None:
        """Count all the stored readings as scored, so that they are replayed and not published."""
        timeline = self._state.timeline
        for row in self._station.store.outer_readings(self._station.key, timeline.epoch):
            timeline.include(row.time_s)
            self._state.roster.note(row, timeline.newest_s)
        self._state.progress.scored_s = timeline.newest_s

    def checkpoint(self) -> None:
        """Save the detector as it is now, unless it has not run yet."""
        point = self._feed.scorer.point
        if point.state:
            self._checkpoints.save(point)

    def _set_aside_from(self, since_s: float) -> None:
        """Treat the imported readings from that time on as misdated: they are kept, not scored."""
        station = self._station
        count = station.store.unplace_from(station.key, self._state.timeline.epoch, since_s)
        if count:
            why = (
                f"the imported history has {plural(count, 'reading')} dated in the future;"
                " check the file's time zone"
            )
            log.warning("%s: %s", station.name, why)
            station.count("misdated", count)
            station.refuse(why)

    def _finish(self) -> None:
        """Score all that is stored, with no wait for the rest of a backlog."""
        self.score()
        if self._backlog.due_s < math.inf:
            self._go_back(self._state.progress.dirty_s)
        while self._behind:
            self.score()

    def _take_late(self) -> None:
        """Plan a replay from the earliest late reading. Hold too old ones against the levels."""
        if not self._late_s:
            return
        progress = self._state.progress
        join_s = self._state.parts.join_s
        times_s = sorted(self._late_s)
        self._late_s = []
        reach_s = math.inf if self.blocked else self._checkpoints.reach_s() + join_s
        too_old = bisect(times_s, reach_s)
        self._judge_too_old(times_s[:too_old])
        if too_old < len(times_s):
            since_s = times_s[too_old] - join_s  # it may be a part of the reading before it
            self._backlog.add(since_s, self._runtime.clock.now.steady_s)
            progress.dirty_s = min(progress.dirty_s, since_s)
            progress.scored_s = max(progress.scored_s, times_s[-1])

    def _judge_too_old(self, times_s: list[float]) -> None:
        if times_s:
            judge_by_levels(self._station, self._ledger, times_s)
            date = self._station.local(times_s[0])
            self._state.unchecked.news = (
                f"a reading dated {date} came too late to be checked, but for the fixed levels"
            )

    def _go_back(self, time_s: float) -> None:
        """Start a detector from a checkpoint before that time, and begin its replay."""
        station = self._station
        self._feed = Feed(station, self._ledger)
        scorer = self._feed.scorer
        self._restored = True
        self._behind = True
        self._backlog = Backlog()
        self.blocked = ""
        note_settings(station)
        try:
            point = self._checkpoints.before(time_s)
            scorer.start(point, settings_from(station, point)[0].config)
            open_events = scorer.detector().open_events()
            self._state.summary.note_model(scorer.detector(), scorer.choice)
        except NewerStateError as error:
            self._block(error)
            return
        except AglnnError as error:
            warning = "%s starts afresh from its readings; its saved state cannot be used: %s"
            log.error(warning, station.name, error)
            scorer.start(self._checkpoints.afresh(time_s), station.config)
            open_events = []
        self._checkpoints.drop_after(scorer.point)
        self._replay = self._score_again(time_s, open_events)

    def _block(self, error: NewerStateError) -> None:
        """Leave the readings from here on for the later release that saved the detector."""
        progress = self._state.progress
        self.blocked = f"its readings are stored but not scored, since {error}"
        progress.dirty_s = min(progress.dirty_s, progress.scored_s)
        log.error("%s: %s", self._station.name, self.blocked)
        # This feed fails at each reading, which is then held against the fixed levels.
        self._live = self._feed

    def _score_again(self, changed_s: float, events: list[Event]) -> Iterator[bool]:
        """Replay from before `changed_s` up to the newest published step, a page at a time.

        `events` are those that are open at the start. The replay's revisions are added to them.
        """
        station = self._station
        progress = self._state.progress
        feed = self._feed
        scorer = feed.scorer
        start_s = scorer.point.time_s

        def keep(results: Results, after_s: float) -> None:
            point = scorer.point
            station.store.replace_steps(station.key, point.epoch, after_s, point.time_s, results)
            events.extend(results.events)
            self._checkpoints.save_if_due(point)

        # Late readings lie before the start only if the disk has failed since they came.
        missed = station.store.readings_between(station.key, scorer.point.epoch, changed_s, start_s)
        self._judge_too_old([row.time_s for row in missed])
        for period in settings_from(station, scorer.point):
            scorer.configure(period.config)
            yield from feed.score(scorer.point.time_s, partial(period.end_s, progress), keep)
        if self._state.summary.step_wait_s is None:  # or the newest step would be published twice
            feed.close_step(keep)
        self._live = feed
        self._unreconciled = events
        if progress.dirty_s < math.inf:
            self._reconcile(max(progress.dirty_s, start_s + TICK_S))
        if self._imported:
            self._ledger.record_imported(events, *self._imported)
            self._imported = None
        progress.dirty_s = self._backlog.since_s  # more may have come meanwhile
        self._sum_up()

    def _score_new(self) -> Iterator[bool]:
        """Score the new readings that are whole. Any outside the timeline are being imported."""
        if self._live is None:
            return iter(())
        state = self._state

        def until_s() -> float:
            return min(state.timeline.newest_s, state.parts.whole_until_s)

        after_s = max(state.progress.scored_s, state.timeline.first_s - TICK_S)
        return self._live.score(after_s, until_s, self._publish)

    def _publish(self, results: Results, _after_s: float) -> None:
        """Store and publish new steps, with their events."""
        station = self._station
        publisher = self._runtime.publisher
        self._reconcile(math.inf)
        station.store.add_steps(station.key, self._state.timeline.epoch, results)
        publisher.results(station.name, results, station.config.detail)
        station.count("scored", len(results))
        self._sum_up()
        prompt_s = max(AGREEMENT_S, PROMPT_STEPS * self._state.summary.step_s)
        for event in results.events:
            age_s = self._runtime.clock.now.wall_s - seconds_of(event.timestamp)
            self._ledger.publish(replace(event, delayed=age_s > prompt_s))
        self._checkpoints.save_if_due(self._feed.scorer.point)

    def _reconcile(self, since_s: float) -> None:
        """Correct the published events by those of the last replay, unless that has been done."""
        events = self._unreconciled
        self._unreconciled = None
        if events is not None:
            self._ledger.reconcile(events, since_s)

    def _sum_up(self) -> None:
        """Note what the live detector says of itself, for the station's status."""
        scorer = (self._live or self._feed).scorer
        with suppress(AglnnError):
            detector = scorer.detector()
            self._state.summary.note(detector, scorer.choice)
            self.forecast = detector.forecast()


def _take_turn(pages: Iterator[bool], count: int) -> bool:
    """Score up to that many pages. Returns whether there may be more."""
    scored = len(list(islice(pages, count)))
    return scored == count
