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
from aglnn_training.data.series import (
    DEFAULT_CONFIG,
    FLOAT_NOISE,
    LabelledSeries,
    unknown_attribution,
    within_span,
)
from aglnn_training.recipes import Recipe

# These two are indexed by a row's votes: how many of the three tests one channel fails.
# No vote is a confident 0, and one alone is too unsure to keep.
CONFIDENCE = np.array([1.0, 0.5, 0.75, 1.0])
# Storms would outrank spills if nothing spoke against them. Only the strongest are to rank above
# ordinary water.
WEATHER_TARGET = np.array([0, 0, 0, 0.3])

EXTREME_QUANTILES = (0.01, 0.99)  # of the season
SIGMAS = 3.0
MEDIAN_SPAN = "15D"
STL_POINTS_A_DAY = (2, 96)  # STL needs two, and more than 96 only cost time
STL_LEAST_DAYS = 3
STL_SEASONAL_DAYS = 13  # the daily cycle is smoothed over this many


def label(
    readings: Readings, recipe: Recipe, config: StationConfig = DEFAULT_CONFIG
) -> LabelledSeries:
    """Label every row from these readings alone, so that no part of a split leaks into another."""
    expert = np.full(len(readings), np.nan) if readings.labels is None else readings.labels
    known = ~np.isnan(expert)
    votes = np.zeros(len(readings), int) if known.all() else weak_votes(readings, config)
    weak_target, weak_weight = _weak_labels(votes, recipe)
    target = np.where(known, expert, weak_target)
    weight = np.where(known, 1.0, weak_weight)
    severity = np.zeros(len(readings))
    if recipe.synthetic_events:
        for rows in marked_rows(readings, 0):
            weight[rows] = recipe.injection.pattern_weight
            severity[rows] = recipe.injection.pattern_severity
    attribution = unknown_attribution(target, readings)
    ordinary = (target == 0) | (weight == 0)
    return LabelledSeries(readings, target, weight, attribution, ordinary, severity, config)


def weak_votes(readings: Readings, config: StationConfig) -> np.ndarray:
    """For each row, the most tests that any one channel fails."""
    votes = np.zeros(len(readings), int)
    for name, column in zip(readings.channels, readings.values.T, strict=True):
        usable = within_span(name, column, config)
        if usable.sum() >= 2:
            failed = _tests_failed(readings.times_s[usable], column[usable])
            votes[usable] = np.maximum(votes[usable], failed)
    return votes


def _weak_labels(votes: np.ndarray, recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """The target and the weight that its votes give each row."""
    flagged = votes > 0
    run_number = np.cumsum(~flagged)
    run_rows = np.bincount(run_number, flagged)[run_number]
    is_weather = run_rows > (recipe.weather_rows or np.inf)
    confidence = np.where(is_weather, 1.0, CONFIDENCE[votes])
    sure = confidence >= recipe.min_confidence
    target = np.where(is_weather, WEATHER_TARGET[votes], flagged & sure)
    doubtful_weight = 1.0 if recipe.doubt_is_ordinary else 0.0
    return target, recipe.weak_weight * np.where(sure, confidence, doubtful_weight)


def _tests_failed(times_s: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many of the three tests each reading of one channel fails."""
    series = pd.Series(values, pd.to_datetime(times_s, unit="s"))
    seasons = series.groupby(np.asarray(series.index.month % 12 // 3))  # December starts one
    low, high = (seasons.transform("quantile", share) for share in EXTREME_QUANTILES)
    extreme = (series < low) | (series > high)
    median = series.rolling(MEDIAN_SPAN, center=True).median()
    astray = (series - median).abs() > SIGMAS * seasons.transform("std")
    return extreme.to_numpy(int) + astray.to_numpy(int) + _stl_outliers(times_s, values)


def _stl_outliers(times_s: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Readings whose remainder, after trend and daily cycle, has a z-score over 3."""
    gaps_s = np.diff(times_s)
    period = int(np.clip(round(DAY_S / np.median(gaps_s)), *STL_POINTS_A_DAY))
    position = np.concatenate([[0], np.cumsum(_closed_up(gaps_s))]) * period / DAY_S
    grid = np.arange(np.ceil(position[-1]) + 1)
    if len(grid) < STL_LEAST_DAYS * period:
        return np.zeros(len(values), bool)
    on_grid = np.interp(grid, position, values)
    jump = period // 4 + 1  # the trend is fitted only every six hours, which is far quicker
    fit = STL(on_grid, period, STL_SEASONAL_DAYS, trend_jump=jump, low_pass_jump=jump).fit()
    remainder = values - np.interp(position, grid, fit.trend + fit.seasonal)
    return np.abs(remainder - remainder.mean()) > SIGMAS * remainder.std() + FLOAT_NOISE


def _closed_up(gaps_s: np.ndarray) -> np.ndarray:
    """Long gaps lose their whole days, which keeps the time of day and bounds the grid."""
    return np.where(gaps_s > 2 * DAY_S, DAY_S + gaps_s % DAY_S, gaps_s)
