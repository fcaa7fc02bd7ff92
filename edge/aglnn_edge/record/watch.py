"""What a station's water is held against: its levels, as the figures need them."""

from __future__ import annotations

from typing import Mapping, NamedTuple

import numpy as np

from aglnn_edge.channels import quantity_of
from aglnn_edge.config import StationConfig
from aglnn_edge.detect.levels import (
    SetPoint,
    level_notes,
    levels_of,
    measured_channel,
    probe_of,
    set_points,
)
from aglnn_edge.messages import FixedLevel
from aglnn_edge.record.worked_out import worked_out_column

RED_REASONS = ("harmful", "critical")


class Watch(NamedTuple):
    config: StationConfig
    use: str
    channels: tuple[str, ...]

    @property
    def levels(self) -> list[FixedLevel]:
        return levels_of(*self)

    @property
    def notes(self) -> list[str]:
        """A sentence for each thing that is not watched."""
        return level_notes(*self)

    @property
    def limited(self) -> list[str]:
        """The channels that have a limit, whether they came or not."""
        found = [
            measured_channel(level.channel)
            for level in self.levels
            if level.reason in ("limit", "critical")
        ]
        return list(dict.fromkeys([*found, *self.config.limits]))

    @property
    def absent(self) -> list[str]:
        """The channels that the config gives a level or a limit, and that never came."""
        watched = {
            name for level in self.levels for name in (level.channel, quantity_of(level.channel))
        }
        wanted = dict.fromkeys([*self.config.harmful, *self.config.limits])
        return [name for name in wanted if name not in watched and name not in self.channels]

    def points_of(self, channel: str) -> list[SetPoint]:
        """Its own levels, and those of what is worked out from it."""
        return [
            point
            for point in set_points(*self)
            if channel in (point.channel, measured_channel(point.channel))
        ]

    def is_past(self, point: SetPoint, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """For each row, with no delay. A value that is NaN is past nothing."""
        values = (
            columns[point.channel]
            if point.channel in columns
            else worked_out_column(point.channel, columns)
        )
        bounds: float | np.ndarray = point.bound
        if point.converted and (thermometer := probe_of("temperature", self.channels)):
            bounds = np.array(
                [
                    point.bound_at(None if np.isnan(one) else one)
                    for one in columns[thermometer].tolist()
                ]
            )
        return point.side * (values - bounds) > 0
