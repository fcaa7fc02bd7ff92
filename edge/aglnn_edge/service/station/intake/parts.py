"""The wait for the rest of a reading whose channels come in messages of their own."""

from __future__ import annotations

import math

import msgspec

from aglnn_edge.readings import JOIN_S
from aglnn_edge.service.station.assembly import TICK_S, belongs, joined, no_reading
from aglnn_edge.store.codec import Row

MARGIN_S = 2.0  # a reading's parts are awaited this much longer than those of the last one took


class Parts(msgspec.Struct):
    newest: Row = msgspec.field(default_factory=no_reading)  # with the parts of it that have come
    join_s: float = JOIN_S  # how far apart the parts of a reading may be
    wait_s: float = 0.0  # for those of the next reading
    closes_s: float = math.inf  # when the wait for those of the newest ends, on the steady clock

    @property
    def whole_until_s(self) -> float:
        """No reading up to this time is waiting for a part."""
        is_waiting = self.closes_s < math.inf
        return self.newest.time_s - TICK_S / 2 if is_waiting else math.inf

    def takes(self, row: Row) -> bool:
        """Whether it is more of the newest reading, and has come in time to be waited for."""
        newest = self.newest
        in_time = row.arrived_s - newest.arrived_s <= self.join_s
        return in_time and (row.time_s == newest.time_s or belongs(row, newest, self.join_s))

    def begin(self, row: Row, now_s: float) -> None:
        """Take the row as the newest reading, and wait for its other parts if any are expected."""
        wait_s = max(row.join_s, self.wait_s)
        self.closes_s = now_s + wait_s if wait_s else math.inf
        self.newest = row
        self.wait_s = 0.0

    def add(self, row: Row) -> None:
        """Join a part to the newest reading, and expect the next reading's to take as long."""
        self.wait_s = row.arrived_s - self.newest.arrived_s + MARGIN_S
        self.newest = joined(self.newest, row)

    def stop_waiting(self) -> None:
        self.closes_s = math.inf
