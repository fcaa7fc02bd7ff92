"""How each reading differs from its own past, in the channel's unit.

Arrays are [deviation, step, channel], and lags are in steps.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from aglnn_edge.channels import MAX_CHANNELS
from aglnn_edge.detect.features.buffer import ValueBuffer
from aglnn_edge.detect.features.layout import Layout
from aglnn_edge.times import HOUR_S

RECENT = 44  # rows searched for the sharpest jump
_BRIEF = 8  # rows searched for the largest step
_CHANGE_LAGS = np.array([1, 2, 4, 8, 16, 32])
_BEND_LAGS = np.array([1, 3])  # a bend is a change, less the one before it
_CYCLE_LAGS = np.array([1, 3, 8, 20, 44])
_MEDIAN_SPANS = (9, 36, 99)
# The same time on three earlier days, and the same phase of three earlier tides.
_CYCLE_HOURS = {"daily": (24, 48, 72), "tidal": (12.42, 24.84, 49.68)}
# These come again as a rise and as a fall, each with a scale of its own: a probe that often spikes
# up seldom dips.
_SIGNED = ("change over 1", "from median of 36")

DEVIATIONS = Layout()
CHANGES = DEVIATIONS.rows(*(f"change over {lag}" for lag in _CHANGE_LAGS))
BENDS = DEVIATIONS.rows(*(f"bend over {lag}" for lag in _BEND_LAGS))
FROM_MEDIANS = DEVIATIONS.rows(*(f"from median of {span}" for span in _MEDIAN_SPANS))
FROM_CYCLES = DEVIATIONS.rows(
    *(f"{cycle} {lag}" for cycle in _CYCLE_HOURS for lag in ("value", *_CYCLE_LAGS))
)
LARGEST_STEP = DEVIATIONS.row(f"largest step of {_BRIEF}")
TOTAL_MOTION = DEVIATIONS.row(f"motion over {RECENT}")
SHARPEST_JUMP = DEVIATIONS.row("sharpest jump")
SINCE_JUMP = DEVIATIONS.row("since sharpest jump")
DESPIKED = DEVIATIONS.rows(*(f"despiked from median of {span}" for span in _MEDIAN_SPANS))
RISING = DEVIATIONS.rows(*(f"rising {name}" for name in _SIGNED))
FALLING = DEVIATIONS.rows(*(f"falling {name}" for name in _SIGNED))
ONE_WAY = slice(RISING.start, FALLING.stop)

# Each median is of nine samples of its span. The last is of the newest three readings, three times
# each, so no single spike can move it.
_SAMPLES = np.array([*(span // 9 * np.arange(1, 10) for span in _MEDIAN_SPANS), np.arange(9) // 3])
_MIDDLE_SAMPLE = 4
_LAGS = np.array(sorted({*range(RECENT + 1), *_SAMPLES.flat}))[:, None]  # every lag that is read
_SAMPLE_ROWS = _LAGS[:, 0].searchsorted(_SAMPLES)
_BEND_ROWS = np.array([_BEND_LAGS, 2 * _BEND_LAGS])
_CYCLES_S = HOUR_S * np.array([*_CYCLE_HOURS.values()])[:, :, None]
_CYCLE_ROWS = np.array([0, *_CYCLE_LAGS])[:, None]
_SIGNED_ROWS = np.array(DEVIATIONS.find(*_SIGNED))
_ZERO = np.float32(0)


def deviations(
    buffer: ValueBuffer,
    rows: np.ndarray,
    clock_s: np.ndarray,
    interval_s: np.ndarray,
    found: np.ndarray,
) -> np.ndarray:
    """Fill `found` with the `DEVIATIONS` at these rows.

    Returns how many steps ago each channel's sharpest jump was.
    """
    past = buffer.adjusted.take(rows - _LAGS, axis=0)
    now = past[0]
    moved = (now - past).astype(np.float32)  # by lag: the change since that many rows ago
    shape = now.shape

    moved.take(_CHANGE_LAGS, 0, found[CHANGES], "clip")  # with "clip", NumPy writes in place
    bends = moved.take(_BEND_ROWS, 0)
    np.add(bends[0], bends[0] - bends[1], out=found[BENDS])

    samples = moved.take(_SAMPLE_ROWS, 0)
    samples.sort(axis=1)
    from_medians = samples[:-1, _MIDDLE_SAMPLE]
    spike = samples[-1, _MIDDLE_SAMPLE]
    found[FROM_MEDIANS] = from_medians
    np.subtract(from_medians, spike, out=found[DESPIKED])

    cycles = _against_cycles(buffer, rows, clock_s + interval_s / 2, now).astype(np.float32)
    cycles[:, 1:] += moved.take(_CYCLE_LAGS, 0)
    found[FROM_CYCLES] = cycles.reshape(len(_CYCLES_S) * len(_CYCLE_ROWS), *shape)

    steps = moved[1 : RECENT + 1] - moved[:RECENT]
    sizes = np.abs(steps)
    jump_age = sizes.argmax(axis=0)
    jump = jump_age * jump_age.size + _places(shape)  # into a flattened array
    np.maximum.reduce(sizes[:_BRIEF], out=found[LARGEST_STEP])
    found[TOTAL_MOTION] = sizes.cumsum(axis=0)[-1]  # `sum` rounds by the number of steps
    found[SHARPEST_JUMP] = steps.take(jump)
    found[SINCE_JUMP] = moved[1:].take(jump)

    signed = found.take(_SIGNED_ROWS, 0)
    rising = np.maximum(signed, _ZERO, out=found[RISING])
    np.subtract(rising, signed, out=found[FALLING])
    return jump_age


@lru_cache(maxsize=MAX_CHANNELS)
def _places(shape: tuple[int, int]) -> np.ndarray:
    """The index of each cell of a table, once it is flattened."""
    return np.arange(shape[0] * shape[1]).reshape(shape)


def _against_cycles(
    buffer: ValueBuffer, rows: np.ndarray, latest_s: np.ndarray, now: np.ndarray
) -> np.ndarray:
    """What is usual at this phase of each cycle, as the median of its last three repeats.

    Returns [cycle, figure, step, channel]. The first figure is the value now, less the usual one.
    The others are the usual change over each lag, negated.
    """
    clock_s = buffer.clock_s
    anchors = buffer.rows_at(latest_s - _CYCLES_S)
    # A station that is slower than a cycle must not be compared with its own newest reading.
    np.minimum(anchors, rows - 1, out=anchors)
    oldest = anchors.item(anchors.argmin())
    if clock_s[oldest] == -np.inf:  # a new station has only the latest repeat, at most
        anchors = np.where(np.isfinite(clock_s[anchors]), anchors, anchors[:, :1])
    # [cycle, repeat, lag, step, channel]
    then = buffer.adjusted.take(anchors[:, :, None] - _CYCLE_ROWS, axis=0)
    gaps = then - then[:, :, :1]
    gaps[:, :, 0] = now - then[:, :, 0]
    return _median_of_three(gaps[:, 0], gaps[:, 1], gaps[:, 2])


def _median_of_three(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
