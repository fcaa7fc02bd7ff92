"""Augmentation: many stations out of one, so that the starter meets other paces and sensors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from aglnn_edge.channels import describe
from aglnn_edge.readings import Readings
from aglnn_edge.simulate.events import log_uniform
from aglnn_edge.simulate.station import DYNAMICS
from aglnn_edge.times import HOUR_S
from aglnn_training.data.series import LabelledSeries, unknown_attribution
from aglnn_training.data.synthesis import Augmentation

NUTRIENTS = ("tp", "tn", "codmn")
UNNAMED_CHANNEL_SHARE = 0.5  # at a station that loses names, so that known and unknown ones mix
FASTER_NOISE = 0.8  # at most, of the usual bend between three readings
LONGEST_BRIDGED_S = HOUR_S  # a longer gap is an outage, and stays one at a faster pace
BLEND_SIZE = (0.3, 3)  # of the station's own motion
MOTION_ROWS = 12  # three hours at 15 minutes, which is how far the outlook is judged ahead
SIGNED_BELOW = -10  # a channel whose range reaches under this, such as ORP, may cross zero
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
    columns = _from_other_sensors(columns, times_s, settings, rng)
    if stride == 1 and rng.random() < settings.faster_share:
        # The same values, played faster, so that no daily cycle shows.
        times_s = times_s[0] + (times_s - times_s[0]) / rng.choice(settings.faster_by)

    values = np.column_stack([*columns.values()])
    readings = replace(series.readings, channels=tuple(columns), times_s=times_s, values=values)
    attribution = unknown_attribution(series.target, readings)
    return replace(series, readings=readings, attribution=attribution)


def blended(readings: Readings, other: Readings, rng: np.random.Generator) -> Readings:
    """The readings, with the other station's ups and downs added to each channel that both have."""
    values = readings.values.copy()
    times_at_other_s = readings.times_s - readings.times_s[0] + other.times_s[0]
    for name in sorted({*readings.channels} & {*other.channels}):
        own = _possible_values(name, readings.column(name))
        theirs = _possible_values(name, other.column(name))
        known = np.isfinite(theirs)
        if known.sum() < 2 or not np.isfinite(own).any():
            continue
        departures = theirs[known] - np.median(theirs[known])
        added = np.interp(times_at_other_s, other.times_s[known], departures)
        added_motion = _motion(added)
        if not added_motion:
            continue
        blend = own + added * _motion(own) / added_motion * log_uniform(rng, *BLEND_SIZE)
        channel = describe(name)
        lowest = 0 if channel.low > SIGNED_BELOW else channel.low
        values[:, readings.channels.index(name)] = blend.clip(lowest, channel.high).round(4)
    return replace(readings, values=values)


def at_a_faster_pace(
    readings: Readings, interval_s: float, rows: int, rng: np.random.Generator
) -> Readings:
    """Up to `rows` readings, `interval_s` apart, on a noisy line between the real ones."""
    times_s = readings.times_s[0] + interval_s * np.arange(rows)
    times_s = times_s[times_s < readings.times_s[-1]]
    row_before = readings.times_s.searchsorted(times_s, side="right") - 1
    times_s = times_s[np.diff(readings.times_s)[row_before] <= LONGEST_BRIDGED_S]
    columns = []
    for name in readings.channels:
        channel = describe(name)
        column = _possible_values(name, readings.column(name))
        usual_bend = np.nan_to_num(pd.Series(np.abs(np.diff(column, 2))).median())
        noise = usual_bend * rng.uniform(0, FASTER_NOISE) * rng.standard_normal(len(times_s))
        values = np.interp(times_s, readings.times_s, column) + noise
        columns.append(_rounded(values.clip(channel.low, channel.high), channel.resolution))
    return Readings(readings.station, readings.channels, times_s, np.column_stack(columns))


def _analysers(
    columns: Columns, times_s: np.ndarray, settings: Augmentation, rng: np.random.Generator
) -> Columns:
    """Simulated nutrient analysers, which give a reading every few hours.

    At some stations they measure a standard now and then, and report it as if it were water.
    """
    rows = len(times_s)
    period_s = rng.choice(settings.analyser_hours) * HOUR_S
    due = np.diff(times_s // period_s, prepend=-1) > 0
    standard_due = np.zeros(rows, bool)
    if rng.random() < settings.standard_share:
        standards_so_far = np.cumsum(due) // rng.integers(*settings.standard_every)
        standard_due = np.diff(standards_so_far, prepend=0) > 0
    made = {}
    for name in NUTRIENTS:
        values = _nutrient(name, columns, settings, rng)
        sizes = [log_uniform(rng, *settings.standard_size), settings.blank_size]
        size = rng.choice(sizes, p=[1 - settings.blank_share, settings.blank_share])
        is_standard = standard_due & (rng.random(rows) < settings.standard_channel_share)
        values = np.where(is_standard, np.median(values) * size, values)
        made[name] = np.where(due, _rounded(values, describe(name).resolution), np.nan)
    return made


def _nutrient(
    name: str, columns: Columns, settings: Augmentation, rng: np.random.Generator
) -> np.ndarray:
    """A noisy concentration that loosely follows a real channel, in step with it or far behind."""
    turbid = "turbidity" in columns and rng.random() < settings.analyser_turbidity_share
    source = columns["turbidity" if turbid else rng.choice(list(columns))]
    rows = len(source)
    lag_rows = rng.choice([0, rows // 3])
    ranks = pd.Series(np.roll(source, lag_rows)).rank(pct=True).fillna(0.5)
    smoothing_rows = rng.integers(settings.analyser_smoothing_rows) + 1
    trend = ranks.rolling(smoothing_rows, min_periods=1).mean().to_numpy() - 0.5

    spread = log_uniform(rng, *settings.analyser_noise)
    limit = settings.analyser_noise_limit
    noise = spread * rng.standard_t(settings.analyser_freedom, rows).clip(-limit, limit)
    level = rng.uniform(*DYNAMICS[name].level)
    return level * np.exp(rng.uniform(*settings.analyser_swing) * trend + noise)


def _from_other_sensors(
    columns: Columns, times_s: np.ndarray, settings: Augmentation, rng: np.random.Generator
) -> Columns:
    """The columns as another station's sensors might give them, with that station's flaws."""
    coarse = rng.random() < settings.coarse_share
    unnamed = rng.random() < settings.unnamed_share
    patchy = rng.random() < settings.patchy_share
    spiky = rng.random() < settings.impulse_share
    varied = {}
    for index, (name, column) in enumerate(columns.items()):
        column = _from_other_sensor(name, column, times_s, coarse, settings, rng)
        if spiky and rng.random() < settings.impulse_channel_share:
            column = _with_impulses(name, column, settings, rng)
        if patchy:
            lost = rng.random(len(column)) < rng.uniform(*settings.patchy_missing)
            column = np.where(lost, np.nan, column)
        if unnamed and rng.random() < UNNAMED_CHANNEL_SHARE:
            name = f"other_{index}"
        varied[name] = column
    return varied


def _from_other_sensor(
    name: str,
    column: np.ndarray,
    times_s: np.ndarray,
    coarse: bool,
    settings: Augmentation,
    rng: np.random.Generator,
) -> np.ndarray:
    """The column, perhaps with more noise, the mark of a pump on a timer, or fewer digits."""
    possible = _is_possible(name, column)
    changes = np.abs(np.diff(column[possible]))
    if not changes.any():
        return column
    usual_change = np.quantile(changes, 0.75) + changes[changes > 0].min()
    changed = column
    if rng.random() < settings.noisy_share:
        size = log_uniform(rng, *settings.noisy_size) * usual_change
        changed = changed + size * rng.standard_t(settings.noisy_freedom, len(column))
    if rng.random() < settings.timer_share:
        size = rng.normal(0, settings.timer_size) * usual_change
        running = times_s % (rng.choice(settings.timer_hours) * HOUR_S) < HOUR_S
        changed = changed + size * running
    if coarse and rng.random() < settings.coarse_channel_share:
        changed = _rounded(changed, usual_change * log_uniform(rng, *settings.coarse_size))
    channel = describe(name)
    return np.where(possible, changed.clip(channel.low, channel.high), column)


def _with_impulses(
    name: str, column: np.ndarray, settings: Augmentation, rng: np.random.Generator
) -> np.ndarray:
    """The column as a bad contact gives it: single wild readings, so many that they are no news."""
    possible = _is_possible(name, column)
    if not possible.any():
        return column
    rows, values = len(column), column[possible]
    deviation = values.clip(*np.quantile(values, [0.01, 0.99])).std()
    usual_size = deviation * log_uniform(rng, *settings.impulse_size)
    sizes = usual_size * rng.lognormal(0, rng.random() / 2, rows)
    hit = possible & (rng.random(rows) < log_uniform(rng, *settings.impulse_rate))
    wild = column + sizes * rng.choice([-1, 1], rows)
    channel = describe(name)
    return np.where(hit, wild.clip(channel.low, channel.high), column)


def _is_possible(name: str, column: np.ndarray) -> np.ndarray:
    channel = describe(name)
    return (column >= channel.low) & (column <= channel.high)


def _possible_values(name: str, column: np.ndarray) -> np.ndarray:
    """The column, with NaN for each value that the channel cannot have."""
    return np.where(_is_possible(name, column), column, np.nan)


def _motion(column: np.ndarray) -> float:
    """The mean size of a change over `MOTION_ROWS`."""
    return float(np.nan_to_num(pd.Series(column).diff(MOTION_ROWS).abs().mean()))


def _rounded(values: np.ndarray, step: float) -> np.ndarray:
    return (np.rint(values / step) * step).round(8)
