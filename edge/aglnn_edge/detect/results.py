"""What one push gave: a row for each step that closed, and the events that changed."""

from __future__ import annotations

from functools import cached_property
from typing import Callable, NamedTuple

import numpy as np

from aglnn_edge.detect.checks.sensor import FAIL
from aglnn_edge.detect.checks.station import Checked
from aglnn_edge.detect.checks.steps import FLAG
from aglnn_edge.detect.events.engine import Decision
from aglnn_edge.detect.forecast import Outlooks
from aglnn_edge.messages import ChannelDetail, Event, Outlook, Score
from aglnn_edge.model.backend import FORECAST, LOG_SPREAD, OUTLOOK_HOURS, Outputs
from aglnn_edge.readings import possible_ranges
from aglnn_edge.times import format_time

BAND_SPREADS = 3.0  # the error is Laplace, so this covers 95% of readings
LARGEST_FORECAST = np.float32(30)  # so that expanding it cannot overflow
DECIMALS = 6
# The columns of `per_step` and `per_channel`. Each is also an attribute of `Results`.
STEP_FIELDS = ("times_s", "score", "threshold", "time_constant", "alarm", "maintenance")
CHANNEL_FIELDS = (
    "values",
    "expected",
    "low",
    "high",
    "attention",
    "flags",
    "usual_low",
    "usual_high",
)
_VALUES, _EXPECTED, _LOW, _HIGH, _ATTENTION, _FLAGS, _USUAL_LOW, _USUAL_HIGH = range(8)
_BANDED = slice(_EXPECTED, _HIGH + 1)
_BAND = np.array([0, -BAND_SPREADS, BAND_SPREADS], np.float32)[:, None, None]


class Block(NamedTuple):
    checked: Checked
    outputs: Outputs
    before: Outlooks | None  # of the step before the first
    outlooks: Outlooks
    decisions: list[Decision]

    @property
    def attention(self) -> np.ndarray:
        return np.where(self.outlooks.present, self.outputs.attention, np.nan)


class Results:
    """Arrays have a row for each step, and those per channel have the columns of `channels`.

    They are built when they are first used.
    """

    def __init__(
        self,
        station: str,
        model: str,
        channels: tuple[str, ...],
        blocks: list[Block],
        events: list[Event],
        expand: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self.station = station
        self.model = model
        self.channels = channels
        self.events = events
        self._blocks = blocks
        self._expand = expand
        self.decisions = [decision for block in blocks for decision in block.decisions]

    def __len__(self) -> int:
        return len(self.decisions)

    @cached_property
    def per_step(self) -> np.ndarray:
        """[step, field], as in `STEP_FIELDS`."""
        rows = []
        for block in self._blocks:
            time_constants = block.outputs.time_constant.tolist()
            for info, step, lam in zip(block.checked.infos, block.decisions, time_constants):
                score = round(step.score, DECIMALS)
                rows.append((info.time_s, score, step.threshold, lam, step.alarm, info.maintenance))
        return np.array(rows, float).reshape(-1, len(STEP_FIELDS))

    @cached_property
    def per_channel(self) -> np.ndarray:
        """[field, step, channel], as in `CHANNEL_FIELDS`."""
        table = np.empty((len(CHANNEL_FIELDS), len(self), len(self.channels)))
        start = 0
        for block in self._blocks:
            stop = start + len(block.decisions)
            self._fill(table[:, start:stop], block)
            start = stop
        low, high = possible_ranges(self.channels)
        np.minimum(np.maximum(table[_BANDED], low), high, out=table[_BANDED])
        return table

    @cached_property
    def attention(self) -> np.ndarray:
        """NaN where a channel was masked."""
        none = np.empty((0, len(self.channels)))
        return np.concatenate([none, *(block.attention for block in self._blocks)])

    times_s = property(lambda self: self.per_step[:, 0])
    score = property(lambda self: self.per_step[:, 1], doc="NaN while warming up.")
    threshold = property(lambda self: self.per_step[:, 2])
    time_constant = property(lambda self: self.per_step[:, 3])
    alarm = property(lambda self: self.per_step[:, 4] > 0)
    maintenance = property(lambda self: self.per_step[:, 5] > 0)
    values = property(lambda self: self.per_channel[_VALUES])
    expected = property(lambda self: self.per_channel[_EXPECTED])
    low = property(lambda self: self.per_channel[_LOW])
    high = property(lambda self: self.per_channel[_HIGH])
    flags = property(lambda self: self.per_channel[_FLAGS].astype(np.uint8))
    # The usual range is that of the past weeks. It is NaN for the first two days.
    usual_low = property(lambda self: self.per_channel[_USUAL_LOW])
    usual_high = property(lambda self: self.per_channel[_USUAL_HIGH])

    @cached_property
    def forecast(self) -> np.ndarray:
        """[step, channel, hours ahead, low and median and high]. NaN where there is none."""
        none = np.empty((0, len(self.channels), len(OUTLOOK_HOURS), 3))
        return np.concatenate([none, *(block.outlooks.ranges for block in self._blocks)])

    def records(self) -> list[bytes]:
        return [record for block in self._blocks for record in block.checked.steps.records()]

    def scores(self, detail: bool = False) -> list[Score]:
        """The message of each step."""
        scores = []
        rows = zip(self.times_s.tolist(), self.decisions, self.values.tolist(), self.flags.tolist())
        for time_s, step, values, flags in rows:
            score = Score(
                self.station,
                format_time(time_s),
                _rounded(step.score),
                int(step.alarm),
                step.level,
                self.model,
            )
            score.values = {
                name: value
                for name, value, flag in zip(self.channels, values, flags)
                if flag < FAIL
            }
            scores.append(score)
        if detail:
            self._add_detail(scores)
        return scores

    def _add_detail(self, scores: list[Score]) -> None:
        cells = self.per_channel[:_USUAL_LOW].transpose(1, 2, 0).tolist()
        forecasts = [
            block.outlooks.at(index)
            for block in self._blocks
            for index in range(len(block.decisions))
        ]
        for row, score in enumerate(scores):
            score.threshold = _rounded(self.threshold.item(row))
            score.time_constant = _rounded(self.time_constant.item(row))
            score.channels = {
                name: _detail(fields, forecasts[row].get(name, []))
                for name, fields in zip(self.channels, cells[row])
            }

    def _fill(self, part: np.ndarray, block: Block) -> None:
        """Write one block's rows of `per_channel`."""
        heads, origin, unit = block.outlooks.next_readings(block.before)
        band = np.exp(heads[..., LOG_SPREAD]) * _BAND + heads[..., FORECAST]
        band = np.maximum(np.minimum(band, LARGEST_FORECAST), -LARGEST_FORECAST)
        usual = np.array([step.bands for step in block.decisions]).reshape(*part.shape[1:], 2)
        part[_VALUES] = block.checked.values
        part[_BANDED] = origin + unit * self._expand(band)
        part[_ATTENTION] = block.attention
        part[_FLAGS] = block.checked.steps.table[FLAG]
        part[_USUAL_LOW:] = usual.transpose(2, 0, 1)
        for row, step in enumerate(block.decisions):  # the watchers' flags replace the checks'
            for name, flag in step.flags.items():
                part[_FLAGS, row, self.channels.index(name)] = flag


def _detail(fields: list[float], forecast: list[Outlook]) -> ChannelDetail:
    value, expected, low, high, attention, flag = fields
    return ChannelDetail(
        _rounded(value),
        _rounded(expected),
        _rounded(low),
        _rounded(high),
        int(flag),
        _rounded(attention),
        forecast,
    )


def _rounded(value: float) -> float | None:
    return round(value, DECIMALS) if abs(value) < np.inf else None
