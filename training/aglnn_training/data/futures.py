"""What the water went on to do after each row. The outlook learns from this, with no labels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.steps import ACTIVE, VALUE
from aglnn_edge.detect.features.columns import PRESENT
from aglnn_edge.detect.features.sets import RelativeFeatures
from aglnn_edge.model.backend import OUTLOOK_HOURS, OUTLOOK_QUANTILES, REACH_CHANCE, REACH_HOURS
from aglnn_edge.readings import Readings
from aglnn_edge.times import HOUR_S, MINUTE_S
from aglnn_training.data.batches import feature_blocks
from aglnn_training.data.series import DEFAULT_CONFIG

# The quantile that each head of the outlook is to give.
QUANTILES = (
    *OUTLOOK_QUANTILES * len(OUTLOOK_HOURS),
    *[REACH_CHANCE] * len(REACH_HOURS),
    *[1 - REACH_CHANCE] * len(REACH_HOURS),
)
NEAR_S = 10 * MINUTE_S  # a reading this near to a time stands for it
ROWS_APART_S = 45 * MINUTE_S  # rows that are closer say nearly the same


class Futures(NamedTuple):
    """A series as the network sees it, and the truth after some of its rows."""

    channels: tuple[str, ...]
    inputs: np.ndarray  # [rows, channels, width]
    delta: np.ndarray  # [rows]
    rows: np.ndarray  # [chosen]
    unit: np.ndarray  # [chosen, channels]
    changes: np.ndarray  # [chosen, channels, head], in that unit; NaN where it is not known

    def of_rows(self, kept: slice) -> Futures:
        """The futures of only some of the chosen rows."""
        return self._replace(rows=self.rows[kept], unit=self.unit[kept], changes=self.changes[kept])


def futures_of(
    readings: Readings,
    config: StationConfig = DEFAULT_CONFIG,
    lead: int = 0,
    apart_s: float = ROWS_APART_S,
) -> Futures:
    """The futures of rows that lie about `apart_s` apart, after the first `lead`."""
    channels, blocks = feature_blocks(readings, RelativeFeatures.spec, config)
    inputs = np.concatenate([block.inputs for block in blocks])
    delta = np.concatenate([block.delta for block in blocks])
    table = np.concatenate([block.table for block in blocks], axis=1)
    values = np.where(table[ACTIVE], table[VALUE], np.nan)
    interval_s = float(np.median(np.diff(readings.times_s)))
    rows = np.arange(lead, len(readings), max(1, round(apart_s / interval_s)))

    unit = np.concatenate([block.forecast_unit for block in blocks])[rows]
    origin = np.concatenate([block.origin for block in blocks])[rows]
    now = np.where(inputs[rows, :, PRESENT], origin, np.nan)
    truth = _truth_after(rows, readings.times_s, values, interval_s)
    changes = (truth - now[..., None]) / unit[..., None]
    return Futures(channels, inputs, delta, rows, unit, changes.astype(np.float32))


def _truth_after(
    rows: np.ndarray, times_s: np.ndarray, values: np.ndarray, interval_s: float
) -> np.ndarray:
    """The value that each head should have forecast, as [rows, channels, head]."""
    near_s = max(NEAR_S, interval_s / 2)  # at a slow station, the nearest reading will do

    def ahead(hours: int) -> tuple[np.ndarray, np.ndarray]:
        """The row that is so many hours after each, and its values."""
        due_s = times_s[rows] + hours * HOUR_S
        later = times_s.searchsorted(due_s + interval_s / 2, side="right") - 1
        near = (later > rows) & (np.abs(times_s[later] - due_s) <= near_s)
        return later, np.where(near[:, None], values[later], np.nan)

    def extreme(hours: int, pick: np.ufunc) -> np.ndarray:
        """The lowest or the highest value in so many hours after each row."""
        later, last = ahead(hours)
        # `reduceat` reduces from each bound to the next, so every second result is of no use.
        bounds = np.column_stack([np.minimum(rows + 1, later), later]).ravel()
        before_last = pick.reduceat(values, bounds)[::2]
        return np.where(np.isnan(last), np.nan, pick(before_last, last))

    at_hours = [ahead(hours)[1] for hours in OUTLOOK_HOURS for _ in OUTLOOK_QUANTILES]
    lowest = [extreme(hours, np.fmin) for hours in REACH_HOURS]
    highest = [extreme(hours, np.fmax) for hours in REACH_HOURS]
    return np.stack([*at_hours, *lowest, *highest], axis=-1)
