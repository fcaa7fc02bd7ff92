"""The one shape in which measurements travel, from a file or a broker to the detector."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from math import isnan
from typing import Mapping

import numpy as np

from aglnn_edge.channels import describe

DEFAULT_STATION = "station"
JOIN_S = 10.0  # a logger or a hub that stamps each channel apart gets round them all in this time
# An empty row may be one channel's missing value. A second later, it may be a fast logger's next
# reading.
JOIN_EMPTY_S = 0.5


@dataclass(frozen=True)
class Readings:
    """A block of one or more rows from a station, in the units of `channels.CHANNELS`."""

    station: str
    channels: tuple[str, ...]
    times_s: np.ndarray  # float64 [rows], seconds since 1970 UTC
    values: np.ndarray  # float64 [rows, channels]; NaN is missing
    maintenance: np.ndarray | None = None  # bool [rows]
    labels: np.ndarray | None = None  # float64 [rows]: 1 anomaly, 0 normal, NaN unknown

    @classmethod
    def single(
        cls, station: str, time_s: float, values: Mapping[str, float], *, maintenance: bool = False
    ) -> Readings:
        row = np.array([list(values.values())], dtype=float)
        in_maintenance = np.array([True]) if maintenance else None
        return cls(station, tuple(values), np.array([time_s], float), row, in_maintenance)

    def __len__(self) -> int:
        return len(self.times_s)

    def __getitem__(self, rows: slice | np.ndarray) -> Readings:
        return replace(
            self,
            times_s=self.times_s[rows],
            values=self.values[rows],
            maintenance=None if self.maintenance is None else self.maintenance[rows],
            labels=None if self.labels is None else self.labels[rows],
        )

    def column(self, channel: str) -> np.ndarray:
        return self.values[:, self.channels.index(channel)]

    def present_values(self, row: int) -> dict[str, float]:
        values = zip(self.channels, self.values[row].tolist())
        return {name: value for name, value in values if not isnan(value)}

    def joined(self) -> Readings:
        """Merge the rows of a reading whose channels were stamped apart. The times must ascend.

        A row joins the reading before it if it is within `JOIN_S` of that one's first row, and
        they share no channel.
        """
        present = ~np.isnan(self.values)
        filled = present.any(axis=1)
        reach_s = np.where(filled[1:] & filled[:-1], JOIN_S, JOIN_EMPTY_S)
        repeats_a_channel = (present[1:] & present[:-1]).any(axis=1)
        may_join = (np.diff(self.times_s) <= reach_s) & ~repeats_a_channel
        if not may_join.any():
            return self
        first_of = np.arange(len(self))  # for each row, the first row of its reading
        for row in np.flatnonzero(may_join) + 1:
            first = first_of[row - 1]
            is_near = self.times_s[row] - self.times_s[first] <= JOIN_S
            if is_near and not present[first:row, present[row]].any():
                first_of[row] = first
        return self._merged(np.unique(first_of))

    def _merged(self, firsts: np.ndarray) -> Readings:
        """One row for each run of rows that starts at one of `firsts`."""
        maintenance = labels = None
        if self.maintenance is not None:
            maintenance = np.logical_or.reduceat(self.maintenance, firsts)
        if self.labels is not None:
            labels = np.fmax.reduceat(self.labels, firsts)
        values = np.fmax.reduceat(self.values, firsts)  # which passes over NaN
        return replace(
            self,
            times_s=self.times_s[firsts],
            values=values,
            maintenance=maintenance,
            labels=labels,
        )

    def labels_of_steps(self, ends_s: np.ndarray) -> np.ndarray:
        """A label for each step that ends at `ends_s`: 1 if any row in it has 1, NaN if unknown."""
        labels = np.full(len(ends_s), np.nan)
        if self.labels is not None:
            steps = np.searchsorted(ends_s, self.times_s).clip(max=len(ends_s) - 1)
            np.fmax.at(labels, steps, self.labels)
        return labels


@lru_cache(maxsize=1024)
def possible_ranges(channels: tuple[str, ...]) -> np.ndarray:
    """The lowest and the highest value that each channel can read, as [2, channels]."""
    ranges = [(channel.low, channel.high) for channel in map(describe, channels)]
    return np.array(ranges).reshape(-1, 2).T
