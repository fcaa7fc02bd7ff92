"""A station as it is now: its status, open events, newest step and each channel's last value."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

from aglnn_edge.messages.status import StationStatus
from aglnn_edge.record.order import display_order
from aglnn_edge.store.codec import StoredSteps
from aglnn_edge.store.reader import LastValue, Queries, StoredEvent


class Latest(NamedTuple):
    status: StationStatus
    open_events: list[StoredEvent]
    step: StoredSteps  # one, or none if nothing has been scored
    last_values: dict[str, LastValue]

    @property
    def values(self) -> dict[str, LastValue]:
        """Each channel's last value, in the order of display."""
        step = self.step
        found = dict(self.last_values)
        if len(step):  # it can be newer than `last_values`
            time_s = float(step.times_s[-1])
            cells = zip(step.channels, step.values[-1].tolist(), step.flags[-1].tolist())
            for name, value, flag in cells:
                if not math.isnan(value):
                    found[name] = LastValue(time_s, value, flag)
        names = [step.channels[column] for column in display_order(step.channels)]
        return {name: found[name] for name in names if name in found}


def latest_of(queries: Queries, statuses: list[StationStatus]) -> list[Latest]:
    """Each station's open events have the red ones first, and then those that have not eased."""
    only_station = statuses[0].station if len(statuses) == 1 else None
    found = queries.events(only_station, open_only=True)
    open_events = defaultdict(list)
    for stored in sorted(found, key=lambda one: (one.event.level != "red", one.event.eased)):
        open_events[stored.event.station].append(stored)
    return [
        Latest(
            status,
            open_events[status.station],
            queries.newest_steps(status.station),
            queries.last_values(status.station),
        )
        for status in statuses
    ]
