"""Each channel's figures by day, month and year, without failed readings and maintenance."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from datetime import date, timedelta, tzinfo
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from aglnn_edge.messages import HARM
from aglnn_edge.record.dates import Dates, day_of, midnight_s
from aglnn_edge.record.flags import Flagged
from aglnn_edge.record.order import display_order
from aglnn_edge.record.watch import Watch
from aglnn_edge.times import DAY_S, HOUR_S, find_zone

# A logger's interval is the median of so many gaps. That is two days at 15 minutes, so that a day
# of patchy readings is not taken for a slower logger.
PACE_GAPS = 192
LONGEST_BREAK_S = 366 * DAY_S  # after a longer one, a date is wrong or the station was set up anew


class Figures(NamedTuple):
    """One channel's good readings in one period. A figure with no reading or level is NaN."""

    first_day: date
    channel: str
    readings: int
    period_s: float
    covered_s: float  # the part of the period that those readings stand for
    min: float = math.nan
    mean: float = math.nan
    max: float = math.nan
    hours_warning: float = math.nan  # past any level or limit
    hours_harmful: float = math.nan  # past one that is red

    @property
    def capture(self) -> float:
        """The share of the expected readings that were good."""
        return self.covered_s / self.period_s if self.period_s else 0.0


class _Day(NamedTuple):
    """A day, or the part of it in which readings were expected."""

    day: date
    since_s: float
    until_s: float


def daily_figures(flagged: Flagged, watch: Watch, dates: Dates) -> list[Figures]:
    """By day and then by channel, with the days that had no reading too."""
    readings = flagged.readings
    good = dict(zip(readings.channels, flagged.good_values().T))
    days = list(_days(readings.times_s, dates, find_zone(watch.config.timezone)))
    rows = _rows(readings.times_s, days)
    found = []
    for column in display_order(readings.channels):
        channel = readings.channels[column]
        past = {point: watch.is_past(point, good) for point in watch.points_of(channel)}
        past_any = _any_of(list(past.values()))
        past_red = _any_of([marks for point, marks in past.items() if point.reason in HARM])
        intervals_s = _intervals_s(readings.times_s[~np.isnan(readings.column(channel))], days)
        for day, today, interval_s in zip(days, rows, intervals_s):
            figures = _of_values(day, channel, good[channel][today], interval_s)
            hours_warning = _hours(figures, past_any, today)
            hours_harmful = _hours(figures, past_red, today)
            found.append(figures._replace(hours_warning=hours_warning, hours_harmful=hours_harmful))
    return sorted(found, key=lambda figures: figures.first_day)


def monthly_figures(days: Iterable[Figures]) -> list[Figures]:
    return _gathered(days, lambda day: day.replace(day=1))


def yearly_figures(parts: Iterable[Figures]) -> list[Figures]:
    return _gathered(parts, lambda day: day.year)


def whole_figures(parts: Iterable[Figures]) -> list[Figures]:
    return _gathered(parts, lambda _: None)


def _gathered(parts: Iterable[Figures], period_of: Callable[[date], object]) -> list[Figures]:
    """Each channel's figures, merged over the days for which `period_of` gives the same."""
    periods = defaultdict(list)
    for figures in parts:
        periods[period_of(figures.first_day), figures.channel].append(figures)
    return [_together(some) for some in periods.values()]


def _together(parts: Sequence[Figures]) -> Figures:
    """One channel's figures for several periods, as one."""
    read = [part for part in parts if part.readings]
    count = sum(part.readings for part in read)
    return Figures(
        parts[0].first_day,
        parts[0].channel,
        count,
        period_s=sum(part.period_s for part in parts),
        covered_s=sum(part.covered_s for part in parts),
        min=min((part.min for part in read), default=math.nan),
        mean=sum(part.mean * part.readings for part in read) / count if count else math.nan,
        max=max((part.max for part in read), default=math.nan),
        hours_warning=sum(part.hours_warning for part in parts),
        hours_harmful=sum(part.hours_harmful for part in parts),
    )


def expected_span(times_s: np.ndarray, dates: Dates, zone: tzinfo) -> tuple[float, float]:
    """When readings were expected: on those dates, but not in the future.

    Where the dates leave an end open, the first or the last reading sets it.
    """
    since_s, until_s = dates.span(zone)
    if not len(times_s):
        if not dates.first:
            return 0.0, 0.0
        return since_s, max(since_s, min(until_s, time.time()))

    last_gaps_s = np.diff(times_s[-PACE_GAPS:])
    interval_s = np.median(last_gaps_s) if len(last_gaps_s) else 1.0
    readings_end_s = times_s[-1] + interval_s
    since_s = since_s if dates.first else times_s[0]
    until_s = min(until_s, max(readings_end_s, time.time())) if dates.last else readings_end_s
    return float(since_s), float(max(since_s, until_s))


def _days(times_s: np.ndarray, dates: Dates, zone: tzinfo) -> Iterator[_Day]:
    """The days that expected readings. Unless both dates are given, very long breaks have none."""
    since_s, until_s = expected_span(times_s, dates, zone)
    resumes = {}  # for the last day before each such break, the first day after it
    if not (dates.first and dates.last):
        for row in np.flatnonzero(np.diff(times_s) > LONGEST_BREAK_S).tolist():
            resumes[day_of(times_s[row], zone)] = day_of(times_s[row + 1], zone)
    day = day_of(since_s, zone)
    while since_s < until_s:
        tomorrow = day + timedelta(days=1)
        yield _Day(day, since_s, min(midnight_s(tomorrow, zone), until_s))
        day = resumes.get(day, tomorrow)
        since_s = midnight_s(day, zone)


def _rows(times_s: np.ndarray, days: Sequence[_Day]) -> list[slice]:
    edges = np.searchsorted(times_s, [(day.since_s, day.until_s) for day in days])
    return [slice(first, end) for first, end in edges.tolist()]


def _intervals_s(times_s: np.ndarray, days: Sequence[_Day]) -> list[float]:
    """The usual time between a channel's readings, around each day. 0 for a day with none."""
    times_s = np.unique(times_s)
    gaps_s = np.diff(times_s)
    intervals_s = []
    for rows in _rows(times_s, days):
        count = rows.stop - rows.start
        margin = max(PACE_GAPS - count, 0) // 2
        near_s = gaps_s[max(rows.start - margin, 0) : rows.stop + margin]
        intervals_s.append(float(np.median(near_s)) if count and len(near_s) else 0.0)
    return intervals_s


def _of_values(day: _Day, channel: str, values: np.ndarray, interval_s: float) -> Figures:
    values = values[~np.isnan(values)]
    period_s = day.until_s - day.since_s
    if not len(values):
        return Figures(day.day, channel, 0, period_s, 0.0)
    covered_s = min(len(values) * interval_s, period_s)
    extent = float(values.min()), float(values.mean()), float(values.max())
    return Figures(day.day, channel, len(values), period_s, covered_s, *extent)


def _any_of(marks: Sequence[np.ndarray]) -> np.ndarray | None:
    """Which rows are past any of some levels. None if there is no level."""
    return np.logical_or.reduce(marks) if marks else None


def _hours(figures: Figures, past: np.ndarray | None, rows: slice) -> float:
    """The time that the readings marked in `past` stand for."""
    if past is None:
        return math.nan
    return int(past[rows].sum()) * figures.covered_s / max(figures.readings, 1) / HOUR_S
