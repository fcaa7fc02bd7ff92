"""Finding readings, times and numbers in decoded JSON."""

from __future__ import annotations

import math
import re
from datetime import datetime, tzinfo
from functools import lru_cache
from itertools import chain, islice
from typing import Any, Iterator, NamedTuple, Sized

import msgspec

from aglnn_edge.channels.meanings import interpret
from aglnn_edge.channels.vocabulary import RULED_OUT, WORDS
from aglnn_edge.channels.words import kinds_of, ranked_role, role_of, squash
from aglnn_edge.errors import InputError
from aglnn_edge.inputs import stamps
from aglnn_edge.inputs.numbers import parse_number, split_unit
from aglnn_edge.inputs.options import DATE_ORDERS
from aglnn_edge.inputs.zones import offsets_s, zone_in
from aglnn_edge.wording.text import printable

MAX_DEPTH = 16
MAX_FIELDS = 500  # in one reading
MAX_NAME_LENGTH = 256
MAX_INHERITED_FIELDS = 200_000  # in one message, summed over its readings
LARGEST_NUMBER = 1e308  # JSON's whole numbers can be too large for a float
_MAX_STAMP_LENGTH = 80
_MAX_NUMBER_LENGTH = 100

# Keys that leave the naming to their object, as in "ph": {"avg": 7}.
_NAMED_BY_PARENT = re.compile(r"(?i)avg|average|mean|median|data|concentration|water|\d+")
_TIME_KEYS = {
    word + ending: rank
    for rank, word in enumerate(WORDS["time"].split())
    for ending in ("", "ms", "utc")
}
# These name a time only if they hold one.
_SHORT_TIME_KEYS = ("t", "at", "tm", "when")
# So do the looser names, such as collectTime, that a row of a list may have.
_ROW_TIME_KEY = re.compile(
    "|".join(_SHORT_TIME_KEYS) + "|utc|logged|recorded|created|collected"
    "|(?:epoch|unix|time|timestamp|ts)(?:s|sec|secs|seconds|iso|local|str)"
    "|(?:acq|captur|collect|creat|device|event|gather|log|measur|obs|read|rec|report|sampl|sensor"
    "|stor)[a-z]*(?:time|timestamp|ts|date|at)"
)
_LIST_WORDS = re.compile(r"(?i)samples|record\b")  # these say nothing of what a list holds
_CONTAINERS = {dict, list}
_SHARED_ROLES = ("station", "maintenance", "status")
_WHY_NOT_INSIDE = {  # by the kind of a word in an object's path
    "board": RULED_OUT["elsewhere"],
    **{
        kind: RULED_OUT[kind]
        for kind in ("elsewhere", "housekeeping", "another quantity", "extreme", "spread")
    },
}


class Leaf(NamedTuple):
    """One value in a reading."""

    path: str
    name: str
    unit: str
    value: Any

    @property
    def label(self) -> str:
        """What the log calls it."""
        return self.path if self.path.endswith(self.name) else self.name


class Stored(NamedTuple):
    """A reading that a device had stored, and now sends inside another, with a time of its own."""

    stamp: Any
    fields: dict[str, Any]


def dig(document: Any, path: str) -> Any:
    """What lies at a path of keys, in any letter case, and list positions. None if nothing does."""
    while path and document is not None:
        if isinstance(document, dict) and path in document:  # a key may hold a dot
            return document[path]
        step, _, path = path.partition(".")
        document = _child(document, step)
    return document


def _child(node: Any, step: str) -> Any:
    if isinstance(node, list) and step.isdecimal():
        return next(iter(node[int(step) : int(step) + 1]), None)
    if not isinstance(node, dict):
        return None
    if step in node:
        return node[step]
    return {key.lower(): node[key] for key in reversed(node)}.get(step.lower())


def find_records(document: Any, path: str | None) -> list[Any]:
    """The readings in a message.

    Those in a list at `path` inherit the plain fields beside it. "*" takes the list of every key.
    """
    if not isinstance(document, dict):
        return _as_list(document)
    if path == "*":
        return [
            {**row, "key": key}
            for key, rows in document.items()
            for row in _as_list(rows)
            if isinstance(row, dict)
        ]
    rows = dig(document, path) if path else None
    if not isinstance(rows, list):
        return [document]
    shared = {key: value for key, value in document.items() if not isinstance(value, list)}
    check_inherited(len(rows) * max(len(shared), len(find_leaves(shared, ""))))
    untimed = {key: value for key, value in shared.items() if squash(key) not in _TIME_KEYS}
    return [
        {**(untimed if find_time(row) else shared), **row} if isinstance(row, dict) else row
        for row in rows
    ]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def check_inherited(count: int) -> None:
    if count > MAX_INHERITED_FIELDS:
        raise InputError(
            f"the list's readings would inherit more than {MAX_INHERITED_FIELDS:,} fields "
            "from beside it"
        )


def stored_in(values: Any, limit: int) -> list[Stored]:
    """The stored readings among a message's values, which may themselves be a list of those."""
    if not _has_inner(values) and not (isinstance(values, dict) and _timed_rows(values)):
        return []
    return list(islice(_find_stored({"": values}, {}), limit))


def _find_stored(node: Any, about: dict[str, Any], depth: int = 0) -> Iterator[Stored]:
    """The stored readings at any depth.

    Each inherits what the objects round it say `about` it, such as a unit, but no values.
    """
    _check_depth(depth)
    if isinstance(node, list):
        for item in filter(_has_inner, node):
            yield from _find_stored(item, about, depth + 1)
        return
    inner = {
        key: item
        for key, item in node.items()
        if type(item) in _CONTAINERS and not why_not_inside(key)
    }
    about = {**about, **{key: item for key, item in node.items() if _is_about_others(key, item)}}
    _check_width(about)
    for key, item in inner.items():
        named = {**about, "parameter": key} if interpret(key).channel else about
        rows = _timed_rows(item)
        for stamp, fields in rows:
            yield Stored(stamp, {**named, **fields})
        rest = [fields for _, fields in rows] or item
        if _has_inner(rest):
            yield from _find_stored(rest, named, depth + 1)


def _has_inner(node: Any) -> bool:
    """Whether it is a list or an object, with another inside it."""
    items = node.values() if isinstance(node, dict) else node
    return type(node) in _CONTAINERS and not _CONTAINERS.isdisjoint(map(type, items))


@lru_cache(maxsize=1024)
def why_not_inside(path: str) -> str:
    """Why values under this path, such as "air" or "limits", are not the water's. Else ""."""
    kinds = kinds_of(_LIST_WORDS.sub(" ", path))
    return next((why_not for kind, why_not in _WHY_NOT_INSIDE.items() if kind in kinds), "")


def _is_about_others(key: str, item: Any) -> bool:
    """Whether a field is a name, a unit, a station, a status or a flag."""
    if _describes_another(key, item):
        return True
    return role_of(key) in _SHARED_ROLES or interpret(key).kind == "flag"


def _timed_rows(item: Any) -> list[Stored]:
    """The rows that have a time each, or [] if the item holds none.

    They are a list of objects, a list of [time, value], or an object whose keys are times.
    """
    if isinstance(item, dict) and not next(iter(item), "")[:1].isdigit():  # an ordinary object
        return []
    rows = item.items() if isinstance(item, dict) else item
    if all(isinstance(row, (list, tuple)) and len(row) == 2 and _is_time(row[0]) for row in rows):
        return [
            Stored(stamp, value if isinstance(value, dict) else {"value": value})
            for stamp, value in rows
        ]
    if isinstance(item, dict):  # some encoders write a list as an object with the keys 0, 1, 2
        rows = item.values() if "".join(item).isdecimal() else ()
    objects = [row for row in rows if isinstance(row, dict)]
    if not any(map(_may_name_time, chain.from_iterable(objects))):
        return []
    stored = [Stored(find_time(row, in_list=True), row) for row in objects]
    return stored if any(stamp is not None for stamp, _ in stored) else []


@lru_cache(maxsize=4096)
def _may_name_time(key: str) -> bool:
    return squash(key) in _TIME_KEYS or bool(_ROW_TIME_KEY.fullmatch(squash(key)))


def text_of(value: Any) -> str:
    """A text or a number as text. Anything else is empty."""
    return str(value) if isinstance(value, (str, int, float)) else ""


def _is_time(value: Any) -> bool:
    text = text_of(value)[:_MAX_STAMP_LENGTH]
    return len(text) >= len("20260501") and stamps.looks_like_time(text)


def _check_width(fields: Sized) -> None:
    if len(fields) > MAX_FIELDS:
        raise InputError(f"a reading may have {MAX_FIELDS} fields at most")


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"the JSON is nested more than {MAX_DEPTH} deep")


def find_role(record: dict[str, Any], role: str) -> str:
    """The text or number under the record's best key for a role of `vocabulary.ROLES`, or ""."""
    for key in _keys_of_role(role, *filter(role_of, record)):
        if text := text_of(record[key]):
            return text
    return ""


@lru_cache(maxsize=1024)
def _keys_of_role(role: str, *keys: str) -> list[str]:
    return sorted((key for key in keys if role_of(key) == role), key=ranked_role)


def find_leaves(values: Any, name: str) -> list[Leaf]:
    """Every value at any depth, but not stored readings. `name` names a lone {"value": 7.1}."""
    leaves = list(islice(_walk(values, "", name, 0), MAX_FIELDS + 1))
    _check_width(leaves)
    return leaves


def _walk(node: Any, path: str, name: str, depth: int) -> Iterator[Leaf]:
    _check_depth(depth)
    if isinstance(node, (dict, list)) and _timed_rows(node) and not why_not_inside(path):
        return
    if isinstance(node, list):
        for position, item in enumerate(node):
            yield from _walk(item, f"{path}{position}.", "", depth + 1)
    elif not isinstance(node, dict):
        yield _leaf(path[:-1], name, "", node)
    else:
        yield from _walk_object(node, path, name, depth)


def _walk_object(node: dict[str, Any], path: str, name: str, depth: int) -> Iterator[Leaf]:
    """An object's leaves. `name` is its key, unless a field names it, as "name": "ph" does."""
    own_name = find_role(node, "parameter")[:MAX_NAME_LENGTH]
    if own_name and not (depth and interpret(name).channel):
        name = own_name
    has_units = any(map(_names_unit, node))
    for key, item in node.items():
        if _describes_another(key, item) or (_may_name_time(key) and _is_time(item)):
            continue
        if type(item) in _CONTAINERS:
            yield from _walk(item, f"{path}{key}.", key, depth + 1)
        elif role_of(key) == "value" or (depth and _NAMED_BY_PARENT.fullmatch(key)):
            yield _leaf(path + key, name, find_role(node, "unit")[:MAX_NAME_LENGTH], item)
        else:
            yield _leaf(path + key, key, _unit_beside(node, key) if has_units else "", item)


def _leaf(path: str, name: str, unit: str, value: Any) -> Leaf:
    if not isinstance(value, str):
        return Leaf(path, name, unit, value)
    number, own_unit = split_unit(value[:_MAX_NUMBER_LENGTH])
    return Leaf(path, name, own_unit or unit, number)


def _describes_another(key: str, item: Any) -> bool:
    """Whether the field is another's name or unit. "pH_units": 7.1 is a value."""
    if role_of(key) in ("unit", "parameter") and isinstance(item, (str, type(None))):
        return True
    return _names_unit(key) and to_number(item) is None


@lru_cache(maxsize=4096)
def _names_unit(key: str) -> bool:
    return squash(key).endswith(("unit", "units"))


def _unit_beside(node: dict[str, Any], key: str) -> str:
    """The unit of "ec" in "ec_unit", "ecUnit" or "units": {"ec": ...}."""
    unit = node.get(f"{key}_unit") or node.get(f"{key}Unit") or _child(node.get("units"), key)
    return text_of(unit)[:MAX_NAME_LENGTH]


def to_number(value: Any) -> float | None:
    """NaN for a value that is missing, None for one that is no number."""
    if isinstance(value, str):
        return parse_number(value[:_MAX_NUMBER_LENGTH], None)
    if value is None:
        return math.nan
    if type(value) not in (int, float):  # so true and false are none
        return None
    return float(value) if abs(value) < LARGEST_NUMBER else math.nan


def find_time(record: dict[str, Any], *, in_list: bool = False) -> Any:
    """The time in a record, as it was sent, or None. A date and a clock are put together."""
    keys = list(filter(_may_name_time, record))
    times = {
        squash(key): record[key]
        for key in keys
        if squash(key) in _TIME_KEYS and record[key] is not None
    }
    if not times:
        loosely_named = [record[key] for key in keys if in_list or key in _SHORT_TIME_KEYS]
        return next(filter(_is_time, loosely_named), None)
    best = min(times, key=_TIME_KEYS.__getitem__)
    stamp = times[best]
    if best == "date" and "time" in times:
        clock = times["time"]
        is_clock_alone = isinstance(clock, str) and not stamps.is_dated(clock)
        return f"{stamp} {clock}" if is_clock_alone else clock
    if best.endswith("utc") and _lacks_zone(text_of(stamp)):
        return f"{stamp} UTC"
    return stamp


def _lacks_zone(stamp: str) -> bool:
    clock = stamps.parse_clock(stamps.split_stamp(stamp)[1])
    return ":" in stamp and clock is not None and not clock.zone


def parse_iso_time(stamp: object) -> float | None:
    """An ISO 8601 time with its zone, or else None. This is far quicker than `parse_time`."""
    try:
        moment = msgspec.convert(stamp, datetime)
    except (msgspec.ValidationError, UnicodeError):
        return None
    return round(moment.timestamp(), 3) if moment.tzinfo and 1970 <= moment.year < 2199 else None


def parse_time(stamp: Any, zone: tzinfo, order: str | None, near_s: float) -> float:
    """Seconds since 1970, from a written time or a count of s, ms, µs or ns.

    `near_s` is when it is expected, which settles the hour that comes twice in autumn.
    """
    text = text_of(stamp)[:_MAX_STAMP_LENGTH].strip()
    if len(text) in (len("202605011015"), len("20260501101500")):
        text = stamps.unpack(text) or text
    count = None if ":" in text else to_number(text)
    if count is None:
        time_s = _written_time(text, zone, order, near_s)
    else:
        time_s = count * stamps.epoch_scale(count)
    if not abs(time_s) < stamps.LAST_TIME_S or text.startswith("-"):
        raise InputError(
            f"{printable(text, 40)!r} is not a time; send ISO 8601, or seconds since 1970"
        )
    return round(time_s, 3)


def _written_time(text: str, zone: tzinfo, order: str | None, near_s: float) -> float:
    date, clock_text = stamps.split_stamp(text)
    clock = stamps.parse_clock(clock_text)
    orders = [order] if order else DATE_ORDERS
    days = filter(None, {stamps.parse_day(date, each) for each in orders})
    midnights_s = [stamps.midnight_s(day.year, day.month, day.day) for day in days if day.year]
    if len(midnights_s) > 1:
        raise InputError(
            f"the date in {printable(text, 40)!r} can be read more than one way; set date_order"
        )
    midnight_s = next(iter(midnights_s), None)
    stated = zone_in(clock.zone) if clock and clock.zone else zone
    if clock is None or stated is None or midnight_s is None:
        return math.nan
    wall_s = midnight_s + clock.seconds
    # In the hour that comes twice, the pass that is nearer is taken.
    passes_s = [wall_s - offset_s for offset_s in offsets_s(wall_s, stated)]
    return min(passes_s, key=lambda time_s: abs(time_s - near_s))
