"""What is ordinary for each channel, learnt from a ring of block peaks.

A block is about 24 steps, cut at fixed boundaries of sensor time. Medians over blocks ignore events, even ones that
last for days, so the scales need no feedback from the detector. They are refreshed only when a block closes.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from aglnn_edge.detect.checks.steps import realign
from aglnn_edge.detect.features.deviations import DEVIATIONS, ONE_WAY
from aglnn_edge.detect.features.past_weeks import past_weeks

RING_BLOCKS, RECENT_BLOCKS, BLOCK_STEPS = 128, 16, 24
READY_BLOCKS = 2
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

_QUANTILES = np.array([0.15, 0.5, 0.75, 0.9, 0.96])[:, None]
_PROFILED_ROWS, _COMPARED_ROWS = (
    np.array(DEVIATIONS.find(*_PROFILED)),
    np.array(DEVIATIONS.find(*_COMPARED)),
)
STEP, DEPARTURE = DEVIATIONS.find("change over 1", "from median of 99")
_GRIDS_S = (60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200, 86400)
_GRID_EDGES_S = np.sqrt(np.multiply(_GRIDS_S[1:], _GRIDS_S[:-1])).tolist()
_VALUE = len(DEVIATIONS.names)  # after the deviations, the ring holds the adjusted value
_REAL = slice(_VALUE + 1, _VALUE + 3)  # and then the real value and its negative


def opens_block(before_s: float, clock_s: float, interval_s: float) -> bool:
    """Whether a step is its block's first. The length snaps to a few grids, so that jitter moves no boundary."""
    length_s = BLOCK_STEPS * _GRIDS_S[bisect_left(_GRID_EDGES_S, interval_s)]
    return clock_s // length_s * length_s > before_s


class Ordinary(NamedTuple):
    """What the closed blocks say. The last axis is the channel."""

    scale: np.ndarray  # of each deviation, then of the value
    baseline: np.ndarray
    context: np.ndarray
    ready: np.ndarray
    quiet: np.ndarray  # the scales of `QUIET`
    weeks: tuple[np.ndarray, np.ndarray, np.ndarray]  # as `past_weeks` gives them


class Scales:
    def __init__(self) -> None:
        self._ring = np.empty(
            (RING_BLOCKS, _REAL.stop, 0), np.float32
        )  # oldest first; NaN where a channel was masked
        self._open: list[np.ndarray] = []  # as `observe` took them

    def use(self, old: tuple[str, ...], new: tuple[str, ...]) -> None:
        self._ring = realign(self._ring, old, new, np.nan)
        self._open = [realign(steps, old, new, np.nan) for steps in self._open]

    def observe(self, steps: np.ndarray) -> None:
        """Add [the deviations, the adjusted value and the value, step, channel] to the open block. NaN is ignored."""
        self._open.append(steps.copy())

    def close_block(self, resolution: np.ndarray, value: np.ndarray) -> Ordinary:
        ring = self._ring
        ring[:-1] = ring[1:]
        ring[-1] = _peaks(np.concatenate(self._open, axis=1)) if self._open else np.nan
        self._open = []
        quantiles, blocks = _quantiles(ring)
        quiet, usual, _, rare, extreme = quantiles
        lately, recent_blocks = _quantiles(ring[-RECENT_BLOCKS:])
        recent = np.where(recent_blocks > 0, lately[1], usual)
        last = np.fmax(np.fmax.reduce(ring[-2:]), 0)

        floor = np.maximum(resolution, np.float32(1e-6) * np.abs(value)) + np.float32(1e-12)
        scale = np.sqrt(usual[:_VALUE] + floor) * np.sqrt(recent[:_VALUE] + floor)
        scale[ONE_WAY] += extreme[ONE_WAY]
        day = scale[DEPARTURE]
        of_value = (rare[_VALUE] - quiet[_VALUE]) / 2 + day
        profile = (
            np.array([quiet, rare, recent, last]).take(_PROFILED_ROWS, 1) + floor
        ) / scale.take(_PROFILED_ROWS, 0)
        others = [
            of_value / day,
            floor / scale[STEP] + 0.01,
            np.minimum(np.maximum(10 * day / (np.abs(value) + floor), 0.01), 100),
            (blocks + 1) / RING_BLOCKS,
        ]
        return Ordinary(
            np.concatenate([scale, of_value[None]]),
            usual[_VALUE],
            np.log(np.concatenate([*profile, scale.take(_COMPARED_ROWS, 0) / scale[STEP], others]))
            / 2,
            blocks >= READY_BLOCKS,
            2 * quiet.take(QUIET_ROWS, 0) + floor,
            past_weeks(quantiles[1:, _REAL], recent[_REAL], ring[:, _REAL], floor, day),
        )


def _peaks(steps: np.ndarray) -> np.ndarray:
    """One block's row of the ring."""
    return np.fmax.reduce(
        np.concatenate([np.abs(steps[:_VALUE]), steps[_VALUE:], -steps[-1:]]), axis=1
    )


def _quantiles(ring: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`_QUANTILES` over the blocks that each channel has, or 0 if it has none; and the number of those blocks."""
    blocks = np.isfinite(ring[:, 0]).sum(axis=0)
    ordered = np.sort(np.ascontiguousarray(ring.T))  # NaN sorts last
    ranks = np.rint(_QUANTILES * np.maximum(blocks - 1, 0)).astype(int)
    found = ordered[np.arange(len(blocks)), :, ranks].swapaxes(1, 2)
    return np.where(blocks > 0, found, np.float32(0)), blocks
