"""Readings with the flags that the sensor checks gave them. Features are a pure function of these."""

from __future__ import annotations

from enum import IntEnum
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Iterable, Iterator, NamedTuple, Tuple

import msgspec
import numpy as np


class Column(IntEnum):
    ADJUSTED = 0  # the value, with the jumps across breaks taken out
    VALUE = 1  # the last accepted value
    AGE = 2  # steps since the last new reading
    SETTLED = 3  # steps since the last offset correction
    RESOLUTION = 4
    ACTIVE = 5  # 0 while masked or in maintenance
    FLAG = 6
    SPIKE = 7  # the part of the value that is one of the probe's habitual spikes


ADJUSTED, VALUE, AGE, SETTLED, RESOLUTION, ACTIVE, FLAG, SPIKE = map(int, Column)
_COLUMNS = " ".join(column.name.lower() for column in Column)


class _Record(msgspec.Struct, array_like=True):
    """One stored step. It names its own columns, so that a later release can add or reorder them."""

    channels: Tuple[str, ...]
    clock_s: float
    interval_s: float
    wide: bytes  # the first column, as float64: features are its differences
    narrow: bytes  # the others, as float32
    columns: str = "adjusted value age settled resolution active flag"  # those of release 0.1.0, which named none


_RECORD = msgspec.msgpack.Decoder(_Record)


class CheckedSteps(NamedTuple):
    channels: tuple[str, ...]
    clock_s: np.ndarray  # [steps]: sensor time, kept rising across a reset of the logger's clock
    interval_s: np.ndarray  # [steps]: the station's usual interval, as known at each step
    table: np.ndarray  # [Column, steps, channels]

    def records(self) -> list[bytes]:
        """One small record per step."""
        wide, narrow = self.table[0].astype("<f8"), self.table[1:].astype("<f4")
        return [
            msgspec.msgpack.encode(
                _Record(self.channels, *times, wide[row].tobytes(), narrow[:, row].tobytes(), _COLUMNS)
            )
            for row, times in enumerate(zip(self.clock_s.tolist(), self.interval_s.tolist()))
        ]

    def despiked(self) -> CheckedSteps:
        """These steps with the habitual spikes taken out, in the precision that a record keeps."""
        if not np.count_nonzero(self.table[SPIKE]):
            return self
        table, narrow = self.table.copy(), self.table.astype(np.float32)
        table[ADJUSTED] -= narrow[SPIKE]
        np.copyto(table[VALUE], narrow[VALUE] - narrow[SPIKE], where=narrow[SPIKE] != 0)
        return self._replace(table=table)

    def cut(self, rows: slice) -> CheckedSteps:
        return CheckedSteps(self.channels, self.clock_s[rows], self.interval_s[rows], self.table[:, rows])


def from_records(records: Iterable[bytes]) -> Iterator[CheckedSteps]:
    """The recorded steps, in one block for each run with the same channels."""
    for (channels, columns), group in groupby(map(_RECORD.decode, records), key=attrgetter("channels", "columns")):
        run, names = list(group), columns.split()
        stored = np.zeros((len(run), len(names) + 1, len(channels)))  # the last stands in for a column that it lacks
        stored[:, :1] = np.frombuffer(b"".join(record.wide for record in run), "<f8").reshape(stored[:, :1].shape)
        stored[:, 1:-1] = np.frombuffer(b"".join(step.narrow for step in run), "<f4").reshape(stored[:, 1:-1].shape)
        clock_s, interval_s = np.array([(record.clock_s, record.interval_s) for record in run]).T
        order = [names.index(name) if name in names else -1 for name in _COLUMNS.split()]
        yield CheckedSteps(channels, clock_s, interval_s, stored.swapaxes(0, 1)[order])


def realign(array: np.ndarray, old: tuple[str, ...], new: tuple[str, ...], fill: float) -> np.ndarray:
    """`array` with its last axis changed from the `old` channels to the `new` ones."""
    sources, absent = _route(old, new)
    moved = array.take(sources, axis=-1) if old else np.empty((*array.shape[:-1], len(new)), array.dtype)
    if absent:
        moved[..., absent] = fill
    return moved


@lru_cache(maxsize=1024)
def _route(old: tuple[str, ...], new: tuple[str, ...]) -> tuple[np.ndarray, list[int]]:
    sources = np.array([old.index(name) if name in old else 0 for name in new], int)
    return sources, [position for position, name in enumerate(new) if name not in old]
