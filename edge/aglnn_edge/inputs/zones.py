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

# Hours ahead of UTC. A logger that names its zone keeps that offset: it does not follow the seasons.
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


@lru_cache(maxsize=256)
def zone_in(text: str) -> tzinfo | None:
    """The zone that a text names: by an offset, a region, a long name or an abbreviation."""
    text = re.sub(
        r"(?i)(?<=date|time|tamp)(?=utc|gmt)|(?<=utc|gmt)(?=date|time)", " ", text
    )  # as in DateTimeUTC
    offset = UTC_OFFSET.search("+" + text if re.fullmatch(r"[\d:.]+", text) else text)
    if offset:
        return zone_of_offset(offset)
    words = set(re.findall(r"[A-Za-z]+", re.sub("(?i)utc|gmt", lambda name: name[0].upper(), text)))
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
    """A wall-clock time's offset before and after a change of the clocks. They differ in an hour that comes twice."""
    moment = (_EPOCH + timedelta(seconds=wall_s)).replace(tzinfo=zone)
    return round(wall_s - moment.timestamp()), round(wall_s - moment.replace(fold=1).timestamp())


def localise(wall_s: np.ndarray, zone: tzinfo) -> np.ndarray | None:
    """One series' wall-clock times, in the order written, as UTC. None if its clock ran through a skipped hour."""
    if np.sign(np.diff(wall_s)).sum() < 0:  # newest first
        backwards = localise(wall_s[::-1], zone)
        return None if backwards is None else backwards[::-1]
    days, day_of_row = np.unique(wall_s // DAY_S, return_inverse=True)
    # The margins catch changes made at midnight.
    edges = np.array(
        [[offsets_s((day + part) * DAY_S, zone)[0] for part in (-0.1, 1.1)] for day in days]
    )
    times_s = wall_s - edges[day_of_row, 0]
    for day in np.flatnonzero(edges[:, 0] != edges[:, 1]):
        rows = np.flatnonzero(day_of_row == day)
        walls_s = wall_s[rows]
        first, second = np.array([offsets_s(wall, zone) for wall in walls_s]).T
        before, after = edges[day]
        if after > before:
            skipped = np.array([not _exists(wall, zone) for wall in walls_s])
            later_s = walls_s[~skipped & (first == after)] - after
            if later_s.min(initial=np.inf) <= walls_s[skipped].max(initial=-np.inf) - before:
                return None
            first[skipped] = second[skipped] = before
        times_s[rows] = walls_s - np.where(_second_pass(walls_s, first != second), second, first)
    return times_s


def follows_seasons(wall_s: np.ndarray, stated: str, zone: tzinfo, region: tzinfo) -> bool:
    """Whether a clock keeps the region's time, though its file has `stated` one season's `zone` for all rows.

    The reading with the steadier interval wins. Where they tie the region does, unless the file names a standard time.
    """
    seasons_s = _seasonal_offsets_s(region, wall_s[0])
    offset_s = offsets_s(wall_s[0], zone)[0]
    is_one_season = isinstance(zone, timezone) and len(seasons_s) > 1 and offset_s in seasons_s
    local_s = localise(wall_s, region) if is_one_season else None
    if local_s is None:
        return False
    on_purpose = offset_s == seasons_s[0] and not UTC_OFFSET.search(stated)
    return (_jumps(local_s), on_purpose) <= (_jumps(wall_s), False)


def _jumps(times_s: np.ndarray) -> int:
    return int(np.count_nonzero(np.abs(np.diff(times_s, 2)) > HOUR_S / 4))


def steps_back_in_autumn(wall_s: np.ndarray) -> bool:
    """Whether steady times repeat one hour in the night to a Sunday of the months in which summer time ends."""
    steps_s = np.diff(wall_s)
    back = np.flatnonzero((steps_s[1:] < 0) & (steps_s[:-1] - steps_s[1:] == HOUR_S)) + 2
    moments = [_EPOCH + timedelta(seconds=wall) for wall in wall_s[back]]
    return any(
        moment.weekday() == 6 and moment.hour < 4 and moment.month in (4, 10, 11)
        for moment in moments
    )


def standard_zone(zone: tzinfo, wall_s: float) -> timezone:
    """The zone without its summer time."""
    return _fixed(_seasonal_offsets_s(zone, wall_s)[0] / HOUR_S)


def _seasonal_offsets_s(zone: tzinfo, wall_s: float) -> list[float]:
    return sorted({offsets_s(wall_s + days * DAY_S, zone)[0] for days in (0, 120, 240)})


def _exists(wall_s: float, zone: tzinfo) -> bool:
    wall = _EPOCH + timedelta(seconds=wall_s)
    return (
        wall.replace(tzinfo=zone).astimezone(timezone.utc).astimezone(zone).replace(tzinfo=None)
        == wall
    )


def _second_pass(walls_s: np.ndarray, twice: np.ndarray) -> np.ndarray:
    """Which rows of an hour that comes twice belong to its second pass."""
    steps = np.diff(walls_s[twice], prepend=-np.inf)
    second = np.zeros(len(walls_s), bool)
    # A table sorted by its wall clock has the two passes side by side.
    second[twice] = np.cumsum(steps < 0) > 0 if (steps < 0).any() else steps == 0
    return second


def _fixed(hours: float) -> timezone:
    return timezone(timedelta(hours=hours))
