"""The settings that a station has had, so that water which is scored again is judged by the limits of its time."""

from __future__ import annotations

import math
from typing import NamedTuple

import msgspec

from aglnn_edge.config import StationConfig
from aglnn_edge.service.station.context import Context
from aglnn_edge.service.station.state import Progress
from aglnn_edge.store.codec import Checkpoint


class Period(NamedTuple):
    until_s: float
    config: StationConfig

    def end_s(self, progress: Progress) -> float:
        """The time of its newest published step."""
        return min(self.until_s, progress.scored_s)


def note_settings(station: Context) -> None:
    """Store today's settings, if they have changed. They hold for the readings that are not yet scored."""
    encoded = msgspec.msgpack.encode(station.config, enc_hook=float, order="sorted")
    if [settings for _, _, settings in station.store.settings(station.key)[-1:]] != [encoded]:
        station.store.add_settings(
            station.key, station.state.timeline.epoch, station.state.progress.scored_s, encoded
        )


def settings_from(station: Context, start: Checkpoint) -> list[Period]:
    """The periods from that checkpoint on, in time order. The last has today's settings."""
    changes = station.store.settings(station.key)
    earlier = [
        Period(until_s, _decode(settings, station.config))
        for (_, _, settings), (epoch, until_s, _) in zip(changes, changes[1:])
        if (epoch, until_s) > start.place
    ]
    return [*earlier, Period(math.inf, station.config)]


def _decode(encoded: bytes, otherwise: StationConfig) -> StationConfig:
    try:
        return msgspec.msgpack.decode(
            encoded, type=StationConfig, dec_hook=lambda kind, value: kind(value)
        )
    except msgspec.DecodeError:  # a later release wrote it
        return otherwise
