"""What every back end offers, and the step graph that it runs.

The graph advances all 96 overlapping windows of a station by one step. Row 0 of the state is the oldest window,
which gives the outputs. The caller then drops that row and appends one of zeros, the newest window.

    in    features [channels, width]    delta [1, 1]    state [96, hidden]
    out   event [1, 1]    time_constant [1, 1]    attention [1, channels]    heads [channels, 3 or 20]
          next_state [96, hidden]

A channel's heads are its next reading, the log of that one's spread, and the log odds that it takes part in an event.
In a model that forecasts, the outlook follows. Each of its figures is the asinh of a change from the newest reading.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np

from aglnn_edge.model.manifest import FeatureSpec

INPUT_NAMES = ("features", "delta", "state")
OUTPUT_NAMES = ("event", "time_constant", "attention", "heads", "next_state")
FORECAST, LOG_SPREAD, ATTRIBUTION = range(3)  # the columns of `heads`
STEP_HEADS = 3

# The outlook: these quantiles of the value so many hours ahead; then how low, and how high, it gets within so many.
OUTLOOK_HOURS, OUTLOOK_QUANTILES = (1, 3, 6), (0.1, 0.5, 0.9)
REACH_HOURS, REACH_CHANCE = (1, 2, 3, 4), 0.45  # the chance that the value goes further still
RANGES = slice(0, len(OUTLOOK_HOURS) * len(OUTLOOK_QUANTILES))
LOWEST = slice(RANGES.stop, RANGES.stop + len(REACH_HOURS))
HIGHEST = slice(LOWEST.stop, LOWEST.stop + len(REACH_HOURS))
OUTLOOK_HEADS = HIGHEST.stop


def head_count(features: FeatureSpec) -> int:
    return STEP_HEADS + OUTLOOK_HEADS if features.forecasts else STEP_HEADS


def output_shapes(channels: int, heads: int) -> dict[str, tuple[int, int]]:
    """The outputs besides the state, in the order in which a row of `Outputs.table` holds them."""
    return {
        "event": (1, 1),
        "time_constant": (1, 1),
        "attention": (1, channels),
        "heads": (channels, heads),
    }


class Outputs:
    """The network's outputs for a run of steps, as views of one float32 table."""

    def __init__(self, table: np.ndarray, heads: int = STEP_HEADS) -> None:
        self.table = table
        self._heads = heads
        self._channels = (table.shape[1] - 2) // (1 + heads)

    @classmethod
    def empty(cls, steps: int, channels: int, heads: int) -> Outputs:
        return cls(np.empty((steps, 2 + (1 + heads) * channels), np.float32), heads)

    @property
    def event(self) -> np.ndarray:
        return self.table[:, 0]

    @property
    def time_constant(self) -> np.ndarray:
        return self.table[:, 1]

    @property
    def attention(self) -> np.ndarray:
        return self.table[:, 2 : 2 + self._channels]

    @property
    def heads(self) -> np.ndarray:
        """[step, channel, head]."""
        return self.table[:, 2 + self._channels :].reshape(
            len(self.table), self._channels, self._heads
        )


class Windows(Protocol):
    """One station's rolling windows, starting from a zero state."""

    def advance(self, features: np.ndarray, delta: np.ndarray) -> Outputs:
        """Take steps [steps, channels, width] and [steps]. The number of channels may change between calls."""


class Backend(Protocol):
    name: str
    reason: str  # why this one was chosen

    def open(self) -> Windows: ...
