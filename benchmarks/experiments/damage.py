"""How the shipped detector copes with a worse feed."""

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

# As in the paper, sizes are in each channel's standard deviations.
NOISE_SIZE = 0.05
IMPULSE_SIZE = 3
IMPULSE_SHARE = 0.05  # of the values, half of them up and half down
DRIFT_A_DAY = 0.03
MISSING_SHARE = 0.1


def against_clean(setup: Setup, seed: int, damage: Damage) -> Iterator[Scored]:
    """Scores the clean feed and the damaged one, on their shared rows and still visible events."""
    for index, case in enumerate(setup.cases):
        damaged = damage(case.live, np.random.default_rng(seed))
        kept = np.isin(case.live.times_s, damaged.times_s)
        clean_score, clean_prominence = _clean(setup, index)
        prominence = _prominence(damaged)
        truth = damaged.labels.copy()
        for first, last in find_events(truth > 0):
            rows = slice(first, last + 1)
            if prominence[rows].max() < STILL_VISIBLE * clean_prominence[kept][rows].max():
                truth[first : last + 1 + BLOCK_ROWS] = np.nan
        yield Scored(case.name, clean_score[kept], truth, "clean")
        yield Scored(case.name, _score(damaged), truth, "damaged")


def hourly(readings: Readings, rng: np.random.Generator) -> Readings:
    """Every fourth reading, which makes 15 minutes an hour. An hourly station stays as it is."""
    is_faster = np.median(np.diff(readings.times_s)) < HOUR_S
    return readings[::4] if is_faster else readings


def masked(readings: Readings, rng: np.random.Generator, channels: int) -> Readings:
    """Without so many random channels, but with one at least."""
    count = len(readings.channels)
    lost = rng.permutation(count)[: min(channels, count - 1)]
    return _without(readings, np.isin(np.arange(count), lost))


def gaussian(readings: Readings, rng: np.random.Generator) -> Readings:
    return _plus(readings, NOISE_SIZE * rng.standard_normal(readings.values.shape))


def impulses(readings: Readings, rng: np.random.Generator) -> Readings:
    sizes = [0, -IMPULSE_SIZE, IMPULSE_SIZE]
    chances = [1 - IMPULSE_SHARE, IMPULSE_SHARE / 2, IMPULSE_SHARE / 2]
    return _plus(readings, rng.choice(sizes, readings.values.shape, p=chances))


def drift(readings: Readings, rng: np.random.Generator) -> Readings:
    """One way for a week, then back for a week, or the channels would leave their ranges."""
    days = np.abs((readings.times_s - readings.times_s[0]) / DAY_S % 14 - 7)
    directions = rng.choice([-1, 1], len(readings.channels))
    return _plus(readings, DRIFT_A_DAY * days[:, None] * directions)


def missing_at_random(readings: Readings, rng: np.random.Generator) -> Readings:
    return _without(readings, rng.random(readings.values.shape) < MISSING_SHARE)


def missing_blocks(readings: Readings, rng: np.random.Generator) -> Readings:
    """An outage of 1 to 3 hours in each day."""
    day, into_day_s = np.divmod(readings.times_s - readings.times_s[0], DAY_S)
    day = day.astype(int)
    outages = rng.uniform(low=[0, HOUR_S], high=[21 * HOUR_S, 3 * HOUR_S], size=(day[-1] + 1, 2))
    start_s, length_s = outages[day].T
    return readings[(into_day_s < start_s) | (into_day_s >= start_s + length_s)]


def _without(readings: Readings, lost: np.ndarray) -> Readings:
    values = np.where(lost, np.nan, readings.values)
    return replace(readings, values=values)[~np.isnan(values).all(axis=1)]


def _plus(readings: Readings, deviations: np.ndarray) -> Readings:
    """Add so many standard deviations, within what is possible. Impossible values are kept."""
    low, high = possible_ranges(readings.channels)
    table = pd.DataFrame(readings.values)
    possible = table.where((readings.values >= low) & (readings.values <= high))
    trimmed = possible.clip(possible.quantile(0.01), possible.quantile(0.99), axis=1)
    spread = trimmed.std().to_numpy()
    values = (possible.to_numpy() + deviations * spread).clip(low, high)
    return replace(readings, values=np.where(possible.isna(), readings.values, values))


def _prominence(readings: Readings) -> np.ndarray:
    """How plainly each row stands out, judged with no model.

    It is the largest distance of a channel from its last day, over that channel's usual distance.
    """
    table = pd.DataFrame(readings.values).ffill()
    departure = (table - table.rolling(WINDOW, min_periods=1).median().shift()).abs()
    usual = departure.quantile(0.9) + departure[departure > 0].min()
    return (departure / usual).max(axis=1).fillna(0).to_numpy()


@cache
def _clean(setup: Setup, index: int) -> tuple[np.ndarray, np.ndarray]:
    return _score(setup.cases[index].live), _prominence(setup.cases[index].live)


def _score(readings: Readings) -> np.ndarray:
    return np.concatenate([results.score for results in Detector().stream(readings)])
