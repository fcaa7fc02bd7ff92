"""A station's commonest kinds of page, and the line of site.toml that would quiet each."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from typing import Iterable, NamedTuple, Sequence

from aglnn_edge.channels import describe
from aglnn_edge.messages import HARM, Cause, Event, FixedLevel
from aglnn_edge.notify.news import direction_of
from aglnn_edge.notify.page import name_of
from aglnn_edge.notify.pager import Page
from aglnn_edge.notify.snooze import like
from aglnn_edge.wording.figures import number

MAX_HABITS = 5


class Habit(NamedTuple):
    """One kind of page."""

    what: str
    pages: int
    table: str  # of site.toml, in which `line` goes
    line: str  # empty where no setting should be suggested
    caution: str  # what the line would cost, or what to do instead


def commonest(
    revisions: Sequence[Event], pages: Iterable[Page], levels: Sequence[FixedLevel]
) -> list[Habit]:
    """From one station's revisions, the pages that they gave, and its fixed levels."""
    groups: dict[str, list[Event]] = {}
    for page in pages:
        if page.is_news:
            groups.setdefault(_kind_of(page.event), []).append(page.event)
    counts = Counter({what: len(events) for what, events in groups.items()})
    newest = {event.id: event for event in revisions}
    ranked = counts.most_common(MAX_HABITS)
    return [Habit(what, count, *_remedy(groups[what], newest, levels)) for what, count in ranked]


def _kind_of(event: Event) -> str:
    if event.kind == "sensor" or not event.causes:
        return like(event)
    lead = event.causes[0]
    name = name_of(lead.channel)
    side = "over" if direction_of(lead) == "rise" else "under"
    if channel := _forecast_channel(event):
        return f"forecasts of harmful {name_of(channel)}"
    if lead.reason in HARM:
        return (
            f"{name} {side} its {'harmful level' if lead.reason == 'harmful' else 'critical limit'}"
        )
    if lead.reason in ("warning", "limit"):
        return f"{name} {side} its {'warning level' if lead.reason == 'warning' else 'limit'}"
    return like(event)


def _forecast_channel(event: Event) -> str | None:
    """The channel whose forecast made this page. Once the event has ended, only its cause tells of that."""
    if event.forecast and event.level != "red":
        return event.forecast.channel
    return next((cause.channel for cause in event.causes[:1] if cause.reason == "forecast"), None)


def _remedy(
    events: list[Event], newest: dict[str, Event], levels: Sequence[FixedLevel]
) -> tuple[str, str, str]:
    """The table, the line and the caution, for pages of one kind."""
    event = events[0]
    if event.kind == "sensor":
        caution = "Mend the cause first, and leave one target that hears of it, or the station can go blind unnoticed."
        return "[[notify]]", 'kinds = ["water", "limit"]', caution
    if _forecast_channel(event):
        return (
            "[[notify]]",
            'level = "red"',
            "That target then hears of harm only once it has come, and of no orange.",
        )
    lead = event.causes[0] if event.causes else None
    if lead is None or direction_of(lead) is None:
        return (
            "",
            "",
            "No one channel stands out in these. Snooze one if it is no cause for concern.",
        )
    table = f"[stations.{_key(event.station)}]"
    if lead.reason in HARM:
        return (
            "",
            "",
            "No setting is suggested for harmful water. While it is being dealt with, snooze it.",
        )
    if lead.reason in ("warning", "limit"):
        return _moved_limit(table, lead, [newest[each.id] for each in events], levels)
    if event.kind == "limit":  # from a release that did not say which of the limits it passed
        return "", "", "Move the limit if these are no cause for concern."
    line = f'ignore.{_key(lead.channel)} = "{direction_of(lead)}s"'
    return (
        table,
        line,
        f"A spill that shows only as {like(event)} then pages no one, unless it passes a fixed level.",
    )


def _moved_limit(
    table: str, lead: Cause, events: list[Event], levels: Sequence[FixedLevel]
) -> tuple[str, str, str]:
    """A limit just beyond the worst of those events that stayed short of every red level, so that it still warns."""
    way = (lead.channel, lead.direction)
    side = 1 if lead.direction == "rise" else -1
    reds = [
        level.bound
        for level in levels
        if (level.channel, level.direction) == way and level.reason in HARM
    ]
    bounds = [
        _just_beyond(cause.value, lead.channel, side)
        for event in events
        for cause in event.causes
        if (cause.channel, cause.direction) == way
        and cause.reason not in HARM
        and cause.value is not None
    ]
    bounds = [bound for bound in bounds if all(side * float(bound) < side * red for red in reds)]
    if not bounds:
        return (
            "",
            "",
            "Each of these reached a harmful or critical level, so no setting is suggested.",
        )
    widest = max(bounds, key=lambda bound: side * float(bound))
    line = f"limits.{_key(lead.channel)}.{'max' if side > 0 else 'min'} = {widest}"
    caution = "Harmful water still pages, but with less warning."
    if len(bounds) < len(events):
        caution += f" The line quiets only the {len(bounds)} that stayed short of a harmful or critical level."
    return table, line, caution


def _just_beyond(value: float, channel: str, side: int) -> str:
    """The value, rounded outwards to two digits and written for the config."""
    second_digit = 10.0 ** (math.floor(math.log10(abs(value) or 1)) - 1)
    step = max(second_digit, describe(channel).resolution)
    outwards = math.ceil if side > 0 else math.floor
    return number(outwards(round(value / step, 6)) * step, step)


def _key(name: str) -> str:
    """As a key of TOML, whose quoted strings are JSON's."""
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)
