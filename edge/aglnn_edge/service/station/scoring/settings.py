"""The settings that a station has had, so that a replay judges each step by those of its time."""

from __future__ import annotations

import math
from typing import NamedTuple

import msgspec

from aglnn_edge.config import StationConfig
from aglnn_edge.service.station.context import Context
from aglnn_edge.service.station.state import Progress
from aglnn_edge.store.codec import Checkpoint


class Period(NamedTuple):
    """A stretch of readings that one set of settings holds for."""

    until_s: float
    config: StationConfig

    def end_s(self, progress: Progress) -> float:
        """The time of its newest published step."""
        return min(self.until_s, progress.scored_s)


def note_settings(station: Context) -> None:
    """Store today's settings, if they have changed. They hold for the readings not yet scored."""
    encoded = msgspec.msgpack.encode(station.config, enc_hook=float, order="sorted")
    changes = station.store.settings(station.key)
    if changes and changes[-1].config == encoded:
        return
    state = station.state
    station.store.add_settings(station.key, state.timeline.epoch, state.progress.scored_s, encoded)


def settings_from(station: Context, start: Checkpoint) -> list[Period]:
    """The periods from that checkpoint on, in time order. The last has today's settings."""
    changes = station.store.settings(station.key)
    earlier = [
        Period(following.time_s, _decode(change.config, station.config))
        for change, following in zip(changes, changes[1:])
        if (following.epoch, following.time_s) > start.place
    ]
    return [*earlier, Period(math.inf, station.config)]


def _decode(encoded: bytes, otherwise: StationConfig) -> StationConfig:
    try:
        return msgspec.msgpack.decode(
            encoded, type=StationConfig, dec_hook=lambda kind, value: kind(value)
        )
    except msgspec.DecodeError:  # a later release wrote it
        return otherwise
