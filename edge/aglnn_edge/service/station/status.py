"""What a station says of itself."""

from __future__ import annotations

from functools import lru_cache

from aglnn_edge.detect.levels import choose_use, levels_of
from aglnn_edge.messages import FixedLevel, State
from aglnn_edge.messages.status import StationStatus
from aglnn_edge.service.station.context import Context
from aglnn_edge.service.station.scoring.pipeline import Pipeline
from aglnn_edge.times import format_duration, format_time


class Reporter:
    def __init__(self, station: Context, pipeline: Pipeline) -> None:
        self._station = station
        self._state = station.state
        self._pipeline = pipeline
        self._levels = lru_cache(maxsize=1)(self._find_levels)

    def status(self) -> StationStatus:
        station = self._station
        runtime = station.runtime
        summary = self._state.summary
        maintenance = self._state.maintenance
        timeline = self._state.timeline
        state, why = self._condition()
        in_maintenance = maintenance.active or maintenance.marked
        unwatched = state == "stale" or in_maintenance or bool(self._pipeline.failure)
        visit_ends = format_time(round(maintenance.until_wall_s)) if maintenance.active else None
        use = summary.use or choose_use(station.config, summary.channels)
        return StationStatus(
            station=station.name,
            state=state,
            why=why,
            level=None if summary.level == "green" and unwatched else summary.level,
            device=runtime.device,
            model=summary.model,
            model_source=summary.model_source,
            model_note=summary.model_note,
            last_reading=format_time(timeline.newest_s) if timeline.begun else None,
            warmup_left=summary.warmup_left,
            maintenance_until=visit_ends,
            open_events=station.store.open_event_ids(station.key),
            counters=self._state.counters,
            timezone=station.config.timezone,
            channels=summary.channels,
            incoming=runtime.publisher.incoming(station.name),
            use=use,
            levels=self._levels(use, tuple(summary.channels)),
            notes=summary.notes,
            forecast={} if unwatched else self._pipeline.forecast,
            snoozes=runtime.publisher.snoozes.at(station.name),
            service_due=self._service_due(),
        )

    def describe_mark(self) -> str:
        since = self._station.local(self._state.maintenance.marked_since_s)
        return f"its logger has marked its readings as maintenance since {since}"

    def _condition(self) -> tuple[State, str]:
        """The station's state, and why it is in it."""
        state = self._state
        summary = state.summary
        if state.maintenance.active:
            until = self._station.local(state.maintenance.until_wall_s)
            return "maintenance", f"in maintenance until {until}"
        if state.staleness.event:
            return "stale", state.staleness.event.summary
        if state.maintenance.marked and not state.maintenance.mark_overdue(state.newest_s):
            return "maintenance", self.describe_mark()
        failures = self._pipeline.failure, state.unchecked.why, self._station.store.failure
        problems = [problem for problem in (*failures, *summary.problems) if problem]
        if problems:
            return "degraded", "; ".join(problem.rstrip(".") for problem in problems)
        if not summary.warmup_left:
            return "ok", "scoring"
        if summary.interval_s is None:
            return "warming", "needs more readings; warm-up takes a day if they come every 15 min"
        left = format_duration(summary.warmup_left * summary.step_s)
        return "warming", f"warm-up needs about {left} more"

    def _service_due(self) -> str | None:
        """When the probes are next due for a visit, if the station has `service_every`."""
        every_s = self._station.config.service_every
        if every_s and (last_s := self._station.store.last_visit_s(self._station.name)):
            return format_time(round(last_s + every_s))
        return None

    def _find_levels(self, use: str, channels: tuple[str, ...]) -> list[FixedLevel]:
        """The station's levels. Before its first reading, those of the channels in its config."""
        config = self._station.config
        return levels_of(config, use, channels or tuple({**config.limits, **config.harmful}))
