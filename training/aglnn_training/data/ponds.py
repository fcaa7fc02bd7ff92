"""Simulated rich, shallow water, such as a fish pond: algae make oxygen by day, and it may all be used up by dawn."""

from __future__ import annotations

import numpy as np

from aglnn_edge.readings import Readings
from aglnn_edge.simulate.events import log_uniform
from aglnn_edge.simulate.station import START_S
from aglnn_edge.times import HOUR_S

# Each pond draws its own from these ranges. Rates are for an hour.
RESPIRATION_MG_L = (0.2, 1.8)
PRODUCTION_OVER_RESPIRATION = (0.6, 1.3)  # over a whole day
REAERATION = (0.02, 0.25)  # of the deficit
AERATOR_REAERATION = (0.05, 0.5)
HALF_RESPIRATION_MG_L = (0.2, 4)  # with this little oxygen left, it is used half as fast
PATCHINESS = (0.01, 0.15)  # of the value: the probe sits in water that is not well mixed
AERATED_SHARE = 0.35
CALM_SHARE, CALM_WEATHER = (
    0.25,
    (0.003, 0.3),
)  # a tank, or a spell of clear days, repeats its cycle almost exactly
SATURATION_MG_L = 8.0


def simulate_pond(rows: int, interval_s: float, rng: np.random.Generator) -> Readings:
    """Readings of DO, pH and temperature, labelled 0."""
    hours = np.arange(rows) * interval_s / HOUR_S
    weather = log_uniform(rng, *CALM_WEATHER) if rng.random() < CALM_SHARE else 1

    def wander(knot_hours: float) -> np.ndarray:
        knots = rng.standard_normal(int(hours[-1] / knot_hours) + 2)
        return weather * np.interp(hours / knot_hours, np.arange(len(knots)), knots)

    def factor(knot_hours: float, largest: float) -> np.ndarray:
        return np.exp(rng.uniform(0.2, 1) * largest * wander(knot_hours))

    height = np.cos(2 * np.pi * hours / 24) + rng.uniform(-0.2, 0.4)
    sun = height.clip(0) ** rng.uniform(0.6, 1.5) * factor(20, 0.45) * factor(1.5, 0.5)
    respiration = log_uniform(rng, *RESPIRATION_MG_L) * factor(120, 0.3)
    production = (
        sun / sun.mean() * respiration * rng.uniform(*PRODUCTION_OVER_RESPIRATION) * factor(70, 0.3)
    )
    reaeration = log_uniform(rng, *REAERATION) * factor(4, 0.7)
    if rng.random() < AERATED_SHARE:
        running = np.cos(2 * np.pi * (hours - rng.uniform(12, 17)) / 24) + 0.4 * wander(
            5
        ) > rng.uniform(0.3, 0.9)
        reaeration += log_uniform(rng, *AERATOR_REAERATION) * running

    half, step = log_uniform(rng, *HALF_RESPIRATION_MG_L), interval_s / HOUR_S
    oxygen = [SATURATION_MG_L]
    for made, used, exchange in zip(
        production.tolist(), respiration.tolist(), reaeration.tolist(), strict=True
    ):
        gained = step * (made + exchange * SATURATION_MG_L)
        oxygen.append((oxygen[-1] + gained) / (1 + step * (exchange + used / (oxygen[-1] + half))))
    do = np.array(oxygen[1:])

    patches = (
        log_uniform(rng, *PATCHINESS)
        * (wander(1) + wander(0.25) * rng.random())
        * (0.5 + sun / sun.max() * 3)
    )
    warmth = np.cos(2 * np.pi * (hours - 4) / 24) * factor(24, 0.4)
    columns = {
        "do": (do * np.exp(patches)).clip(max=40),
        "ph": rng.uniform(7, 8.3)
        + rng.uniform(0.02, 0.09) * do * np.exp(patches / 2)
        + 0.1 * wander(50),
        "temperature": rng.uniform(15, 30)
        + rng.uniform(0.5, 2.5) * (warmth + patches)
        + wander(60),
    }
    values = np.column_stack([*columns.values()]).round(2)
    return Readings("pond", tuple(columns), START_S + hours * HOUR_S, values, labels=np.zeros(rows))
