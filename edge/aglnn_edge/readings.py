"""The one shape in which measurements travel, from a file or a broker to the detector."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Mapping

import numpy as np

from aglnn_edge.channels import describe

DEFAULT_STATION = "station"
JOIN_S = 10.0  # a logger or a hub that stamps each channel apart gets round them all in this time


@dataclass(frozen=True)
class Readings:
    """A block of rows from one station, in the units of `channels.CHANNELS`. One reading is a block of one."""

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
        return cls(
            station,
            tuple(values),
            np.array([time_s], float),
            row,
            np.array([True]) if maintenance else None,
        )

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
        return {
            name: value
            for name, value in zip(self.channels, self.values[row].tolist())
            if value == value
        }

    def joined(self) -> Readings:
        """One row for each reading whose channels were stamped a moment apart. The times must ascend.

        A row joins the reading before it if it lies within `JOIN_S` of that one's time, and they share no channel.
        """
        present = ~np.isnan(self.values)
        filled = present.any(axis=1)
        # An empty row may be one channel's missing value, but a second later it may be a fast logger's next reading.
        reach_s = np.where(filled[1:] & filled[:-1], JOIN_S, 0.5)
        near = (np.diff(self.times_s) <= reach_s) & ~(present[1:] & present[:-1]).any(axis=1)
        if not near.any():
            return self
        first_of = np.arange(len(self))
        for row in np.flatnonzero(near) + 1:
            first = first_of[row - 1]
            if (
                self.times_s[row] - self.times_s[first] <= JOIN_S
                and not present[first:row, present[row]].any()
            ):
                first_of[row] = first
        firsts = np.unique(first_of)
        return replace(
            self,
            times_s=self.times_s[firsts],
            values=np.fmax.reduceat(self.values, firsts),
            maintenance=None
            if self.maintenance is None
            else np.logical_or.reduceat(self.maintenance, firsts),
            labels=None if self.labels is None else np.fmax.reduceat(self.labels, firsts),
        )

    def labels_of_steps(self, ends_s: np.ndarray) -> np.ndarray:
        """A label for each step that the rows were gathered into: 1 if any of its rows has it, NaN if unknown."""
        labels = np.full(len(ends_s), np.nan)
        if self.labels is not None:
            np.fmax.at(
                labels, np.searchsorted(ends_s, self.times_s).clip(max=len(ends_s) - 1), self.labels
            )
        return labels


@lru_cache(maxsize=1024)
def possible_ranges(channels: tuple[str, ...]) -> np.ndarray:
    """[low and high, channel]."""
    return (
        np.array([(describe(name).low, describe(name).high) for name in channels]).reshape(-1, 2).T
    )
