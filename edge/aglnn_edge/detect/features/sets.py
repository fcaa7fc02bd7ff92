"""The network's inputs for a block of steps. How rows are cut into calls changes nothing."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from aglnn_edge.channels import MAX_CHANNELS, describe
from aglnn_edge.detect.checks.sensor import FAIL
from aglnn_edge.detect.checks.steps import (
    ACTIVE,
    ADJUSTED,
    AGE,
    FLAG,
    RESOLUTION,
    SETTLED,
    VALUE,
    CheckedSteps,
    realign,
)
from aglnn_edge.detect.features import columns
from aglnn_edge.detect.features.buffer import ValueBuffer
from aglnn_edge.detect.features.columns import FRESH, PRESENT, TARGET
from aglnn_edge.detect.features.course import course, rhythm
from aglnn_edge.detect.features.deviations import FROM_MEDIANS, deviations
from aglnn_edge.detect.features.scales import (
    DEPARTURE,
    QUIET_ROWS,
    RING_BLOCKS,
    STEP,
    Scales,
    opens_block,
)
from aglnn_edge.model.manifest import FEATURE_VERSIONS, WINDOW, FeatureSpec, Slot

_CAPS, _ORIGINS, _UNITS = np.array([*columns.INDICATORS.values()], np.float32).T[:, :, None]
# What the scales learn from. The raw figure of the last of these is the real value.
_OBSERVED = np.array([*range(columns.SCALED.stop), columns.OF_RANGE])
# These are float32, so that NumPy need not convert them at each step.
_ONE = np.float32(1)
_LEAST_BASE = np.float32(0.02)  # of a departure; it bounds the ratio of one that starts from zero
_LARGEST = np.float32(1e18)  # its square is still finite


class Features(NamedTuple):
    """A forecast `f` that is made at a step stands for `origin + unit * expand(f)`."""

    inputs: np.ndarray  # float32 [step, channel, width]
    delta: np.ndarray  # [step]: elapsed time, in usual intervals
    origin: np.ndarray  # [step, channel]
    unit: np.ndarray  # of the next step's forecast
    forecast_unit: np.ndarray  # of that of the hours ahead, in a set that has one
    rows: np.ndarray  # [step]: rows of the buffer
    table: np.ndarray  # the steps, as the buffer was given them


class FeatureSet:
    def __init__(self) -> None:
        self.buffer = ValueBuffer()

    def push(self, steps: CheckedSteps) -> Features:
        raise NotImplementedError

    @staticmethod
    def expand(forecast: np.ndarray) -> np.ndarray:
        """Undo the compression of a feature."""
        return forecast

    @property
    def memory_steps(self) -> int:
        """How many of the newest steps a restart must replay, to give the same results."""
        return WINDOW + self.buffer.reach(len(self.buffer.clock_s) - 1)


class BlockStart(NamedTuple):
    """Both are counted from the station's first step."""

    step: int
    looks_back_to: int


class RelativeFeatures(FeatureSet):
    """Each deviation over its usual size, compressed with asinh. With no units, any channel fits.

    Every feature is a raw figure, less an origin, over a unit. Those two change only when a block
    closes, so one pass scales them all: for one reading, a NumPy call costs more than its sums.
    Arrays here are [feature, step, channel].
    """

    spec = columns.NEWEST_SPEC

    def __init__(self, wanted: FeatureSpec) -> None:
        super().__init__()
        self._wanted = wanted
        self._scales = Scales()
        self._count = 0
        self._origins = np.empty((self.spec.width, 1, 0), np.float32)
        self._units = np.empty((self.spec.width, 1, 0), np.float32)
        self._ready = np.empty(0, np.float32)
        self._blocks = deque([BlockStart(0, 0)], maxlen=RING_BLOCKS + WINDOW + 2)

    def push(self, steps: CheckedSteps) -> Features:
        if steps.channels != self.buffer.channels:
            self._use(self.buffer.channels, steps.channels)
        if self._wanted.version > 1:  # earlier models were trained with the spikes left in
            steps = steps.despiked()
        rows = self.buffer.extend(steps)
        table = steps.table.astype(np.float32)
        active = table[ACTIVE]
        delta, block_starts = self._timing(steps)

        out = self._raw(steps, table, rows, delta)
        observed = out.take(_OBSERVED, 0)
        departure = out[DEPARTURE].copy()
        if _has_zeros(active):
            observed[:, active == 0] = np.nan
            _note_failures(table, steps.channels, out)

        unit = np.empty_like(departure)
        forecast_unit = np.empty_like(departure)
        for index, (start, stop) in enumerate(zip([0, *block_starts], [*block_starts, len(rows)])):
            if index:  # the first part goes on with the block that was open
                self._open_block(table[:, start], rows[start], steps.interval_s[start], start)
            if stop > start:
                self._scales.observe(observed[:, start:stop])
                unit[start:stop] = self._units[TARGET]
                forecast_unit[start:stop] = self._units[columns.MEDIANS.start]
                part = out[:, start:stop]
                part -= self._origins
                part /= self._units
                active[start:stop] *= self._ready
        self._count += len(rows)

        base = np.abs(table[VALUE] - departure) + np.abs(departure) * _LEAST_BASE + unit
        out[columns.OF_VALUE] = departure / base * 4
        inputs = self._finished(out, table)
        return Features(inputs, delta, steps.table[VALUE], unit, forecast_unit, rows, steps.table)

    @staticmethod
    def expand(forecast: np.ndarray) -> np.ndarray:
        return np.sinh(forecast)

    @property
    def memory_steps(self) -> int:
        window_start = self._count - WINDOW
        window_block = sum(block.step <= window_start for block in self._blocks) - 1
        oldest = self._blocks[max(0, window_block - RING_BLOCKS - 1)]
        return self._count - oldest.looks_back_to

    def _timing(self, steps: CheckedSteps) -> tuple[np.ndarray, list[int]]:
        """Each step's Δ, and the steps that open a block. The buffer must have the steps."""
        clock_s = self.buffer.clock_s[-len(steps.clock_s) - 1 :].tolist()
        delta = []
        block_starts = []
        for index, interval_s in enumerate(steps.interval_s.tolist()):
            before_s, now_s = clock_s[index : index + 2]
            delta.append(min((now_s - before_s) / interval_s, WINDOW))
            if opens_block(before_s, now_s, interval_s):
                block_starts.append(index)
        return np.array(delta), block_starts

    def _raw(
        self, steps: CheckedSteps, table: np.ndarray, rows: np.ndarray, delta: np.ndarray
    ) -> np.ndarray:
        """Each feature's raw figure."""
        out = np.zeros((self.spec.width, *table.shape[1:]), np.float32)
        scaled = out[columns.SCALED]
        value = table[VALUE]
        jump_age = deviations(self.buffer, rows, steps.clock_s, steps.interval_s, scaled[:-1])
        scaled[-1] = table[ADJUSTED]
        scaled.take(QUIET_ROWS, 0, out[columns.OVER_QUIET], "clip")
        out[columns.FROM_WEEKS] = value

        out[columns.JUMP_AGE] = jump_age
        out[columns.READING_AGE] = table[AGE]
        out[columns.SETTLED_AGE] = table[SETTLED]
        out[columns.DELTA] = delta[:, None]
        out[columns.INTERVAL] = steps.interval_s[:, None]
        out[columns.OF_RANGE] = value
        indicators = out[columns.INDICATED]
        np.minimum(indicators, _CAPS[:, None], out=indicators)

        if self._wanted.forecasts:
            course(self.buffer, rows, steps.clock_s, steps.interval_s, out[columns.COURSE])
            out[columns.MEDIANS] = scaled[FROM_MEDIANS]
            out[columns.LEVELS] = value
        return out

    def _finished(self, out: np.ndarray, table: np.ndarray) -> np.ndarray:
        """The scaled figures as the model reads them: [step, channel, its own columns]."""
        wanted = out[: self._wanted.width]
        _compress(wanted)
        flags = out[columns.SCORE_FLAGS]
        flags[FRESH] = np.logical_not(table[AGE])
        flags[PRESENT] = 1
        wanted[FRESH:] = flags
        if _has_zeros(table[ACTIVE]):
            wanted *= table[ACTIVE]  # a masked channel says nothing at all
        return np.ascontiguousarray(wanted.transpose(1, 2, 0))

    def _use(self, old: tuple[str, ...], new: tuple[str, ...]) -> None:
        """Change the set of channels."""
        self._scales.use(old, new)
        self._origins = realign(self._origins, old, new, 0)
        self._units = realign(self._units, old, new, 1)
        self._ready = realign(self._ready, old, new, 0)
        origins = self._origins[:, 0]
        units = self._units[:, 0]
        kinds = np.array([[name in kind for name in new] for kind in columns.KINDS], np.float32)
        origins[columns.IS_KIND] = _origin_of(kinds)
        origins[columns.INDICATED] = _ORIGINS
        units[columns.INDICATED] = _UNITS
        tops = [describe(name).high for name in new]
        units[columns.OF_RANGE] *= np.where(kinds.any(axis=0), tops, np.inf)

    def _open_block(self, step: np.ndarray, row: int, interval_s: float, index: int) -> None:
        """Scale anew from this step on. It is the push's `index`, and the buffer's `row`."""
        ordinary = self._scales.close_block(step[RESOLUTION], step[VALUE])
        origins = self._origins[:, 0]
        units = self._units[:, 0]
        origins[columns.SCALED][-1] = ordinary.baseline
        units[columns.SCALED] = ordinary.scale
        units[columns.OVER_QUIET] = ordinary.quiet
        origins[columns.RESTLESSNESS] = _origin_of(ordinary.context)
        origins[columns.FROM_WEEKS], units[columns.FROM_WEEKS], weeks = ordinary.weeks
        origins[columns.WEEKS] = _origin_of(weeks)
        self._ready[:] = ordinary.ready
        if self._wanted.forecasts:
            scale = ordinary.scale
            found = rhythm(self.buffer, row, interval_s, scale[STEP], scale[DEPARTURE])
            origins[columns.LEVELS] = found.origins
            origins[columns.RHYTHM] = _origin_of(found.context)
            units[columns.IN_FORECAST_UNIT] = found.unit
        count = self._count + index
        self._blocks.append(BlockStart(count, count - self.buffer.reach(row)))


def _has_zeros(values: np.ndarray) -> bool:
    return bool(np.count_nonzero(values) < values.size)  # quicker than `all` on a small array


def _note_failures(table: np.ndarray, channels: tuple[str, ...], out: np.ndarray) -> None:
    """Tell every channel how many of the probes have failed, and whether conductivity has."""
    failed = table[FLAG] == FAIL
    # A file's channel that is first read in a later row must not count yet.
    begun = failed | (table[ACTIVE] > 0) | (table[VALUE] != 0)
    share = failed.sum(axis=1) / np.maximum(begun.sum(axis=1), 1)
    dry = failed @ [name == "conductivity" for name in channels]
    out[columns.FAILED_SHARE] = np.sinh(2 * np.sqrt(share))[:, None]
    out[columns.DRY] = np.sinh(_ONE) * dry[:, None]


def _origin_of(constant: np.ndarray) -> np.ndarray:
    """The origin that gives a feature this value all through a block, from a raw figure of 0."""
    return -np.sinh(constant)


def _compress(values: np.ndarray) -> None:
    """Take the asinh, in place. NumPy's own is several times slower on a CPU without AVX-512."""
    sizes = np.minimum(np.abs(values), _LARGEST)
    sizes += np.sqrt(sizes * sizes + _ONE)
    np.copysign(np.log(sizes), values, out=values)


class ZScoreFeatures(FeatureSet):
    """The paper's: each known channel's z-score, in a slot of its own. A missing value is held."""

    SLOTS = slice(1, 1 + MAX_CHANNELS)
    LARGEST = 1e4  # keeps a wild value finite in float32; no real event is clipped

    def __init__(self, slots: list[Slot]) -> None:
        super().__init__()
        self._slots = {slot.channel: (index, slot) for index, slot in enumerate(slots)}

    @classmethod
    def spec_for(cls, slots: list[Slot]) -> FeatureSpec:
        return FeatureSpec("zscore", FEATURE_VERSIONS["zscore"], cls.SLOTS.stop + 2, slots)

    def push(self, steps: CheckedSteps) -> Features:
        rows = self.buffer.extend(steps)
        table = steps.table
        out = np.zeros((*table.shape[1:], self.SLOTS.stop + 2), np.float32)
        origin = np.zeros(table.shape[1:])
        unit = np.ones(table.shape[1:])
        for column, name in enumerate(steps.channels):
            if name in self._slots:
                index, slot = self._slots[name]
                origin[:, column] = slot.mean
                unit[:, column] = slot.deviation
                out[:, column, self.SLOTS.start + index] = out[:, column, PRESENT] = 1
        out[..., TARGET] = np.clip((table[VALUE] - origin) / unit, -self.LARGEST, self.LARGEST)
        out[..., FRESH] = table[AGE] == 0
        out *= out[..., PRESENT:] * table[ACTIVE][..., None]
        elapsed_s = steps.clock_s - self.buffer.clock_s[rows - 1]
        delta = np.minimum(elapsed_s / columns.PAPER_INTERVAL_S, WINDOW)
        return Features(out, delta, origin, unit, unit, rows, table)


def open_features(spec: FeatureSpec) -> FeatureSet:
    return RelativeFeatures(spec) if spec.name == "relative" else ZScoreFeatures(spec.slots)
