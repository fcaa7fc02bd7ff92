"""A person's order to send no pages, for a stated time, for events like a given one."""

from __future__ import annotations

from typing import TYPE_CHECKING, List, get_args

import msgspec

from aglnn_edge.errors import InputError
from aglnn_edge.host.clock import Instant
from aglnn_edge.messages import HARM, Cause, Event
from aglnn_edge.messages.status import Gravity, Snoozed
from aglnn_edge.notify.news import direction_of, has_gone_much_further
from aglnn_edge.notify.page import name_of
from aglnn_edge.times import DAY_S, format_duration, format_time, seconds_of
from aglnn_edge.wording.figures import amount, labels

if TYPE_CHECKING:
    from aglnn_edge.store.writer import Store

LONGEST_S = 90 * DAY_S  # a season
LONGEST_FOR_HARM_S = 14 * DAY_S  # harmful water must soon come to someone's notice again
_GRAVITIES = get_args(Gravity)  # the least grave first


def longest_s(event: Event) -> float:
    """For how long the event may be snoozed."""
    # Releases up to 0.2.0 did not count `raised`, nor say whether a red was harmful.
    may_be_harmful = event.level == "red" and not event.raised
    if may_be_harmful or _gravity(event) == "harmful":
        return LONGEST_FOR_HARM_S
    return LONGEST_S


def like(event: Event) -> str:
    """What events like this one are called: "falls in oxygen"."""
    if event.kind == "sensor" and event.channels:
        return f"sensor problems with {labels(event.channels)}"
    if event.kind == "sensor":
        return "breaks in the readings"
    lead = _lead(event)
    if lead is None:
        return "changes in no one channel"
    return f"{direction_of(lead) or 'change'}s in {name_of(lead.channel)}"


def snooze_for(
    event: Event, duration_s: float, now_s: float, by: str = "", note: str = ""
) -> Snoozed:
    """A snooze of events like this one. Raises InputError if it would last too long."""
    allowed_s = longest_s(event)
    if duration_s > allowed_s:
        which = "an event" if allowed_s == LONGEST_S else "harmful water"
        raise InputError(f"{which} can be snoozed for {format_duration(allowed_s)} at most")
    lead = _lead(event)
    what = like(event)
    if lead and lead.value is not None:
        what += f" that are not much worse than {amount(lead.channel, lead.value)}"
    return Snoozed(
        event=event.id,
        station=event.station,
        what=what,
        until=format_time(round(now_s + duration_s)),
        by=by,
        note=note,
        kind=event.kind,
        gravity=_gravity(event),
        channels=event.channels,
        cause=lead,
    )


def covers(snooze: Snoozed, event: Event) -> bool:
    """Whether the event is like the one that was snoozed, and not much worse."""
    is_graver = _GRAVITIES.index(_gravity(event)) > _GRAVITIES.index(snooze.gravity)
    if event.station != snooze.station or is_graver:
        return False
    if "sensor" in (event.kind, snooze.kind):
        # One probe's fault must not hide that of the whole sonde.
        return event.kind == snooze.kind and set(event.channels) == set(snooze.channels)

    lead = _lead(event)
    snoozed = snooze.cause
    if lead is None or snoozed is None:  # with no channel to go by, it covers only its own event
        return lead is None and event.id == snooze.event
    harm_elsewhere = any(cause.reason in HARM for cause in event.causes[1:])
    forecast_elsewhere = event.forecast and event.forecast.channel != lead.channel
    if harm_elsewhere or forecast_elsewhere:
        return False
    same_way = lead.channel == snoozed.channel and direction_of(lead) == direction_of(snoozed)
    return same_way and not has_gone_much_further(snoozed, lead)


def _lead(event: Event) -> Cause | None:
    return event.causes[0] if event.causes and event.kind != "sensor" else None


def _gravity(event: Event) -> Gravity:
    if any(cause.reason in HARM for cause in event.causes):
        return "harmful"
    if event.level == "red":
        return "red"
    return "minor" if event.minor else "orange"


class _Entry(msgspec.Struct):
    snooze: Snoozed
    ends_s: float  # on the steady clock, so that a date that is set back cannot draw it out

    def is_over(self, now: Instant) -> bool:
        return now.steady_s >= self.ends_s or now.wall_s >= seconds_of(self.snooze.until)


class Snoozes:
    """The snoozes that are in force in a service. They are kept in its store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._entries = msgspec.convert(store.meta("snoozes") or [], List[_Entry])

    def at(self, station: str) -> list[Snoozed]:
        return [entry.snooze for entry in self._entries if entry.snooze.station == station]

    def cover(self, event: Event) -> bool:
        return any(covers(snooze, event) for snooze in self.at(event.station))

    def expired(self, now: Instant) -> list[Snoozed]:
        return [entry.snooze for entry in self._entries if entry.is_over(now)]

    def add(self, snooze: Snoozed, ends_s: float) -> None:
        """Add it, in place of any that was set on the same event."""
        others = [entry for entry in self._entries if entry.snooze.event != snooze.event]
        self._keep([*others, _Entry(snooze, ends_s)])

    def remove(self, snoozes: list[Snoozed]) -> None:
        self._keep([entry for entry in self._entries if entry.snooze not in snoozes])

    def _keep(self, entries: list[_Entry]) -> None:
        self._entries = entries
        self._store.set_meta("snoozes", entries)
