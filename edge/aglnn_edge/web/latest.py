"""A station as it is now: its status, open events, newest step and each channel's last value."""

from __future__ import annotations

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
        """In the order of display. `last_values` may be out of date for the channels of the newest step."""
        step = self.step
        found = dict(self.last_values)
        for time_s, *cells in zip(step.times_s.tolist(), step.values.tolist(), step.flags.tolist()):
            found.update(
                {
                    name: LastValue(time_s, v, flag)
                    for name, v, flag in zip(step.channels, *cells)
                    if v == v
                }
            )
        names = [step.channels[column] for column in display_order(step.channels)]
        return {name: found[name] for name in names if name in found}


def latest_of(queries: Queries, statuses: list[StationStatus]) -> list[Latest]:
    open_events: dict[str, list[StoredEvent]] = {}
    found = queries.events(statuses[0].station if len(statuses) == 1 else None, open_only=True)
    for stored in sorted(
        found, key=lambda stored: (stored.event.level != "red", stored.event.eased)
    ):
        open_events.setdefault(stored.event.station, []).append(stored)
    steps = queries.newest_steps
    values = queries.last_values
    return [
        Latest(one, open_events.get(one.station, []), steps(one.station), values(one.station))
        for one in statuses
    ]
