"""A quiet station: daily cycles, tides, weather, sensor noise and slow analysers. Nothing in it is an event."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from aglnn_edge.channels import PAPER_CHANNELS, describe
from aglnn_edge.readings import DEFAULT_STATION, Readings
from aglnn_edge.times import DAY_S, HOUR_S

WATERS = ("river", "lake", "estuary")
START_S = 1_767_225_600.0  # 2026-01-01
ANALYSERS = ("tp", "tn", "codmn", "ammonia")
TIDE_S = 12.42 * HOUR_S


class Dynamics(NamedTuple):
    """How a channel moves. Sizes are shares of its level."""

    level: tuple[float, float]
    daily: float  # positive peaks in the afternoon
    tidal: float
    weather: float  # positive rises in wet spells
    noise: float


DYNAMICS = {
    "ph": Dynamics((7.2, 8.4), 0.012, 0.008, -0.008, 0.0008),
    "do": Dynamics((8.0, 10.5), 0.07, 0.03, -0.03, 0.003),
    "tp": Dynamics((0.03, 0.15), 0.02, -0.06, 0.15, 0.03),
    "tn": Dynamics((0.8, 2.5), -0.02, -0.05, 0.08, 0.015),
    "codmn": Dynamics((2.0, 4.5), 0.02, -0.04, 0.08, 0.025),
    "turbidity": Dynamics((3.0, 25.0), -0.05, 0.2, 0.25, 0.04),
    "conductivity": Dynamics((200.0, 700.0), -0.008, 0.08, -0.03, 0.001),
    "temperature": Dynamics((9.0, 20.0), 0.07, 0.01, -0.08, 0.001),
    "nitrate": Dynamics((0.4, 3.0), -0.03, -0.05, 0.08, 0.008),
    "ammonia": Dynamics((0.1, 0.4), -0.05, -0.06, 0.15, 0.03),
}
OTHER = Dynamics((0.5, 600.0), 0.01, 0.01, 0.02, 0.003)


def simulate_station(
    days: float,
    *,
    seed: int = 0,
    station: str = DEFAULT_STATION,
    start_s: float = START_S,
    water: str = "river",
    interval_s: float = 900.0,
    channels: Sequence[str] = PAPER_CHANNELS,
    analyser_s: float | None = None,
) -> Readings:
    """Readings labelled 0. With `analyser_s`, nutrients are read only that often and are missing in between."""
    rng = np.random.default_rng(seed)
    elapsed_s = np.arange(round(days * DAY_S / interval_s)) * interval_s
    times_s = start_s + elapsed_s

    def wander(hours: float) -> np.ndarray:
        return _wander(rng, elapsed_s, hours * HOUR_S)

    wet, sunshine = wander(60), np.exp(0.2 * wander(30))
    tide_phase = 2 * np.pi * (times_s / TIDE_S + rng.random())
    tide = (np.sin(tide_phase) + 0.25 * np.sin(tide_phase / 2)) * (
        1 + 0.25 * np.sin(times_s / (2.35 * DAY_S))
    )
    columns = []
    for name in channels:
        dynamics, (daily, tidal, weather, noise) = (
            DYNAMICS.get(name, OTHER),
            rng.lognormal(0, 0.3, 4),
        )
        day = 2 * np.pi * (times_s / DAY_S - rng.uniform(0.33, 0.42))
        cycle = (
            sunshine
            * (np.sin(day) - rng.uniform(0, 0.3) * np.cos(2 * day))
            * (0.5 if water == "lake" else 1)
        )
        share = daily * dynamics.daily * cycle + weather * dynamics.weather * (
            0.8 * wet + 0.6 * wander(40)
        )
        share += (
            0.3 * dynamics.weather * np.sin(2 * np.pi * (times_s / (365 * DAY_S) + rng.random()))
        )
        share += noise * dynamics.noise * (rng.standard_normal(len(times_s)) + 1.2 * wander(2))
        level = rng.uniform(*dynamics.level)
        if water == "estuary":
            share += tidal * dynamics.tidal * tide
            level *= 40 if name == "conductivity" else 1
        resolution = describe(name).resolution
        values = (np.round(level * np.exp(share) / resolution) * resolution).round(6)
        if analyser_s and name in ANALYSERS:
            values[elapsed_s % analyser_s >= interval_s] = np.nan
        columns.append(values)
    return Readings(
        station, tuple(channels), times_s, np.column_stack(columns), labels=np.zeros(len(times_s))
    )


def _wander(rng: np.random.Generator, elapsed_s: np.ndarray, knot_s: float) -> np.ndarray:
    """A smooth random curve of about unit size."""
    position = elapsed_s / knot_s + rng.random()
    knots = rng.standard_normal(int(position.max(initial=0)) + 2)
    index, blend = position.astype(int), (1 - np.cos(np.pi * (position % 1))) / 2
    return knots[index] * (1 - blend) + knots[index + 1] * blend
