"""Simulated rich, shallow water, such as a fish pond.

Algae make oxygen by day, and it may all be used up by dawn. Hour 0 is noon.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aglnn_edge.readings import Readings
from aglnn_edge.simulate.events import log_uniform
from aglnn_edge.simulate.station import START_S
from aglnn_edge.times import HOUR_S

# Each pond draws its own from these ranges. Rates are for an hour.
DAY_LENGTH = (-0.2, 0.4)  # added to the sine of the sun's height; 0 gives 12 hours of light
SUN_POWER = (0.6, 1.5)  # under 1, the algae have all the light they can use well before noon
RESPIRATION_MG_L = (0.2, 1.8)
PRODUCTION_OVER_RESPIRATION = (0.6, 1.3)  # over a whole day
HALF_RESPIRATION_MG_L = (0.2, 4)  # with this little oxygen left, it is used half as fast
REAERATION = (0.02, 0.25)  # of the deficit
PATCHINESS = (0.01, 0.15)  # of the value: the probe sits in water that is not well mixed
PH_WITHOUT_OXYGEN = (7, 8.3)
PH_PER_MG_L = (0.02, 0.09)  # the algae take up carbon dioxide as they make oxygen
TEMPERATURE_C = (15, 30)
DAILY_WARMING_C = (0.5, 2.5)

AERATED_SHARE = 0.35
AERATOR_REAERATION = (0.05, 0.5)
AERATOR_HOUR = (12, 17)  # the middle of its run, between midnight and dawn
AERATOR_THRESHOLD = (0.3, 0.9)  # of a daily cosine, which gives runs of about 3 to 10 hours

# A tank, or a spell of clear days, repeats its cycle almost exactly.
CALM_SHARE = 0.25
CALM_WEATHER = (0.003, 0.3)  # of the usual weather

SATURATION_MG_L = 8.0
HIGHEST_MG_L = 40
WARMEST_HOUR = 4


class _Weather(NamedTuple):
    """Draws the slow random changes of one pond."""

    hours: np.ndarray
    strength: float
    rng: np.random.Generator

    def wander(self, over_hours: float) -> np.ndarray:
        """Noise around 0 that takes a new value every `over_hours`."""
        knots = self.rng.standard_normal(int(self.hours[-1] / over_hours) + 2)
        return self.strength * np.interp(self.hours / over_hours, np.arange(len(knots)), knots)

    def factor(self, over_hours: float, spread: float) -> np.ndarray:
        """A wandering factor around 1, whose logarithm varies by up to `spread`."""
        return np.exp(self.rng.uniform(0.2, 1) * spread * self.wander(over_hours))


def simulate_pond(rows: int, interval_s: float, rng: np.random.Generator) -> Readings:
    """Readings of DO, pH and temperature, labelled 0."""
    hours = np.arange(rows) * interval_s / HOUR_S
    strength = log_uniform(rng, *CALM_WEATHER) if rng.random() < CALM_SHARE else 1
    weather = _Weather(hours, strength, rng)
    sun = _sunshine(weather, rng)
    oxygen = _oxygen(sun, interval_s / HOUR_S, weather, rng)

    patchiness = log_uniform(rng, *PATCHINESS)
    eddies = weather.wander(over_hours=1) + weather.wander(over_hours=0.25) * rng.random()
    layering = 0.5 + sun / sun.max() * 3  # sunlit water mixes least
    patches = patchiness * eddies * layering
    warmth = _daily(hours, WARMEST_HOUR) * weather.factor(over_hours=24, spread=0.4)

    do = (oxygen * np.exp(patches)).clip(max=HIGHEST_MG_L)
    ph = rng.uniform(*PH_WITHOUT_OXYGEN) + rng.uniform(*PH_PER_MG_L) * oxygen * np.exp(patches / 2)
    ph += 0.1 * weather.wander(over_hours=50)
    temperature = rng.uniform(*TEMPERATURE_C) + rng.uniform(*DAILY_WARMING_C) * (warmth + patches)
    temperature += weather.wander(over_hours=60)

    values = np.column_stack([do, ph, temperature]).round(2)
    times_s = START_S + hours * HOUR_S
    return Readings("pond", ("do", "ph", "temperature"), times_s, values, labels=np.zeros(rows))


def _daily(hours: np.ndarray, peak_hour: float) -> np.ndarray:
    return np.cos(2 * np.pi * (hours - peak_hour) / 24)


def _sunshine(weather: _Weather, rng: np.random.Generator) -> np.ndarray:
    height = _daily(weather.hours, peak_hour=0) + rng.uniform(*DAY_LENGTH)
    clear_sky = height.clip(0) ** rng.uniform(*SUN_POWER)
    dull_days = weather.factor(over_hours=20, spread=0.45)
    passing_clouds = weather.factor(over_hours=1.5, spread=0.5)
    return clear_sky * dull_days * passing_clouds


def _reaeration(weather: _Weather, rng: np.random.Generator) -> np.ndarray:
    """The share of the deficit that the wind, and perhaps an aerator, make up in an hour."""
    by_wind = log_uniform(rng, *REAERATION) * weather.factor(over_hours=4, spread=0.7)
    if rng.random() >= AERATED_SHARE:
        return by_wind
    need = _daily(weather.hours, rng.uniform(*AERATOR_HOUR)) + 0.4 * weather.wander(over_hours=5)
    running = need > rng.uniform(*AERATOR_THRESHOLD)
    return by_wind + log_uniform(rng, *AERATOR_REAERATION) * running


def _oxygen(
    sun: np.ndarray, step_hours: float, weather: _Weather, rng: np.random.Generator
) -> np.ndarray:
    """The pond's mean oxygen, in mg/L, from the balance of algae, respiration and the air."""
    respiration = log_uniform(rng, *RESPIRATION_MG_L) * weather.factor(over_hours=120, spread=0.3)
    production = sun / sun.mean() * respiration * rng.uniform(*PRODUCTION_OVER_RESPIRATION)
    production *= weather.factor(over_hours=70, spread=0.3)
    reaeration = _reaeration(weather, rng)
    half_respiration = log_uniform(rng, *HALF_RESPIRATION_MG_L)

    level = SATURATION_MG_L
    levels = []
    for made, used, exchange in np.column_stack([production, respiration, reaeration]).tolist():
        gained = step_hours * (made + exchange * SATURATION_MG_L)
        loss_rate = exchange + used / (level + half_respiration)
        level = (level + gained) / (1 + step_hours * loss_rate)  # implicit, so never under zero
        levels.append(level)
    return np.array(levels)
