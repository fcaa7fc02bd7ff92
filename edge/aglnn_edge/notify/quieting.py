"""A station's commonest kinds of page, and the line of site.toml that would quiet each."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from typing import Iterable, NamedTuple, Sequence

import msgspec

from aglnn_edge.channels import describe
from aglnn_edge.config import StationConfig
from aglnn_edge.config.station import Bounds
from aglnn_edge.messages import HARM, Cause, Event, FixedLevel
from aglnn_edge.notify.news import direction_of
from aglnn_edge.notify.page import name_of
from aglnn_edge.notify.pager import Page
from aglnn_edge.notify.snooze import like
from aglnn_edge.times import write_duration
from aglnn_edge.wording.figures import number

MAX_HABITS = 5  # as many as a reader will act on
_LEVEL_NAMES = {
    "harmful": "harmful level",
    "critical": "critical limit",
    "warning": "warning level",
    "limit": "limit",
}


class Habit(NamedTuple):
    """One kind of page."""

    what: str
    pages: int
    table: str  # of site.toml, in which `line` goes
    line: str  # a key's whole value, which replaces any that it has; empty if none is suggested
    caution: str  # what the line would cost, or what to do instead


class _Remedy(NamedTuple):
    caution: str
    table: str = ""
    line: str = ""


def commonest(
    revisions: Sequence[Event],
    pages: Iterable[Page],
    levels: Sequence[FixedLevel],
    config: StationConfig,
) -> list[Habit]:
    """One station's habits, from its revisions, the pages that they gave, and its settings."""
    groups: dict[str, list[Event]] = {}
    for page in pages:
        if page.is_news:
            groups.setdefault(_kind_of(page.event), []).append(page.event)
    counts = Counter({what: len(events) for what, events in groups.items()})
    newest = {event.id: event for event in revisions}
    habits = []
    for what, count in counts.most_common(MAX_HABITS):
        remedy = _remedy(groups[what], newest, levels, config)
        habits.append(Habit(what, count, remedy.table, remedy.line, remedy.caution))
    return habits


def _kind_of(event: Event) -> str:
    """What pages like this one are called: "oxygen under its warning level"."""
    if event.kind == "sensor" or not event.causes:
        return like(event)
    if channel := _forecast_channel(event):
        return f"forecasts of harmful {name_of(channel)}"
    lead = event.causes[0]
    if lead.reason not in _LEVEL_NAMES:
        return like(event)
    side = "over" if direction_of(lead) == "rise" else "under"
    return f"{name_of(lead.channel)} {side} its {_LEVEL_NAMES[lead.reason]}"


def _forecast_channel(event: Event) -> str | None:
    """The channel whose forecast made this page, if one did."""
    if event.forecast and event.level != "red":
        return event.forecast.channel
    if event.causes and event.causes[0].reason == "forecast":
        return event.causes[0].channel  # an event that has ended no longer has its forecast
    return None


def _remedy(
    events: list[Event],
    newest: dict[str, Event],
    levels: Sequence[FixedLevel],
    config: StationConfig,
) -> _Remedy:
    """How to quiet these pages, which are of one kind. `newest` has each event's last revision."""
    event = events[0]
    if event.kind == "sensor":
        caution = (
            "Mend the cause first, and leave one target that hears of it, "
            "or the station can go blind unnoticed."
        )
        return _Remedy(caution, "[[notify]]", 'kinds = ["water", "limit"]')
    if _forecast_channel(event):
        caution = "That target then hears of harm only once it has come, and of no orange."
        return _Remedy(caution, "[[notify]]", 'level = "red"')

    lead = event.causes[0] if event.causes else None
    if lead is None or direction_of(lead) is None:
        caution = "No one channel stands out in these. Snooze one if it is no cause for concern."
        return _Remedy(caution)
    if lead.reason in HARM:
        return _Remedy(
            "No setting is suggested for harmful water. While it is being dealt with, snooze it."
        )
    table = f"[stations.{_toml_key(event.station)}]"
    if lead.reason in ("warning", "limit"):
        own = config.limits.get(lead.channel, Bounds())
        return _moved_limit(table, lead, [newest[each.id] for each in events], levels, own)
    if event.kind == "limit":  # from a release that did not say which of the limits it passed
        return _Remedy("Move the limit if these are no cause for concern.")
    caution = (
        f"A spill that shows only as {like(event)} then pages no one, "
        "unless it passes a fixed level."
    )
    way = f"{direction_of(lead)}s"
    ignored = way if config.ignore.get(lead.channel, way) == way else "both"
    return _Remedy(caution, table, f'ignore.{_toml_key(lead.channel)} = "{ignored}"')


def _moved_limit(
    table: str, lead: Cause, events: list[Event], levels: Sequence[FixedLevel], own: Bounds
) -> _Remedy:
    """A limit just beyond the worst of the events that stayed short of harm, so it still warns."""

    def is_like_lead(other: Cause | FixedLevel) -> bool:
        return other.channel == lead.channel and other.direction == lead.direction

    side = 1 if lead.direction == "rise" else -1  # times `side`, a larger value is a worse one
    harmful = [level.bound for level in levels if is_like_lead(level) and level.reason in HARM]
    nearest_harm = min((side * bound for bound in harmful), default=math.inf)
    causes = [cause for event in events for cause in event.causes if is_like_lead(cause)]
    candidates = [
        _just_beyond(cause.value, lead.channel, side)
        for cause in causes
        if cause.reason not in HARM and cause.value is not None
    ]
    bounds = [bound for bound in candidates if side * float(bound) < nearest_harm]
    if not bounds:
        caution = "Each of these reached a harmful or critical level, so no setting is suggested."
        return _Remedy(caution)

    widest = max(bounds, key=lambda bound: side * float(bound))
    setting = "max" if side > 0 else "min"
    caution = "Harmful water still pages, but with less warning."
    if len(bounds) < len(events):
        caution += (
            f" The line quiets only the {len(bounds)} "
            "that stayed short of a harmful or critical level."
        )
    # The channel's other bounds are repeated, or the line would take a critical one away.
    keys = {**_as_written(own), setting: widest}
    limit = ", ".join(f"{key} = {value}" for key, value in keys.items())
    return _Remedy(caution, table, f"limits.{_toml_key(lead.channel)} = {{ {limit} }}")


def _as_written(bounds: Bounds) -> dict[str, str]:
    """The keys that are set, each with its value in TOML."""
    fields = msgspec.structs.fields(bounds)
    given = {field.encode_name: getattr(bounds, field.name) for field in fields}
    return {
        key: f'"{write_duration(value)}"' if key == "for" else f"{value:.12g}"
        for key, value in given.items()
        if value is not None
    }


def _just_beyond(value: float, channel: str, side: int) -> str:
    """The value, rounded outwards to two digits and written for the config."""
    magnitude = math.floor(math.log10(abs(value) or 1))
    step = max(10.0 ** (magnitude - 1), describe(channel).resolution)
    steps = round(value / step, 6)  # so that a float's error does not add a step
    whole_steps = math.ceil(steps) if side > 0 else math.floor(steps)
    return number(whole_steps * step, step)


def _toml_key(name: str) -> str:
    """The name, quoted if TOML needs that. Its quoted strings are JSON's."""
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)
