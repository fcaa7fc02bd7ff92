"""Simulated drinking water, read every minute.

It is very steady, but for pumps that switch and dosing that hunts around its set point.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aglnn_edge.readings import Readings
from aglnn_edge.simulate.events import log_uniform
from aglnn_edge.simulate.station import START_S
from aglnn_edge.times import MINUTE_S


class Sensor(NamedTuple):
    levels: tuple[float, float]
    swing: float
    last_digit: float


SENSORS = {
    "temperature": Sensor((5, 18), 0.08, 0.1),
    "ph": Sensor((7, 8.8), 0.02, 0.01),
    "conductivity": Sensor((150, 700), 1.5, 1),
    "orp": Sensor((550, 780), 1.5, 1),
    "turbidity": Sensor((0.015, 0.2), 0.002, 0.001),
    "chlorine": Sensor((0.15, 1.5), 0.006, 0.001),
    "other_dosed": Sensor((0.1, 2), 0.004, 0.001),
}
LEAST_CHANNELS = 4

# Each works or channel draws its own from these ranges. Sizes are in the sensor's swings.
SWING_SIZE = (0.5, 2)
PUMP_ROWS = (40, 600)  # between two switches
MIXING_ROWS = (0.5, 20)  # the pipe smooths each switch
WANDER_ROWS = (20, 200, 2000)  # it wanders at all three paces
WANDER_GROWTH = 0.4  # a slower wander is larger, by this power of its pace
NOISE_SIZE = (0.05, 0.6)
NOISE_FREEDOM = 5  # of Student's t
HUNTING_SHARE = 0.5  # of the channels that dosing can move
HUNTING_ROWS = (8, 120)
BUBBLE_RATE = (0.002, 0.02)
BUBBLE_SIZE = (1, 6)
BUBBLE_FADING_ROWS = (0.2, 3)


def simulate_waterworks(rows: int, rng: np.random.Generator) -> Readings:
    """Readings labelled 0, from most of the `SENSORS`."""
    switches = rng.random(rows) < 1 / log_uniform(rng, *PUMP_ROWS)
    pumping = np.cumsum(switches) % 2
    shuffled = rng.permutation(list(SENSORS)).tolist()
    channels = tuple(shuffled[: rng.integers(LEAST_CHANNELS, len(SENSORS) + 1)])
    values = np.column_stack([_channel(name, pumping, rng) for name in channels])
    times_s = START_S + np.arange(rows) * float(MINUTE_S)
    return Readings("waterworks", channels, times_s, values, labels=np.zeros(rows))


def _channel(name: str, pumping: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows = len(pumping)
    mixing = np.exp(-np.arange(60) / log_uniform(rng, *MIXING_ROWS))
    swings = rng.normal() * np.convolve(pumping, mixing / mixing.sum())[:rows]
    swings += sum(
        rng.random() * (pace / 100) ** WANDER_GROWTH * _wander(rows, pace, rng)
        for pace in WANDER_ROWS
    )
    swings += log_uniform(rng, *NOISE_SIZE) * rng.standard_t(NOISE_FREEDOM, rows)
    if name == "turbidity":
        swings += _bubbles(rows, rng)
    elif name != "temperature" and rng.random() < HUNTING_SHARE:
        swings += _hunting(rows, rng)
    sensor = SENSORS[name]
    values = rng.uniform(*sensor.levels) + sensor.swing * log_uniform(rng, *SWING_SIZE) * swings
    return (np.rint(values.clip(0) / sensor.last_digit) * sensor.last_digit).round(6)


def _bubbles(rows: int, rng: np.random.Generator) -> np.ndarray:
    """Air that passes a turbidity probe: sudden rises that soon fade."""
    bubbles = rng.exponential(log_uniform(rng, *BUBBLE_SIZE), rows)
    bubbles *= rng.random(rows) < log_uniform(rng, *BUBBLE_RATE)
    fading = np.exp(-np.arange(12) / log_uniform(rng, *BUBBLE_FADING_ROWS))
    return np.convolve(bubbles, fading)[:rows]


def _hunting(rows: int, rng: np.random.Generator) -> np.ndarray:
    """A controller's swing around its set point: a sine whose phase slips."""
    phase = 2 * np.pi * np.arange(rows) / log_uniform(rng, *HUNTING_ROWS)
    return np.sin(phase + 2 * _wander(rows, 100, rng))


def _wander(rows: int, over_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Noise of about unit size that takes a new value every `over_rows`."""
    knots = rng.standard_normal(rows // over_rows + 2)
    return np.interp(np.arange(rows) / over_rows, np.arange(len(knots)), knots)
