"""How the shipped detector copes with a worse feed. As in the paper, sizes are in standard deviations."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from cases import Setup
from measures import Scored

from aglnn_edge.detect.detector import Detector
from aglnn_edge.evaluation.measures import BLOCK_ROWS, find_events
from aglnn_edge.model.manifest import WINDOW
from aglnn_edge.readings import Readings, possible_ranges
from aglnn_edge.times import DAY_S, HOUR_S

Damage = Callable[[Readings, np.random.Generator], Readings]
STILL_VISIBLE = 0.5  # of an event's prominence in the clean feed


def against_clean(setup: Setup, seed: int, damage: Damage) -> Iterator[Scored]:
    """The damaged feed and the clean one, on the rows that both have and the events that still show."""
    for index, case in enumerate(setup.cases):
        damaged = damage(case.live, np.random.default_rng(seed))
        kept = np.isin(case.live.times_s, damaged.times_s)
        clean_score, clean_prominence = _clean(setup, index)
        truth, prominence = damaged.labels.copy(), _prominence(damaged)
        for first, last in find_events(truth > 0):
            rows = slice(first, last + 1)
            if prominence[rows].max() < STILL_VISIBLE * clean_prominence[kept][rows].max():
                truth[first : last + 1 + BLOCK_ROWS] = np.nan
        yield Scored(case.name, clean_score[kept], truth, "clean")
        yield Scored(case.name, _score(damaged), truth, "damaged")


def hourly(readings: Readings, rng: np.random.Generator) -> Readings:
    """Every fourth reading, which makes 15 minutes an hour, and leaves an hourly station as it is."""
    return readings[:: 4 if np.median(np.diff(readings.times_s)) < HOUR_S else 1]


def masked(readings: Readings, rng: np.random.Generator, channels: int) -> Readings:
    count = len(readings.channels)
    return _without(
        readings, np.isin(np.arange(count), rng.permutation(count)[: min(channels, count - 1)])
    )


def gaussian(readings: Readings, rng: np.random.Generator) -> Readings:
    return _plus(readings, 0.05 * rng.standard_normal(readings.values.shape))


def impulses(readings: Readings, rng: np.random.Generator) -> Readings:
    return _plus(readings, rng.choice([0, -3, 3], readings.values.shape, p=[0.95, 0.025, 0.025]))


def drift(readings: Readings, rng: np.random.Generator) -> Readings:
    """Up for a week, then down for a week, or the channels would leave their ranges."""
    days = np.abs((readings.times_s - readings.times_s[0]) / DAY_S % 14 - 7)
    return _plus(readings, 0.03 * days[:, None] * rng.choice([-1, 1], len(readings.channels)))


def missing_at_random(readings: Readings, rng: np.random.Generator) -> Readings:
    return _without(readings, rng.random(readings.values.shape) < 0.1)


def missing_blocks(readings: Readings, rng: np.random.Generator) -> Readings:
    """One of 1 to 3 hours in each day."""
    day, elapsed_s = np.divmod(readings.times_s - readings.times_s[0], DAY_S)
    start_s, length_s = rng.uniform([0, HOUR_S], [21 * HOUR_S, 3 * HOUR_S], (int(day[-1]) + 1, 2))[
        day.astype(int)
    ].T
    return readings[(elapsed_s < start_s) | (elapsed_s >= start_s + length_s)]


def _without(readings: Readings, lost: np.ndarray) -> Readings:
    values = np.where(lost, np.nan, readings.values)
    return replace(readings, values=values)[~np.isnan(values).all(axis=1)]


def _plus(readings: Readings, deviations: np.ndarray) -> Readings:
    """Impossible values stay as they are, and possible ones stay possible."""
    low, high = possible_ranges(readings.channels)
    possible = pd.DataFrame(readings.values).where(
        (readings.values >= low) & (readings.values <= high)
    )
    spread = (
        possible.clip(possible.quantile(0.01), possible.quantile(0.99), axis=1).std().to_numpy()
    )
    values = (possible.to_numpy() + deviations * spread).clip(low, high)
    return replace(readings, values=np.where(possible.isna(), readings.values, values))


def _prominence(readings: Readings) -> np.ndarray:
    """How far the most unusual channel is from its last day, over how far it usually is. No model has a say."""
    table = pd.DataFrame(readings.values).ffill()
    departure = (table - table.rolling(WINDOW, min_periods=1).median().shift()).abs()
    return (
        (departure / (departure.quantile(0.9) + departure[departure > 0].min()))
        .max(axis=1)
        .fillna(0)
        .to_numpy()
    )


@cache
def _clean(setup: Setup, index: int) -> tuple[np.ndarray, np.ndarray]:
    return _score(setup.cases[index].live), _prominence(setup.cases[index].live)


def _score(readings: Readings) -> np.ndarray:
    return np.concatenate([results.score for results in Detector().stream(readings)])
