"""A run of readings, with what the network should say about each."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.span import Span
from aglnn_edge.readings import Readings

DEFAULT_CONFIG = StationConfig()
FLOAT_NOISE = 1e-9  # a smaller difference between two values is only rounding


def within_span(name: str, column: np.ndarray, config: StationConfig) -> np.ndarray:
    """Which values the station's sensor can really give."""
    span = Span.of(name, config.sensors.get(name))
    return (column >= span.low) & (column <= span.high)


def unknown_attribution(target: np.ndarray, readings: Readings) -> np.ndarray:
    """The attribution of labels that name no channel: unknown in an event, and 0 outside one."""
    return np.where(target[:, None] > 0, np.nan, np.zeros_like(readings.values))


@dataclass(frozen=True)
class LabelledSeries:
    """Each array has an entry for each row, and `attribution` one for each row and channel."""

    readings: Readings
    target: np.ndarray  # the chance of an event
    weight: np.ndarray  # of the event loss
    attribution: np.ndarray  # the chance that the channel takes part; NaN is unknown
    ordinary: np.ndarray  # whether the row is fit to learn forecasts from
    severity: np.ndarray  # log odds by which the score must be higher still; 0 for a faint event
    config: StationConfig = DEFAULT_CONFIG
    lead: int = 0  # the first rows, which only give the features their past and get no loss

    def __len__(self) -> int:
        return len(self.readings)

    def __getitem__(self, rows: slice | np.ndarray) -> LabelledSeries:
        """A copy of some rows."""
        index = np.arange(len(self))[rows]
        return LabelledSeries(
            self.readings[index],
            self.target[index],
            self.weight[index],
            self.attribution[index],
            self.ordinary[index],
            self.severity[index],
            self.config,
            lead=int((index < self.lead).sum()),
        )

    @property
    def loss_rows(self) -> int:
        return len(self) - self.lead

    def pieces(self, rows: int, lead: int) -> list[LabelledSeries]:
        """Cut into pieces of `rows` rows to learn from, each after up to `lead` rows of past."""
        return [
            replace(self[max(0, start - lead) : start + rows], lead=min(start, lead))
            for start in range(self.lead, len(self), rows)
        ]
