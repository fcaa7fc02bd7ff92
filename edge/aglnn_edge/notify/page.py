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
MAX_ADVISED_CHARS = 300  # about two SMS; a page may grow to this so that its advice is not cut
DIGEST_LINES = 8  # more than these are not read on a phone
DIGEST_LINE_CHARS = 110  # room for a station's name and a headline
_ELLIPSIS = "..."
_LEVEL_PHRASES = {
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
    min_room: int = 0  # characters that the body may take, whatever the service's limit

    def body(self, room: float = math.inf) -> str:
        """The text and the footer, in at most `room` characters.

        The first line has the first claim on that room, then the footer, then the other lines.
        """
        room = max(room, self.min_room)
        footer = self.footer
        while footer and len("\n".join([self.lines[0], *footer])) > room:
            footer = footer[1:]
        ending = "".join(f"\n{line}" for line in footer)
        return shortened("\n".join(self.lines), room - len(ending)) + ending


def shortened(text: str, room: float) -> str:
    if len(text) <= room:
        return text
    kept = max(int(room) - len(_ELLIPSIS), 0)
    return text[:kept] + _ELLIPSIS


def compose(notice: Notice, advice: Mapping[str, str], public_url: str | None) -> Message:
    """The page for one notice. `advice` is the station's, by channel."""
    event = _led_by_news(notice)
    advice_lines = advice_for(event, advice)
    sentences = [_reading_now(event), *advice_lines, event.summary]
    lines = [escaped(sentence) for sentence in sentences if sentence] or [""]
    lines[0] = f"{escaped(event.station)}: {lines[0]}"
    if event.delayed:
        lines[0] += " It was found in delayed readings."
    footer = [*_link(public_url, f"event?id={event.id}"), f"Event {event.id}"]

    without_summary = "\n".join([*lines[:-1], _ELLIPSIS, *footer])
    min_room = min(len(without_summary), MAX_ADVISED_CHARS) if advice_lines else 0
    _, style = _word_and_style([notice])
    return Message(title_of(notice), lines, footer, style, min_room)


def digest(notices: Sequence[Notice], public_url: str | None) -> Message:
    """One page for several notices. The stations come first, so that an SMS still names them."""
    word, style = _word_and_style(notices)
    stations = dict.fromkeys(notice.event.station for notice in notices)
    lines = [f"At {listed(stations)}."]
    for notice in notices[:DIGEST_LINES]:
        line = printable(f"{notice.event.station}: {_subject(notice)}", DIGEST_LINE_CHARS)
        lines.append(f"{line} ({notice.event.id})")
    return Message(f"{word}: {len(notices):,} events", lines, _link(public_url, "events"), style)


def title_of(notice: Notice) -> str:
    word, _ = _word_and_style([notice])
    return escaped(f"{word} at {notice.event.station}: {_subject(notice)}")


def headline(event: Event) -> str:
    """What is wrong, as in "oxygen is 1.3 mg/L, and under 3 is harmful"."""
    if event.kind == "sensor":
        return _sensor_headline(event)
    lead = event.causes[0] if event.causes else None
    if lead is None or lead.value is None or lead.direction is None:
        return HEADLINES[event.kind]
    if event.forecast and (event.level != "red" or event.eased):
        return _forecast_headline(event, event.forecast)

    channel = lead.channel
    name = name_of(channel)
    verb, side = ("rose", "over") if lead.direction == "rise" else ("fell", "under")
    if lead.reason not in _LEVEL_PHRASES or lead.bound is None:
        change = f"{name} {verb} to {amount(channel, lead.value)}"
        if lead.expected is None:
            return change
        return f"{change}, where {figure(channel, lead.expected)} was expected"

    level = _LEVEL_PHRASES[lead.reason].format(side=side, bound=figure(channel, lead.bound))
    if lead.now is not None and is_past_its_level(lead) and event.phase != "end":
        return f"{name} is {amount(channel, lead.now, lead.now - lead.bound)}, {level}"
    return f"{name} {verb} to {amount(channel, lead.value, lead.value - lead.bound)}, {level}"


def name_of(channel: str) -> str:
    """A channel's name in a page. Whoever is woken may not know what "DO" is."""
    return "oxygen" if channel == "do" else describe(channel).label


def _word_and_style(notices: Sequence[Notice]) -> tuple[str, str]:
    """The title's first word for notices of one urgency, and Apprise's type for that word."""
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
    """The event, with the cause that has made it much worse moved to the front.

    So a page for new acid is not titled with the low oxygen that the reader already knows of.
    """
    news = _worsened(notice)
    causes = sorted(notice.event.causes, key=lambda cause: cause is not news)
    return replace(notice.event, causes=causes)


def _ending(event: Event) -> str:
    if event.ending == "lost":
        return "the water can no longer be checked, and may still be bad"
    return f"the red {event.kind} event is over"


def _sensor_headline(event: Event) -> str:
    if event.channels:
        return f"sensor problem with {labels(event.channels)}"
    verb = "was" if event.phase == "end" else "is"
    return f"sensor problem, so the water {verb} not being watched"


def _forecast_headline(event: Event, forecast: Forecast) -> str:
    channel = forecast.channel
    cause = next((each for each in event.causes if each.channel == channel), event.causes[0])
    way = "rise over" if direction_of(cause) == "rise" else "fall under"
    level = amount(channel, forecast.value)
    ahead_s = seconds_of(forecast.at) - seconds_of(event.timestamp)
    hours = max(math.ceil(ahead_s / HOUR_S), 1)
    return f"{name_of(channel)} is likely to {way} {level} within {hours} h"


def _reading_now(event: Event) -> str:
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
    """The station's advice for an open event's channels. It is about water, not broken probes."""
    if event.kind == "sensor" or event.phase == "end":
        return []
    channels = [*(cause.channel for cause in event.causes), *event.channels]
    lines = [" ".join(advice[name].split()) for name in channels if name in advice]
    return list(dict.fromkeys(lines))


def _link(public_url: str | None, path: str) -> list[str]:
    return [f"{public_url.rstrip('/')}/{path}"] if public_url else []
