"""The words of a notification."""

from __future__ import annotations

import math
from typing import Mapping, NamedTuple, Sequence

from msgspec.structs import replace

from aglnn_edge.channels import describe
from aglnn_edge.messages import Cause, Event, Forecast
from aglnn_edge.notify.news import direction_of, is_past_its_level, worsened
from aglnn_edge.store.outgoing import Notice
from aglnn_edge.times import HOUR_S, seconds_of
from aglnn_edge.wording.figures import amount, figure, labels
from aglnn_edge.wording.text import escaped, listed, printable

HEADLINES = {
    "water": "the water has changed",
    "sensor": "sensor problem",
    "limit": "a limit is breached",
}
MAX_KEPT = (
    300  # characters, or about two SMS; a page may grow to this so that its advice is not cut
)
DIGEST_LINES = 8  # more than these are not read on a phone
_LEVELS = {
    "harmful": "and {side} {bound} is harmful",
    "critical": "{side} its critical limit of {bound}",
    "limit": "{side} its limit of {bound}",
    "warning": "{side} the warning level of {bound}",
}


class Message(NamedTuple):
    title: str
    lines: list[str]  # what matters most comes first
    footer: list[str]  # the link and the id, which are of no use if they are cut
    style: str  # Apprise's type
    least: int = 0  # the room that it takes, whatever the service's limit

    def body(self, room: float = math.inf) -> str:
        """In at most `room` characters. The text is cut before the footer is, but its first line comes before both."""
        room = max(room, self.least)
        footer = self.footer
        while footer and len("\n".join([self.lines[0], *footer])) > room:
            footer = footer[1:]
        ending = "".join(f"\n{line}" for line in footer)
        return shortened("\n".join(self.lines), room - len(ending)) + ending


def shortened(text: str, room: float) -> str:
    if len(text) <= room:
        return text
    return text[: max(int(room) - 3, 0)] + "..."


def compose(notice: Notice, advice: Mapping[str, str], public_url: str | None) -> Message:
    """`advice` is the station's, by channel."""
    event = _led_by_news(notice)
    advised = advice_for(event, advice)
    lines = [escaped(line) for line in (_present(event), *advised, event.summary) if line] or [""]
    lines[0] = f"{escaped(event.station)}: {lines[0]}"
    if event.delayed:
        lines[0] += " It was found in delayed readings."
    footer = [*_link(public_url, f"event?id={event.id}"), f"Event {event.id}"]
    without_summary = "\n".join([*lines[:-1], "...", *footer])
    least = min(len(without_summary), MAX_KEPT) if advised else 0
    return Message(title_of(notice), lines, footer, _first_word([notice])[1], least)


def digest(notices: Sequence[Notice], public_url: str | None) -> Message:
    """Several notices of one urgency. The stations come first, so that a short message still names them."""
    word, style = _first_word(notices)
    events = [notice.event for notice in notices]
    lines = [f"At {listed(dict.fromkeys(event.station for event in events))}."]
    for notice in notices[:DIGEST_LINES]:
        lines.append(
            f"{printable(f'{notice.event.station}: {_subject(notice)}', 110)} ({notice.event.id})"
        )
    return Message(f"{word}: {len(notices):,} events", lines, _link(public_url, "events"), style)


def title_of(notice: Notice) -> str:
    return escaped(f"{_first_word([notice])[0]} at {notice.event.station}: {_subject(notice)}")


def headline(event: Event) -> str:
    """What is wrong, as in "oxygen is 1.3 mg/L, and under 3 is harmful"."""
    if event.kind == "sensor":
        return _fault(event)
    lead = event.causes[0] if event.causes else None
    if lead is None or lead.value is None or lead.direction is None:
        return HEADLINES[event.kind]
    if event.forecast and (event.level != "red" or event.eased):
        return _forecast(event, event.forecast)
    name = name_of(lead.channel)
    rising = lead.direction == "rise"
    extreme = f"{name} {'rose' if rising else 'fell'} to"
    if lead.reason not in _LEVELS or lead.bound is None:
        expected = (
            ""
            if lead.expected is None
            else f", where {figure(lead.channel, lead.expected)} was expected"
        )
        return f"{extreme} {amount(lead.channel, lead.value)}{expected}"
    level = _LEVELS[lead.reason].format(
        side="over" if rising else "under", bound=figure(lead.channel, lead.bound)
    )
    if lead.now is not None and is_past_its_level(lead) and event.phase != "end":
        return f"{name} is {amount(lead.channel, lead.now, lead.now - lead.bound)}, {level}"
    return f"{extreme} {amount(lead.channel, lead.value, lead.value - lead.bound)}, {level}"


def name_of(channel: str) -> str:
    """Whoever is woken may not know what DO is."""
    return "oxygen" if channel == "do" else describe(channel).label


def _first_word(notices: Sequence[Notice]) -> tuple[str, str]:
    """With Apprise's type for it."""
    if not notices[0].closing:
        return ("RED", "failure") if notices[0].red else ("ORANGE", "warning")
    clear = all(notice.event.ending == "clear" and not notice.station_red for notice in notices)
    return ("ALL CLEAR", "success") if clear else ("ENDED", "info")


def _subject(notice: Notice) -> str:
    event = _led_by_news(notice)
    if notice.closing:
        return _ending(event)
    if event.phase == "end":
        return f"{headline(event)}; it is over"
    if notice.reminder:
        return f"{headline(event)}; no one has acknowledged it"
    return f"{headline(event)}; it is much worse" if _worsened(notice) else headline(event)


def _worsened(notice: Notice) -> Cause | None:
    """What has made a red much worse since the target last heard of it."""
    if notice.told is None or notice.told.level != "red" or notice.closing:
        return None
    return worsened(notice.told, notice.event)


def _led_by_news(notice: Notice) -> Event:
    """The event with that cause first, so that a page for acid is not titled with the oxygen that is known of."""
    cause = _worsened(notice)
    return replace(
        notice.event, causes=sorted(notice.event.causes, key=lambda each: each is not cause)
    )


def _ending(event: Event) -> str:
    if event.ending == "lost":
        return "the water can no longer be checked, and may still be bad"
    return f"the red {event.kind} event is over"


def _fault(event: Event) -> str:
    if event.channels:
        return f"sensor problem with {labels(event.channels)}"
    return (
        f"sensor problem, so the water {'was' if event.phase == 'end' else 'is'} not being watched"
    )


def _forecast(event: Event, forecast: Forecast) -> str:
    cause = next(
        (each for each in event.causes if each.channel == forecast.channel), event.causes[0]
    )
    hours = max(math.ceil((seconds_of(forecast.at) - seconds_of(event.timestamp)) / HOUR_S), 1)
    way = "rise over" if direction_of(cause) == "rise" else "fall under"
    return f"{name_of(forecast.channel)} is likely to {way} {amount(forecast.channel, forecast.value)} within {hours} h"


def _present(event: Event) -> str:
    """The leading channel's value now and its trend, if they are known."""
    lead = event.causes[0] if event.causes else None
    if lead is None or lead.now is None or event.kind == "sensor" or event.ending == "lost":
        return ""
    verb = "was last" if event.delayed else "is now"
    return f"{name_of(lead.channel)} {verb} {amount(lead.channel, lead.now)}{_trend(lead)}."


def _trend(cause: Cause) -> str:
    if cause.trend is None:
        return ""
    size = amount(cause.channel, abs(cause.trend))
    if size == amount(cause.channel, 0.0):
        return " and steady"
    return f", {'rising' if cause.trend > 0 else 'falling'} by {size} an hour"


def advice_for(event: Event, advice: Mapping[str, str]) -> list[str]:
    """It says what to do about the water, so it is no help with a broken probe."""
    if event.kind == "sensor" or event.phase == "end":
        return []
    channels = [*(cause.channel for cause in event.causes), *event.channels]
    return list(
        dict.fromkeys(" ".join(advice[name].split()) for name in channels if name in advice)
    )


def _link(public_url: str | None, path: str) -> list[str]:
    return [f"{public_url.rstrip('/')}/{path}"] if public_url else []
