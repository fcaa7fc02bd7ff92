"""One station in the live service: taking its readings, and keeping its deadlines."""

from __future__ import annotations

import math

import msgspec

from aglnn_edge.channels import MAX_CHANNELS
from aglnn_edge.config import StationConfig
from aglnn_edge.host.clock import Instant
from aglnn_edge.host.logs import log
from aglnn_edge.inputs.payloads import Sample
from aglnn_edge.messages.status import StationStatus
from aglnn_edge.service.runtime import Runtime
from aglnn_edge.service.station.context import Context
from aglnn_edge.service.station.events.own import lost_event
from aglnn_edge.service.station.intake.ingest import Ingest
from aglnn_edge.service.station.scoring.pipeline import Pipeline
from aglnn_edge.service.station.staleness import Staleness
from aglnn_edge.service.station.state import StationState
from aglnn_edge.service.station.status import Reporter
from aglnn_edge.store.codec import Row
from aglnn_edge.store.remarks import find_event
from aglnn_edge.times import format_duration


class Station(Context):
    def __init__(
        self, name: str, config: StationConfig, runtime: Runtime, state: StationState | None = None
    ) -> None:
        state = state or StationState(Staleness(heard_s=runtime.clock.now.steady_s))
        super().__init__(name, config, runtime, state)
        self.pipeline = Pipeline(self)
        self.due_s = -math.inf  # when `check` may next have something to do
        self._ingest = Ingest(self, self.pipeline)
        self._reporter = Reporter(self, self.pipeline)
        self._untimed: list[tuple[Sample, Instant]] = []

    def take(self, sample: Sample, topic: str, now: Instant) -> None:
        """Take a sample for the next `score`. Raises if it has a channel too many."""
        if topic not in self.state.topics:
            self.state.topics = [topic, *self.state.topics][:MAX_CHANNELS]
        self.state.roster.admit(sample.values, self.state.timeline.newest_s)
        if sample.timed:
            self._file(sample, now)
        else:
            self._untimed.append((sample, now))  # how to date it depends on how many more there are

    def score(self) -> bool:
        """Score what has been taken. False if there was nothing new to try."""
        before_s = self.state.progress.scored_s
        self._file_untimed()
        self.pipeline.score()
        return self.state.progress.scored_s != before_s and not self.pipeline.blocked

    def maintain(self, duration_s: float, now: Instant, by: str = "", note: str = "") -> None:
        """Begin maintenance for that long, or end it if the duration is 0."""
        self._file_untimed()
        if duration_s > 0:
            self.state.maintenance.begin(now, duration_s)
            self._record(f"maintenance for {format_duration(duration_s)}", "maintenance", by, note)
        elif self.state.maintenance.active:
            self.state.maintenance.end(now)
            self._record("maintenance ended", "maintenance_end", by, note)

    def close_unknown(self, last: StationStatus) -> None:
        """End the events that are open in the broker's copy of the status, and not in the store."""
        now_s = round(self.runtime.clock.now.wall_s)
        for event_id in last.open_events:
            if find_event(self.store, event_id) is None:
                self.runtime.publisher.close_unknown(lost_event(last, event_id, now_s))

    def check(self, now: Instant, broker_problem: str) -> None:
        """Act on the deadlines that have passed."""
        state = self.state
        if state.maintenance.ends_s <= now.steady_s:
            self.maintain(0.0, now)
        if not broker_problem:  # or the rest of a step may be waiting at the broker
            self._stop_waiting(now)
        if state.stale_at_s(self.config) <= now.steady_s:
            cause = broker_problem or state.unchecked.why
            event = state.staleness.go_stale(self.name, self.config, now, cause)
            self.runtime.publisher.event(event)

    def save(self) -> StationStatus:
        """Write the station to the store, and work out its next deadline."""
        self._review_unchecked()
        state = self.state
        status = self.status()
        encoded = msgspec.msgpack.encode(state)
        self.store.save_station(status, state.timeline.epoch, state.summary.replay_steps, encoded)
        self.due_s = min(
            state.maintenance.ends_s,
            state.stale_at_s(self.config),
            state.parts.closes_s,
            state.waiting_ends_s(),
            state.step_ends_s(),
        )
        return status

    def status(self) -> StationStatus:
        return self._reporter.status()

    def _stop_waiting(self, now: Instant) -> None:
        """End each wait that is over: for a stray's place, a reading's parts or a step's rest."""
        state = self.state
        if state.waiting_ends_s() <= now.steady_s:
            self._ingest.stop_waiting()
        if state.parts.closes_s <= now.steady_s:
            state.parts.stop_waiting()
        self.score()
        if state.step_ends_s() <= now.steady_s:
            self.pipeline.close_step()

    def _file(self, sample: Sample, now: Instant) -> None:
        """Store a dated sample, and note what it shows of maintenance and of silence."""
        state = self.state
        timeline = state.timeline
        before_s = timeline.newest_s
        advances = timeline.advances
        in_visit = state.maintenance.covers(timeline.board_time(sample.time_s, now), now)
        maintenance = in_visit or sample.maintenance
        row = Row(sample.time_s, sample.values, maintenance, sample.join_s, arrived_s=now.steady_s)
        if not sample.timed:
            self._ingest.stamp(row)
        self._ingest.take(row, now)
        if timeline.advances > advances:
            state.maintenance.begin_reading()
            spacing_s = timeline.newest_s - before_s
            if recovery := state.staleness.hear(now, timeline.newest_s, spacing_s):
                self.runtime.publisher.event(recovery)
        if sample.maintenance and row.time_s >= state.parts.newest.time_s:
            state.maintenance.note_mark(row.time_s)

    def _file_untimed(self) -> None:
        if not self._untimed:
            return
        state = self.state
        samples = [sample for sample, _ in self._untimed]
        _, now = self._untimed[-1]
        self._untimed = []
        interval_s = state.summary.interval_s
        for sample in state.untimed.spread(samples, now, state.timeline.newest_s, interval_s):
            self._file(sample, now)

    def _review_unchecked(self) -> None:
        """Open or end the event which says that readings are not being checked."""
        state = self.state
        if state.maintenance.mark_overdue(state.newest_s):
            why = f"the station is not being watched: {self._reporter.describe_mark()}"
            state.unchecked.insist(why, state.newest_s)
        now = self.runtime.clock.now
        if event := state.unchecked.review(self.name, state.newest_s, state.summary.step_s, now):
            self.runtime.publisher.event(event)

    def _record(self, what: str, action: str, by: str, note: str) -> None:
        log.info("%s: %s", self.name, what)
        self.store.audit(self.runtime.clock.now.wall_s, self.name, what, action, None, by, note)
