"""What the water went on to do after each row, which is all that the outlook is taught. It needs no labels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.steps import ACTIVE, VALUE
from aglnn_edge.detect.features.sets import PRESENT, RelativeFeatures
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
NEAR_S = (
    10 * MINUTE_S
)  # a reading this near to a time stands for it, as does the nearest of a slower station
ROWS_APART_S = 45 * MINUTE_S  # rows that are closer say nearly the same


class Futures(NamedTuple):
    """A series as the network sees it, and the truth after some of its rows."""

    channels: tuple[str, ...]
    inputs: np.ndarray  # [rows, channels, width]
    delta: np.ndarray  # [rows]
    rows: np.ndarray  # [chosen]
    unit: np.ndarray  # [chosen, channels]
    changes: np.ndarray  # [chosen, channels, head], in that unit; NaN where it is not known


def futures_of(
    readings: Readings,
    config: StationConfig = DEFAULT_CONFIG,
    lead: int = 0,
    apart_s: float = ROWS_APART_S,
) -> Futures:
    """The futures of rows that lie about `apart_s` apart, after the first `lead`."""
    channels, blocks = feature_blocks(readings, RelativeFeatures.spec, config)
    inputs = np.concatenate([block.inputs for block in blocks])
    table = np.concatenate([block.table for block in blocks], axis=1)
    values, times_s = np.where(table[ACTIVE], table[VALUE], np.nan), readings.times_s
    interval_s = float(np.median(np.diff(times_s)))
    rows = np.arange(lead, len(readings), max(1, round(apart_s / interval_s)))

    def ahead(hours: int) -> tuple[np.ndarray, np.ndarray]:
        """The row that is so many hours after each, and its values."""
        due_s = times_s[rows] + hours * HOUR_S
        later = times_s.searchsorted(due_s + interval_s / 2, side="right") - 1
        near = (later > rows) & (np.abs(times_s[later] - due_s) <= max(NEAR_S, interval_s / 2))
        return later, np.where(near[:, None], values[later], np.nan)

    def extreme(hours: int, of_two: np.ufunc) -> np.ndarray:
        later, last = ahead(hours)
        bounds = np.column_stack([np.minimum(rows + 1, later), later]).ravel()
        return np.where(np.isnan(last), np.nan, of_two(of_two.reduceat(values, bounds)[::2], last))

    truth = [ahead(hours)[1] for hours in OUTLOOK_HOURS for _ in OUTLOOK_QUANTILES]
    truth += [extreme(hours, of_two) for of_two in (np.fmin, np.fmax) for hours in REACH_HOURS]
    unit = np.concatenate([block.forecast_unit for block in blocks])[rows]
    now = np.where(
        inputs[rows, :, PRESENT], np.concatenate([block.origin for block in blocks])[rows], np.nan
    )
    changes = (np.stack(truth, axis=-1) - now[..., None]) / unit[..., None]
    delta = np.concatenate([block.delta for block in blocks])
    return Futures(channels, inputs, delta, rows, unit, changes.astype(np.float32))
