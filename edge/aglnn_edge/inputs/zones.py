"""Time zones as files name them, and wall-clock times turned into UTC."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import filterfalse

import numpy as np

from aglnn_edge.channels.words import squash
from aglnn_edge.errors import InputError
from aglnn_edge.times import DAY_S, HOUR_S, UTC_OFFSET, find_zone, zone_of_offset

# Hours ahead of UTC. A logger that names its zone keeps that offset in all seasons.
_NAMES = {
    -10: "HST hawaiianstandard",
    -9: "AKST alaskanstandard",
    -8: "PST AKDT pacificstandard alaskandaylight",
    -7: "MST PDT mountainstandard pacificdaylight",
    -6: "CST MDT centralstandard mountaindaylight",
    -5: "EST CDT easternstandard centraldaylight",
    -4: "EDT AST easterndaylight atlanticstandard",
    -3: "ADT atlanticdaylight",
    0: "UTC GMT Z WET coordinateduniversal greenwichmean",
    1: "CET MEZ BST WEST mitteleuropaischezeit centraleuropeantime weuropestandard gmtdaylight",
    2: "CEST MESZ EET mitteleuropaischesommerzeit centraleuropeansummer weuropedaylight",
    3: "EEST",
    8: "AWST HKT SGT chinastandard 北京时间 中国标准时间",
    9: "JST KST",
    9.5: "ACST auscentralstandard",
    10: "AEST auseasternstandard",
    11: "AEDT auseasterndaylight",
    12: "NZST",
    13: "NZDT",
}
# Both of a zone's names together say that the clock follows the seasons.
_SEASONAL = {
    "EST/EDT": "America/New_York",
    "CST/CDT": "America/Chicago",
    "MST/MDT": "America/Denver",
    "PST/PDT": "America/Los_Angeles",
    "AKST/AKDT": "America/Anchorage",
    "GMT/BST": "Europe/London",
    "CET/CEST": "Europe/Berlin",
    "MEZ/MESZ": "Europe/Berlin",
    "AEST/AEDT": "Australia/Sydney",
    "NZST/NZDT": "Pacific/Auckland",
}
_HOURS = {name: hours for hours, names in _NAMES.items() for name in names.split()}
_LONG_NAME = re.compile("|".join(sorted(filterfalse(str.isupper, _HOURS), key=len, reverse=True)))
_REGION = re.compile(
    r"(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|US|Etc)(?:/[\w+-]+)+"
)
_EPOCH = datetime(1970, 1, 1)
_GLUED_UTC = re.compile(r"(?i)(?<=date|time|tamp)(?=utc|gmt)|(?<=utc|gmt)(?=date|time)")
_SUNDAY = 6
_LAST_CHANGE_HOUR = 4  # clocks are put back before this hour of the night
_AUTUMN_MONTHS = (4, 10, 11)  # in which summer time ends, south and north


@lru_cache(maxsize=256)
def zone_in(text: str) -> tzinfo | None:
    """The zone that a text names: by an offset, a region, a long name or an abbreviation."""
    text = _GLUED_UTC.sub(" ", text)  # as in DateTimeUTC
    offset = UTC_OFFSET.search("+" + text if re.fullmatch(r"[\d:.]+", text) else text)
    if offset:
        return zone_of_offset(offset)
    upper_utc = re.sub("(?i)utc|gmt", lambda name: name[0].upper(), text)
    words = set(re.findall(r"[A-Za-z]+", upper_utc))
    for pair, name in _SEASONAL.items():
        if "/" in text and words.issuperset(pair.split("/")):
            return find_zone(name)
    if region := _REGION.search(text):
        try:
            return find_zone(region[0])
        except InputError:
            return None
    if long_name := _LONG_NAME.search(squash(text)):
        return _fixed(_HOURS[long_name[0]])
    names = words & _HOURS.keys()
    if names == {"CST"} and re.search("[一-龥]", text):  # China's, and not that of the central US
        return _fixed(8)
    zones = {_fixed(_HOURS[name]) for name in names}
    return zones.pop() if len(zones) == 1 else None


def offsets_s(wall_s: float, zone: tzinfo) -> tuple[float, float]:
    """A wall-clock time's offsets before and after a change of the clocks.

    They differ only in an hour that comes twice, or that is skipped.
    """
    moment = (_EPOCH + timedelta(seconds=wall_s)).replace(tzinfo=zone)
    return round(wall_s - moment.timestamp()), round(wall_s - moment.replace(fold=1).timestamp())


def localise(wall_s: np.ndarray, zone: tzinfo) -> np.ndarray | None:
    """One series' wall-clock times, in the order written, as UTC.

    None if its clock ran on through an hour that summer time skips, and so is not in this zone.
    """
    if np.sign(np.diff(wall_s)).sum() < 0:  # newest first
        backwards = localise(wall_s[::-1], zone)
        return None if backwards is None else backwards[::-1]
    days, day_of_row = np.unique(wall_s // DAY_S, return_inverse=True)
    # Each day's offset at its start and its end. The margins catch changes made at midnight.
    at_start = np.array([offsets_s((day - 0.1) * DAY_S, zone)[0] for day in days])
    at_end = np.array([offsets_s((day + 1.1) * DAY_S, zone)[0] for day in days])
    times_s = wall_s - at_start[day_of_row]
    for day in np.flatnonzero(at_start != at_end):
        rows = np.flatnonzero(day_of_row == day)
        day_s = _localise_change(wall_s[rows], zone, at_start[day], at_end[day])
        if day_s is None:
            return None
        times_s[rows] = day_s
    return times_s


def _localise_change(
    walls_s: np.ndarray, zone: tzinfo, before_s: float, after_s: float
) -> np.ndarray | None:
    """`localise` for one day on which the offset changes from `before_s` to `after_s`."""
    first, second = np.array([offsets_s(wall, zone) for wall in walls_s], float).T
    if after_s > before_s:  # spring
        # Times in the skipped hour are from a clock that was put forward late, unless they would
        # then overlap the readings that follow.
        skipped = np.array([not _exists(wall, zone) for wall in walls_s])
        last_skipped_s = walls_s[skipped].max(initial=-np.inf) - before_s
        first_later_s = walls_s[~skipped & (first == after_s)].min(initial=np.inf) - after_s
        if first_later_s <= last_skipped_s:
            return None
        first[skipped] = second[skipped] = before_s
    return walls_s - np.where(_second_pass(walls_s, first != second), second, first)


def follows_seasons(wall_s: np.ndarray, stated: str, zone: tzinfo, region: tzinfo) -> bool:
    """Whether a clock keeps the region's summer time, though its file states one season's zone.

    `stated` is the file's text for that `zone`. The choice that gives the steadier interval wins.
    In a tie the region does, unless the file names its standard time.
    """
    seasons_s = _seasonal_offsets_s(region, wall_s[0])
    offset_s = offsets_s(wall_s[0], zone)[0]
    is_one_season = isinstance(zone, timezone) and len(seasons_s) > 1 and offset_s in seasons_s
    local_s = localise(wall_s, region) if is_one_season else None
    if local_s is None:
        return False
    names_standard_time = offset_s == seasons_s[0] and not UTC_OFFSET.search(stated)
    if names_standard_time:
        return _jumps(local_s) < _jumps(wall_s)
    return _jumps(local_s) <= _jumps(wall_s)


def _jumps(times_s: np.ndarray) -> int:
    """How often the interval changes by more than a quarter of an hour."""
    return int(np.count_nonzero(np.abs(np.diff(times_s, 2)) > HOUR_S / 4))


def steps_back_in_autumn(wall_s: np.ndarray) -> bool:
    """Whether steady times repeat an hour on a night on which summer time may end."""
    steps_s = np.diff(wall_s)
    back = np.flatnonzero((steps_s[1:] < 0) & (steps_s[:-1] - steps_s[1:] == HOUR_S)) + 2
    moments = [_EPOCH + timedelta(seconds=wall) for wall in wall_s[back]]
    return any(map(_may_end_summer_time, moments))


def _may_end_summer_time(moment: datetime) -> bool:
    in_night_to_sunday = moment.weekday() == _SUNDAY and moment.hour < _LAST_CHANGE_HOUR
    return in_night_to_sunday and moment.month in _AUTUMN_MONTHS


def standard_zone(zone: tzinfo, wall_s: float) -> timezone:
    """The zone without its summer time."""
    return _fixed(_seasonal_offsets_s(zone, wall_s)[0] / HOUR_S)


def _seasonal_offsets_s(zone: tzinfo, wall_s: float) -> list[float]:
    """The offsets that the zone has in the year from that time, standard time first."""
    return sorted({offsets_s(wall_s + days * DAY_S, zone)[0] for days in (0, 120, 240)})


def _exists(wall_s: float, zone: tzinfo) -> bool:
    """Whether the zone's clocks ever showed this time."""
    wall = _EPOCH + timedelta(seconds=wall_s)
    round_trip = wall.replace(tzinfo=zone).astimezone(timezone.utc).astimezone(zone)
    return round_trip.replace(tzinfo=None) == wall


def _second_pass(walls_s: np.ndarray, twice: np.ndarray) -> np.ndarray:
    """Which rows of an hour that comes twice belong to its second pass."""
    steps = np.diff(walls_s[twice], prepend=-np.inf)
    second = np.zeros(len(walls_s), bool)
    if (steps < 0).any():
        second[twice] = np.logical_or.accumulate(steps < 0)  # all rows from the step back on
    else:
        second[twice] = steps == 0  # a table sorted by its wall clock has the passes side by side
    return second


def _fixed(hours: float) -> timezone:
    return timezone(timedelta(hours=hours))
