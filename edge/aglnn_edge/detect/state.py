"""What a detector saves. `upgrades.py` brings the formats of earlier releases up to it."""

from __future__ import annotations

import msgspec

from aglnn_edge.detect.checks.resample import ResamplerState
from aglnn_edge.detect.checks.station import QualityState
from aglnn_edge.detect.events.engine import EventState
from aglnn_edge.errors import AglnnError

VERSION = 3


class NewerStateError(AglnnError):
    """The state was saved by a later release. It must be left as it is."""


class DetectorState(msgspec.Struct):
    """What replay cannot rebuild. Steps are recorded with their flags, so none is judged twice."""

    version: int = VERSION
    resampler: ResamplerState = msgspec.field(default_factory=ResamplerState)
    quality: QualityState = msgspec.field(default_factory=QualityState)
    events: EventState = msgspec.field(default_factory=EventState)


class _Header(msgspec.Struct):
    version: int


def decode(saved: bytes) -> DetectorState:
    version = _version(saved)
    if version > VERSION:
        raise NewerStateError(
            f"its saved state has version {version}, from a later release; upgrade aglnn-edge"
        )
    return msgspec.msgpack.decode(upgrade(saved), type=DetectorState)


def upgrade(saved: bytes) -> bytes:
    """A state of an earlier release in today's format. Any other comes back unchanged."""
    version = _version(saved)
    if version >= VERSION:
        return saved
    from aglnn_edge.detect import upgrades

    state = msgspec.msgpack.decode(saved)
    if version == 1:
        state = upgrades.from_version_1(state)
    state = upgrades.from_version_2(state)
    return msgspec.msgpack.encode(msgspec.convert(state, DetectorState))


def _version(saved: bytes) -> int:
    return msgspec.msgpack.decode(saved, type=_Header).version
