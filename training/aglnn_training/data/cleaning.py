"""The paper's cleaning. It looks ahead, so it prepares training rows and never a live reading."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from statsmodels.tsa.statespace.kalman_smoother import SMOOTHER_STATE, KalmanSmoother

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.features.columns import PAPER_INTERVAL_S
from aglnn_edge.readings import Readings
from aglnn_training.data.series import DEFAULT_CONFIG, within_span

DAY_POINTS = 96  # of the 15-minute grid
INTERPOLATED_POINTS = 5  # the longest gap that a straight line fills
SMOOTHED_POINTS = 96  # the longest gap that the Kalman smoother fills
HARD_MAXIMA = {"do": 20.0}
DEAD_SHARE = 0.5  # a channel that misses this share of its points is left to miss them
STEEP_SIGMAS = 3
LEAST_SIGMA_POINTS = 8  # fewer say too little about σ

# The paper's Kalman model. Its noises are shares of the week's standard deviation.
TRANSITION = 0.95
PROCESS_SIGMAS = 0.05
OBSERVATION_SIGMAS = 0.10
LEAST_SIGMA = 1e-6  # a flat week would make the filter divide by zero


def regularise(readings: Readings, config: StationConfig = DEFAULT_CONFIG) -> list[Readings]:
    """Unbroken runs on a 15-minute grid. Short gaps are filled, and a longer one ends a run."""
    outage_after = np.diff(readings.times_s) > (SMOOTHED_POINTS + 1) * PAPER_INTERVAL_S
    runs = []
    for rows in np.split(np.arange(len(readings)), np.flatnonzero(outage_after) + 1):
        runs += _whole_runs(_on_grid(readings[rows], config))
    return runs


def steep_rows(readings: Readings) -> np.ndarray:
    """Which rows come after a step of over 3σ in some channel, with σ over a sliding day."""
    table = pd.DataFrame(readings.values)
    sigma = table.rolling(DAY_POINTS, min_periods=LEAST_SIGMA_POINTS).std()
    steep = table.diff().abs() > STEEP_SIGMAS * sigma
    return steep.any(axis=1).to_numpy()


def winsorise(readings: Readings, bounds: dict[str, tuple[float, float]]) -> Readings:
    """The readings, with each channel clipped to its bounds if it has any."""
    low, high = np.array([bounds.get(name, (-np.inf, np.inf)) for name in readings.channels]).T
    return replace(readings, values=readings.values.clip(low, high))


def _whole_runs(grid: Readings) -> list[Readings]:
    """The runs of rows in which no working channel is missing."""
    if not len(grid):
        return []
    missing = np.isnan(grid.values)
    working = missing.mean(axis=0) < DEAD_SHARE
    if not working.any():
        return []
    whole = np.flatnonzero(~missing[:, working].any(axis=1))
    runs = np.split(whole, np.flatnonzero(np.diff(whole) > 1) + 1)
    return [grid[run] for run in runs if len(run)]


def _on_grid(readings: Readings, config: StationConfig) -> Readings:
    times_s = readings.times_s
    first, last = np.ceil(times_s[0] / PAPER_INTERVAL_S), times_s[-1] // PAPER_INTERVAL_S
    grid_s = np.arange(first, last + 1) * PAPER_INTERVAL_S
    values = np.full((len(grid_s), len(readings.channels)), np.nan)
    if not len(grid_s):
        return Readings(readings.station, readings.channels, grid_s, values)
    for index, name in enumerate(readings.channels):
        column = readings.values[:, index]
        usable = within_span(name, column, config) & (column <= HARD_MAXIMA.get(name, np.inf))
        if readings.maintenance is not None:
            usable &= ~readings.maintenance
        if usable.any():
            values[:, index] = _fill(grid_s, times_s[usable], column[usable])
    labels = None
    if readings.labels is not None:
        by_point = pd.Series(readings.labels).groupby(_nearest_points(grid_s, times_s)).max()
        labels = by_point.reindex(range(len(grid_s)), method="nearest").to_numpy()
    return Readings(readings.station, readings.channels, grid_s, values, labels=labels)


def _nearest_points(grid_s: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    return np.rint((times_s - grid_s[0]) / PAPER_INTERVAL_S).clip(0, len(grid_s) - 1).astype(int)


def _fill(grid_s: np.ndarray, times_s: np.ndarray, values: np.ndarray) -> np.ndarray:
    """One channel on the grid. Short gaps get a line, longer ones the smoother, the rest NaN."""
    line = np.interp(grid_s, times_s, values, left=np.nan, right=np.nan)
    before = (np.searchsorted(times_s, grid_s, side="right") - 1).clip(0)
    gap_s = np.append(np.diff(times_s), 0)[before]
    missing_points = np.where(times_s[before] == grid_s, 0, np.rint(gap_s / PAPER_INTERVAL_S) - 1)
    observed = np.where(missing_points > INTERPOLATED_POINTS, np.nan, line)
    # A reading between two long gaps, and off the grid, is still an observation.
    nearest = _nearest_points(grid_s, times_s)
    observed[nearest] = np.where(np.isnan(observed[nearest]), values, observed[nearest])
    to_smooth = np.isnan(observed) & ~np.isnan(line) & (missing_points <= SMOOTHED_POINTS)
    if not to_smooth.any():
        return observed
    return np.where(to_smooth, _smooth(observed), observed)


def _smooth(values: np.ndarray) -> np.ndarray:
    """The Kalman smoother's estimate of every point, the missing ones too."""
    week = pd.Series(values).rolling(7 * DAY_POINTS, min_periods=1, center=True)
    mean = week.mean().fillna(0).to_numpy()
    sigma = week.std().fillna(0).clip(lower=LEAST_SIGMA).to_numpy()
    centred = values - mean  # the transition pulls toward zero
    model = KalmanSmoother(k_endog=1, k_states=1, tolerance=0)
    model.bind(centred[:, None].copy())
    model["design"] = [[1.0]]
    model["selection"] = [[1.0]]
    model["transition"] = [[TRANSITION]]
    model["state_cov"] = (PROCESS_SIGMAS * sigma[None, None]) ** 2
    model["obs_cov"] = (OBSERVATION_SIGMAS * sigma[None, None]) ** 2
    model.initialize_known(centred[~np.isnan(centred)][:1], sigma[:1, None] ** 2)
    return model.smooth(SMOOTHER_STATE).smoothed_state[0] + mean
