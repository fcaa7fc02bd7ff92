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


class Watch(NamedTuple):
    """The three things that a station's levels follow from, in the order that `detect` takes."""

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
        limits = [level for level in self.levels if level.reason in ("limit", "critical")]
        found = [measured_channel(level.channel) for level in limits]
        return list(dict.fromkeys([*found, *self.config.limits]))

    @property
    def absent(self) -> list[str]:
        """The channels that the config gives a level or a limit, and that never came."""
        watched = {level.channel for level in self.levels}
        quantities = {quantity_of(name) for name in watched}
        wanted = dict.fromkeys([*self.config.harmful, *self.config.limits])
        came = {*watched, *quantities, *self.channels}
        return [name for name in wanted if name not in came]

    def points_of(self, channel: str) -> list[SetPoint]:
        """Its own levels, and those of what is worked out from it."""
        return [
            point
            for point in set_points(*self)
            if channel in (point.channel, measured_channel(point.channel))
        ]

    def is_past(self, point: SetPoint, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """Which rows are beyond the set point, however briefly. NaN is beyond nothing."""
        if point.channel in columns:
            values = columns[point.channel]
        else:
            values = worked_out_column(point.channel, columns)
        bounds: float | np.ndarray = point.bound
        if point.converted and (thermometer := probe_of("temperature", self.channels)):
            temperatures = [None if np.isnan(one) else one for one in columns[thermometer].tolist()]
            bounds = np.array([point.bound_at(temperature) for temperature in temperatures])
        return point.side * (values - bounds) > 0
