"""The paper's cleaning. It looks ahead, so it prepares training rows and never touches a live reading."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from statsmodels.tsa.statespace.kalman_smoother import SMOOTHER_STATE, KalmanSmoother

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.features.sets import PAPER_INTERVAL_S
from aglnn_edge.readings import Readings
from aglnn_training.data.series import DEFAULT_CONFIG, within_span

INTERPOLATED_POINTS, SMOOTHED_POINTS = 5, 96  # the longest gap that each method fills
DAY_POINTS = 96
HARD_MAXIMA = {"do": 20.0}
TRANSITION, PROCESS_SIGMAS, OBSERVATION_SIGMAS = 0.95, 0.05, 0.10


def regularise(readings: Readings, config: StationConfig = DEFAULT_CONFIG) -> list[Readings]:
    """Runs on a 15-minute grid, with short gaps filled. A longer gap ends a run, so no window spans it."""
    outages = (
        np.flatnonzero(np.diff(readings.times_s) > (SMOOTHED_POINTS + 1) * PAPER_INTERVAL_S) + 1
    )
    runs = []
    for rows in np.split(np.arange(len(readings)), outages):
        grid = _on_grid(readings[rows], config)
        missing = np.isnan(grid.values)
        counted = missing.mean(axis=0) < 0.5 if len(grid) else np.zeros(len(grid.channels), bool)
        whole = np.flatnonzero(
            ~missing[:, counted].any(axis=1) & counted.any()
        )  # a dead channel takes no rows with it
        runs += [
            grid[run] for run in np.split(whole, np.flatnonzero(np.diff(whole) > 1) + 1) if len(run)
        ]
    return runs


def steep_rows(readings: Readings) -> np.ndarray:
    """Steps of over 3σ in 15 minutes, with σ over a sliding day."""
    table = pd.DataFrame(readings.values)
    return (
        (table.diff().abs() > 3 * table.rolling(DAY_POINTS, min_periods=8).std())
        .any(axis=1)
        .to_numpy()
    )


def winsorise(readings: Readings, bounds: dict[str, tuple[float, float]]) -> Readings:
    low, high = np.array([bounds.get(name, (-np.inf, np.inf)) for name in readings.channels]).T
    return replace(readings, values=readings.values.clip(low, high))


def _on_grid(readings: Readings, config: StationConfig) -> Readings:
    times_s = readings.times_s
    grid_s = (
        np.arange(np.ceil(times_s[0] / PAPER_INTERVAL_S), times_s[-1] // PAPER_INTERVAL_S + 1)
        * PAPER_INTERVAL_S
    )
    values = np.full((len(grid_s), len(readings.channels)), np.nan)
    for index, (name, column) in enumerate(zip(readings.channels, readings.values.T, strict=True)):
        usable = within_span(name, column, config) & (column <= HARD_MAXIMA.get(name, np.inf))
        if readings.maintenance is not None:
            usable &= ~readings.maintenance
        if usable.any() and len(grid_s):
            values[:, index] = _fill(grid_s, times_s[usable], column[usable])
    labels = None
    if readings.labels is not None and len(grid_s):
        nearest = (
            np.rint((times_s - grid_s[0]) / PAPER_INTERVAL_S).clip(0, len(grid_s) - 1).astype(int)
        )
        labels = (
            pd.Series(readings.labels)
            .groupby(nearest)
            .max()
            .reindex(range(len(grid_s)), method="nearest")
            .to_numpy()
        )
    return Readings(readings.station, readings.channels, grid_s, values, labels=labels)


def _fill(grid_s: np.ndarray, times_s: np.ndarray, values: np.ndarray) -> np.ndarray:
    filled = np.interp(grid_s, times_s, values, left=np.nan, right=np.nan)
    before = (np.searchsorted(times_s, grid_s, side="right") - 1).clip(0)
    gap_s = np.append(np.diff(times_s), 0)[before]
    missing_points = np.where(times_s[before] == grid_s, 0, np.rint(gap_s / PAPER_INTERVAL_S) - 1)
    observed = np.where(missing_points > INTERPOLATED_POINTS, np.nan, filled)
    # A reading between two long gaps, and off the grid, is still an observation.
    nearest = np.rint((times_s - grid_s[0]) / PAPER_INTERVAL_S).clip(0, len(grid_s) - 1).astype(int)
    observed[nearest] = np.where(np.isnan(observed[nearest]), values, observed[nearest])
    smoothed = np.isnan(observed) & ~np.isnan(filled) & (missing_points <= SMOOTHED_POINTS)
    return np.where(smoothed, _smooth(observed), observed) if smoothed.any() else observed


def _smooth(values: np.ndarray) -> np.ndarray:
    """Kalman filter and smoother. The transition pulls toward zero, so it works on values less their local mean."""
    week = pd.Series(values).rolling(7 * DAY_POINTS, min_periods=1, center=True)
    mean, sigma = week.mean().fillna(0).to_numpy(), week.std().fillna(0).clip(lower=1e-6).to_numpy()
    centred = values - mean
    model = KalmanSmoother(k_endog=1, k_states=1, tolerance=0)
    model.bind(centred[:, None].copy())
    model["design"], model["selection"], model["transition"] = [[1.0]], [[1.0]], [[TRANSITION]]
    model["state_cov"] = (PROCESS_SIGMAS * sigma[None, None]) ** 2
    model["obs_cov"] = (OBSERVATION_SIGMAS * sigma[None, None]) ** 2
    model.initialize_known(centred[~np.isnan(centred)][:1], sigma[:1, None] ** 2)
    return model.smooth(SMOOTHER_STATE).smoothed_state[0] + mean
