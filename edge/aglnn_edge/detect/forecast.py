"""From the network's heads to each channel's forecast, and to when it will reach a level."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aglnn_edge.detect.checks.steps import CheckedSteps, realign
from aglnn_edge.detect.features.columns import PRESENT
from aglnn_edge.detect.features.sets import Features
from aglnn_edge.messages import Outlook
from aglnn_edge.model.backend import (
    HIGHEST,
    LOWEST,
    OUTLOOK_HOURS,
    RANGES,
    REACH_HOURS,
    STEP_HEADS,
    Outputs,
)
from aglnn_edge.readings import possible_ranges
from aglnn_edge.times import HOUR_S

SLOWEST_INTERVAL_S = 1.5 * HOUR_S  # the network was taught no pace slower than hourly
LARGEST_HEAD = 30.0  # so that expanding it cannot overflow
# A channel whose range starts between this and zero has that room only for a probe's offset.
STOPS_AT_ZERO = -10
DECIMALS = 6
# The start of a table's column name, and its place in `Outlooks.ranges`.
MEDIAN_COLUMNS = {f"forecast_{hours}h": (index, 1) for index, hours in enumerate(OUTLOOK_HOURS)}
RANGE_COLUMNS = {
    f"forecast_{side}_{hours}h": (index, place)
    for index, hours in enumerate(OUTLOOK_HOURS)
    for side, place in (("low", 0), ("high", 2))
}
_REACH = {-1: LOWEST, 1: HIGHEST}


class NextReadings(NamedTuple):
    """Forecasts [step, channel], each made at the step before. NaN where there was none."""

    heads: np.ndarray
    origin: np.ndarray
    unit: np.ndarray


@dataclass
class Outlooks:
    """The forecasts that a block of steps made, as [step, channel]. They are read on demand."""

    channels: tuple[str, ...]
    interval_s: np.ndarray  # [step]
    present: np.ndarray
    origin: np.ndarray
    step_unit: np.ndarray  # of the next step's forecast
    unit: np.ndarray  # of that of the hours ahead
    heads: np.ndarray  # [step, channel, head]: the next step's, then the outlook if there is one

    @classmethod
    def of(cls, steps: CheckedSteps, features: Features, outputs: Outputs) -> Outlooks:
        return cls(
            steps.channels,
            steps.interval_s,
            features.inputs[..., PRESENT],
            features.origin,
            features.unit,
            features.forecast_unit,
            outputs.heads,
        )

    def newest(self) -> Outlooks:
        """The last step alone, so that keeping it does not keep a long block in memory."""
        if len(self.interval_s) == 1:
            return self
        arrays = self.interval_s, self.present, self.origin, self.step_unit, self.unit, self.heads
        return Outlooks(self.channels, *(array[-1:].copy() for array in arrays))

    def next_readings(self, before: Outlooks | None) -> NextReadings:
        """What was expected of each of these steps. `before` has the step before the first."""
        made = self._of_next_step()
        first = np.full_like(made[:, :1], np.nan)
        if before is not None:
            first = realign(before._of_next_step(), before.channels, self.channels, np.nan)
        *heads, origin, unit = np.concatenate([first, made[:, :-1]], axis=1)
        return NextReadings(np.stack(heads, axis=-1), origin, unit)

    def _of_next_step(self) -> np.ndarray:
        heads = np.where(self.present, self.heads[..., :STEP_HEADS].transpose(2, 0, 1), np.nan)
        return np.concatenate([heads, self.origin[None], self.step_unit[None]])

    def time_to(self, index: int, column: int, sign: int, bound: float) -> float | None:
        """Seconds until a channel is likely to be under (`sign` -1) or over (+1) `bound`.

        None unless that is within the last of `REACH_HOURS`.
        """
        if self.heads.shape[2] == STEP_HEADS:
            return None
        reach = _REACH[sign]
        away = sign * (bound - self.origin.item(index, column)) / self.unit.item(index, column)
        furthest = sign * self.heads.item(index, column, STEP_HEADS + reach.stop - 1)
        if furthest < math.asinh(away):
            return None
        if not self.present[index, column] or self.interval_s[index] > SLOWEST_INTERVAL_S:
            return None
        if away <= 0:
            return 0.0
        by_hour = sign * _expanded(self.heads[index, column, STEP_HEADS:][reach])
        gone = np.maximum.accumulate([0, *by_hour])
        return HOUR_S * float(np.interp(away, gone, [0, *REACH_HOURS]))

    @cached_property
    def ranges(self) -> np.ndarray:
        """[step, channel, hours, low and median and high]. NaN where there is no forecast."""
        shape = (*self.origin.shape, len(OUTLOOK_HOURS), 3)
        if self.heads.shape[2] == STEP_HEADS:
            return np.full(shape, np.nan)
        made = (self.present > 0) & (self.interval_s <= SLOWEST_INTERVAL_S)[:, None]
        now = np.where(made, self.origin, np.nan)[..., None]
        ranges = now + self.unit[..., None] * _expanded(self.heads[..., STEP_HEADS:][..., RANGES])
        low, high = possible_ranges(self.channels)[..., None]
        low = np.where(low > STOPS_AT_ZERO, np.maximum(low, np.minimum(now, 0)), low)
        high = np.where(now > high, np.inf, high)  # the station's own sensor has a wider span
        return np.sort(np.minimum(np.maximum(ranges, low), high).reshape(shape))

    def at(self, index: int) -> dict[str, list[Outlook]]:
        """The forecasts of one step, for the channels that have one."""
        return {
            name: [
                Outlook(hours, median, low, high)
                for hours, (low, median, high) in zip(OUTLOOK_HOURS, ranges)
            ]
            for name, ranges in zip(self.channels, self.ranges[index].round(DECIMALS).tolist())
            if not math.isnan(ranges[0][0])
        }


def _expanded(heads: np.ndarray) -> np.ndarray:
    return np.sinh(np.maximum(np.minimum(heads, LARGEST_HEAD), -LARGEST_HEAD), dtype=float)
