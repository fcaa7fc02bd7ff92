"""Gathers readings into steps, if they come faster than one a minute or the config sets a grid.

A step is stamped with its end. It holds each channel's median, which one wild value cannot move.
"""

from __future__ import annotations

import math
from statistics import median_low
from typing import Dict, List, NamedTuple, Optional

import msgspec
import numpy as np

from aglnn_edge.detect.checks.pace import Pace
from aglnn_edge.readings import Readings
from aglnn_edge.times import MINUTE_S

FAST_GAP_S = 50.0  # a one-minute logger with jitter is not a fast feed
FAST_GAPS = 3  # before a feed is known to be fast; two readings may come close together by chance
GRACE_S = 5.0  # for a step's last reading to arrive
MAX_GATHERED = 64  # values kept per channel and step; more are thinned evenly


class OpenStep(msgspec.Struct):
    """The step that is being gathered."""

    end_s: float
    values: Dict[str, List[float]] = {}
    counts: Dict[str, int] = {}  # of each channel's values, kept or not
    maintenance: bool = False

    def add(self, name: str, value: float) -> None:
        """Keep the value, or one in every 2, 4, 8... once the step has had too many."""
        count = self.counts.get(name, 0)
        self.counts[name] = count + 1
        thinnings = (count // MAX_GATHERED).bit_length()
        if count % 2**thinnings == 0:
            kept = self.values.setdefault(name, [])
            if len(kept) == MAX_GATHERED:
                del kept[1::2]
            kept.append(value)


class ResamplerState(msgspec.Struct):
    pace: Pace = msgspec.field(default_factory=lambda: Pace(memory=5))
    newest_s: Optional[float] = None
    step: Optional[OpenStep] = None


class _Row(NamedTuple):
    time_s: float
    values: dict[str, float]
    maintenance: bool


class Resampler:
    def __init__(self, station: str, grid_s: float | None, state: ResamplerState) -> None:
        self.state = state
        self._station = station
        self._grid_s = grid_s

    def push(self, readings: Readings) -> Readings:
        """The steps that these readings complete. A row that is not the newest yet is skipped."""
        grids_s: dict[int, float] = {}  # by the index of each row that is kept
        for index, time_s in enumerate(readings.times_s.tolist()):
            if self._advance(time_s):
                grids_s[index] = self._grid_now_s()
        if self.state.step is not None or any(grids_s.values()):
            rows = []
            for index, grid_s in grids_s.items():
                rows += self._gather(readings, index, grid_s)
            return self._block(rows)
        if len(grids_s) < len(readings):
            return readings[np.array(list(grids_s), int)]
        return readings

    def close(self) -> Readings:
        """The open step, if there is one, without waiting for its end."""
        if self.state.step is not None:
            self.state.newest_s = self.state.step.end_s  # what still comes for this step is late
        return self._block(self._close())

    @property
    def wait_s(self) -> float | None:
        """How long after the newest reading to close the open step, if nothing later comes."""
        state = self.state
        if state.step is None or state.newest_s is None:
            return None
        left_s = state.step.end_s - state.newest_s
        return left_s + min(state.pace.usual_s, MINUTE_S) + GRACE_S

    def _advance(self, time_s: float) -> bool:
        """Take a reading's time, if it is the newest yet. Returns whether it was."""
        state = self.state
        if not math.isfinite(time_s):
            return False
        if state.newest_s is not None:
            if time_s <= state.newest_s:
                return False
            state.pace.note(time_s - state.newest_s)
        state.newest_s = time_s
        return True

    def _grid_now_s(self) -> float:
        """A step's length at the feed's present pace, or 0 if each reading is a step."""
        if self._grid_s:
            return self._grid_s
        pace = self.state.pace
        fast = pace.usual_s < FAST_GAP_S and len(pace.gaps_s) >= FAST_GAPS
        return MINUTE_S if fast else 0.0

    def _gather(self, readings: Readings, index: int, grid_s: float) -> list[_Row]:
        """Add one reading to its step. Returns the steps that this completes."""
        state = self.state
        time_s = float(readings.times_s[index])
        rows = []
        if state.step is not None and time_s > state.step.end_s:
            rows += self._close()
        if state.step is None:
            end_s = math.ceil(time_s / grid_s) * grid_s if grid_s else time_s
            state.step = OpenStep(end_s)
        for name, value in readings.present_values(index).items():
            state.step.add(name, value)
        if readings.maintenance is not None and readings.maintenance[index]:
            state.step.maintenance = True
        if time_s == state.step.end_s:
            rows += self._close()
        return rows

    def _close(self) -> list[_Row]:
        step = self.state.step
        if step is None:
            return []
        self.state.step = None
        medians = {name: median_low(kept) for name, kept in step.values.items()}
        return [_Row(step.end_s, medians, step.maintenance)]

    def _block(self, rows: list[_Row]) -> Readings:
        channels = tuple(sorted({name for row in rows for name in row.values}))
        values = [[row.values.get(name, math.nan) for name in channels] for row in rows]
        return Readings(
            self._station,
            channels,
            np.array([row.time_s for row in rows], float),
            np.array(values, float).reshape(len(rows), len(channels)),
            np.array([row.maintenance for row in rows], bool),
        )
