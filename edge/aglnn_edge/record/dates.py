"""A period of whole days, as the clocks at a station count them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

from aglnn_edge.errors import InputError

FIRST_YEAR = 1900  # a year outside these is a slip of the keyboard
LAST_YEAR = 2200


@dataclass(frozen=True)
class Dates:
    """Both days count. None leaves that end open."""

    first: date | None = None
    last: date | None = None

    def __post_init__(self) -> None:
        for day in filter(None, (self.first, self.last)):
            if not FIRST_YEAR <= day.year <= LAST_YEAR:
                raise InputError(f"{day} is not between the years {FIRST_YEAR} and {LAST_YEAR}")
        if self.first and self.last and self.first > self.last:
            raise InputError(f"the first day, {self.first}, is after the last, {self.last}")

    @classmethod
    def month_of(cls, day: date) -> Dates:
        first = day.replace(day=1)
        in_next_month = first + timedelta(days=31)
        next_first = in_next_month.replace(day=1)
        return cls(first, next_first - timedelta(days=1))

    def span(self, zone: tzinfo) -> tuple[float, float]:
        """From the start of the first day, up to but not including the end of the last."""
        since_s = midnight_s(self.first, zone) if self.first else -math.inf
        until_s = midnight_s(self.last + timedelta(days=1), zone) if self.last else math.inf
        return since_s, until_s

    def __str__(self) -> str:
        words = [f"{word} {day}" for word, day in (("from", self.first), ("to", self.last)) if day]
        return " ".join(words)


def midnight_s(day: date, zone: tzinfo) -> float:
    """When the day begins, also where the clocks go forward at midnight."""
    from dateutil.tz import resolve_imaginary

    return resolve_imaginary(datetime.combine(day, time.min, zone)).timestamp()


def day_of(time_s: float, zone: tzinfo) -> date:
    return datetime.fromtimestamp(time_s, zone).date()
