"""Simulated stations and synthetic events, for the demo, the tests and training."""

from aglnn_edge.simulate.events import add_events, add_spill
from aglnn_edge.simulate.station import DAY_ROWS, WATERS, simulate_station

__all__ = ["DAY_ROWS", "WATERS", "add_events", "add_spill", "simulate_station"]
