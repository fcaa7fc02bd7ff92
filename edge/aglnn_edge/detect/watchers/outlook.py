"""Warns of a harmful level, or a critical limit, that the forecast says is likely to be reached."""

from __future__ import annotations

from typing import Dict

import msgspec

from aglnn_edge.detect.watchers.conditions import Condition, Delay
from aglnn_edge.detect.watchers.expected import BlockContext
from aglnn_edge.detect.watchers.levels import LevelWatcher
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.times import HOUR_S

NOTICE_S = 2.75 * HOUR_S  # warnings of levels that are further off come to nothing too often
LIKELY = Delay(readings=1, off_s=HOUR_S / 2)


class OutlookState(msgspec.Struct):
    conditions: Dict[str, Condition] = {}


class OutlookWatcher:
    def __init__(self, levels: LevelWatcher, state: OutlookState) -> None:
        self.state = state
        self._levels = levels

    def watch(self, sight: Sight, context: BlockContext, index: int) -> None:
        conditions = self.state.conditions
        step = sight.step
        if step.maintenance:
            conditions.clear()
            return
        if conditions:
            for key in conditions.keys() - self._levels.foreseeable.keys():
                del conditions[key]
        for key, (column, point) in self._levels.foreseeable.items():
            value = sight.trusted.get(point.channel)
            if value is None:
                if point.channel in step.failures or point.channel in sight.doubtful:
                    conditions.pop(key, None)
                continue
            bound = (
                point.bound_at(sight.now(self._levels.thermometer))
                if point.converted
                else point.bound
            )
            ahead = point.side * (bound - value) >= 0
            wait_s = context.time_to(index, column, point.side, bound) if ahead else None
            condition = conditions.get(key)
            if wait_s is not None and wait_s <= NOTICE_S:
                if condition is None:
                    condition = Condition.begin(point.channel, point.side, "forecast", sight)
                    condition.bound = point.as_told(bound)
                    condition.source = point.source
                    conditions[key] = condition
                condition.passed(sight, LIKELY)
                condition.due_s = step.time_s + wait_s
            elif condition is not None:
                if (
                    not ahead or (condition.due_s or 0) < step.time_s
                ):  # it has come, or its time has gone
                    condition.due_s = None
                if condition.cleared(sight.elapsed_s(point.channel), LIKELY):
                    del conditions[key]
