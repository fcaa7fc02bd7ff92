"""A station's channels, and those that come late: a slow analyser's, or a second logger's."""

from __future__ import annotations

import math
from typing import Dict

import msgspec

from aglnn_edge.channels import check_channel_count
from aglnn_edge.readings import JOIN_S
from aglnn_edge.service.station.assembly import TICK_S, StandIn
from aglnn_edge.store.codec import Row
from aglnn_edge.times import DAY_S, HOUR_S, WEEK_S

MAX_RESCORED_S = DAY_S  # of the steps that had a stand-in, so that each batch's replay is short
MAX_STAND_IN_S = 12 * HOUR_S  # however late a batch was, a dead sensor must show in the end
STALE_S = 3 * HOUR_S  # a value that is older than this when it comes says nothing of the water now


class Channel(msgspec.Struct, array_like=True):
    seen_s: float = -math.inf  # the station's time when it last came, however it was dated
    newest_s: float = -math.inf  # the time of its newest value that was filed under its own time
    arrived_s: float = -math.inf  # when it last came, on the steady clock, unless it was then lent


class Roster(msgspec.Struct):
    channels: Dict[str, Channel] = {}
    stand_ins: Dict[str, StandIn] = {}

    def admit(self, values: dict[str, float], newest_s: float) -> None:
        """Refuse a reading with a channel too many. One not seen for a week gives up its place."""
        if values.keys() - self.channels.keys():
            since_s = newest_s - WEEK_S
            kept = {name: each for name, each in self.channels.items() if each.seen_s >= since_s}
            check_channel_count(len(values.keys() | kept.keys()))
            self.channels = kept
        for channel in self._of(values):
            channel.seen_s = newest_s

    def came_since(self, row: Row, steady_s: float) -> bool:
        """Whether any of the row's channels has arrived since that moment."""
        return any(channel.arrived_s > steady_s for channel in self._of(row.values))

    def note_arrival(self, row: Row, steady_s: float) -> None:
        for channel in self._of(row.values):
            channel.arrived_s = steady_s

    def trails(self, row: Row, since_s: float) -> bool:
        """Whether the row has the newest values of channels that were last filed before then."""
        return all(channel.newest_s < min(row.time_s, since_s) for channel in self._of(row.values))

    def note(self, row: Row, newest_s: float) -> list[float]:
        """Note a row that was filed under its own time, when the station's time was `newest_s`.

        Returns the times from which to score again, since the row replaces a stand-in there.
        """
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
        """Let a late value fill the coming steps, until the next batch is overdue.

        That is for twice the time by which this batch's first value was late. Returns the time
        from which the stand-in before it was used, if it was.
        """
        value = row.values[name]
        late_s = newest_s - row.time_s
        never_used = StandIn(value, after_s=math.inf, until_s=-math.inf)
        before = self.stand_ins.pop(name, never_used)
        until_s = max(before.until_s, newest_s + min(2 * late_s, MAX_STAND_IN_S))
        if row.time_s <= newest_s < until_s:
            # A stale value fills no step, but it keeps `until_s` for the rest of its batch.
            after_s = newest_s if late_s < STALE_S else math.inf
            self.stand_ins[name] = StandIn(value, after_s, until_s)
        used_from_s = max(before.after_s + TICK_S, newest_s - MAX_RESCORED_S)
        return [used_from_s] if used_from_s <= newest_s else []

    def _of(self, values: dict[str, float]) -> list[Channel]:
        """The channels of these values. Any that is new is added."""
        for name in values.keys() - self.channels.keys():
            self.channels[name] = Channel()
        return [self.channels[name] for name in values]
