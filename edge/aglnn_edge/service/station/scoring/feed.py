"""Gives a station's stored readings to its detector, a page at a time, live or in a replay."""

from __future__ import annotations

from typing import Callable, Iterator, Sequence

from aglnn_edge.detect import Detector, Results
from aglnn_edge.errors import AglnnError
from aglnn_edge.host.logs import log
from aglnn_edge.service.station.assembly import as_block, assemble
from aglnn_edge.service.station.context import Context
from aglnn_edge.service.station.events.ledger import EventLedger
from aglnn_edge.service.station.scoring.scorer import Scorer
from aglnn_edge.service.station.scoring.unscored import judge_by_levels
from aglnn_edge.store.codec import Row

PAGE_ROWS = 500  # enough to score fast, and few enough that no other station waits long
MAX_FAILURES = 24  # in one page: enough to find two bad readings by halving it

# Stores a page's steps. It is given the results, and the detector's time before them.
Deliver = Callable[[Results, float], None]


class Feed:
    def __init__(self, station: Context, ledger: EventLedger) -> None:
        self.scorer = Scorer(station.name, station.config, station.store, station.runtime.models)
        self.failure = ""  # why the newest readings could not be scored
        self._station = station
        self._ledger = ledger
        self._failures = 0

    def score(self, after_s: float, end: Callable[[], float], deliver: Deliver) -> Iterator[bool]:
        """Score the readings up to `end()`, which may move on meanwhile. Yields after each page."""
        station = self._station
        state = station.state
        while after_s < (until_s := end()):
            epoch = state.timeline.epoch
            rows = station.store.readings_between(station.key, epoch, after_s, until_s, PAGE_ROWS)
            if not rows:
                return
            readings = assemble(rows, state.parts.join_s)
            if len(rows) == PAGE_ROWS and len(readings) > 1:
                del readings[-1]  # more of it may be on the next page
            self._failures = 0
            self._push(readings, deliver)
            state.progress.note(readings[-1])
            after_s = readings[-1].end_s
            yield True

    def close_step(self, deliver: Deliver) -> None:
        """Score the step that is being gathered, if there is one."""
        try:
            self._run(Detector.close_step, self.scorer.point.time_s, deliver)
        except AglnnError as error:
            self._station.state.summary.step_wait_s = None
            self.failure = f"a step could not be scored: {error}"

    def _push(self, readings: Sequence[Row], deliver: Deliver) -> None:
        """Score a page. If that fails, halve it until the bad readings are found.

        Those are held against the fixed levels instead.
        """
        station = self._station
        block = as_block(station.name, readings, station.state.roster.stand_ins)
        try:
            self._run(lambda detector: detector.push(block), readings[-1].end_s, deliver)
            self.failure = ""
        except AglnnError as error:
            self._failures += 1
            if len(readings) > 1 and self._failures < MAX_FAILURES:
                half = len(readings) // 2
                self._push(readings[:half], deliver)
                self._push(readings[half:], deliver)
                return
            station.count("refused", len(readings))
            date = station.local(readings[0].time_s)
            self.failure = f"the reading of {date} could not be scored: {error}"
            log.error("%s: %s", station.name, self.failure)
            judge_by_levels(station, self._ledger, block.times_s.tolist())

    def _run(self, action: Callable[[Detector], Results], until_s: float, deliver: Deliver) -> None:
        """Run an action that takes the detector up to that time, and deliver its results."""
        point = self.scorer.point
        progress = self._station.state.progress
        results = self.scorer.run(action)
        before_s = point.time_s
        point.time_s = until_s
        if len(results):  # a gathered step is dated at its end, which may be later
            point.time_s = max(until_s, float(results.times_s[-1]))
        progress.scored_s = max(progress.scored_s, point.time_s)
        deliver(results, before_s)
