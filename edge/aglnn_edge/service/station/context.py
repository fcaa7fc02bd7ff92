"""What all the parts of one station share."""

from __future__ import annotations

from aglnn_edge.config import StationConfig
from aglnn_edge.service.runtime import Runtime
from aglnn_edge.service.station.state import StationState
from aglnn_edge.store.schema import key_of
from aglnn_edge.times import find_zone, format_local


class Context:
    def __init__(
        self, name: str, config: StationConfig, runtime: Runtime, state: StationState
    ) -> None:
        self.name = name
        self.key = key_of(name)
        self.config = config
        self.runtime = runtime
        self.store = runtime.store
        self.state = state

    def count(self, counter: str, amount: int = 1) -> None:
        """Add to the station's counter, and to the service's."""
        self.state.counters[counter] = self.state.counters.get(counter, 0) + amount
        self.store.counters[counter] += amount

    def refuse(self, why: str) -> None:
        """Have the station say that a reading is not checked, and why."""
        self.state.unchecked.news = f"a reading is not checked: {why}"

    def local(self, time_s: float) -> str:
        """The time in words, in the station's time zone."""
        return format_local(time_s, find_zone(self.config.timezone))
