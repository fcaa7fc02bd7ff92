"""Expert labels where they exist, and the paper's weak labels for the other rows.

The tests look ahead, so they may label training rows but never score live ones.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from statsmodels.tsa.seasonal import STL

from aglnn_edge.config import StationConfig
from aglnn_edge.readings import Readings
from aglnn_edge.times import DAY_S
from aglnn_training.data.patterns import marked_rows
from aglnn_training.data.series import DEFAULT_CONFIG, LabelledSeries, within_span
from aglnn_training.recipes import Recipe

# By how many of the three tests agree on one channel. None is a confident 0; one alone is too unsure to keep.
CONFIDENCE = np.array([1.0, 0.5, 0.75, 1.0])
# Storms would outrank spills if nothing spoke against them. Only the strongest are to rank above ordinary water.
WEATHER_TARGET = np.array([0, 0, 0, 0.3])
SIGMAS = 3.0
MEDIAN_SPAN = "15D"


def label(
    readings: Readings, recipe: Recipe, config: StationConfig = DEFAULT_CONFIG
) -> LabelledSeries:
    """Label every row. Nothing outside these readings is used, so no part of a split leaks into another."""
    expert = np.full(len(readings), np.nan) if readings.labels is None else readings.labels
    known = ~np.isnan(expert)
    votes = np.zeros(len(readings), int) if known.all() else weak_votes(readings, config)
    run = np.cumsum(votes == 0)
    weather = np.bincount(run, votes > 0)[run] > (recipe.weather_rows or np.inf)
    confidence = np.where(weather, 1.0, CONFIDENCE[votes])
    sure = confidence >= recipe.min_confidence
    target = np.where(known, expert, np.where(weather, WEATHER_TARGET[votes], (votes > 0) & sure))
    weight = np.where(
        known, 1.0, recipe.weak_weight * np.where(sure, confidence, recipe.doubt_is_ordinary)
    )
    severity = np.zeros(len(readings))
    for rows in marked_rows(readings, 0) if recipe.synthetic_events else ():
        weight[rows], severity[rows] = (
            recipe.injection.pattern_weight,
            recipe.injection.pattern_severity,
        )
    attribution = np.where(target[:, None] > 0, np.nan, np.zeros_like(readings.values))
    return LabelledSeries(
        readings, target, weight, attribution, (target == 0) | (weight == 0), severity, config
    )


def weak_votes(readings: Readings, config: StationConfig) -> np.ndarray:
    """For each row, the most tests that any one channel fails."""
    times = pd.to_datetime(readings.times_s, unit="s")
    votes = np.zeros(len(readings), int)
    for name, column in zip(readings.channels, readings.values.T, strict=True):
        usable = within_span(name, column, config)
        if usable.sum() < 2:
            continue
        series = pd.Series(column[usable], times[usable])
        seasons = series.groupby(np.asarray(series.index.month % 12 // 3))
        extreme = (series < seasons.transform("quantile", 0.01)) | (
            series > seasons.transform("quantile", 0.99)
        )
        astray = (
            series - series.rolling(MEDIAN_SPAN, center=True).median()
        ).abs() > SIGMAS * seasons.transform("std")
        unexplained = _stl_outliers(readings.times_s[usable], column[usable])
        votes[usable] = np.maximum(
            votes[usable], extreme.to_numpy(int) + astray.to_numpy(int) + unexplained
        )
    return votes


def _stl_outliers(times_s: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Readings whose remainder, after trend and daily cycle, has a z-score over 3."""
    period = int(np.clip(round(DAY_S / np.median(np.diff(times_s))), 2, 96))
    position = np.concatenate([[0], np.cumsum(_closed_up(np.diff(times_s)))]) * period / DAY_S
    grid = np.arange(np.ceil(position[-1]) + 1)
    if len(grid) < 3 * period:
        return np.zeros(len(values), bool)
    jump = period // 4 + 1
    fit = STL(
        np.interp(grid, position, values), period, seasonal=13, trend_jump=jump, low_pass_jump=jump
    ).fit()
    remainder = values - np.interp(position, grid, fit.trend + fit.seasonal)
    return np.abs(remainder - remainder.mean()) > SIGMAS * remainder.std() + 1e-9


def _closed_up(gaps_s: np.ndarray) -> np.ndarray:
    """Long gaps lose their whole days, which keeps the time of day and bounds the grid."""
    return np.where(gaps_s > 2 * DAY_S, DAY_S + gaps_s % DAY_S, gaps_s)
