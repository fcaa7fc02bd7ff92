"""A run of readings, with what the network should say about each."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.span import Span
from aglnn_edge.readings import Readings

DEFAULT_CONFIG = StationConfig()


def within_span(name: str, column: np.ndarray, config: StationConfig) -> np.ndarray:
    """Which values the station's sensor can really give."""
    span = Span.of(name, config.sensors.get(name))
    return (column >= span.low) & (column <= span.high)


@dataclass(frozen=True)
class LabelledSeries:
    readings: Readings
    target: np.ndarray  # [rows]: the chance of an event
    weight: np.ndarray  # [rows]: of the event loss
    attribution: (
        np.ndarray
    )  # [rows, channels]: the chance that a channel takes part; NaN is unknown
    ordinary: np.ndarray  # [rows]: fit to learn forecasts from
    severity: (
        np.ndarray
    )  # [rows]: log odds by which the score must be higher still; 0 for a faint or brief event
    config: StationConfig = DEFAULT_CONFIG
    lead: int = 0  # the first rows, which only give the features their past and get no loss

    def __len__(self) -> int:
        return len(self.readings)

    def __getitem__(self, rows: slice | np.ndarray) -> LabelledSeries:
        """A copy of some rows."""
        index = np.arange(len(self))[rows]
        parts = (
            self.target[index],
            self.weight[index],
            self.attribution[index],
            self.ordinary[index],
            self.severity[index],
        )
        return LabelledSeries(
            self.readings[index], *parts, self.config, lead=int((index < self.lead).sum())
        )

    @property
    def loss_rows(self) -> int:
        return len(self) - self.lead

    def pieces(self, rows: int, lead: int) -> list[LabelledSeries]:
        """The same rows to learn from, in pieces that each bring their own past."""
        starts = range(self.lead, len(self), rows)
        return [
            replace(self[max(0, start - lead) : start + rows], lead=min(start, lead))
            for start in starts
        ]
