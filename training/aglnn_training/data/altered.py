"""A copy of a series that anomalies are written into, and the labels that each one earns."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from aglnn_edge.channels import describe
from aglnn_edge.simulate.events import Change, apply_change
from aglnn_training.data.series import FLOAT_NOISE, LabelledSeries, within_span
from aglnn_training.data.synthesis import Injection

SENTINEL = -9999.0  # what many loggers write for a dead sensor
BAND_QUANTILES = (0.01, 0.99)  # so that a few wild readings do not widen the band


def length_weight(rows: np.ndarray, settings: Injection) -> np.ndarray:
    """The weight of each row of an event that is `rows` long.

    The rows of a brief event weigh more, since a missed spike is as much a miss as a missed spill.
    """
    return np.sqrt(np.maximum(settings.brief_rows / np.maximum(rows, 1), 1))


class AlteredSeries:
    """Its arrays are changed in place, and `finish` makes a series of them."""

    def __init__(self, source: LabelledSeries, settings: Injection) -> None:
        self._settings = settings
        self._clean = source.readings
        self.series = source[:]
        self.values = self.series.readings.values
        self.band_widths = _band_widths(source)
        self.kept = np.ones(len(source), bool)  # False for the rows that an outage takes
        self.maintenance = np.zeros(len(source), bool)
        if self._clean.maintenance is not None:
            self.maintenance |= self._clean.maintenance

    def add(self, row: int, envelope: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Add `envelope` times each channel's size. Returns which [rows, channels] show it."""
        return apply_change(self.values, self._clean.channels, Change(row, envelope, sizes))

    def bands_moved(self, rows: slice) -> np.ndarray:
        """How far each value has been moved, in band widths, as [rows, channels]."""
        moved = np.abs(self.values[rows] - self._clean.values[rows]) / self.band_widths
        held = _held(np.nan_to_num(moved), ~np.isnan(moved), self._settings.held_rows)
        return np.nan_to_num(held)

    def label(self, row: int, shown: np.ndarray, fresh_rows: int | None = None) -> int:
        """Label an anomaly that starts at `row`, and return its length.

        `shown` says which of its [rows, channels] show it. A row where none does gets no loss.
        After `fresh_rows` it counts as lasting. By default, only a long anomaly ever does.
        """
        settings, series = self._settings, self.series
        length = len(shown)
        rows = slice(row, row + length)
        shown = _held(shown, ~np.isnan(self.values[rows]), settings.held_rows)
        seen = shown.any(axis=1)
        if fresh_rows is None:
            fresh_rows = settings.fresh_rows if length > 2 * settings.fresh_rows else length
        lasting = np.arange(length) >= fresh_rows
        target = np.where(lasting, settings.lasting_target, 1.0)
        weight = np.where(lasting, settings.lasting_weight, length_weight(seen.sum(), settings))

        series.target[rows] = target * seen
        series.weight[rows] = weight * seen
        series.attribution[rows] = shown * target[:, None]
        series.severity[rows] = self._severity(rows, shown)
        series.ordinary[row : rows.stop + 1] = False  # the step back cannot be forecast either
        for column in np.flatnonzero(shown[-1]).tolist():
            self._ignore_until_read(rows.stop, column)
        return length

    def finish(self) -> LabelledSeries:
        """The result. Changes get the sensor's own resolution, so that no digit gives them away."""
        clean, step = self._clean.values, self._resolutions()
        rounded = clean + np.rint((self.values - clean) / step) * step
        changed = (self.values != clean) & (self.values != SENTINEL)
        values = np.where(changed, rounded, self.values).round(8)
        readings = replace(self.series.readings, values=values, maintenance=self.maintenance)
        return replace(self.series, readings=readings)[self.kept]

    def _severity(self, rows: slice, shown: np.ndarray) -> np.ndarray:
        """Each row's severity, which grows with the anomaly's size and age until it goes stale."""
        settings = self._settings
        size = (self.bands_moved(rows) * shown).max(axis=1).clip(max=settings.severity_largest)
        age = np.cumsum(shown.any(axis=1))
        grown = np.log1p(size) * age / (age + settings.severity_half_rows)
        stale = (settings.stale_severity + settings.stale_gain * grown).clip(
            max=settings.stale_largest
        )
        return np.where(age > settings.stale_rows, stale, settings.severity_gain * grown)

    def _ignore_until_read(self, row: int, column: int) -> None:
        """Give no loss to the rows from `row` in which a slow channel still shows its old value."""
        unread = np.isnan(self.values[row : row + self._settings.held_rows, column])
        waiting_rows = int(np.cumprod(unread).sum())
        self.series.weight[row : row + waiting_rows] = 0

    def _resolutions(self) -> np.ndarray:
        """Each channel's smallest change, or its kind's usual resolution if it never changed."""
        changes = np.abs(np.diff(self._clean.values, axis=0))
        finest = np.where(changes > FLOAT_NOISE, changes, np.inf).min(axis=0, initial=np.inf)
        usual = [describe(name).resolution for name in self._clean.channels]
        return np.where(np.isfinite(finest), finest, usual)


def _band_widths(series: LabelledSeries) -> np.ndarray:
    """The width of the middle 98% of each channel's values. NaN for an absent channel."""
    readings = series.readings
    widths = np.full(len(readings.channels), np.nan)
    for index, name in enumerate(readings.channels):
        column = readings.values[:, index]
        values = column[within_span(name, column, series.config)]
        if len(values):
            least = 2 * describe(name).resolution  # so that a flat channel has a width too
            widths[index] = np.ptp(np.quantile(values, BAND_QUANTILES)) + least
    return widths


def _held(table: np.ndarray, read: np.ndarray, held_rows: int) -> np.ndarray:
    """`table`, with a slow channel's entry repeated for up to `held_rows` after each reading."""
    rows = np.arange(len(table))[:, None]
    last_read = np.maximum.accumulate(np.where(read, rows, 0), axis=0)
    return np.take_along_axis(table, last_read, axis=0) * (rows - last_read <= held_rows)
