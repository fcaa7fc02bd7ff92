"""Where a station can go back to, to score its readings again from there."""

from __future__ import annotations

import math

from aglnn_edge.service.station.assembly import TICK_S
from aglnn_edge.service.station.context import Context
from aglnn_edge.store.codec import Checkpoint
from aglnn_edge.times import DAY_S

CHECKPOINT_STEPS = 96  # between two: a restart replays no more than this
KEPT_S = 8 * DAY_S  # a logger that was cut off for a week can still upload its backlog
RUN_UP_STEPS = 4096  # a detector that starts afresh is given this much of the past


class Checkpoints:
    def __init__(self, station: Context) -> None:
        self._key = station.key
        self._store = station.store
        self._state = station.state
        self._newest_s = -math.inf

    def save(self, point: Checkpoint) -> None:
        """Add it and delete the old ones. One from before `KEPT_S` stays, to fill a long gap."""
        self._store.add_checkpoint(self._key, point)
        self._newest_s = point.time_s
        if oldest := self._store.checkpoint_before(self._key, point.epoch, point.time_s - KEPT_S):
            self._store.drop_checkpoints(self._key, "<", oldest)

    def save_if_due(self, point: Checkpoint) -> None:
        every_s = min(CHECKPOINT_STEPS * self._state.summary.step_s, DAY_S)
        if point.time_s - self._newest_s >= every_s:
            self.save(point)

    def before(self, time_s: float) -> Checkpoint:
        """The newest from before that time, or else a place to start afresh from.

        A store in memory has no past to start afresh from, so it gives its oldest.
        """
        epoch = self._state.timeline.epoch
        if self._store.failure:
            time_s = max(time_s, self._store.oldest_checkpoint_s(self._key, epoch) + TICK_S)
        return self._store.checkpoint_before(self._key, epoch, time_s) or self.afresh(time_s)

    def afresh(self, time_s: float) -> Checkpoint:
        """A place for a new detector to start from, so that it has its run-up before that time."""
        epoch = self._state.timeline.epoch
        return Checkpoint(epoch, self._store.step_before(self._key, epoch, time_s, RUN_UP_STEPS))

    def drop_after(self, point: Checkpoint) -> None:
        self._store.drop_checkpoints(self._key, ">", point)
        self._newest_s = point.time_s

    def reach_s(self) -> float:
        """Readings after this time can be scored again. With a short history, all of them can."""
        epoch = self._state.timeline.epoch
        oldest_s = self._store.oldest_checkpoint_s(self._key, epoch)
        if epoch > 0 or self._store.failure:
            return oldest_s  # the past that a detector would start afresh from is not at hand
        # The counter is asked too, since a long history may have been pruned to few steps.
        scored_few = self._state.counters.get("scored", 0) < RUN_UP_STEPS
        if scored_few and self.afresh(math.inf).time_s == -math.inf:
            return -math.inf
        return min(oldest_s, self._state.progress.scored_s - KEPT_S)
