"""Recognises a published event among those that a second scoring has found. It is pure."""

from __future__ import annotations

import math
from itertools import product
from typing import Iterable, Sequence

from msgspec.structs import replace

from aglnn_edge.messages import HARM, Event
from aglnn_edge.notify.news import direction_of, worsened
from aglnn_edge.times import seconds_of


def span(event: Event) -> tuple[float, float]:
    return seconds_of(event.start), seconds_of(event.end) if event.end else math.inf


def alike(one: Event, other: Event) -> bool:
    """Whether they are of one kind, overlap in time, and have a channel that went the same way."""
    starts_s, ends_s = zip(span(one), span(other))
    # The starts are compared too, since a reset clock may put an end before its start.
    overlap = max(starts_s) <= min(ends_s) or one.start == other.start
    return overlap and not _marks(one).isdisjoint(_marks(other))


def pair(found: Iterable[Event], told: Iterable[Event]) -> dict[str, Event]:
    """The published event that each found one is, by the id of the found one.

    The likeliest pairs are made first. A level never falls, so a published red that proves to be
    only orange has no pair.
    """
    likely = [
        (new, old)
        for new, old in product(found, told)
        if alike(new, old) and old.level in ("orange", new.level)
    ]
    pairs: dict[str, Event] = {}
    for new, old in sorted(likely, key=lambda each: _likeness(*each), reverse=True):
        if old not in pairs.values():
            pairs.setdefault(new.id, old)
    return pairs


def was_paged(found: Event, told: Sequence[Event]) -> bool:
    """Whether it is red, and the reds published for its time have between them said all of it."""
    if found.level != "red":
        return False
    reds = [each for each in told if each.level == "red" and alike(found, each)]
    if not reds:
        return False
    goes_on = not (found.eased or found.end)
    if goes_on and all(each.end for each in reds):
        return False  # harm that was said to be over, and is not, is news
    times_paged = sum(each.raised for each in reds)
    if found.returned_after_s is not None and found.raised > times_paged:
        return False
    heard = replace(found, causes=[cause for each in reds for cause in each.causes])
    return _harmed(found) <= _harmed(heard) and worsened(heard, found) is None


def _harmed(event: Event) -> set[str]:
    return {cause.channel for cause in event.causes if cause.reason in HARM}


def _marks(event: Event) -> set[tuple[str, str, str | None]]:
    """The event's kind, with each channel and direction. A fault has no direction."""
    if event.kind == "sensor":
        channels = event.channels or [""]  # a gap names none
        return {(event.kind, name, None) for name in channels}
    return {(event.kind, cause.channel, direction_of(cause)) for cause in event.causes}


def _likeness(found: Event, told: Event) -> tuple[bool, ...]:
    """A key to sort pairs by. Red with red comes first, then open with open: none pages twice."""
    both_open = "end" not in (found.phase, told.phase)
    same_lead = found.channels[:1] == told.channels[:1]
    return found.level == told.level, both_open, same_lead, found.start == told.start
