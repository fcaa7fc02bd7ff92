"""The course of each channel's real value by the clock, which the forecast reads.

Lags are in hours, not in steps, so they mean the same at any pace. A change counts as 0 if either
of its ends was not measured. The last axis of each array is the channel.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aglnn_edge.detect.features.buffer import ValueBuffer
from aglnn_edge.detect.features.layout import Layout
from aglnn_edge.times import DAY_S, HOUR_S

TIDE_HOURS = 12.4206012  # the moon's main tide keeps this period for centuries
_CYCLE_HOURS = (24, 48, 72, TIDE_HOURS, 2 * TIDE_HOURS, 4 * TIDE_HOURS)

# Each change runs from so many hours ago to so many hours ago.
_RECENT = [(hours, 0.0) for hours in (0.25, 0.5, 1, 2, 3, 6, 12)]
_SINCE_CYCLE = [(cycle, 0.0) for cycle in _CYCLE_HOURS]
_WHAT_FOLLOWED = [(cycle, cycle - hours) for cycle in _CYCLE_HOURS for hours in (1, 3, 6)]
_WHAT_LED_UP = [(cycle + hours, cycle) for cycle in _CYCLE_HOURS if cycle < 72 for hours in (1, 3)]
_SPANS = [*_SINCE_CYCLE, *_RECENT, *_WHAT_FOLLOWED, *_WHAT_LED_UP]
_AGO_HOURS = np.array(sorted(set(np.ravel(_SPANS))))  # np.unique would load numpy.ma: 1 MB
_AGO_S = HOUR_S * _AGO_HOURS[:, None]
_STARTS, _ENDS = _AGO_HOURS.searchsorted(_SPANS).T.copy()

COURSE = Layout()
CHANGES = COURSE.rows(*(f"change from {start:.2f} to {end:.2f} hours ago" for start, end in _SPANS))
LEVELS = COURSE.rows(
    "over zero", "over the last day's mean", "over the last day's low", "over the last day's high"
)
UNKNOWN = COURSE.rows(*(f"no value {cycle:.2f} hours ago" for cycle in _CYCLE_HOURS))
# A station's own model can learn its hours of sun and tide. The starter is taught to ignore them.
CLOCK = COURSE.rows(
    "sine of the day", "cosine of the day", "sine of the tide", "cosine of the tide"
)
_REPEATS = {"a day": 24, "a tide": TIDE_HOURS, "two tides": 2 * TIDE_HOURS}
RHYTHM = COURSE.rows(
    *(f"misfit of {cycle} over {span}" for span in ("one day", "two days") for cycle in _REPEATS),
    "last day's motion",
    "usual step",
    "usual departure",
    "share known",
)

_RADIANS_PER_S = 2 * np.pi / np.repeat([DAY_S, TIDE_HOURS * HOUR_S], 2)[:, None]
_PHASES = np.pi / 2 * np.array([0, 1, 0, 1])[:, None]
_DAY_HOURS = 24
_SAMPLED_HOURS = 2 * _DAY_HOURS
_MOTION_HOURS = 3  # the middle one of the forecast's horizons
_ONE_AND_TWO_DAYS = (_DAY_HOURS - 1, -1)  # in a running total over the sampled hours
# Each hour of the last two days, and the same hours one cycle earlier.
_SAMPLES_AGO_S = HOUR_S * (np.array([0, *_REPEATS.values()])[:, None] + np.arange(_SAMPLED_HOURS))
_LEAST_RATIO = 0.02  # keeps the logarithm of a ratio finite


class Rhythm(NamedTuple):
    """What the last days say of each channel. It is worked out anew when a block closes."""

    unit: np.ndarray  # the mean change in three hours, in which the forecast is made
    origins: np.ndarray  # of `LEVELS`
    context: np.ndarray  # `RHYTHM`


def course(
    buffer: ValueBuffer,
    rows: np.ndarray,
    clock_s: np.ndarray,
    interval_s: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the raw figures of `COURSE` at these rows, but for `RHYTHM`."""
    past = buffer.values_at(clock_s - _AGO_S, interval_s, rows)
    changes = np.subtract(past.take(_ENDS, 0), past.take(_STARTS, 0), out=out[CHANGES])
    unknown = np.isnan(changes)
    changes[unknown] = 0
    out[UNKNOWN] = unknown[: len(_CYCLE_HOURS)]
    out[CLOCK] = np.sin(clock_s * _RADIANS_PER_S + _PHASES)[..., None]


def rhythm(
    buffer: ValueBuffer, row: int, interval_s: float, step: np.ndarray, departure: np.ndarray
) -> Rhythm:
    """The rhythm up to `row`. `step` and `departure` are each channel's usual ones.

    A cycle's misfit is how badly the changes one cycle earlier match those that followed.
    """
    # [now and then each cycle earlier, hours ago, channel]
    values = buffer.values_at(buffer.clock_s[row] - _SAMPLES_AGO_S, interval_s, row)
    moved = values[:, :-_MOTION_HOURS] - values[:, _MOTION_HOURS:]
    moved[1:] -= moved[0]
    known = ~np.isnan(moved)
    sizes = np.where(known, np.abs(moved), 0).cumsum(axis=1)[:, _ONE_AND_TWO_DAYS]
    counts = known.cumsum(axis=1)[:, _ONE_AND_TWO_DAYS]
    # One made-up sample stands in until there are real ones. It also keeps the unit of a still
    # channel above zero.
    motion = (sizes[0] + departure) / (counts[0] + 1)
    misfits = (sizes[1:] + motion) / (counts[1:] + 1) / motion
    last_day, unit = motion
    ratios = [*misfits[:, 0], *misfits[:, 1], last_day / unit, step / unit, departure / unit]
    share_known = counts[0, 1] / _SAMPLED_HOURS
    context = np.array([*np.log(np.maximum(ratios, _LEAST_RATIO)), share_known])
    return Rhythm(unit, _levels(values[0, :_DAY_HOURS]), context)


def _levels(day: np.ndarray) -> np.ndarray:
    """Zero, and the mean, the low and the high of a day's values. Any that is unknown is 0."""
    read = ~np.isnan(day)
    total = np.where(read, day, 0).cumsum(axis=0)[-1]  # `sum` rounds by the number of channels
    mean = total / np.maximum(read.sum(axis=0), 1)
    levels = np.array([np.zeros_like(mean), mean, np.fmin.reduce(day), np.fmax.reduce(day)])
    return np.where(np.isnan(levels), 0, levels)
