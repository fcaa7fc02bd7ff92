"""What is ordinary for each channel, learnt from a ring of block peaks.

A block is about 24 steps, cut at fixed boundaries of sensor time. Medians over blocks ignore
events, even ones that last for days, so the scales need no feedback from the detector. They are
refreshed only when a block closes. Trained models depend on every number here.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from aglnn_edge.detect.checks.steps import realign
from aglnn_edge.detect.features.deviations import DEVIATIONS, ONE_WAY
from aglnn_edge.detect.features.past_weeks import Weeks, past_weeks

BLOCK_STEPS = 24  # six hours, at 15 minutes a step
RING_BLOCKS = 128  # so 32 days
RECENT_BLOCKS = 16  # four days
LAST_BLOCKS = 2
READY_BLOCKS = 2  # a channel with fewer has no scale yet, and is masked

_PROFILED = ("change over 1", "from median of 36", "daily 8")
_COMPARED = ("from median of 99", "daily 8", "tidal 8", "despiked from median of 9")
# How restless a channel is, as ratios.
CONTEXT = (
    *(
        f"{peak} peak of {name}"
        for peak in ("quiet", "rare", "recent", "last")
        for name in _PROFILED
    ),
    *(f"scale of {name}" for name in _COMPARED),
    "scale of the value",
    "resolution",
    "day's swing",
    "blocks known",
)
# These come again over the peaks of quiet blocks, which frequent storms or spikes do not inflate.
QUIET = ("change over 1", "from median of 9", "from median of 36", "from median of 99")
QUIET_ROWS = np.array(DEVIATIONS.find(*QUIET))

_QUANTILES = np.array([0.15, 0.5, 0.75, 0.9, 0.96])[:, None]  # quiet, usual, wide, rare, extreme
_USUAL = 1
_PROFILED_ROWS = np.array(DEVIATIONS.find(*_PROFILED))
_COMPARED_ROWS = np.array(DEVIATIONS.find(*_COMPARED))
STEP, DEPARTURE = DEVIATIONS.find("change over 1", "from median of 99")
_GRIDS_S = (60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200, 86400)
_GRID_EDGES_S = np.sqrt(np.multiply(_GRIDS_S[1:], _GRIDS_S[:-1])).tolist()
_VALUE = len(DEVIATIONS.names)  # after the deviations, the ring holds the adjusted value
_REAL = slice(_VALUE + 1, _VALUE + 3)  # and then the real value and its negative
_ROUNDING = np.float32(1e-6)  # of the value; float32 cannot tell a finer step
_TINY = np.float32(1e-12)  # so that nothing is divided by zero
_LEAST_RATIO = 0.01  # these two keep a ratio's logarithm near the size of the other features
_MOST_RATIO = 100


def opens_block(before_s: float, clock_s: float, interval_s: float) -> bool:
    """Whether a step is its block's first. The pace snaps to a grid, so jitter moves no block."""
    length_s = BLOCK_STEPS * _GRIDS_S[bisect_left(_GRID_EDGES_S, interval_s)]
    return clock_s // length_s * length_s > before_s


class Ordinary(NamedTuple):
    """What the closed blocks say. The last axis is the channel."""

    scale: np.ndarray  # of each deviation, then of the value
    baseline: np.ndarray  # the usual peak of the adjusted value
    context: np.ndarray  # each of `CONTEXT`
    ready: np.ndarray
    quiet: np.ndarray  # the scales of `QUIET`
    weeks: Weeks


class Scales:
    def __init__(self) -> None:
        # [block, peak, channel], oldest first. NaN where a channel was masked.
        self._ring = np.empty((RING_BLOCKS, _REAL.stop, 0), np.float32)
        self._open: list[np.ndarray] = []  # as `observe` took them

    def use(self, old: tuple[str, ...], new: tuple[str, ...]) -> None:
        """Change from the `old` channels to the `new`."""
        self._ring = realign(self._ring, old, new, np.nan)
        self._open = [realign(steps, old, new, np.nan) for steps in self._open]

    def observe(self, steps: np.ndarray) -> None:
        """Add [figure, step, channel] to the open block. NaN is ignored.

        The figures are the deviations, then the adjusted value, then the real value.
        """
        self._open.append(steps.copy())

    def close_block(self, resolution: np.ndarray, value: np.ndarray) -> Ordinary:
        """Move the open block into the ring, and work out anew what is ordinary."""
        ring = self._ring
        ring[:-1] = ring[1:]
        ring[-1] = _peaks(np.concatenate(self._open, axis=1)) if self._open else np.nan
        self._open = []
        quantiles, blocks = _quantiles(ring)
        quiet, usual, _, rare, extreme = quantiles
        lately, recent_blocks = _quantiles(ring[-RECENT_BLOCKS:])
        recent = np.where(recent_blocks > 0, lately[_USUAL], usual)
        last = np.fmax(np.fmax.reduce(ring[-LAST_BLOCKS:]), 0)

        floor = np.maximum(resolution, _ROUNDING * np.abs(value)) + _TINY
        scale = np.sqrt(usual[:_VALUE] + floor) * np.sqrt(recent[:_VALUE] + floor)
        scale[ONE_WAY] += extreme[ONE_WAY]
        swing = scale[DEPARTURE]
        of_value = (rare[_VALUE] - quiet[_VALUE]) / 2 + swing

        profiled = np.array([quiet, rare, recent, last]).take(_PROFILED_ROWS, 1)
        profile = (profiled + floor) / scale.take(_PROFILED_ROWS, 0)
        compared = scale.take(_COMPARED_ROWS, 0) / scale[STEP]
        swing_of_value = 10 * swing / (np.abs(value) + floor)  # 1 for a swing of a tenth
        others = [
            of_value / swing,
            floor / scale[STEP] + _LEAST_RATIO,
            np.minimum(np.maximum(swing_of_value, _LEAST_RATIO), _MOST_RATIO),
            (blocks + 1) / RING_BLOCKS,
        ]
        return Ordinary(
            scale=np.concatenate([scale, of_value[None]]),
            baseline=usual[_VALUE],
            context=np.log(np.concatenate([*profile, compared, others])) / 2,
            ready=blocks >= READY_BLOCKS,
            quiet=2 * quiet.take(QUIET_ROWS, 0) + floor,
            weeks=past_weeks(quantiles[1:, _REAL], recent[_REAL], ring[:, _REAL], floor, swing),
        )


def _peaks(steps: np.ndarray) -> np.ndarray:
    """One block's row of the ring."""
    sizes = np.abs(steps[:_VALUE])
    negated_value = -steps[-1:]
    return np.fmax.reduce(np.concatenate([sizes, steps[_VALUE:], negated_value]), axis=1)


def _quantiles(ring: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`_QUANTILES` of each channel's blocks, or 0 if it has none, and how many blocks it has."""
    blocks = np.isfinite(ring[:, 0]).sum(axis=0)
    ordered = np.sort(np.ascontiguousarray(ring.T))  # NaN sorts last
    ranks = np.rint(_QUANTILES * np.maximum(blocks - 1, 0)).astype(int)
    found = ordered[np.arange(len(blocks)), :, ranks].swapaxes(1, 2)
    return np.where(blocks > 0, found, np.float32(0)), blocks
