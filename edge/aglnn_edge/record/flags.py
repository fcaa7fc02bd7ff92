"""The quality flag of each reading. The detector flags steps, which may gather several readings."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.sensor import FAIL, MISSING, NOT_EVALUATED
from aglnn_edge.detect.checks.span import Span
from aglnn_edge.readings import Readings
from aglnn_edge.store.codec import StoredSteps
from aglnn_edge.store.reader import Queries
from aglnn_edge.times import MINUTE_S

BLOCK_ROWS = 20_000  # steps take ten times the memory of their readings, so they are read in blocks


class Flagged(NamedTuple):
    readings: Readings
    flags: np.ndarray  # QARTOD, [row, channel]

    def good_values(self) -> np.ndarray:
        """The values, with NaN for failed readings and maintenance. Suspect readings stay."""
        good = self.flags < FAIL
        if self.readings.maintenance is not None:
            good &= ~self.readings.maintenance[:, None]
        return np.where(good, self.readings.values, np.nan)


def flag_readings(readings: Readings, steps: StoredSteps, config: StationConfig) -> Flagged:
    """Give each reading its step's flag, or else "not evaluated". An impossible value fails."""
    flags = np.full(readings.values.shape, NOT_EVALUATED, np.uint8)
    step_rows = np.searchsorted(steps.times_s, readings.times_s)
    ends_s = np.append(steps.times_s, np.inf)[step_rows]
    scored = ends_s - readings.times_s < _longest_step_s(config)
    for column, name in enumerate(readings.channels):
        if name in steps.channels:
            flags[scored, column] = steps.flags[step_rows[scored], steps.channels.index(name)]
        span = Span.of(name, config.sensors.get(name))
        flags[_impossible(readings.column(name), span), column] = FAIL
    flags[flags == MISSING] = NOT_EVALUATED  # it came after its step was scored
    flags[np.isnan(readings.values)] = MISSING
    return Flagged(readings, flags)


def flag_stored(queries: Queries, readings: Readings, config: StationConfig) -> Flagged:
    """Flag readings that came from this store, by the steps that it holds."""
    flags = np.empty(readings.values.shape, np.uint8)
    for start in range(0, len(readings), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        block = readings[rows]
        last_step_s = block.times_s[-1] + _longest_step_s(config)
        steps = queries.steps(readings.station, block.times_s[0], last_step_s)
        flags[rows] = flag_readings(block, steps, config).flags
    return Flagged(readings, flags)


def _longest_step_s(config: StationConfig) -> float:
    """How long after a reading its step can end. With no `interval`, a step spans one minute."""
    return config.interval or MINUTE_S


def _impossible(values: np.ndarray, span: Span) -> np.ndarray:
    out_of_range = (values < span.lowest_true) | (values > span.highest_true)
    return out_of_range | np.isin(values, list(span.sentinels))
