"""Warns when the forecast says that a harmful level or a critical limit will soon be reached."""

from __future__ import annotations

from typing import Dict

import msgspec

from aglnn_edge.detect.levels import SetPoint
from aglnn_edge.detect.watchers.conditions import Condition, Delay
from aglnn_edge.detect.watchers.expected import BlockContext
from aglnn_edge.detect.watchers.levels import LevelWatcher
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.times import HOUR_S

NOTICE_S = 2.75 * HOUR_S  # warnings of levels that are further off come to nothing too often
LIKELY = Delay(readings=1, off_s=HOUR_S / 2)


class OutlookState(msgspec.Struct):
    conditions: Dict[str, Condition] = {}  # by the key of the level that each foresees


class OutlookWatcher:
    def __init__(self, levels: LevelWatcher, state: OutlookState) -> None:
        self.state = state
        self._levels = levels

    def watch(self, sight: Sight, context: BlockContext, index: int) -> None:
        conditions = self.state.conditions
        foreseeable = self._levels.foreseeable
        if sight.step.maintenance:
            conditions.clear()
            return
        if conditions:
            self._drop_unforeseeable(sight)
        for key, (column, point) in foreseeable.items():
            value = sight.trusted.get(point.channel)
            if value is None:
                continue
            bound = point.bound_at(sight.celsius) if point.converted else point.bound
            has_come = point.side * (value - bound) > 0
            wait_s = None if has_come else context.time_to(index, column, point.side, bound)
            if wait_s is not None and wait_s <= NOTICE_S:
                self._warn(key, point, bound, wait_s, sight)
            elif key in conditions:
                self._subside(key, has_come, sight)

    def _drop_unforeseeable(self, sight: Sight) -> None:
        """End the warnings whose level is gone, or whose probe has failed and is not trusted."""
        conditions = self.state.conditions
        for key, condition in list(conditions.items()):
            name = condition.channel
            failed = name in sight.step.failures and name not in sight.trusted
            if failed or name in sight.doubtful or key not in self._levels.foreseeable:
                del conditions[key]

    def _warn(self, key: str, point: SetPoint, bound: float, wait_s: float, sight: Sight) -> None:
        condition = self.state.conditions.get(key)
        if condition is None:
            condition = Condition.begin(point.channel, point.side, "forecast", sight)
            condition.bound = point.as_told(bound)
            condition.source = point.source
            self.state.conditions[key] = condition
        condition.passed(sight, LIKELY)
        condition.due_s = sight.step.time_s + wait_s

    def _subside(self, key: str, has_come: bool, sight: Sight) -> None:
        """Follow a warning that this step does not repeat. Its time stands until it has passed."""
        condition = self.state.conditions[key]
        overdue = condition.due_s is not None and condition.due_s < sight.step.time_s
        if has_come or overdue:
            condition.due_s = None
        if condition.cleared(sight.elapsed_s(condition.channel), LIKELY):
            del self.state.conditions[key]
