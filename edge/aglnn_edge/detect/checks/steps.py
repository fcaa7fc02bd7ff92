"""Readings with the flags that the sensor checks gave them. Features follow from these alone."""

from __future__ import annotations

from enum import IntEnum
from functools import lru_cache
from itertools import groupby, islice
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


# Plain integers index an array several times faster than the members do.
ADJUSTED, VALUE, AGE, SETTLED, RESOLUTION, ACTIVE, FLAG, SPIKE = map(int, Column)
COLUMNS = len(Column)
RECORDS_AT_A_TIME = 256  # decoding thousands at once leaves megabytes that Python cannot give back
_NAMES = " ".join(column.name.lower() for column in Column)


class _Record(msgspec.Struct, array_like=True):
    """One stored step. It names its columns, so that a later release can add or reorder them."""

    channels: Tuple[str, ...]
    clock_s: float
    interval_s: float
    wide: bytes  # the first column, as float64: features are its differences
    narrow: bytes  # the others, as float32
    # The default is for the records of release 0.1.0, which named none.
    columns: str = "adjusted value age settled resolution active flag"


_RECORD = msgspec.msgpack.Decoder(_Record)


class CheckedSteps(NamedTuple):
    channels: tuple[str, ...]
    clock_s: np.ndarray  # [steps]: sensor time, kept rising across a reset of the logger's clock
    interval_s: np.ndarray  # [steps]: the station's usual interval, as known at each step
    table: np.ndarray  # [Column, steps, channels]

    def records(self) -> list[bytes]:
        """One small record per step."""
        wide = self.table[0].astype("<f8")
        narrow = self.table[1:].astype("<f4")
        intervals_s = self.interval_s.tolist()
        records = []
        for row, clock_s in enumerate(self.clock_s.tolist()):
            cells = wide[row].tobytes(), narrow[:, row].tobytes()
            record = _Record(self.channels, clock_s, intervals_s[row], *cells, _NAMES)
            records.append(msgspec.msgpack.encode(record))
        return records

    def despiked(self) -> CheckedSteps:
        """These steps with the habitual spikes taken out, in the precision that a record keeps."""
        if not np.count_nonzero(self.table[SPIKE]):
            return self
        table = self.table.copy()
        narrow = self.table.astype(np.float32)
        table[ADJUSTED] -= narrow[SPIKE]
        np.copyto(table[VALUE], narrow[VALUE] - narrow[SPIKE], where=narrow[SPIKE] != 0)
        return self._replace(table=table)


def from_records(records: Iterable[bytes]) -> Iterator[CheckedSteps]:
    """The recorded steps, in blocks that each have one set of channels."""
    decoded = map(_RECORD.decode, records)
    for _, run in groupby(decoded, key=attrgetter("channels", "columns")):
        while block := list(islice(run, RECORDS_AT_A_TIME)):
            yield _steps_of(block)


def _steps_of(records: list[_Record]) -> CheckedSteps:
    """Join records that have the same channels and columns. A column that they lack is zero."""
    channels = records[0].channels
    names = records[0].columns.split()
    wide = np.frombuffer(b"".join(record.wide for record in records), "<f8")
    wide = wide.reshape(len(records), len(channels))
    narrow = np.frombuffer(b"".join(record.narrow for record in records), "<f4")
    narrow = narrow.reshape(len(records), len(names) - 1, len(channels))
    stored = dict(zip(names, [wide, *narrow.swapaxes(0, 1)]))
    zeros = np.zeros_like(wide)
    table = np.array([stored.get(name, zeros) for name in _NAMES.split()], float)
    clock_s = np.array([record.clock_s for record in records])
    intervals_s = np.array([record.interval_s for record in records])
    return CheckedSteps(channels, clock_s, intervals_s, table)


def realign(
    array: np.ndarray, old: tuple[str, ...], new: tuple[str, ...], fill: float
) -> np.ndarray:
    """Change the last axis from the `old` channels to the `new`. Those it lacks get `fill`."""
    if not old:
        return np.full((*array.shape[:-1], len(new)), fill, array.dtype)
    sources, absent = _route(old, new)
    moved = array.take(sources, axis=-1)
    if absent:
        moved[..., absent] = fill
    return moved


@lru_cache(maxsize=1024)
def _route(old: tuple[str, ...], new: tuple[str, ...]) -> tuple[np.ndarray, list[int]]:
    """Where each new channel was among the old, and the positions of those that were not."""
    sources = np.array([old.index(name) if name in old else 0 for name in new], int)
    absent = [position for position, name in enumerate(new) if name not in old]
    return sources, absent
