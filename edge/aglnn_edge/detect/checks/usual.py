"""What is usual for a channel, from a table of its past days.

The chart's band, the bounds of a change, fouling and the words of an event all come from here.

The network has a past of its own, in `features/scales.py`, and the two cannot be one. That past is
counted in steps, is rebuilt by replay, and must stay as each model was trained on it, so no verdict
may touch it. This one is counted in days at any pace, is saved, and follows the watchers: it leaves
out a sonde that is in air, and forgets the days of a fouled probe.
"""

from __future__ import annotations

import math
import struct
from array import array
from bisect import bisect_left
from typing import Iterable, NamedTuple, Sequence

import msgspec

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.sizes import Size, Way, sizes_of
from aglnn_edge.times import DAY_S

MEMORY_DAYS = 35
FIRST_DAYS = 2  # before there is a usual range; the first may be only an hour long
SLOTS = 48  # samples a day, so that a fast station's saved state is no larger
SLOT_S = DAY_S / SLOTS
NO_SAMPLES = array("f", [math.nan] * SLOTS).tobytes()

# The usual range runs between these quantiles of the daily lows and the daily highs.
# So an event may last for ten of the days in memory, and not move it.
TYPICAL_LOW = 0.3
TYPICAL_HIGH = 0.7
# How far beyond the usual range a change is orange or red, in widths of that range.
ORANGE_WIDTHS = 1.0
RED_WIDTHS = 1.5
# A change that is too small to be called a rise or a fall.
TRIFLE_OF_UNCERTAINTY = 1 / 4
TRIFLE_OF_VALUE = 0.01  # for a quantity whose sensors are not known

# A new level that has held for a day.
HELD_SLOTS = 40  # its samples reach this far back, even at a four-hourly station
HELD_DRIFT = 1 / 6  # of its shift: how far it may have moved since a day ago
HELD_SWINGS = 1.5  # its daily cycle may be this many times the usual one
HELD_SPREAD = 1 / 5  # and this share of its shift more


class Day(NamedTuple):
    number: float  # counted from 1970
    low: float  # the 5% quantile
    middle: float
    high: float  # the 95% quantile
    swing: float  # from its lowest reading to its highest


_DAY = struct.Struct(f"{len(Day._fields)}f")
_NO_DAY = _DAY.pack(0, math.nan, math.nan, math.nan, 0)


class Past(msgspec.Struct):
    """A channel's real values, with no offset taken out. Both arrays are float32."""

    days: bytes = b""  # the closed days, each with the fields of `Day`
    # The last 24 hours, by time of day.
    samples: bytearray = msgspec.field(default_factory=lambda: bytearray(NO_SAMPLES))
    slot: int = 0  # of the newest sample


def slot_of(clock_s: float) -> int:
    """The half hour that a time falls in, counted from 1970."""
    return int(clock_s // SLOT_S)


class Usual:
    """One channel's usual range and the bounds that follow from it, worked out once a day."""

    known: bool  # enough days have closed; until then the ranges are NaN and the bounds infinite
    middle: float  # the usual value
    swing: float  # from a usual day's lowest reading to its highest
    trifle: float  # a change up to this is not called a rise or a fall
    tolerance: float  # a change up to this is minor
    core: tuple[float, float]  # from a typical daily low to a typical daily high
    band: tuple[float, float]  # that with a margin, as the chart draws it
    orange: tuple[float, float]
    red: tuple[float, float]

    def __init__(self, name: str, past: Past, config: StationConfig) -> None:
        self.sizes = sizes_of(name, config)
        self._past = past
        self._samples = memoryview(past.samples).cast("f")
        self._own_tolerance = config.tolerance.get(name)
        self._summarise()

    def learn(self, slot: int, value: float) -> None:
        """Keep a reading as its slot's sample, if it is the first in that slot."""
        past = self._past
        if slot == past.slot:
            return
        new_day = slot // SLOTS != past.slot // SLOTS
        if new_day:
            past.days += self._open_day()
            too_old = self._bytes_before(slot // SLOTS - MEMORY_DAYS)
            past.days = past.days[too_old:]
        if slot > past.slot + 1:
            for skipped in range(max(past.slot + 1, slot - SLOTS), slot):
                self._samples[skipped % SLOTS] = math.nan
        self._samples[slot % SLOTS] = value
        past.slot = slot
        if new_day or not past.days:
            self._summarise()

    def forget_since(self, clock_s: float) -> None:
        """Drop the days from this time on, because their readings were not the water's."""
        kept = self._bytes_before(clock_s // DAY_S)
        self._past.days = self._past.days[:kept]
        self._past.samples[:] = NO_SAMPLES
        self._summarise()

    @property
    def today(self) -> int:
        """The number of the day that is open."""
        return self._past.slot // SLOTS

    @property
    def uncertainty(self) -> float:
        """What calibration leaves uncertain at the usual value. Infinite if that is not known."""
        return self.sizes.tolerance.at(self.middle)

    def closed_days(self) -> list[Day]:
        return [Day(*fields) for fields in _DAY.iter_unpack(self._past.days)]

    def holds(self, value: float | None) -> bool:
        """Whether the value is inside the range that the chart draws."""
        return value is not None and _is_within(value, self.band)

    def is_orange(self, value: float) -> bool:
        return not _is_within(value, self.orange)

    def is_red(self, value: float) -> bool:
        return not _is_within(value, self.red)

    def way(self, side: int) -> Way:
        return self.sizes.rise if side > 0 else self.sizes.fall

    def has_held(self, value: float, shift: float) -> bool:
        """Whether the channel has stood for a day near a value that it has shifted to."""
        cut = (self._past.slot + 1) % SLOTS
        oldest_first = [*self._samples[cut:], *self._samples[:cut]]
        day_ago = _present(oldest_first[: SLOTS - HELD_SLOTS])
        if not day_ago:
            return False
        if abs(value - day_ago[0]) > max(self.tolerance, HELD_DRIFT * abs(shift)):
            return False
        day = _present(oldest_first)
        return max(day) - min(day) <= HELD_SWINGS * self.swing + HELD_SPREAD * abs(shift)

    def _summarise(self) -> None:
        days = self._past.days or self._open_day() or _NO_DAY

        def over_days(field: str, share: float) -> float:
            return quantile(sorted(_column(days, field)), share)

        self.known = len(self._past.days) >= FIRST_DAYS * _DAY.size
        self.middle = over_days("middle", 0.5)
        self.swing = over_days("swing", 0.5)
        if self.known:
            self.core = over_days("low", TYPICAL_LOW), over_days("high", TYPICAL_HIGH)
        else:
            self.core = math.nan, math.nan

        if math.isfinite(self.uncertainty):
            self.trifle = TRIFLE_OF_UNCERTAINTY * min(self.uncertainty, abs(self.middle))
        else:
            self.trifle = TRIFLE_OF_VALUE * abs(self.middle)
        # In steady water a change stands out, even if it is less than the uncertainty.
        tolerance = max(min(self.uncertainty, self.swing / 2), self.trifle)
        self.tolerance = tolerance if self._own_tolerance is None else self._own_tolerance

        self.band = _widened(*self.core, margin=tolerance / 2)
        self.orange = self._bounds(ORANGE_WIDTHS, self.sizes.fall.orange, self.sizes.rise.orange)
        self.red = self._bounds(RED_WIDTHS, self.sizes.fall.red, self.sizes.rise.red)

    def _bounds(self, widths: float, fall: Size, rise: Size) -> tuple[float, float]:
        """A value past these is both far outside the usual range and far from the usual value."""
        if not self.known:
            return -math.inf, math.inf
        low, high = self.core
        margin = widths * (high - low)
        lower = min(low - margin, self.middle - fall.at(self.middle))
        upper = max(high + margin, self.middle + rise.at(self.middle))
        return lower, upper

    def _open_day(self) -> bytes:
        """Today so far, packed as a `Day`. Empty if it has no sample."""
        number, newest = divmod(self._past.slot, SLOTS)
        ordered = sorted(_present(self._samples[: newest + 1]))
        if not ordered:
            return b""
        low, middle, high = (quantile(ordered, share) for share in (0.05, 0.5, 0.95))
        return _DAY.pack(number, low, middle, high, ordered[-1] - ordered[0])

    def _bytes_before(self, day: float) -> int:
        """How much of `Past.days` holds the days before this one."""
        numbers = _column(self._past.days, "number")
        return bisect_left(numbers, day) * _DAY.size


def quantile(ordered: Sequence[float], share: float) -> float:
    """The sorted value nearest to this quantile."""
    return ordered[round(share * (len(ordered) - 1))]


def _column(days: bytes, field: str) -> list[float]:
    """One field of each packed day."""
    first = Day._fields.index(field)
    return array("f", days)[first :: len(Day._fields)].tolist()


def _present(samples: Iterable[float]) -> list[float]:
    return [sample for sample in samples if not math.isnan(sample)]


def _is_within(value: float, bounds: tuple[float, float]) -> bool:
    low, high = bounds
    return low <= value <= high


def _widened(low: float, high: float, margin: float) -> tuple[float, float]:
    """A range with a margin on each side. The margin alone never takes it under zero."""
    if 0 <= low < margin:
        return 0.0, high + margin
    return low - margin, high + margin
