"""A station with no events: daily cycles, tides, weather, sensor noise and slow analysers.

A seed fixes the readings, which tests and training rely on. So keep the order of the random draws.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from aglnn_edge.channels import PAPER_CHANNELS, describe
from aglnn_edge.readings import DEFAULT_STATION, Readings
from aglnn_edge.times import DAY_S, HOUR_S

WATERS = ("river", "lake", "estuary")
START_S = 1_767_225_600.0  # 2026-01-01
INTERVAL_S = 900.0  # between readings, by default
DAY_ROWS = round(DAY_S / INTERVAL_S)
ANALYSERS = ("tp", "tn", "codmn", "ammonia")
TIDE_S = 12.42 * HOUR_S  # from one high water to the next
SPRING_TIDE_S_PER_RADIAN = 2.35 * DAY_S  # so spring tides come every 14.8 days
YEAR_S = 365 * DAY_S
DAILY_RISE = (0.33, 0.42)  # when the cycle passes its mean, as a share of the day: 8:00 to 10:00
LAKE_DAILY_SHARE = 0.5  # deep water swings less than a river does
SEASON_TO_WEATHER = 0.3  # the size of the yearly cycle, beside that of the wet spells
ESTUARY_SALT_FACTOR = 40  # on a river's conductivity
STATION_SPREAD = 0.3  # of the log of each size in `Dynamics`, from one station to another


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
    interval_s: float = INTERVAL_S,
    channels: Sequence[str] = PAPER_CHANNELS,
    analyser_s: float | None = None,
) -> Readings:
    """Simulate so many days of readings, all labelled 0.

    With `analyser_s`, nutrients are read only that often, and are missing in between.
    """
    elapsed_s = np.arange(round(days * DAY_S / interval_s)) * interval_s
    place = _Place(np.random.default_rng(seed), start_s, elapsed_s, water)
    columns = []
    for name in channels:
        resolution = describe(name).resolution
        values = (np.round(place.draw_channel(name) / resolution) * resolution).round(6)
        if analyser_s and name in ANALYSERS:
            values[elapsed_s % analyser_s >= interval_s] = np.nan
        columns.append(values)
    labels = np.zeros(len(elapsed_s))
    return Readings(
        station, tuple(channels), place.times_s, np.column_stack(columns), labels=labels
    )


class _Place:
    """The weather and the tide that all of a station's channels share."""

    def __init__(
        self, rng: np.random.Generator, start_s: float, elapsed_s: np.ndarray, water: str
    ) -> None:
        self.times_s = start_s + elapsed_s
        self._rng = rng
        self._elapsed_s = elapsed_s
        self._water = water
        self._wetness = self._wander(hours=60)
        self._sunshine = np.exp(0.2 * self._wander(hours=30))
        self._tide = self._draw_tide()

    def draw_channel(self, name: str) -> np.ndarray:
        """A channel's values, not yet rounded to what its sensor can tell."""
        rng = self._rng
        dynamics = DYNAMICS.get(name, OTHER)
        daily, tidal, weather, noise = rng.lognormal(0, STATION_SPREAD, 4)

        log_factor = daily * dynamics.daily * self._draw_daily_cycle()
        wetness = 0.8 * self._wetness + 0.6 * self._wander(hours=40)  # partly the channel's own
        log_factor += weather * dynamics.weather * wetness
        log_factor += SEASON_TO_WEATHER * dynamics.weather * np.sin(self._draw_phase(YEAR_S))
        jitter = rng.standard_normal(len(self.times_s)) + 1.2 * self._wander(hours=2)
        log_factor += noise * dynamics.noise * jitter

        level = rng.uniform(*dynamics.level)
        if self._water == "estuary":
            log_factor += tidal * dynamics.tidal * self._tide
            if name == "conductivity":
                level *= ESTUARY_SALT_FACTOR
        return level * np.exp(log_factor)

    def _draw_tide(self) -> np.ndarray:
        """Two unequal tides a day, which grow and shrink between springs and neaps."""
        phase = self._draw_phase(TIDE_S)
        springs = 1 + 0.25 * np.sin(self.times_s / SPRING_TIDE_S_PER_RADIAN)
        return (np.sin(phase) + 0.25 * np.sin(phase / 2)) * springs

    def _draw_daily_cycle(self) -> np.ndarray:
        """A wave with an afternoon peak, which is sharper than its trough and larger in the sun."""
        phase = 2 * np.pi * (self.times_s / DAY_S - self._rng.uniform(*DAILY_RISE))
        sharpness = self._rng.uniform(0, 0.3)
        cycle = self._sunshine * (np.sin(phase) - sharpness * np.cos(2 * phase))
        return cycle * LAKE_DAILY_SHARE if self._water == "lake" else cycle

    def _draw_phase(self, period_s: float) -> np.ndarray:
        """The angle at each reading, of a cycle that starts anywhere."""
        return 2 * np.pi * (self.times_s / period_s + self._rng.random())

    def _wander(self, hours: float) -> np.ndarray:
        """A smooth curve of about unit size, through random knots that are `hours` apart."""
        position = self._elapsed_s / (hours * HOUR_S) + self._rng.random()
        knots = self._rng.standard_normal(int(position.max(initial=0)) + 2)
        index = position.astype(int)
        blend = (1 - np.cos(np.pi * (position % 1))) / 2
        return knots[index] * (1 - blend) + knots[index + 1] * blend
