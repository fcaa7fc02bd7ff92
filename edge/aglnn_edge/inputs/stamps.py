"""One written time: its date, its clock and its zone."""

from __future__ import annotations

import re
import unicodedata
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from aglnn_edge.inputs.options import DATE_ORDERS
from aglnn_edge.times import DAY_S, HOUR_S, MINUTE_S

# 2010. A device that has lost its clock starts again from 1970 or 2000.
UNSET_CLOCK_BEFORE_S = 1_262_304_000.0
LAST_TIME_S = 7_258_118_400.0  # the year 2200
SPREADSHEET_DAY_OF_1970 = 25569
LEAP_YEAR = 2000  # stands in for a missing year, so that 29 February exists
_DAY_OF_1970 = date(1970, 1, 1).toordinal()
_START_OF_1980_S = 315_532_800
_MAX_EPOCH_S = 1e11  # the year 5138, so a larger count must be in a finer unit
_MAX_SERIAL_DAYS = 40_000  # after 1970, which is 2079
_MAX_STAMP_LENGTH = 80

CLOCK = re.compile(
    r"""
    (?:^|T|[\s_,]+|(?<=日)|(?<=^\d{8})-)  # what parts it from a date
    (?P<before>[上下]午)?\s*  # Chinese for a.m. and p.m.
    (?:
        (?P<h>\d\d?)(?::|h|时|(?<=\ \d\d)\.(?=\d\d(?:\.\d\d)?$))  # 10:15, 10h15, 10时15, 10.15
        (?P<m>\d\d?)?
        (?:(?::|min|分|\.)(?P<s>\d\d?(?:[.,]\d+)?)?[s秒]?)?
    |
        (?P<packed>
            (?<=T)\d{4}(?:\d\d(?:\.\d+)?)?  # T1015 or T101500
        |
            (?:(?<=\d{6}[\ _-])|(?<=\d\d[-/.]\d\d[-/.]\d\d[\ T_])|(?<=\d[-/.]\d{4}\ ))
            (?:\d\d){1,3}(?=Z?$)  # 10, 1015 or 101500, at the end and behind a date
        )
    )
    \s*(?P<after>[AaPp]\.?\ ?[Mm]\b\.?)?
    \s*(?P<zone>(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?|[A-Z]{1,5}\b|z)?
    """,
    re.VERBOSE,
)
# HH, HHMM or HHMMSS, cut from behind a date
_BARE_CLOCK = re.compile(r"^[ T_-]((?:\d\d){1,3})(?=Z?$)")
# Two or three numbers, perhaps among the names of a weekday and a month
_DATE = re.compile(
    r"(?:[^\W\d]+\.?,? )?[^\W\d]*[-./ ]*(?:\d{1,4}(?!\d)[-./, ]*[^\W\d]*[-./, ]*){2,3}"
)
_MONTHS = (
    "jan ene",
    "feb fev fév",
    "mar mär mrz",
    "apr avr abr",
    "may mai",
    "jun juin",
    "jul juil",
    "aug aou aoû ago",
    "sep",
    "oct okt",
    "nov",
    "dec dez déc dic",
)
_MONTH_OF = {start: month for month, starts in enumerate(_MONTHS, 1) for start in starts.split()}
_PACKED = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)(?:([0-2]\d)([0-5]\d)?([0-5]\d)?)?")
_STATED_ORDER = re.compile(
    r"(?<![a-z])([dtj]{1,2}|m{1,3}|[yja]{1,4})\W?(m{1,3}|[dt]{1,2})\W?([dt]{1,2}|[yja]{1,4})\b"
)
_IN_ENGLISH = str.maketrans("tja", "dyy")  # Tag, Jahr, and année or año


class Clock(NamedTuple):
    seconds: float  # since midnight
    zone: str


class Day(NamedTuple):
    year: int | None
    month: int
    day: int


def split_stamp(text: str) -> tuple[str, str]:
    """The date and the clock in a text. Either may be empty."""
    text = unicodedata.normalize("NFKC", text[:_MAX_STAMP_LENGTH])
    clock = CLOCK.search(text)
    if not clock:
        return text.strip(), ""
    around_clock = f"{text[: clock.start()]} {text[clock.end() :]}"
    return around_clock.strip(), clock[0]


def unpack(text: str) -> str | None:
    """202105011015 with its separators put in."""
    match = _PACKED.fullmatch(text)
    return match and "{} {}:{}:{}".format(*match.groups("00"))


def parse_clock(text: str) -> Clock | None:
    """A written clock, or None if it is none. An empty one is midnight, as in spreadsheets."""
    if not text:
        return Clock(0.0, "")
    spelt = _BARE_CLOCK.sub(lambda bare: "T" + bare[1].ljust(4, "0"), text.rstrip())
    match = CLOCK.fullmatch(spelt)
    if not match:
        return None
    if not (match["m"] or match["packed"] or "时" in text):  # only Chinese writes an hour alone
        return None
    written = match.groupdict("")
    packed = written["packed"]
    parts = (packed[:2], packed[2:4], packed[4:]) if packed else match.group("h", "m", "s")
    hour, minute, second = (float((part or "0").replace(",", ".")) for part in parts)
    half = (written["before"] + written["after"]).lower()
    if half and hour <= 12:
        hour = hour % 12 + (12 if half[0] in "p下" else 0)
    seconds = hour * HOUR_S + minute * MINUTE_S + second
    if minute >= 60 or second >= 61 or seconds > DAY_S:  # a leap second and 24:00 both pass
        return None
    return Clock(seconds, written["zone"])


def parse_lone_clock(text: str, digits: int = 0) -> Clock | None:
    """A cell in a column of clocks. It may also be HHMMSS, HHMM or a fraction of a day.

    Leading zeros get lost, so the length of the column's longest number, `digits`, tells HHMM from
    HHMMSS.
    """
    text = text.strip()
    if re.fullmatch(r"0\.\d{1,20}", text):
        return Clock(round(float(text) * DAY_S), "")
    if re.fullmatch(r"\d{1,6}", text):
        return parse_clock("T" + text.zfill(6 if max(digits, len(text)) > 4 else 4))
    # 10.15 is a clock only behind a space.
    clock = split_stamp(text)[1] or split_stamp(" " + text)[1]
    return parse_clock(clock) if clock else None


@lru_cache(maxsize=1024)
def parse_day(text: str, order: str) -> Day | None:
    """A date read in one of `DATE_ORDERS`. A month's name or a leading full year overrules that."""
    if re.fullmatch(r"\d{5}(?:\.0+)?", text):
        return _spreadsheet_day(float(text))
    if re.fullmatch(r"\d{6}|(?:19|20)\d{6}", text):
        text = f"{text[:-4]}-{text[-4:-2]}-{text[-2:]}"
    if not _DATE.fullmatch(text):
        return None
    numbers = re.findall(r"\d+", text)
    if names := re.findall(r"[^\W\d]{3,}", text.lower()):
        month = _MONTH_OF.get(names[-1][:4], _MONTH_OF.get(names[-1][:3]))
        if month is None or len(numbers) != 2:
            return None
        numbers.insert(1, str(month))
        order = "dmy"
    return _day_of(numbers, "ymd" if len(numbers[0]) == 4 else order)


def _spreadsheet_day(serial: float) -> Day | None:
    days = serial - SPREADSHEET_DAY_OF_1970
    if not 0 < days < _MAX_SERIAL_DAYS:
        return None
    found = date.fromordinal(_DAY_OF_1970 + int(days))
    return Day(found.year, found.month, found.day)


def _day_of(numbers: list[str], order: str) -> Day | None:
    """Three numbers, or two with no year, as a date that exists."""
    parts = dict(zip(order if len(numbers) == 3 else order.replace("y", ""), numbers))
    written_year = parts.get("y", "")
    if len(parts["d"]) > 2 or len(parts["m"]) > 2 or len(written_year) not in (0, 2, 4):
        return None
    year = int(written_year or LEAP_YEAR)
    if len(written_year) == 2:
        year += 2000 if year < 70 else 1900
    month = int(parts["m"])
    day = int(parts["d"])
    if midnight_s(year, month, day) is None:
        return None
    return Day(year if written_year else None, month, day)


def midnight_s(year: int, month: int, day: int) -> float | None:
    """The start of a day in seconds since 1970. None if it is no day from 1900 to 2199."""
    if not 1900 <= year < 2200:
        return None
    try:
        return (date(year, month, day).toordinal() - _DAY_OF_1970) * DAY_S
    except ValueError:
        return None


def epoch_scale(number: float) -> float:
    """What turns a count of s, ms, µs or ns since 1970 into seconds."""
    return next((scale for scale in (1.0, 1e-3, 1e-6) if number * scale < _MAX_EPOCH_S), 1e-9)


def is_epoch(number: float) -> bool:
    """Whether it can be a time after 1980, rather than a count or the time since a start."""
    return _START_OF_1980_S <= number * epoch_scale(number) < LAST_TIME_S


def is_serial(number: float) -> bool:
    """Whether it can be a spreadsheet's day number, from 1982 to 2064."""
    return 30_000 < number < 60_000


@lru_cache(maxsize=1024)
def is_dated(text: str) -> bool:
    """Whether the text is a date, with or without a clock. Plain numbers are not."""
    day, clock = split_stamp(text)
    is_written_out = clock or re.search(r"\d\D+\d+\D+\d|\d\W*[^\W\d]{3}|[^\W\d]{3}\W*\d", day)
    return bool(is_written_out) and _is_day(day)


def _is_day(text: str) -> bool:
    return any(parse_day(text, order) for order in DATE_ORDERS)


def stated_order(text: str) -> str | None:
    """The order in a format such as (MM/DD/YYYY), MMDDYY or TT.MM.JJJJ."""
    for parts in _STATED_ORDER.findall(text.lower()):
        order = "".join(part[0] for part in parts).translate(_IN_ENGLISH)
        if order in DATE_ORDERS:
            return order
    return None


@lru_cache(maxsize=1024)
def looks_like_time(text: str) -> bool:
    """Whether a cell under a time's name holds a date, written out or as one number."""
    if not re.fullmatch(r"\d{5,20}(?:[.,]\d+)?|\d\.\d+[eE]\+?\d\d?", text):
        return is_dated(text)
    text = text.replace(",", ".")
    return is_serial(float(text)) or is_epoch(float(text)) or bool(unpack(text)) or _is_day(text)
