"""Augmentation: many stations out of one, so that the starter model meets other paces, sensors and channels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from aglnn_edge.channels import describe
from aglnn_edge.readings import Readings
from aglnn_edge.simulate.events import log_uniform
from aglnn_edge.simulate.station import DYNAMICS
from aglnn_edge.times import HOUR_S
from aglnn_training.data.series import LabelledSeries
from aglnn_training.data.synthesis import Augmentation

NUTRIENTS = ("tp", "tn", "codmn")
FASTER_NOISE = 0.8  # at most, of the usual bend between three readings
BLEND_SIZE = (0.3, 3)  # of the station's own motion
Columns = dict[str, np.ndarray]


def augment(
    series: LabelledSeries, rows: int, settings: Augmentation, rng: np.random.Generator
) -> LabelledSeries:
    """A random stretch of about `rows` steps, as another station might have recorded it."""
    stride = int(rng.choice(settings.strides, p=settings.stride_shares))
    first = int(rng.integers(max(1, len(series) - rows * stride)))
    series = series[first : first + rows * stride : stride]
    times_s = series.readings.times_s
    columns = dict(zip(series.readings.channels, series.readings.values.T, strict=True))
    analyser_share = settings.analyser_strided_share if stride > 1 else settings.analyser_share
    if rng.random() < analyser_share and columns.keys().isdisjoint(NUTRIENTS):
        columns |= _analysers(columns, times_s, settings, rng)
    if rng.random() < settings.subset_share:
        names = rng.permutation(list(columns))[: rng.integers(1, len(columns) + 1)]
        columns = {str(name): columns[name] for name in names}
    coarse, unnamed, patchy = rng.random(3) < (
        settings.coarse_share,
        settings.unnamed_share,
        settings.patchy_share,
    )
    spiky, varied = rng.random() < settings.impulse_share, {}
    for index, (name, column) in enumerate(columns.items()):
        column = _other_sensor(name, column, times_s, coarse, settings, rng)
        if spiky and rng.random() < settings.impulse_channel_share:
            column = _with_impulses(name, column, settings, rng)
        if patchy:
            column = np.where(
                rng.random(len(column)) < rng.uniform(*settings.patchy_missing), np.nan, column
            )
        varied[f"other_{index}" if unnamed and rng.random() < 0.5 else name] = column
    if (
        stride == 1 and rng.random() < settings.faster_share
    ):  # the same values, played faster: no daily cycle shows
        times_s = times_s[0] + (times_s - times_s[0]) / rng.choice(settings.faster_by)
    readings = replace(
        series.readings,
        channels=tuple(varied),
        times_s=times_s,
        values=np.column_stack([*varied.values()]),
    )
    attribution = np.where(series.target[:, None] > 0, np.nan, np.zeros_like(readings.values))
    return replace(series, readings=readings, attribution=attribution)


def blended(readings: Readings, other: Readings, rng: np.random.Generator) -> Readings:
    """The readings, with some of the ups and downs of the other station added to each channel that both have."""
    values, times_s = (
        readings.values.copy(),
        readings.times_s - readings.times_s[0] + other.times_s[0],
    )
    for name in sorted({*readings.channels} & {*other.channels}):
        channel = describe(name)
        own, added = _possible(name, readings.column(name)), _possible(name, other.column(name))
        known = np.isfinite(added)
        if known.sum() > 1 and np.isfinite(own).any():
            added = np.interp(times_s, other.times_s[known], added[known] - np.median(added[known]))
            if motion := _motion(added):
                own = own + added * _motion(own) / motion * log_uniform(rng, *BLEND_SIZE)
                lowest = 0 if channel.low > -10 else channel.low
                values[:, readings.channels.index(name)] = own.clip(lowest, channel.high).round(4)
    return replace(readings, values=values)


def _possible(name: str, column: np.ndarray) -> np.ndarray:
    channel = describe(name)
    return np.where((column >= channel.low) & (column <= channel.high), column, np.nan)


def _motion(column: np.ndarray) -> float:
    """The mean change over a dozen rows."""
    return float(np.nan_to_num(pd.Series(column).diff(12).abs().mean()))


def at_a_faster_pace(
    readings: Readings, interval_s: float, rows: int, rng: np.random.Generator
) -> Readings:
    """Up to `rows` readings of the same water, `interval_s` apart: a line between the real ones, with some noise."""
    times_s = readings.times_s[0] + interval_s * np.arange(rows)
    times_s = times_s[times_s < readings.times_s[-1]]
    gaps_s = np.diff(readings.times_s)
    times_s = times_s[
        gaps_s[readings.times_s.searchsorted(times_s, side="right") - 1] <= HOUR_S
    ]  # an outage stays one
    columns = []
    for name, column in zip(readings.channels, readings.values.T, strict=True):
        channel, column = describe(name), _possible(name, column)
        bends = pd.Series(np.abs(np.diff(column, 2))).median()
        noise = (
            np.nan_to_num(bends) * rng.uniform(0, FASTER_NOISE) * rng.standard_normal(len(times_s))
        )
        values = np.interp(times_s, readings.times_s, column) + noise
        columns.append(_rounded(values.clip(channel.low, channel.high), channel.resolution))
    return Readings(readings.station, readings.channels, times_s, np.column_stack(columns))


def _analysers(
    columns: Columns, times_s: np.ndarray, settings: Augmentation, rng: np.random.Generator
) -> Columns:
    """Noisy nutrients that loosely follow real channels, read every few hours."""
    rows = len(times_s)
    due = np.diff(times_s // (rng.choice(settings.analyser_hours) * HOUR_S), prepend=-1) > 0
    made, checked = {}, np.zeros(rows, bool)
    if (
        rng.random() < settings.standard_share
    ):  # the analysers measure a standard, and report it as if it were water
        checked = np.diff(np.cumsum(due) // rng.integers(*settings.standard_every), prepend=0) > 0
    for name in NUTRIENTS:
        turbid = "turbidity" in columns and rng.random() < settings.analyser_turbidity_share
        source = columns["turbidity" if turbid else rng.choice(list(columns))]
        ranks = pd.Series(np.roll(source, rng.choice([0, rows // 3]))).rank(pct=True).fillna(0.5)
        trend = (
            ranks.rolling(rng.integers(settings.analyser_smoothing_rows) + 1, min_periods=1)
            .mean()
            .to_numpy()
            - 0.5
        )
        spread, limit = log_uniform(rng, *settings.analyser_noise), settings.analyser_noise_limit
        noise = spread * rng.standard_t(settings.analyser_freedom, rows).clip(-limit, limit)
        values = rng.uniform(*DYNAMICS[name].level) * np.exp(
            rng.uniform(*settings.analyser_swing) * trend + noise
        )
        sizes = [log_uniform(rng, *settings.standard_size), settings.blank_size]
        standard = np.median(values) * rng.choice(
            sizes, p=[1 - settings.blank_share, settings.blank_share]
        )
        values = np.where(
            checked & (rng.random(rows) < settings.standard_channel_share), standard, values
        )
        made[name] = np.where(due, _rounded(values, describe(name).resolution), np.nan)
    return made


def _other_sensor(
    name: str,
    column: np.ndarray,
    times_s: np.ndarray,
    coarse: bool,
    settings: Augmentation,
    rng: np.random.Generator,
) -> np.ndarray:
    """The column with more noise, with the mark of a pump or a wiper that runs on a timer, or with fewer digits."""
    channel = describe(name)
    real = (column >= channel.low) & (column <= channel.high)
    changes = np.abs(np.diff(column[real]))
    if not changes.any():
        return column
    step, changed = np.quantile(changes, 0.75) + changes[changes > 0].min(), column
    if rng.random() < settings.noisy_share:
        size = log_uniform(rng, *settings.noisy_size) * step
        changed = changed + size * rng.standard_t(settings.noisy_freedom, len(column))
    if rng.random() < settings.timer_share:
        size = rng.normal(0, settings.timer_size) * step
        changed = changed + size * (times_s % (rng.choice(settings.timer_hours) * HOUR_S) < HOUR_S)
    if coarse and rng.random() < settings.coarse_channel_share:
        changed = _rounded(changed, step * log_uniform(rng, *settings.coarse_size))
    return np.where(real, changed.clip(channel.low, channel.high), column)


def _with_impulses(
    name: str, column: np.ndarray, settings: Augmentation, rng: np.random.Generator
) -> np.ndarray:
    """The column as a probe with a bad contact gives it: single wild readings, so many that they are no news."""
    channel = describe(name)
    real = (column >= channel.low) & (column <= channel.high)
    if not real.any():
        return column
    deviation = column[real].clip(*np.quantile(column[real], [0.01, 0.99])).std()
    sizes = (
        deviation
        * log_uniform(rng, *settings.impulse_size)
        * rng.lognormal(0, rng.random() / 2, len(column))
    )
    hit = real & (rng.random(len(column)) < log_uniform(rng, *settings.impulse_rate))
    return np.where(
        hit,
        (column + sizes * rng.choice([-1, 1], len(column))).clip(channel.low, channel.high),
        column,
    )


def _rounded(values: np.ndarray, step: float) -> np.ndarray:
    return (np.rint(values / step) * step).round(8)
