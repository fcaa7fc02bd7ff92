"""Readings and steps as they are stored. A step is a row of float32, so a year is one array."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, Dict, Mapping, Sequence, Tuple

import msgspec
import numpy as np

from aglnn_edge.detect.results import CHANNEL_FIELDS, STEP_FIELDS, Results

MISSING_FLAG = 9  # QARTOD's
VERDICT_BYTES = 4 * len(STEP_FIELDS[1:])  # the start of a packed step: its score, alarm and so on


class Row(msgspec.Struct, omit_defaults=True):
    """A reading, or a part of one."""

    time_s: float
    values: Dict[str, float]
    maintenance: bool = False
    join_s: float = 0.0  # how long its source may take to send the rest of it
    arrived_s: float = 0.0  # on the steady clock
    borrowed: Dict[str, float] = {}  # stored under another time, and scored with this reading
    last_part_s: float = -math.inf  # the time of its last part, if it was joined from several

    @property
    def end_s(self) -> float:
        return max(self.time_s, self.last_part_s)

    def repeats(self, stored: Row) -> bool:
        """Whether `stored` already has each of its values, and any mark."""
        return self.values.items() <= stored.values.items() and not self._adds_mark_to(stored)

    def adds_nothing_to(self, stored: Row) -> bool:
        """Whether `stored` already has each of its channels, with whatever value, and any mark."""
        return self.values.keys() <= stored.values.keys() and not self._adds_mark_to(stored)

    def contradicts(self, stored: Row) -> bool:
        """Whether `stored` has another value for one of its channels."""
        return any(stored.values.get(name, value) != value for name, value in self.values.items())

    def _adds_mark_to(self, stored: Row) -> bool:
        return self.maintenance and not stored.maintenance


class Checkpoint(msgspec.Struct):
    """A detector that has had an epoch's readings up to a time."""

    epoch: int
    time_s: float
    replay_steps: int = 0
    state: bytes = b""  # empty for one that starts afresh there

    @property
    def place(self) -> tuple[int, float]:
        return self.epoch, self.time_s


class Layout(msgspec.Struct, frozen=True):
    """Names the numbers of a packed step: its step fields, then each channel field by channel."""

    channels: Tuple[str, ...]
    step_fields: Tuple[str, ...] = STEP_FIELDS[1:]  # the time has a column of its own
    channel_fields: Tuple[str, ...] = CHANNEL_FIELDS


@dataclass(frozen=True)
class StoredSteps:
    """A station's steps in time order, under the names that the detector's results use."""

    channels: tuple[str, ...]
    times_s: np.ndarray
    score: np.ndarray  # NaN while warming up
    threshold: np.ndarray
    time_constant: np.ndarray
    alarm: np.ndarray  # bool
    maintenance: np.ndarray  # bool
    values: np.ndarray  # this and the rest are [step, channel]
    expected: np.ndarray
    low: np.ndarray
    high: np.ndarray
    attention: np.ndarray
    flags: np.ndarray
    usual_low: np.ndarray
    usual_high: np.ndarray
    thinned: bool = False  # these are only the peaks of a longer period

    def __len__(self) -> int:
        return len(self.times_s)


def pack(results: Results) -> np.ndarray:
    """A row for each step of the detector's results."""
    with np.errstate(over="ignore"):  # a broken sensor's 1e300 is shown as infinite
        return np.concatenate((results.per_step[:, 1:], *results.per_channel), axis=1, dtype="<f4")


def unpack(
    rows: Sequence[tuple[float, int, bytes]], layouts: Mapping[int, Layout], thinned: bool = False
) -> StoredSteps:
    """Unpack rows of time, layout and data. A channel or field that a step lacks is NaN."""
    by_layout = groupby(rows, itemgetter(1))
    runs = [(layouts[key], [data for _, _, data in run]) for key, run in by_layout]
    channels = tuple(dict.fromkeys(name for layout, _ in runs for name in layout.channels))
    fields: dict[str, Any] = {name: np.full(len(rows), np.nan, np.float32) for name in STEP_FIELDS}
    for name in CHANNEL_FIELDS:
        fields[name] = np.full((len(rows), len(channels)), np.nan, np.float32)
    start = 0
    for layout, blobs in runs:
        data = np.frombuffer(b"".join(blobs), "<f4").reshape(len(blobs), -1)
        here = slice(start, start + len(blobs))
        start = here.stop
        columns = [channels.index(name) for name in layout.channels]
        for name, column in zip(layout.step_fields, data.T):
            fields[name][here] = column
        per_channel = np.hsplit(data[:, len(layout.step_fields) :], len(layout.channel_fields))
        for name, table in zip(layout.channel_fields, per_channel):
            fields[name][here, columns] = table
    fields["alarm"] = fields["alarm"] > 0
    fields["maintenance"] = fields["maintenance"] > 0
    fields["flags"] = np.nan_to_num(fields["flags"], nan=MISSING_FLAG).astype(np.uint8)
    fields["times_s"] = np.fromiter(map(itemgetter(0), rows), float, len(rows))
    return StoredSteps(channels, **fields, thinned=thinned)
