"""Synthetic changes in the water, of many shapes, lengths and sizes, added to raw values.

Sizes are counted in a channel's usual swing. A seed fixes the events, so keep the order of the
random draws.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aglnn_edge.channels import Channel, describe
from aglnn_edge.readings import Readings
from aglnn_edge.times import WEEK_S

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
SIGNATURE_CHANCE = 0.8  # that a channel of the signature takes part

# Other events move any few channels, so that a model cannot learn the signatures alone.
OTHER_EVENT_CHANCE = 0.35
CHANNEL_COUNT_CHANCES = {1: 0.45, 2: 0.3, 3: 0.17, 4: 0.08}
TEMPERATURE_ODDS = 0.3  # of being among them, where another channel has 1
POLLUTANTS = ("tp", "tn", "codmn", "ammonia", "nitrate", "turbidity")
RISE_CHANCES = {**dict.fromkeys(POLLUTANTS, 0.95), "do": 0.25}
OTHER_RISE_CHANCE = 0.55

SHAPE_CHANCES = {"plateau": 0.27, "ramp": 0.17, "bump": 0.22, "plume": 0.22, "trapezium": 0.12}
RAGGED_CHANCE = 0.2
LONG_ROWS = 40  # a longer change is made larger in proportion, so that it stands out as well
CHANNEL_SPREAD = 0.35  # of the log of the size, between the channels of one change

# The usual swing is taken from ten days of readings every 15 minutes, most of them in the past.
SWING_DAYS = 10
SWING_ROWS = 960
SWING_PAST_ROWS = 720
MIN_SWING_READINGS = 2 * SWING_DAYS
SWING_QUANTILE = 0.9

VISIBLE = 0.1  # a row belongs to an event while the event is at this share of its peak
SIGNED_LOW = -10  # only a channel whose range reaches this far down can truly be under zero
MAX_FALL = 0.9  # the share of its level that any other can lose
# A fall that this cuts down is labelled only if a fair share of it is left, or it is still plain.
MIN_SHARE_LEFT = 0.3
PLAIN_RESOLUTIONS = 100

LEAD_ROWS = 200  # with no event, so that a detector has warmed up
GAP_ROWS = 24  # at least, between events
CLEAR_SWINGS = 3  # the weakest event that `add_events` draws

SPILL_SWINGS = 12
SPILL_OXYGEN_SWINGS = 5
ANOXIC_SWINGS = 1e6  # more than any water has, so it takes `MAX_FALL` of the oxygen
SPILL_RISE_ROWS = 2
SPILL_FALL_ROWS = 4


class Change(NamedTuple):
    first: int  # row
    envelope: np.ndarray  # [rows], peaking at 1
    sizes: np.ndarray  # [channels], in their units; 0 where a channel takes no part


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_envelope(rng: np.random.Generator, length: int) -> np.ndarray:
    """A change's course over `length` rows, peaking at 1. Now and then it is ragged."""
    shape = rng.choice(list(SHAPE_CHANCES), p=list(SHAPE_CHANCES.values()))
    envelope = _draw_shape(rng, shape, position=(np.arange(length) + 0.5) / length)
    if rng.random() < RAGGED_CHANCE:
        roughness = rng.uniform(0, 0.12)
        envelope = envelope * (1 + roughness * rng.standard_normal(length)).clip(0.5)
    return envelope / envelope.max()


def _draw_shape(rng: np.random.Generator, shape: str, position: np.ndarray) -> np.ndarray:
    """`position` runs from 0 to 1 over the change."""
    if shape == "plateau":
        return np.ones(len(position))
    if shape == "ramp":
        return position ** rng.uniform(0.7, 1.4)
    if shape == "bump":
        skew = rng.uniform(0.6, 1.2)
        sharpness = rng.uniform(0.7, 2)
        return np.sin(np.pi * position**skew) ** sharpness
    if shape == "plume":
        front = 1 - np.exp(-position / log_uniform(rng, 0.005, 0.2))
        tail = np.exp(-position * rng.uniform(1.2, 3))
        return front * tail
    rise = position / rng.uniform(0.05, 0.4)
    fall = (1 - position) / rng.uniform(0.05, 0.4)
    return np.minimum(1, np.minimum(rise, fall))


def draw_directions(rng: np.random.Generator, channels: tuple[str, ...]) -> np.ndarray:
    """-1, 0 or 1 for each channel, never all 0: a known kind of pollution, or any few channels."""
    signature = list(SIGNATURES.values())[rng.integers(len(SIGNATURES))]
    takes_part = rng.random(len(channels)) < SIGNATURE_CHANCE
    directions = np.where(takes_part, [signature.get(name, 0) for name in channels], 0.0)
    if not directions.any() or rng.random() < OTHER_EVENT_CHANCE:
        return _draw_any_directions(rng, channels)
    return directions


def _draw_any_directions(rng: np.random.Generator, channels: tuple[str, ...]) -> np.ndarray:
    count = rng.choice(list(CHANNEL_COUNT_CHANCES), p=list(CHANNEL_COUNT_CHANCES.values()))
    odds = np.array([TEMPERATURE_ODDS if name == "temperature" else 1 for name in channels])
    columns = rng.choice(len(odds), min(count, len(odds)), replace=False, p=odds / odds.sum())
    directions = np.zeros(len(channels))
    for column in columns:
        rises = rng.random() < RISE_CHANCES.get(channels[column], OTHER_RISE_CHANCE)
        directions[column] = 1 if rises else -1
    return directions


def usual_swing(readings: Readings, row: int) -> np.ndarray:
    """How far each channel strays from its daily median around `row`. NaN for an absent one."""
    first = max(0, min(row - SWING_PAST_ROWS, len(readings) - SWING_ROWS))
    columns = readings.values[first : first + SWING_ROWS].T
    channels = map(describe, readings.channels)
    return np.array([_swing_of(column, channel) for column, channel in zip(columns, channels)])


def _swing_of(column: np.ndarray, channel: Channel) -> float:
    values = column[_is_possible(column, channel)]
    if len(values) < MIN_SWING_READINGS:
        return np.nan
    day_rows = len(values) // SWING_DAYS
    days = np.sort(values[: SWING_DAYS * day_rows].reshape(SWING_DAYS, day_rows))
    medians = days[:, day_rows // 2, None]
    strays = np.sort(np.abs(days - medians), axis=None)
    # The sensor's smallest step is added, so that a flat channel has a swing too.
    steps = np.abs(np.diff(values))
    smallest_step = steps[steps > 0].min() if steps.any() else channel.resolution
    return strays[int(SWING_QUANTILE * len(strays))] + smallest_step


def _is_possible(values: np.ndarray, channel: Channel) -> np.ndarray:
    return (values >= channel.low) & (values <= channel.high)


def draw_change(readings: Readings, first: int, rng: np.random.Generator, weakest: float) -> Change:
    """A change from row `first`, of about `weakest` times the usual swing or more."""
    # About one in ten is drawn from a wider range of lengths, and as many from a larger strength.
    lengths = (3, 48) if rng.random() < 0.9 else (1, 96)
    length = round(log_uniform(rng, *lengths))
    strengths = (weakest, 8 * weakest) if rng.random() < 0.88 else (6, 80)
    strength = log_uniform(rng, *strengths) * max(1, length / LONG_ROWS)
    sizes = draw_directions(rng, readings.channels) * usual_swing(readings, first)
    sizes *= strength * rng.lognormal(0, CHANNEL_SPREAD, len(sizes))
    return Change(first, draw_envelope(rng, length), np.nan_to_num(sizes))


def apply_change(values: np.ndarray, channels: tuple[str, ...], change: Change) -> np.ndarray:
    """Add a change to `values` in place, as far as is physically possible.

    Returns a mask of the change's [rows, channels], which is true where it shows.
    """
    rows = values[change.first : change.first + len(change.envelope)]
    shown = np.zeros(rows.shape, bool)
    for column in np.flatnonzero(change.sizes):
        channel = describe(channels[column])
        before = rows[:, column].copy()
        possible = _is_possible(before, channel)
        if not possible.any():
            continue
        size = asked = change.sizes[column]
        lowest = np.full_like(before, channel.low)
        if channel.low > SIGNED_LOW:  # a concentration, or water's temperature, stops at zero
            level = max(np.median(before[possible]), 0)
            size = max(asked, -MAX_FALL * level)
            lowest = np.minimum(before, 0)
        after = np.clip(before + size * change.envelope[: len(rows)], lowest, channel.high)
        rows[possible, column] = after[possible]
        if abs(size) > min(MIN_SHARE_LEFT * abs(asked), PLAIN_RESOLUTIONS * channel.resolution):
            shown[:, column] = possible & (np.abs(after - before) >= VISIBLE * abs(size))
    return shown


def add_events(readings: Readings, seed: int = 0, per_week: float = 1.0) -> Readings:
    """A copy with clear, labelled events of many kinds."""
    rng = np.random.default_rng(seed)
    interval_s = float(np.median(np.diff(readings.times_s))) if len(readings) > 1 else 1.0
    spacing_rows = WEEK_S / interval_s / per_week
    changes = []
    first = LEAD_ROWS + int(rng.uniform(0, spacing_rows))
    while first < len(readings):
        change = draw_change(readings, first, rng, weakest=CLEAR_SWINGS)
        changes.append(change)
        first += len(change.envelope) + GAP_ROWS + int(rng.exponential(spacing_rows))
    return _with_changes(readings, changes)


def add_spill(readings: Readings, row: int, length: int = 16, anoxic: bool = False) -> Readings:
    """A copy with one strong, labelled discharge of sewage, of `length` rows from `row`.

    If `anoxic`, it takes nine tenths of the oxygen.
    """
    rise = np.arange(1, length + 1) / SPILL_RISE_ROWS
    fall = np.arange(length, 0, -1) / SPILL_FALL_ROWS
    envelope = np.minimum(1, np.minimum(rise, fall))
    directions = np.array([SIGNATURES["sewage"].get(name, 0) for name in readings.channels])
    oxygen_swings = ANOXIC_SWINGS if anoxic else SPILL_OXYGEN_SWINGS
    swings = [oxygen_swings if name == "do" else SPILL_SWINGS for name in readings.channels]
    sizes = np.nan_to_num(directions * usual_swing(readings, row)) * swings
    return _with_changes(readings, [Change(row, envelope, sizes)])


def _with_changes(readings: Readings, changes: list[Change]) -> Readings:
    values = readings.values.copy()
    labels = np.zeros(len(readings)) if readings.labels is None else readings.labels.copy()
    for change in changes:
        shown = apply_change(values, readings.channels, change).any(axis=1)
        labels[change.first + np.flatnonzero(shown)] = 1
    return replace(readings, values=values.round(4), labels=labels)
