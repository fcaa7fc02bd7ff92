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
_BAND = np.array([0, -BAND_SPREADS, BAND_SPREADS], np.float32)[:, None, None]


class Block(NamedTuple):
    checked: Checked
    outputs: Outputs
    before: Outlooks | None  # of the step before the first
    outlooks: Outlooks
    decisions: list[Decision]


class Results:
    """Arrays have a row per step; those per channel have the columns of `channels`. They are built when first used."""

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
        rows = [
            (
                info.time_s,
                round(step.score, DECIMALS),
                step.threshold,
                time_constant,
                step.alarm,
                info.maintenance,
            )
            for block in self._blocks
            for info, step, time_constant in zip(
                block.checked.infos, block.decisions, block.outputs.time_constant.tolist()
            )
        ]
        return np.array(rows, float).reshape(-1, len(STEP_FIELDS))

    @cached_property
    def per_channel(self) -> np.ndarray:
        """[field, step, channel], as in `CHANNEL_FIELDS`."""
        table = np.empty((len(CHANNEL_FIELDS), len(self), len(self.channels)))
        start = 0
        for checked, outputs, before, outlooks, decisions in self._blocks:
            heads, origin, unit = outlooks.next_readings(before)
            part = table[:, start : start + len(decisions)]
            start = start + len(decisions)
            band = np.exp(heads[..., LOG_SPREAD]) * _BAND + heads[..., FORECAST]
            part[0], part[5] = checked.values, checked.steps.table[FLAG]
            part[1:4] = origin + unit * self._expand(
                np.maximum(np.minimum(band, LARGEST_FORECAST), -LARGEST_FORECAST)
            )
            part[4] = np.where(outlooks.present, outputs.attention, np.nan)
            part[6:] = (
                np.array([step.bands for step in decisions])
                .reshape(*part.shape[1:], 2)
                .transpose(2, 0, 1)
            )
            for row, step in enumerate(decisions):
                for name, flag in step.flags.items():
                    part[5, row, self.channels.index(name)] = flag
        low, high = possible_ranges(self.channels)
        np.minimum(np.maximum(table[1:4], low), high, out=table[1:4])
        return table

    times_s = property(lambda self: self.per_step[:, 0])
    score = property(lambda self: self.per_step[:, 1], doc="NaN while warming up.")
    threshold = property(lambda self: self.per_step[:, 2])
    time_constant = property(lambda self: self.per_step[:, 3])
    alarm = property(lambda self: self.per_step[:, 4] > 0)
    maintenance = property(lambda self: self.per_step[:, 5] > 0)
    values = property(lambda self: self.per_channel[0])
    expected = property(lambda self: self.per_channel[1])
    low = property(lambda self: self.per_channel[2])
    high = property(lambda self: self.per_channel[3])
    attention = property(lambda self: self.per_channel[4], doc="NaN where a channel was masked.")
    flags = property(lambda self: self.per_channel[5].astype(np.uint8))
    usual_low = property(
        lambda self: self.per_channel[6], doc="Of the past weeks; NaN for the first two days."
    )
    usual_high = property(lambda self: self.per_channel[7])

    @cached_property
    def forecast(self) -> np.ndarray:
        """[step, channel, 1 and 3 and 6 hours ahead, low and median and high]. NaN where there is none."""
        none = np.empty((0, len(self.channels), len(OUTLOOK_HOURS), 3))
        return np.concatenate([none, *(block.outlooks.ranges for block in self._blocks)])

    def records(self) -> list[bytes]:
        return [record for block in self._blocks for record in block.checked.steps.records()]

    def scores(self, detail: bool = False) -> list[Score]:
        rows = self.per_step.tolist()
        scores = [
            Score(
                self.station,
                format_time(row[0]),
                _rounded(row[1]),
                int(step.alarm),
                step.level,
                self.model,
            )
            for row, step in zip(rows, self.decisions)
        ]
        values = self.values.tolist()
        flags = self.flags.tolist()
        for score, *columns in zip(scores, values, flags):
            score.values = {
                name: value for name, value, flag in zip(self.channels, *columns) if flag < FAIL
            }
        if detail:
            cells = self.per_channel[:6].transpose(1, 2, 0).tolist()
            forecasts = [
                block.outlooks.at(index)
                for block in self._blocks
                for index in range(len(block.decisions))
            ]
            for score, row, channels, forecast in zip(scores, rows, cells, forecasts):
                score.threshold = _rounded(row[2])
                score.time_constant = _rounded(row[3])
                score.channels = {
                    name: _detail(fields, forecast.get(name, []))
                    for name, fields in zip(self.channels, channels)
                }
        return scores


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
