"""The network's inputs, written once over a block of steps. How rows are cut into calls changes nothing.

In every feature set, column 0 is what the network forecasts, and the last two say whether the channel has a new
reading and whether it counts at all.
"""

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
from aglnn_edge.detect.features.buffer import ValueBuffer
from aglnn_edge.detect.features.course import COURSE, LEVELS, RHYTHM, course, rhythm
from aglnn_edge.detect.features.deviations import DEVIATIONS, FROM_MEDIANS, RECENT, deviations
from aglnn_edge.detect.features.layout import Layout
from aglnn_edge.detect.features.past_weeks import DISTANCES, WEEKS_CONTEXT
from aglnn_edge.detect.features.scales import (
    CONTEXT,
    DEPARTURE,
    QUIET,
    QUIET_ROWS,
    RING_BLOCKS,
    STEP,
    Scales,
    opens_block,
)
from aglnn_edge.model.manifest import FEATURE_VERSIONS, WINDOW, FeatureSpec, Slot
from aglnn_edge.times import HOUR_S

TARGET, FRESH, PRESENT = 0, -2, -1
PAPER_INTERVAL_S = 900.0
KINDS = (
    ("ph",), ("do",), ("turbidity",), ("conductivity",), ("temperature",), ("tp", "tn", "codmn", "nitrate", "ammonia"),
)  # fmt: skip
_INDICATORS = {  # cap, origin and unit
    "steps since the sharpest jump": (RECENT, 0, RECENT / 8),
    "steps since a new reading": (WINDOW, 0, 1),
    "steps since an offset correction": (
        4 * WINDOW,
        4 * WINDOW,
        -2 * WINDOW,
    ),  # it upsets the daily cycle for days
    "delta": (WINDOW, 1, 1),
    "interval": (4 * HOUR_S, PAPER_INTERVAL_S, PAPER_INTERVAL_S),
    "value over the top of its range": (np.inf, 0, 0.1),
    "departure over the value": (np.inf, 0, 1),
}
_CAPS, _ORIGINS, _UNITS = np.array([*_INDICATORS.values()], np.float32).T[:, :, None]
_FIFTIETH = np.float32(0.02)
_ONE = np.float32(1)
_LARGEST = np.float32(1e18)  # its square is still finite

RELATIVE = Layout()
SCALED = RELATIVE.rows(*DEVIATIONS.names, "adjusted value")
_INDICATED = RELATIVE.rows(*_INDICATORS)
_JUMP_AGE, _AGE, _SETTLED, _DELTA, _INTERVAL, _OF_RANGE, _OF_VALUE = RELATIVE.find(*_INDICATORS)
_OBSERVED = np.array([*range(SCALED.stop), _OF_RANGE])  # the raw figure of that one is the value
_CONTEXT = RELATIVE.rows(*CONTEXT)
_KINDS = RELATIVE.rows(*(f"is {' or '.join(kind)}" for kind in KINDS))
# Version 1 ends here. Its models read the columns above, and then the last two.
_WEEKS = RELATIVE.rows(*WEEKS_CONTEXT)
_DISTANCES = RELATIVE.rows(*DISTANCES)
_QUIET = RELATIVE.rows(*(f"{name}, over its quiet peak" for name in QUIET))
_FAILED = RELATIVE.row("share of the station's probes that have failed")
_DRY = RELATIVE.row(
    "conductivity has failed"
)  # as it does when the whole sonde is out of the water
_FRESH_2, _PRESENT_2 = RELATIVE.row("fresh"), RELATIVE.row("present")
# Version 2 ends here, and it is all that the score reads. The rest is for the forecast.
SCORE_SPEC = FeatureSpec("relative", 2, len(RELATIVE.names))
_MEDIANS = RELATIVE.rows(
    *(f"{name}, in the forecast's unit" for name in DEVIATIONS.names[FROM_MEDIANS])
)
_COURSE = RELATIVE.rows(*COURSE.names)
_LEVELS = slice(_COURSE.start + LEVELS.start, _COURSE.start + LEVELS.stop)
_IN_FORECAST_UNIT = slice(_MEDIANS.start, _LEVELS.stop)


class Features(NamedTuple):
    inputs: np.ndarray  # float32 [step, channel, width]
    delta: np.ndarray  # [step]: elapsed time, in usual intervals
    origin: (
        np.ndarray
    )  # [step, channel]: a forecast f made at this step means origin + unit * expand(f)
    unit: np.ndarray
    forecast_unit: (
        np.ndarray
    )  # the same for the hours ahead; it means nothing in a set that has no forecast
    rows: np.ndarray  # [step]: rows of the buffer
    table: np.ndarray  # the steps, as the buffer was given them


class FeatureSet:
    def __init__(self) -> None:
        self.buffer = ValueBuffer()

    def push(self, steps: CheckedSteps) -> Features:
        raise NotImplementedError

    @staticmethod
    def expand(forecast: np.ndarray) -> np.ndarray:
        return forecast

    @property
    def memory_steps(self) -> int:
        """How many of the newest steps decide all that follows."""
        return WINDOW + self.buffer.reach(len(self.buffer.clock_s) - 1)


class RelativeFeatures(FeatureSet):
    """Each deviation over its own usual size, compressed with asinh. They have no units, so any channel fits.

    Every feature is a raw figure, less an origin, over a unit. Those two change only when a block closes, so one pass
    scales them all: for one reading, a NumPy call costs more than its sums.
    """

    spec = FeatureSpec("relative", FEATURE_VERSIONS["relative"], len(RELATIVE.names) + 2)

    def __init__(self, wanted: FeatureSpec) -> None:
        super().__init__()
        self._wanted = wanted
        self._scales = Scales()
        self._count = 0
        self._origins, self._units = np.empty((2, self.spec.width, 0), np.float32)
        self._ready = np.empty(0, np.float32)
        # Per block: its first step, and the earliest step that it looks back to.
        self._blocks: deque[tuple[int, int]] = deque([(0, 0)], maxlen=RING_BLOCKS + WINDOW + 2)

    def push(self, steps: CheckedSteps) -> Features:
        buffer = self.buffer
        width = self._wanted.width
        if steps.channels != buffer.channels:
            self._use(buffer.channels, steps.channels)
        if self._wanted.version > 1:  # earlier models were trained with the spikes left in
            steps = steps.despiked()
        rows = buffer.extend(steps)
        table = steps.table.astype(np.float32)
        value = table[VALUE]
        active = table[ACTIVE]
        clock_s = buffer.clock_s[-len(rows) - 1 :].tolist()
        times_s = list(zip(clock_s, clock_s[1:], steps.interval_s.tolist()))
        delta = np.array(
            [
                min((now_s - before_s) / interval_s, WINDOW)
                for before_s, now_s, interval_s in times_s
            ]
        )
        opens = [row for row, times in enumerate(times_s) if opens_block(*times)]

        out = self._raw(steps, table, rows, delta)
        observed = out.take(_OBSERVED, 0)
        departure = out[DEPARTURE].copy()
        if np.count_nonzero(active) < active.size:
            observed[:, active == 0] = np.nan
            failed = table[FLAG] == FAIL
            # A file's channel that is first read in a later row must not count yet.
            begun = (failed | (active > 0) | (value != 0)).sum(axis=1, keepdims=True)
            out[_FAILED] = np.sinh(
                2 * np.sqrt(failed.sum(axis=1, keepdims=True) / np.maximum(begun, 1))
            )
            out[_DRY] = (
                np.sinh(_ONE)
                * (failed @ [name == "conductivity" for name in steps.channels])[:, None]
            )

        unit = np.empty_like(value)
        forecast_unit = np.empty_like(value)
        for index, (start, stop) in enumerate(zip([0, *opens], [*opens, len(rows)])):
            if index:
                self._open_block(
                    table[:, start], rows[start], steps.interval_s[start], self._count + start
                )
            if stop > start:
                self._scales.observe(observed[:, start:stop])
                unit[start:stop] = self._units[TARGET]
                forecast_unit[start:stop] = self._units[_MEDIANS.start]
                block = out[:, start:stop]
                block -= self._origins[:, None]
                block /= self._units[:, None]
                active[start:stop] *= self._ready
        self._count += len(rows)

        out[_OF_VALUE] = (
            departure / (np.abs(value - departure) + np.abs(departure) * _FIFTIETH + unit) * 4
        )
        _compress(out[:width])
        out[_FRESH_2], out[_PRESENT_2] = np.logical_not(table[AGE]), 1
        out[width - 2 : width] = out[_FRESH_2 : _PRESENT_2 + 1]
        out = out[:width]
        if np.count_nonzero(active) < active.size:
            out *= active  # a masked channel says nothing at all
        return Features(
            out.transpose(1, 2, 0),
            delta,
            steps.table[VALUE],
            unit,
            forecast_unit,
            rows,
            steps.table,
        )

    def _raw(
        self, steps: CheckedSteps, table: np.ndarray, rows: np.ndarray, delta: np.ndarray
    ) -> np.ndarray:
        """Each feature's raw figure, as [feature, step, channel]."""
        out = np.zeros((self.spec.width, *table.shape[1:]), np.float32)
        scaled = out[SCALED]
        indicators = out[_INDICATED]
        value = table[VALUE]
        out[_JUMP_AGE] = deviations(self.buffer, rows, steps.clock_s, steps.interval_s, scaled[:-1])
        scaled[-1], out[_AGE], out[_SETTLED] = table[ADJUSTED], table[AGE], table[SETTLED]
        out[_DELTA], out[_INTERVAL] = delta[:, None], steps.interval_s[:, None]
        out[_OF_RANGE] = out[_DISTANCES] = value
        scaled.take(QUIET_ROWS, 0, out[_QUIET], "clip")
        np.minimum(indicators, _CAPS[:, None], out=indicators)
        if self._wanted.forecasts:
            course(self.buffer, rows, steps.clock_s, steps.interval_s, out[_COURSE])
            out[_MEDIANS], out[_LEVELS] = scaled[FROM_MEDIANS], value
        return out

    @staticmethod
    def expand(forecast: np.ndarray) -> np.ndarray:
        return np.sinh(forecast)

    @property
    def memory_steps(self) -> int:
        window_start = self._count - WINDOW
        block = max(0, sum(first <= window_start for first, _ in self._blocks) - 1)
        return self._count - self._blocks[max(0, block - RING_BLOCKS - 1)][1]

    def _use(self, old: tuple[str, ...], new: tuple[str, ...]) -> None:
        self._scales.use(old, new)
        self._origins, self._units = (
            realign(self._origins, old, new, 0),
            realign(self._units, old, new, 1),
        )
        self._ready = realign(self._ready, old, new, 0)
        kinds = np.array([[name in kind for name in new] for kind in KINDS], np.float32)
        self._origins[_INDICATED] = _ORIGINS
        self._units[_INDICATED] = _UNITS
        self._origins[_KINDS] = _origin_of(kinds)
        self._units[_OF_RANGE] *= np.where(
            kinds.any(axis=0), [describe(name).high for name in new], np.inf
        )

    def _open_block(self, step: np.ndarray, row: int, interval_s: float, count: int) -> None:
        """Scale anew from this step on."""
        ordinary = self._scales.close_block(step[RESOLUTION], step[VALUE])
        origins = self._origins
        units = self._units
        origins[_DISTANCES], units[_DISTANCES], weeks = ordinary.weeks
        origins[SCALED][-1] = ordinary.baseline
        units[SCALED] = ordinary.scale
        origins[_CONTEXT], origins[_WEEKS] = _origin_of(ordinary.context), _origin_of(weeks)
        units[_QUIET] = ordinary.quiet
        self._ready[:] = ordinary.ready
        if self._wanted.forecasts:
            found = rhythm(
                self.buffer, row, interval_s, ordinary.scale[STEP], ordinary.scale[DEPARTURE]
            )
            origins[_LEVELS], origins[_COURSE][RHYTHM] = found.origins, _origin_of(found.context)
            units[_IN_FORECAST_UNIT] = found.unit
        self._blocks.append((count, count - self.buffer.reach(row)))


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
        delta = np.minimum(
            (steps.clock_s - self.buffer.clock_s[rows - 1]) / PAPER_INTERVAL_S, WINDOW
        )
        return Features(out, delta, origin, unit, unit, rows, table)


def open_features(spec: FeatureSpec) -> FeatureSet:
    return RelativeFeatures(spec) if spec.name == "relative" else ZScoreFeatures(spec.slots)
