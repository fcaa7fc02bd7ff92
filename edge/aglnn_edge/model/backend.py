"""What every back end offers, and the step graph that it runs.

The graph advances all 96 overlapping windows of a station by one step. Row 0 of the state is the
oldest window, which gives the outputs. The caller then drops that row, and appends one of zeros as
the newest window.

    in    features [channels, width]    delta [1, 1]    state [96, hidden]
    out   event [1, 1]    time_constant [1, 1]    attention [1, channels]
          heads [channels, 3 or 20]    next_state [96, hidden]

A channel's heads are its next reading, the log of that one's spread, and the log odds that it takes
part in an event. In a model that forecasts, the outlook follows. Each of its figures is the asinh
of a change from the newest reading.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np

from aglnn_edge.model.manifest import FeatureSpec

INPUT_NAMES = ("features", "delta", "state")
OUTPUT_NAMES = ("event", "time_constant", "attention", "heads", "next_state")
FORECAST, LOG_SPREAD, ATTRIBUTION = range(3)  # the columns of `heads`
STEP_HEADS = 3

# The outlook starts with these quantiles of the value, so many hours ahead.
OUTLOOK_HOURS = (1, 3, 6)
OUTLOOK_QUANTILES = (0.1, 0.5, 0.9)
# Then come the lowest and the highest value that is reached within so many hours.
REACH_HOURS = (1, 2, 3, 4)
REACH_CHANCE = 0.45  # that the value goes further still
RANGES = slice(0, len(OUTLOOK_HOURS) * len(OUTLOOK_QUANTILES))
LOWEST = slice(RANGES.stop, RANGES.stop + len(REACH_HOURS))
HIGHEST = slice(LOWEST.stop, LOWEST.stop + len(REACH_HOURS))
OUTLOOK_HEADS = HIGHEST.stop

_SCALARS = 2  # a row of outputs starts with `event` and `time_constant`


def head_count(features: FeatureSpec) -> int:
    return STEP_HEADS + OUTLOOK_HEADS if features.forecasts else STEP_HEADS


def output_shapes(channels: int, heads: int) -> dict[str, tuple[int, int]]:
    """The outputs besides the state, in their order in a row of `Outputs.table`."""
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
        self._channels = (table.shape[1] - _SCALARS) // (1 + heads)

    @classmethod
    def empty(cls, steps: int, channels: int, heads: int) -> Outputs:
        return cls(np.empty((steps, _SCALARS + (1 + heads) * channels), np.float32), heads)

    @property
    def event(self) -> np.ndarray:
        return self.table[:, 0]

    @property
    def time_constant(self) -> np.ndarray:
        return self.table[:, 1]

    @property
    def attention(self) -> np.ndarray:
        return self.table[:, _SCALARS : _SCALARS + self._channels]

    @property
    def heads(self) -> np.ndarray:
        """[step, channel, head]."""
        columns = self.table[:, _SCALARS + self._channels :]
        return columns.reshape(len(columns), self._channels, self._heads)


class Windows(Protocol):
    """One station's rolling windows, starting from a zero state."""

    def advance(self, features: np.ndarray, delta: np.ndarray) -> Outputs:
        """Run the steps in `features` [steps, channels, width] and `delta` [steps].

        The number of channels may change between calls.
        """


class Backend(Protocol):
    name: str
    reason: str  # why this one was chosen

    def open(self) -> Windows: ...
