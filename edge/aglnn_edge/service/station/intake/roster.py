"""A station's channels, and those among them that come after the others: a slow analyser's, or a second logger's."""

from __future__ import annotations

import math
from typing import Dict

import msgspec

from aglnn_edge.channels import check_channel_count
from aglnn_edge.readings import JOIN_S
from aglnn_edge.service.station.assembly import TICK_S, StandIn
from aglnn_edge.store.codec import Row
from aglnn_edge.times import DAY_S, HOUR_S, WEEK_S

MAX_STAND_IN_S = 12 * HOUR_S
STALE_S = 3 * HOUR_S  # a value that is older than this when it comes says nothing of the water now


class Channel(msgspec.Struct, array_like=True):
    seen_s: float = -math.inf  # the station's time when it last came, however it was dated
    newest_s: float = -math.inf  # the time of its newest value that was filed under its own time
    arrived_s: float = (
        -math.inf
    )  # when it last came, on the steady clock, unless that value was lent


class Roster(msgspec.Struct):
    channels: Dict[str, Channel] = {}
    stand_ins: Dict[str, StandIn] = {}

    def admit(self, values: dict[str, float], newest_s: float) -> None:
        """Refuse a reading that would take the station past its number of channels."""
        if not values.keys() <= self.channels.keys():
            kept = {
                name: each
                for name, each in self.channels.items()
                if each.seen_s >= newest_s - WEEK_S
            }
            check_channel_count(len(values.keys() | kept.keys()))
            self.channels = kept
        for channel in self._of(values):
            channel.seen_s = newest_s

    def came_since(self, row: Row, steady_s: float) -> bool:
        return any(channel.arrived_s > steady_s for channel in self._of(row.values))

    def note_arrival(self, row: Row, steady_s: float) -> None:
        for channel in self._of(row.values):
            channel.arrived_s = steady_s

    def trails(self, row: Row, since_s: float) -> bool:
        """Whether the reading has the newest values of channels that have not been filed since that time."""
        return all(channel.newest_s < min(row.time_s, since_s) for channel in self._of(row.values))

    def note(self, row: Row, newest_s: float) -> list[float]:
        """A reading was filed under its own time. Returns the times from which it replaces a stand-in."""
        time_s = row.time_s
        replaced_s = []
        for name, channel in zip(row.values, self._of(row.values)):
            channel.seen_s = max(newest_s, time_s)
            channel.arrived_s = row.arrived_s
            if time_s > channel.newest_s:
                channel.newest_s = time_s
                if time_s < newest_s - JOIN_S or name in self.stand_ins:
                    replaced_s += self._stand_in(name, row, newest_s)
        return replaced_s

    def _stand_in(self, name: str, row: Row, newest_s: float) -> list[float]:
        """Let a late value fill the coming steps. Returns the time from which the one before it was used, if it was.

        It does so until the next batch is overdue: for twice the time by which this batch's first value was late.
        """
        value = row.values[name]
        late_s = newest_s - row.time_s
        before = self.stand_ins.pop(name, StandIn(value, math.inf, -math.inf))
        until_s = max(before.until_s, newest_s + min(2 * late_s, MAX_STAND_IN_S))
        if row.time_s <= newest_s < until_s:
            self.stand_ins[name] = StandIn(
                value, newest_s if late_s < STALE_S else math.inf, until_s
            )
        used_from_s = max(before.after_s + TICK_S, newest_s - DAY_S)
        return [used_from_s] if used_from_s <= newest_s else []

    def _of(self, values: dict[str, float]) -> list[Channel]:
        for name in values.keys() - self.channels.keys():
            self.channels[name] = Channel()
        return [self.channels[name] for name in values]
