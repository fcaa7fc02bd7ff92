"""Reading the query string. A value that cannot be used is refused by name."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from datetime import date, datetime, timezone
from typing import Any, Callable, Literal

import msgspec
from bottle import HTTPError, request

from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import InputError
from aglnn_edge.messages import Kind
from aglnn_edge.record.dates import Dates
from aglnn_edge.store.reader import EventFilter, Queries
from aglnn_edge.times import find_zone

MAX_PAGES = 1_000_000
_DATE_HINT = "a date such as 2026-05-01"
_INSTANT_S = 0.001  # times are kept to the millisecond
FILTERS = (
    "station",
    "kind",
    "level",
    "from",
    "to",
    "since",
    "until",
    "open",
    "unacknowledged",
    "minor",
)
_ISO_TIME = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?)?(.*)")


def event_filter(queries: Queries, site: SiteConfig, *, minor: bool) -> EventFilter:
    """The filter that `FILTERS` ask for. An empty value, as a form sends it, counts as unset."""
    name = optional_text("station")
    since_s, until_s = period()
    days = dates()
    first_s, after_last_s = days.span(find_zone(site.station(name or "").timezone))
    return EventFilter(
        station=queries.station(name).station if name else None,
        kind=_typed("kind", Kind, "water, sensor or limit"),
        level=_typed("level", Literal["orange", "red"], "orange or red"),
        since_s=first_s if days.first else since_s,
        until_s=after_last_s - _INSTANT_S if days.last else until_s,
        open_only=flag("open"),
        unacknowledged=flag("unacknowledged"),
        minor=flag("minor", minor),
    )


def dates() -> Dates:
    """From `from` and `to`."""
    try:
        return Dates(_typed("from", date, _DATE_HINT), _typed("to", date, _DATE_HINT))
    except InputError as error:
        raise HTTPError(400, f"from and to do not make a period: {error}") from None


def month() -> Dates:
    try:
        return Dates.month_of(datetime.strptime(text("month"), "%Y-%m").date())
    except (ValueError, OverflowError, InputError):
        raise HTTPError(400, "month must be a year and a month, such as 2026-05") from None


def flag(name: str, default: bool = False) -> bool:
    return bool(_typed(name, bool, "true or false", default))


def page() -> int:
    return count("page", 1, MAX_PAGES)


def period() -> tuple[float, float]:
    since_s = time_s("since", -math.inf)
    until_s = time_s("until", math.inf)
    if since_s > until_s:
        raise HTTPError(400, "since is after until")
    return since_s, until_s


def optional_text(name: str) -> str | None:
    return request.query.getunicode(name)


def text(name: str) -> str:
    given = optional_text(name)
    if given is None:
        raise HTTPError(400, f"give {name} in the query, as in ?{name}=...")
    return given


def count(name: str, default: int, largest: int) -> int:
    hint = f"a whole number from 1 to {largest}"
    return int(_typed(name, int, hint, default, lambda number: 1 <= number <= largest))


def time_s(name: str, default: float) -> float:
    """From ISO 8601, where no offset means UTC, or from seconds since 1970."""
    given = optional_text(name)
    if not given:
        return default
    if found := _ISO_TIME.fullmatch(given):
        day, minute, second, rest = found.groups()
        rest = rest.replace(" ", "+")  # an offset's + arrives as a space unless it was escaped
        given = f"{day}T{minute or '00:00'}{second or ':00'}{rest}"
    try:
        moment = msgspec.convert(given, datetime, strict=False)
    except msgspec.ValidationError:
        hint = "a time such as 2026-05-01T10:15:00Z, or seconds since 1970"
        raise HTTPError(400, f"{name} must be {hint}") from None
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()


def _typed(
    name: str,
    kind: Any,
    hint: str,
    default: Any = None,
    fits: Callable[[Any], bool] = lambda _: True,
) -> Any:
    """The parameter as a `kind`. If it is not one, or does not fit, the error gives the `hint`."""
    given = optional_text(name)
    if not given:
        return default
    with suppress(msgspec.ValidationError):
        value = msgspec.convert(given, kind, strict=False)
        if fits(value):
            return value
    raise HTTPError(400, f"{name} must be {hint}")
