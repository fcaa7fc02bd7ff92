"""Times are seconds since 1970 UTC inside the program, and ISO 8601 with Z outside it."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone, tzinfo

import msgspec

from aglnn_edge.errors import InputError

MINUTE_S = 60.0
HOUR_S = 3600.0
DAY_S = 86400.0
WEEK_S = 7 * DAY_S

MAX_OFFSET_HOURS = 14  # no place is further from UTC
UTC_OFFSET = re.compile(
    r"(?:UTC|GMT|^\W*?) ?(?P<sign>[-+−]) ?(?P<hours>\d\d?)"
    r"(?::?(?P<minutes>[0-5]\d)|(?P<fraction>\.5|\.75))?"
    r"(?![\d-])",
    re.IGNORECASE,
)
_EPOCH = datetime(1970, 1, 1)
_UNIT_S = {
    "ms": 0.001,
    "s": 1.0,
    "m": MINUTE_S,
    "min": MINUTE_S,
    "h": HOUR_S,
    "d": DAY_S,
    "w": WEEK_S,
}
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|min|[smhdw])\s*")


def format_time(time_s: float) -> str:
    """2026-05-01T02:15:00Z, with milliseconds only if there are any."""
    moment = _EPOCH + timedelta(milliseconds=round(time_s * 1000))
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds") + "Z"


def seconds_of(timestamp: str) -> float:
    """The inverse of `format_time`."""
    return msgspec.convert(timestamp, datetime).timestamp()


def format_local(time_s: float, zone: tzinfo) -> str:
    """A time for a sentence that a person reads: 2026-05-01 02:15 CST."""
    moment = (_EPOCH + timedelta(seconds=time_s)).replace(tzinfo=timezone.utc)
    local = moment.astimezone(zone)
    is_bare_offset = isinstance(zone, timezone) and local.utcoffset()
    return local.strftime("%Y-%m-%d %H:%M UTC%z" if is_bare_offset else "%Y-%m-%d %H:%M %Z")


def find_zone(name: str) -> tzinfo:
    if name.upper() == "UTC":
        return timezone.utc
    offset = UTC_OFFSET.fullmatch(name)
    zone = zone_of_offset(offset) if offset else _zone_of_region(name)
    if zone is None:
        raise InputError(
            f"unknown time zone {name!r}; "
            "use a name such as Asia/Shanghai or an offset such as UTC+8"
        )
    return zone


def zone_of_offset(found: re.Match[str]) -> tzinfo | None:
    """The zone that a match of `UTC_OFFSET` gives, or None if no place is that far from UTC."""
    hours = int(found["hours"]) + int(found["minutes"] or 0) / 60 + float(found["fraction"] or 0)
    if hours > MAX_OFFSET_HOURS:
        return None
    return timezone(timedelta(hours=hours if found["sign"] == "+" else -hours))


def _zone_of_region(name: str) -> tzinfo | None:
    """Look up a name such as Asia/Shanghai.

    dateutil also takes a file's path, and POSIX rules, in which CST+8 is eight hours behind UTC.
    Both give None here.
    """
    from dateutil import tz

    zone = tz.gettz(name) if re.fullmatch(r"\w[\w/+ -]*", name) else None
    return zone if isinstance(zone, tz.tzfile) else None


def parse_duration(text: str) -> float:
    """Seconds in a text such as 90s, 15m or 1h30m."""
    cleaned = text.strip().lower()
    if not cleaned or _DURATION_PART.sub("", cleaned):
        raise InputError(f"{text!r} is not a duration; write it as 30s, 15m, 2h or 7d")
    return sum(float(amount) * _UNIT_S[unit] for amount, unit in _DURATION_PART.findall(cleaned))


def write_duration(seconds: float) -> str:
    """A text that `parse_duration` reads back, in the largest unit that it is a whole number of."""
    whole = (unit for unit in "dhm" if seconds and seconds % _UNIT_S[unit] == 0)
    unit = next(whole, "s")
    return f"{seconds / _UNIT_S[unit]:.12g}{unit}"


def format_duration(seconds: float) -> str:
    """In the largest unit that fits: 45 s, 1.5 min, 36 h or 2 days."""
    for unit, size_s, smallest in (("days", DAY_S, 2), ("h", HOUR_S, 1), ("min", MINUTE_S, 1)):
        if seconds >= smallest * size_s:
            return f"{round(seconds / size_s, 1):g} {unit}"
    return f"{round(seconds, 1):g} s"
