"""A table's time columns as UTC: the order of its dates, a missing year, and its zone."""

from __future__ import annotations

import re
from datetime import tzinfo
from itertools import chain
from operator import attrgetter, itemgetter
from typing import NamedTuple, Sequence

import numpy as np

from aglnn_edge.errors import InputError
from aglnn_edge.inputs import stamps
from aglnn_edge.inputs.files.cells import Cells, factorize
from aglnn_edge.inputs.options import DATE_ORDERS
from aglnn_edge.inputs.zones import (
    follows_seasons,
    localise,
    standard_zone,
    steps_back_in_autumn,
    zone_in,
)
from aglnn_edge.times import DAY_S, find_zone
from aglnn_edge.wording.text import Say, printable

_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_CLOCK_START_YEARS = (1900, 1904, 1970, 1980, 2000, 2001)  # where clocks that were never set begin
_CLOCK_STARTS_S = np.array([stamps.midnight_s(year, 1, 1) for year in _CLOCK_START_YEARS])
_LONGEST_UNSET_S = 180 * DAY_S  # times further from such a start are taken to be true
_UNREAD_CLOCK = stamps.Clock(np.nan, "")
_PACKED_SAMPLE_ROWS = 1000
_PACKED_SHARE = 0.9  # some counts since 1970 look like packed times by chance, but not this many
_STEADY_RATIO = 1.5  # a step that differs from the usual one by more than this is a break
_STEADY_SHARE = 0.25  # of the steps, which may be breaks in a steady series
_UNREAD_ROW_COST = 2.5  # in breaks: losing a row mends two at most, and must never be a gain
# A year, perhaps with a month and more digits behind it.
_YEAR_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)(?:[-_.年]?(0[1-9]|1[0-2])(?:\d\d)*)?(?!\d)")


class TimeColumn:
    """Written times, cut into dates and clocks. Both repeat, so each is parsed only once."""

    def __init__(self, texts: np.ndarray, clock_texts: np.ndarray | None = None) -> None:
        """`clock_texts` is a column of clocks, where `texts` has only the dates."""
        first = next(filter(stamps.looks_like_time, map(str.strip, texts)), "")
        self.example = first
        self.zones: Cells = [""], np.zeros(len(texts), np.intp)
        self._dates: list[str] = []
        self._days: dict[str, tuple[stamps.Day | None, ...]] = {}
        is_date = stamps.is_dated(first) or re.fullmatch(r"\d{6}", first)
        if clock_texts is None and not is_date:
            if not _are_packed(texts, first):
                self._read_counts(texts, first)
                return
            texts = np.array([stamps.unpack(text.strip()) or "" for text in texts], object)
        (self._dates, self._date_of_row), (clocks, clock_of_row) = _split(texts, first)
        if clock_texts is None:
            parsed = [stamps.parse_clock(clock) for clock in clocks]
        else:
            clocks, clock_of_row = factorize(clock_texts)
            width = max(map(len, filter(str.isdigit, map(str.strip, clocks))), default=0)
            parsed = [stamps.parse_lone_clock(clock, width) for clock in clocks]
        read = [clock or _UNREAD_CLOCK for clock in parsed]
        self._seconds = np.array([clock.seconds for clock in read])[clock_of_row]
        zones, zone_of_clock = factorize(clock.zone for clock in read)
        self.zones = zones, zone_of_clock[clock_of_row]

    def _read_counts(self, texts: np.ndarray, first: str) -> None:
        """Times as one number: a count since 1970, or a spreadsheet's day number."""
        numbers = np.array([_count_in(text) for text in (first, *texts)])
        if stamps.is_serial(numbers[0]):
            seconds = np.round((numbers[1:] - stamps.SPREADSHEET_DAY_OF_1970) * DAY_S)
        else:
            seconds = np.round(numbers[1:] * stamps.epoch_scale(numbers[0]), 3)
            self.zones = ["UTC"], self.zones[1]
        self._seconds = np.where((seconds >= 0) & (seconds < stamps.LAST_TIME_S), seconds, np.nan)

    def days(self, order: str) -> tuple[stamps.Day | None, ...]:
        """Each different date, read in that order."""
        if order not in self._days:
            self._days[order] = tuple(stamps.parse_day(text, order) for text in self._dates)
        return self._days[order]

    def wall_s(self, order: str, years: np.ndarray | int = stamps.LEAP_YEAR) -> np.ndarray:
        """Each row's seconds since 1970 by the writer's clock, or NaN.

        `years` gives each row's year, for dates that have none.
        """
        if not self._dates:
            return self._seconds
        wall_s = np.empty(len(self._seconds))
        days = self.days(order)
        for year in np.unique(years):
            rows = np.broadcast_to(years == year, wall_s.shape)
            midnights_s = [
                day and stamps.midnight_s(day.year or int(year), day.month, day.day) for day in days
            ]
            wall_s[rows] = np.array(midnights_s, float)[self._date_of_row[rows]]
        return wall_s + self._seconds

    def yearless_months(self, order: str) -> np.ndarray | None:
        """Each row's month, or 0, if most dates have no year."""
        days = self.days(order)
        months = np.array([day.month if day and day.year is None else 0 for day in days])
        if 2 * np.count_nonzero(months) <= sum(map(bool, days)):
            return None
        return months[self._date_of_row]


def _are_packed(texts: np.ndarray, first: str) -> bool:
    """Whether times that are one number are written as 202105011015, and are no counts."""
    if not stamps.unpack(first):
        return False
    sample = texts[:_PACKED_SAMPLE_ROWS]
    return sum(bool(stamps.unpack(text.strip())) for text in sample) > _PACKED_SHARE * len(sample)


def _count_in(text: str) -> float:
    """The number in a cell, or NaN."""
    if not text.isascii() or "_" in text:  # which float() would take
        return np.nan
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan


def settle_order(
    column: TimeColumn, stated: str | None, together: Sequence[TimeColumn], say: Say
) -> str:
    """The order of day, month and year. Files that cannot settle it alone may do so together."""
    orders = _likeliest_orders([column])
    if stated and any(column.days(stated) == column.days(order) for order in orders):
        return stated
    if len(orders) > 1:
        joint = {column.days(order) for order in _likeliest_orders(together)}
        orders = [order for order in orders if column.days(order) in joint] or orders
    if len(orders) > 1:
        choices = " or ".join(f"--date-order {order} ({_ORDER_NAMES[order]})" for order in orders)
        raise InputError(
            f"dates such as {printable(column.example)!r} can be read more than one way; "
            f"give {choices}"
        )
    if len({column.days(order) for order in DATE_ORDERS}) > 1:
        against = f", though the header says {_ORDER_NAMES[stated]}" if stated else ""
        say(f"dates are read {_ORDER_NAMES[orders[0]]}, the only order that fits them{against}")
    return orders[0]


def _likeliest_orders(columns: Sequence[TimeColumn]) -> list[str]:
    """The orders that give the most real dates and the steadiest interval.

    Of orders that give the same dates, only the first is listed.
    """
    readings = {
        tuple(column.days(order) for column in columns): order for order in reversed(DATE_ORDERS)
    }
    if len(readings) == 1:
        return list(readings.values())
    fits = {order: _fit(columns, order) for order in readings.values()}
    best = min(fits.values(), key=attrgetter("cost"))
    measure = attrgetter("cost" if best.steady else "unread")
    least = min(map(measure, fits.values()))
    return [order for order in DATE_ORDERS if order in fits and measure(fits[order]) == least]


class _Fit(NamedTuple):
    """How well an order of day, month and year fits."""

    unread: int  # rows whose date does not exist in it
    cost: float
    steady: bool


def _fit(columns: Sequence[TimeColumn], order: str) -> _Fit:
    wall_s = np.concatenate([column.wall_s(order) for column in columns])
    steps = np.diff(np.unique(wall_s[~np.isnan(wall_s)]))
    usual = np.sort(steps)[(len(steps) - 1) // 2] if len(steps) else 1.0
    breaks = np.count_nonzero((steps > _STEADY_RATIO * usual) | (steps < usual / _STEADY_RATIO))
    unread = int(np.count_nonzero(np.isnan(wall_s)))
    cost = float(_UNREAD_ROW_COST * unread + breaks)
    return _Fit(unread, cost, steady=bool(breaks <= _STEADY_SHARE * len(steps)))


def find_years(
    months: np.ndarray, series: Sequence[np.ndarray], year: int | None, name: str, say: Say
) -> np.ndarray:
    """Each row's year, counted from the first `year`, or else from one in the file's `name`."""
    turns = _new_years_before(months, series)
    if year is not None:
        return year + turns
    named = _YEAR_IN_NAME.search(name)
    if not named:
        raise InputError("the dates have no year, and nor has the file's name; give --year")
    in_named_month = turns[months == int(named[2] or -1)]
    year = int(named[1]) - (int(in_named_month.min()) if len(in_named_month) else 0)
    say(
        f"the dates have no year; they start in {year}, going by the file's name "
        "(--year sets another)"
    )
    return year + turns


def _new_years_before(months: np.ndarray, series: Sequence[np.ndarray]) -> np.ndarray:
    """How many New Years lie before each row. A fall of half a year or more in the month is one."""
    turns = np.zeros(len(months), int)
    for rows in series:
        rows = rows[months[rows] > 0]
        steps = np.diff(months[rows])
        shorter_way = (steps + 6) % 12 - 6
        if np.sign(shorter_way)[steps != 6].sum() < 0:  # newest first
            rows = rows[::-1]
            steps = -steps[::-1]
        back_to_december = steps == 11
        turns[rows[1:]] = np.cumsum((steps <= -6).astype(int) - back_to_december)
        turns[rows] -= turns[rows].min(initial=0)
    for rows in series:
        only_others_turn = turns.any() and not turns[rows].any()
        if only_others_turn and months[rows].max() < months[turns == 0].max() - 6:
            turns[rows] = 1  # it starts after their New Year
    return turns


def before_clock_was_set(times_s: np.ndarray) -> np.ndarray:
    """A mask of the rows that were stamped by a clock which had not been set.

    Those are the rows before 2010, if all are near a clock's start and there are later ones too.
    """
    early = times_s < stamps.UNSET_CLOCK_BEFORE_S
    since_start_s = times_s[early, None] - _CLOCK_STARTS_S
    near_a_start = (since_start_s > -DAY_S) & (since_start_s < _LONGEST_UNSET_S)
    counting_up = near_a_start.any(axis=1).all()
    return early & counting_up & (times_s >= stamps.UNSET_CLOCK_BEFORE_S).any()


def to_utc(
    wall_s: np.ndarray,
    row_zones: Cells,
    stated: Sequence[str],
    series: list[np.ndarray],
    given: str | None,
    say: Say,
) -> tuple[np.ndarray, bool]:
    """The times in UTC, and whether a zone had to be assumed.

    A row's own zone comes first, then the one that the file has `stated`. Failing both, the `given`
    one is assumed, or else UTC.
    """
    names, codes = row_zones
    name_of_row = np.where(np.isnan(wall_s), -1, codes % len(names))  # -1 for a row with no time
    in_use = np.flatnonzero(np.bincount(name_of_row[name_of_row >= 0]))
    zones = {index: zone_in(names[index]) for index in in_use}
    zoneless = [names[index] for index, zone in zones.items() if not zone]
    of_file = None
    if zoneless:
        longest = max(series, key=len)
        of_file = _file_zone([*stated, *filter(None, zoneless)], wall_s[longest], given, say)
    elif given:
        say("each time states its zone, so --timezone is not used")
    times_s = wall_s.copy()
    for index, own in zones.items():
        zone = own or of_file or find_zone(given or "UTC")
        pending = name_of_row == index
        if (offset := zone.utcoffset(None)) is not None:
            times_s[pending] -= offset.total_seconds()
            continue
        for rows in filter(len, (rows[pending[rows]] for rows in series)):
            times_s[rows] = _localise(wall_s[rows], zone, say)
    return times_s, bool(zoneless and not of_file)


def _localise(wall_s: np.ndarray, zone: tzinfo, say: Say) -> np.ndarray:
    times_s = localise(wall_s, zone)
    if times_s is None:
        standard = standard_zone(zone, wall_s[0])
        say(
            "the times run through an hour that summer time skips, "
            f"so the clock is taken to stay on {standard}"
        )
        return wall_s - standard.utcoffset(None).total_seconds()
    return times_s


def _file_zone(
    stated: Sequence[str], wall_s: np.ndarray, given: str | None, say: Say
) -> tzinfo | None:
    """The zone for times that have none of their own. None if the file does not settle it."""
    zones = list(map(zone_in, stated))
    listed = " and ".join(dict.fromkeys(repr(printable(text)) for text in stated))
    zone = zones[0] if zones and zones.count(zones[0]) == len(zones) else None
    if zone is None:
        if not zones:
            doubt = "the file states no time zone"
        elif all(zones):
            doubt = f"the file's zones, {listed}, conflict"
        else:
            doubt = f"the file's zone, {listed}, is not known"
        say(f"{doubt}, so times are taken as {given or 'UTC (--timezone sets another)'}")
        return None
    wall_s = wall_s[~np.isnan(wall_s)]
    if given and len(wall_s) and follows_seasons(wall_s, stated[0], zone, find_zone(given)):
        say(f"the file's zone, {listed}, is one season's, so times are taken as {given}")
        return find_zone(given)
    if not given and zone.utcoffset(None) and steps_back_in_autumn(wall_s):
        raise InputError(
            f"the clock goes back an hour, so {listed} is one season's; give --timezone REGION"
        )
    unused = "; --timezone is not used" if given else ""
    say(f"times are in the zone that the file states, {listed}{unused}")
    return zone


def _split(texts: np.ndarray, first: str) -> tuple[Cells, Cells]:
    """The dates and the clocks in the texts."""
    # Searching each text is slow. Where all dates are as wide as the first, a slice will do.
    cut = len(stamps.split_stamp(first)[0])
    clocks = factorize(map(itemgetter(slice(cut, None)), texts))
    if all(not clock or (clock[0] in "T " and stamps.parse_clock(clock)) for clock in clocks[0]):
        dates = factorize(map(itemgetter(slice(cut)), texts))
        if all(stamps.split_stamp(date) == (date, "") for date in dates[0]):
            return dates, clocks
    parts = list(chain.from_iterable(map(stamps.split_stamp, texts)))
    return factorize(parts[::2]), factorize(parts[1::2])
