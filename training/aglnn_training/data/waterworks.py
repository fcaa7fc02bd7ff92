"""Simulated drinking water, read every minute: very steady, but for pumps that switch and dosing that hunts."""

from __future__ import annotations

import numpy as np

from aglnn_edge.readings import Readings
from aglnn_edge.simulate.events import log_uniform
from aglnn_edge.simulate.station import START_S
from aglnn_edge.times import MINUTE_S

# A channel's range of values, its usual swing, and its last digit.
CHANNELS = {
    "temperature": ((5, 18), 0.08, 0.1),
    "ph": ((7, 8.8), 0.02, 0.01),
    "conductivity": ((150, 700), 1.5, 1),
    "orp": ((550, 780), 1.5, 1),
    "turbidity": ((0.015, 0.2), 0.002, 0.001),
    "chlorine": ((0.15, 1.5), 0.006, 0.001),
    "other_dosed": ((0.1, 2), 0.004, 0.001),
}
PUMP_ROWS, HUNTING_ROWS, WANDER_ROWS = (40, 600), (8, 120), (20, 200, 2000)
BUBBLE_RATE, BUBBLE_SWINGS = (0.002, 0.02), (1, 6)


def simulate_waterworks(rows: int, rng: np.random.Generator) -> Readings:
    """Readings labelled 0, of most of the `CHANNELS`."""
    steps = np.arange(rows)
    pumping = np.cumsum(rng.random(rows) < 1 / log_uniform(rng, *PUMP_ROWS)) % 2
    columns = {}
    for name in rng.permutation(list(CHANNELS))[: rng.integers(4, len(CHANNELS) + 1)].tolist():
        values, swing, digit = CHANNELS[name]
        mixing = np.exp(-np.arange(60) / log_uniform(rng, 0.5, 20))  # the pipe smooths each switch
        moved = rng.normal() * np.convolve(pumping, mixing / mixing.sum())[:rows]
        moved += sum(
            rng.random() * (knot / 100) ** 0.4 * _wander(steps, knot, rng) for knot in WANDER_ROWS
        )
        moved += log_uniform(rng, 0.05, 0.6) * rng.standard_t(5, rows)
        if name == "turbidity":
            bubbles = rng.exponential(log_uniform(rng, *BUBBLE_SWINGS), rows)
            bubbles *= rng.random(rows) < log_uniform(rng, *BUBBLE_RATE)
            moved += np.convolve(bubbles, np.exp(-np.arange(12) / log_uniform(rng, 0.2, 3)))[:rows]
        elif name != "temperature" and rng.random() < 0.5:
            phase = 2 * np.pi * steps / log_uniform(rng, *HUNTING_ROWS) + 2 * _wander(
                steps, 100, rng
            )
            moved += np.sin(phase)
        level = rng.uniform(*values) + swing * log_uniform(rng, 0.5, 2) * moved
        columns[name] = (np.rint(level.clip(0) / digit) * digit).round(6)
    table = np.column_stack([*columns.values()])
    return Readings(
        "waterworks",
        tuple(columns),
        START_S + steps * float(MINUTE_S),
        table,
        labels=np.zeros(rows),
    )


def _wander(steps: np.ndarray, knot_rows: int, rng: np.random.Generator) -> np.ndarray:
    knots = rng.standard_normal(len(steps) // knot_rows + 2)
    return np.interp(steps / knot_rows, np.arange(len(knots)), knots)
