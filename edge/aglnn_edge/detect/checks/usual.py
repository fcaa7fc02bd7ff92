"""What is usual for a channel, from one table of its past days. The chart, the bounds and the sentences all use it."""

from __future__ import annotations

import math
import struct
from array import array
from bisect import bisect_left
from typing import NamedTuple, Sequence

import msgspec

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.sizes import Size, Way, sizes_of
from aglnn_edge.times import DAY_S

MEMORY_DAYS = 35
FIRST_DAYS = 2  # before there is a usual range; the first may be only an hour long
SLOTS = 48  # samples a day, so that a fast station's saved state is no larger
SLOT_S = DAY_S / SLOTS
HELD_SLOTS = 40  # the samples of a level that has held for a day reach this far back, even at a four-hourly station
HELD_DRIFT, HELD_SPREAD = 1 / 6, 1 / 5  # of its shift; by more than these, a level is still moving
HELD_SWINGS = 1.5  # its daily cycle may be this much larger than the usual one
ORANGE_WIDTHS, RED_WIDTHS = 1.0, 1.5  # beyond the usual range, in widths of that range
TRIFLE = 0.01  # of the usual value; for a quantity whose sensors are not known
NO_SAMPLES = array("f", [math.nan] * SLOTS).tobytes()


class Day(NamedTuple):
    number: float
    low: float  # the 5% quantile
    middle: float
    high: float  # the 95% quantile
    swing: float  # from its lowest reading to its highest


_DAY = struct.Struct(f"{len(Day._fields)}f")
_NO_DAY = _DAY.pack(0, math.nan, math.nan, math.nan, 0)


class Past(msgspec.Struct):
    """A channel's real values, with no offset taken out. Both arrays are float32."""

    days: bytes = b""  # the closed days, each with the fields of `Day`
    samples: bytearray = msgspec.field(
        default_factory=lambda: bytearray(NO_SAMPLES)
    )  # of 24 hours, by time of day
    slot: int = 0  # of the newest sample, counted from 1970


class Usual:
    """The usual range runs from a typical daily low to a typical daily high, so ten days of an event do not move it."""

    def __init__(self, name: str, past: Past, config: StationConfig) -> None:
        self.sizes = sizes_of(name, config)
        self._past = past
        self._samples = memoryview(past.samples).cast("f")
        self._own_tolerance = config.tolerance.get(name)
        self._summarise()

    def learn(self, clock_s: float, value: float) -> None:
        """Take a reading, if it is the first in its half hour."""
        past = self._past
        slot = int(clock_s // SLOT_S)
        if slot == past.slot:
            return
        new_day = slot // SLOTS != past.slot // SLOTS
        if new_day:
            days = past.days + self._open_day()
            too_old = bisect_left(_column(days, "number"), slot // SLOTS - MEMORY_DAYS)
            past.days = days[too_old * _DAY.size :]
        if slot > past.slot + 1:
            for skipped in range(max(past.slot + 1, slot - SLOTS), slot):
                self._samples[skipped % SLOTS] = math.nan
        self._samples[slot % SLOTS] = value
        past.slot = slot
        if new_day or not past.days:
            self._summarise()

    @property
    def today(self) -> int:
        """The number of the day that is open."""
        return self._past.slot // SLOTS

    def forget_since(self, clock_s: float) -> None:
        """Drop the days from this time on, because their readings were not the water's."""
        kept = bisect_left(_column(self._past.days, "number"), clock_s // DAY_S)
        self._past.days = self._past.days[: kept * _DAY.size]
        self._past.samples[:] = NO_SAMPLES
        self._summarise()

    def holds(self, value: float | None) -> bool:
        """Whether the value is inside the range that the chart draws."""
        return value is not None and self.band[0] <= value <= self.band[1]

    def way(self, side: int) -> Way:
        return self.sizes.rise if side > 0 else self.sizes.fall

    def has_held(self, value: float, shift: float) -> bool:
        """Whether the channel has stood near this value for a day, if that lies `shift` from where it was."""
        samples = self._samples
        slot = self._past.slot
        day_ago = (samples[(slot - age) % SLOTS] for age in reversed(range(HELD_SLOTS, SLOTS)))
        oldest = next((sample for sample in day_ago if sample == sample), math.inf)
        if abs(value - oldest) > max(self.tolerance, HELD_DRIFT * abs(shift)):
            return False
        read = [sample for sample in samples if sample == sample]
        return max(read) - min(read) <= HELD_SWINGS * self.swing + HELD_SPREAD * abs(shift)

    def _summarise(self) -> None:
        days = self._past.days or self._open_day() or _NO_DAY
        lows, middles, highs, swings = (
            sorted(_column(days, name)) for name in ("low", "middle", "high", "swing")
        )
        self.known = len(self._past.days) >= FIRST_DAYS * _DAY.size
        self.core = (
            (_quantile(lows, 0.3), _quantile(highs, 0.7)) if self.known else (math.nan, math.nan)
        )
        self.middle = _quantile(middles, 0.5)
        self.swing = _quantile(swings, 0.5)
        # Less than what calibration leaves uncertain where the water is steady, because a change stands out there.
        uncertain = self.sizes.tolerance.at(self.middle)
        self.trifle = (
            min(uncertain, abs(self.middle)) / 4
            if uncertain < math.inf
            else TRIFLE * abs(self.middle)
        )
        self.tolerance = max(min(uncertain, self.swing / 2), self.trifle)
        self.band = _widened(*self.core, self.tolerance / 2)
        if self._own_tolerance is not None:
            self.tolerance = self._own_tolerance
        self.orange = self._bounds(ORANGE_WIDTHS, self.sizes.fall.orange, self.sizes.rise.orange)
        self.red = self._bounds(RED_WIDTHS, self.sizes.fall.red, self.sizes.rise.red)

    def _bounds(self, widths: float, fall: Size, rise: Size) -> tuple[float, float]:
        """A value past these is both far outside the usual range and far from the usual value."""
        if not self.known:
            return -math.inf, math.inf
        low, high = self.core
        middle = self.middle
        margin = widths * (high - low)
        return min(low - margin, middle - fall.at(middle)), max(
            high + margin, middle + rise.at(middle)
        )

    def closed_days(self) -> list[Day]:
        return list(map(Day._make, _DAY.iter_unpack(self._past.days)))

    def _open_day(self) -> bytes:
        number, newest = divmod(self._past.slot, SLOTS)
        ordered = sorted(value for value in self._samples[: newest + 1] if value == value)
        if not ordered:
            return b""
        low, middle, high = (_quantile(ordered, share) for share in (0.05, 0.5, 0.95))
        return _DAY.pack(number, low, middle, high, ordered[-1] - ordered[0])


def _column(days: bytes, field: str) -> list[float]:
    return array("f", days)[Day._fields.index(field) :: len(Day._fields)].tolist()


def _widened(low: float, high: float, margin: float) -> tuple[float, float]:
    """A range with a margin on each side, which never takes it under zero."""
    return max(low - margin, 0.0) if low >= 0 else low - margin, high + margin


def _quantile(ordered: Sequence[float], share: float) -> float:
    return ordered[round(share * (len(ordered) - 1))]
