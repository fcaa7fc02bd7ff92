"""Synthetic changes in the water, of many shapes, lengths and sizes, added to raw values."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aglnn_edge.channels import describe
from aglnn_edge.readings import Readings

# Which way each kind of pollution usually pushes a channel.
SIGNATURES = {
    "sewage": {
        "do": -1,
        "conductivity": 1,
        "turbidity": 1,
        "tp": 1,
        "tn": 1,
        "codmn": 1,
        "ammonia": 1,
        "nitrate": 1,
    },
    "organic": {"do": -1, "codmn": 1, "ph": -1, "orp": -1},
    "acid": {"ph": -1, "conductivity": 1, "orp": 1},
    "alkali": {"ph": 1, "conductivity": 1, "orp": -1},
    "salt": {"conductivity": 1},
    "sediment": {"turbidity": 1, "tp": 1},
    "fertiliser": {"tn": 1, "tp": 1, "nitrate": 1, "ammonia": 1, "conductivity": 1},
    "bloom": {"do": 1, "ph": 1, "turbidity": 1, "chlorophyll": 1},
}
RISING = {"tp", "tn", "codmn", "ammonia", "nitrate", "turbidity"}
VISIBLE = 0.1  # a row belongs to an event while the event is at this share of its peak


class Change(NamedTuple):
    first: int
    envelope: np.ndarray  # [rows], peaking at 1
    sizes: np.ndarray  # [channels], in their units; 0 where a channel takes no part


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_envelope(rng: np.random.Generator, length: int) -> np.ndarray:
    """A plateau, a ramp, a bump or a plume with a long tail, with ragged edges now and then."""
    position = (np.arange(length) + 0.5) / length
    shape = rng.choice(5, p=[0.27, 0.17, 0.22, 0.22, 0.12])
    if shape == 0:
        envelope = np.ones(length)
    elif shape == 1:
        envelope = position ** rng.uniform(0.7, 1.4)
    elif shape == 2:
        envelope = np.sin(np.pi * position ** rng.uniform(0.6, 1.2)) ** rng.uniform(0.7, 2)
    elif shape == 3:
        envelope = (1 - np.exp(-position / log_uniform(rng, 0.005, 0.2))) * np.exp(
            -position * rng.uniform(1.2, 3)
        )
    else:
        envelope = np.minimum(
            1,
            np.minimum(position / rng.uniform(0.05, 0.4), (1 - position) / rng.uniform(0.05, 0.4)),
        )
    if rng.random() < 0.2:
        envelope = envelope * (1 + rng.uniform(0, 0.12) * rng.standard_normal(length)).clip(0.5)
    return envelope / envelope.max()


def draw_directions(rng: np.random.Generator, channels: tuple[str, ...]) -> np.ndarray:
    """-1, 0 or 1 for each channel, and never all 0: a known kind of pollution, or any few channels."""
    signature = list(SIGNATURES.values())[rng.integers(len(SIGNATURES))]
    directions = np.array(
        [signature.get(name, 0) * (rng.random() < 0.8) for name in channels], float
    )
    if not directions.any() or rng.random() < 0.35:
        odds = np.array([0.3 if name == "temperature" else 1 for name in channels])
        count = min(len(channels), rng.choice([1, 2, 3, 4], p=[0.45, 0.3, 0.17, 0.08]))
        directions[:] = 0
        for column in rng.choice(len(channels), count, replace=False, p=odds / odds.sum()):
            rises = (
                0.95 if channels[column] in RISING else 0.25 if channels[column] == "do" else 0.55
            )
            directions[column] = 1 if rng.random() < rises else -1
    return directions


def usual_swing(readings: Readings, row: int) -> np.ndarray:
    """How far each channel strays from its running level in the 960 rows around `row`. NaN for an absent channel."""
    first = max(0, min(row - 720, len(readings) - 960))
    swings = []
    for name, column in zip(readings.channels, readings.values[first : first + 960].T):
        channel = describe(name)
        values = column[(column >= channel.low) & (column <= channel.high)]
        if len(values) < 20:
            swings.append(np.nan)
            continue
        days = np.sort(values[: len(values) // 10 * 10].reshape(10, -1))
        strays = np.sort(np.abs(days - days[:, days.shape[1] // 2, None]), axis=None)
        steps = np.abs(np.diff(values))
        swings.append(
            strays[int(0.9 * len(strays))]
            + (steps[steps > 0].min() if steps.any() else channel.resolution)
        )
    return np.array(swings)


def draw_change(readings: Readings, first: int, rng: np.random.Generator, weakest: float) -> Change:
    """A change of `weakest` times the usual swing or more. A long one must be larger to stand out as well."""
    length = round(log_uniform(rng, 3, 48) if rng.random() < 0.9 else log_uniform(rng, 1, 96))
    strength = (
        log_uniform(rng, weakest, 8 * weakest) if rng.random() < 0.88 else log_uniform(rng, 6, 80)
    )
    sizes = draw_directions(rng, readings.channels) * usual_swing(readings, first)
    sizes *= strength * max(1, length / 40) * rng.lognormal(0, 0.35, len(sizes))
    return Change(first, draw_envelope(rng, length), np.nan_to_num(sizes))


def apply_change(values: np.ndarray, channels: tuple[str, ...], change: Change) -> np.ndarray:
    """Add a change in place, within what is physically possible. Returns which of its [rows, channels] show it."""
    rows = values[change.first : change.first + len(change.envelope)]
    shown = np.zeros(rows.shape, bool)
    for column in np.flatnonzero(change.sizes):
        channel, before, size = (
            describe(channels[column]),
            rows[:, column].copy(),
            change.sizes[column],
        )
        possible = (before >= channel.low) & (before <= channel.high)
        if not possible.any():
            continue
        lowest = np.full_like(before, channel.low)
        if channel.low > -10:  # a concentration, or liquid water's temperature, stops at zero
            size = max(size, -0.9 * max(np.median(before[possible]), 0))
            lowest = np.minimum(before, 0)
        after = np.clip(before + size * change.envelope[: len(rows)], lowest, channel.high)
        rows[possible, column] = after[possible]
        if abs(size) > 0.3 * abs(change.sizes[column]) or abs(size) > 100 * channel.resolution:
            shown[:, column] = possible & (np.abs(after - before) >= VISIBLE * abs(size))
    return shown


def add_events(readings: Readings, seed: int = 0, per_week: float = 1.0) -> Readings:
    """A copy with clear, labelled events of many kinds."""
    interval_s = float(np.median(np.diff(readings.times_s))) if len(readings) > 1 else 1.0
    spacing = 7 * 86400 / interval_s / per_week
    rng, changes = np.random.default_rng(seed), []
    first = 200 + int(rng.uniform(0, spacing))
    while first < len(readings):
        changes.append(draw_change(readings, first, rng, weakest=3))
        first += len(changes[-1].envelope) + 24 + int(rng.exponential(spacing))
    return _with_changes(readings, changes)


def add_spill(readings: Readings, row: int, length: int = 16, anoxic: bool = False) -> Readings:
    """A copy with one strong, labelled discharge of sewage. If `anoxic`, it takes nine tenths of the oxygen."""
    directions = np.array([SIGNATURES["sewage"].get(name, 0) for name in readings.channels])
    envelope = np.minimum(1, np.minimum(np.arange(1, length + 1) / 2, np.arange(length, 0, -1) / 4))
    swings = [12 if name != "do" else 1e6 if anoxic else 5 for name in readings.channels]
    sizes = np.nan_to_num(directions * usual_swing(readings, row)) * swings
    return _with_changes(readings, [Change(row, envelope, sizes)])


def _with_changes(readings: Readings, changes: list[Change]) -> Readings:
    values = readings.values.copy()
    labels = np.zeros(len(readings)) if readings.labels is None else readings.labels.copy()
    for change in changes:
        shown = apply_change(values, readings.channels, change).any(axis=1)
        labels[change.first + np.flatnonzero(shown)] = 1
    return replace(readings, values=values.round(4), labels=labels)
