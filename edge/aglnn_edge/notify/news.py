"""Which revisions of an event are news. That is the same for every target, and goes by the event's fields alone."""

from __future__ import annotations

from msgspec.structs import replace

from aglnn_edge.channels import describe, quantity_of
from aglnn_edge.messages import HARM, RED, Cause, Direction, Event
from aglnn_edge.times import HOUR_S, seconds_of

RETURN_S = 6 * HOUR_S  # harm that is back sooner is the same spell
# These scales have no true zero, so "twice" and "half" mean nothing on them. Much worse is a step of this size.
_STEPS = {"ph": 1.0, "temperature": 3.0, "orp": 100.0, "level": 1.0}
# Near zero a value can halve again and again, so it must also move by this share of its level, and by this many
# of its sensor's smallest steps.
_SHARE_OF_LEVEL = 0.25
_SENSOR_STEPS = 10


def judge(known: Event | None, event: Event) -> tuple[bool, Event]:
    """Whether this revision is news, and what to hold the next one against. `known` is what the last call gave."""
    if known is None or _is_news(known, event):
        return True, event
    # A channel that joins a red event is measured from the value at which it turned red.
    joined = [
        cause for cause in event.causes if cause.reason in RED and not _red_before(known, cause)
    ]
    joined += _new_warnings(known, event)
    return False, replace(
        known, raised=event.raised, phase=event.phase, causes=known.causes + joined
    )


def severity(event: Event) -> tuple[bool, bool, bool]:
    return event.level == "red", not event.minor, event.kind == "water"


def worsened(known: Event, event: Event) -> Cause | None:
    """The cause that makes a red much worse: one that has gone much further, taken the lead, or become harmful."""
    for cause in _red_causes(event):
        before = _red_before(known, cause)
        if before is None:
            if cause is event.causes[0] or cause.reason in HARM:
                return cause
        elif has_gone_much_further(*_since_news(before, cause)):
            return cause
    return None


def has_gone_much_further(before: Cause, cause: Cause) -> bool:
    """Whether the value has doubled or halved. No model has a say in this, nor anything that is learnt."""
    if before.value is None or cause.value is None:
        return False
    rising = direction_of(cause) == "rise"
    moved = cause.value - before.value if rising else before.value - cause.value
    channel = describe(quantity_of(cause.channel) or cause.channel)
    if channel.name in _STEPS:
        return moved >= _STEPS[channel.name]
    doubling = abs(before.value) if rising else abs(before.value) / 2
    return moved >= max(
        doubling, _SHARE_OF_LEVEL * abs(cause.bound or 0), _SENSOR_STEPS * channel.resolution
    )


def is_past_its_level(cause: Cause) -> bool:
    """Whether its newest reading is."""
    if cause.now is None or cause.bound is None:
        return False
    return cause.now > cause.bound if cause.direction == "rise" else cause.now < cause.bound


def direction_of(cause: Cause) -> Direction | None:
    """Releases up to 0.2.0 stored no direction, but their values show it."""
    if cause.direction or cause.value is None or cause.expected is None:
        return cause.direction
    return "rise" if cause.value > cause.expected else "fall"


def _is_news(known: Event, event: Event) -> bool:
    if severity(event) > severity(known):
        return True
    if event.phase == "end":
        return False
    if event.level != "red":
        return known.forecast is None and (
            event.forecast is not None or _reached_warning_later(known, event)
        )
    reopened = known.phase == "end"  # by late readings
    return reopened or _turned_red_anew(known, event) or worsened(known, event) is not None


def _reached_warning_later(known: Event, event: Event) -> bool:
    """A harmless change can keep its event open for days, and must not hide the first warning level."""
    same_slide = seconds_of(event.timestamp) - seconds_of(known.timestamp) < RETURN_S
    return bool(_new_warnings(known, event)) and not same_slide


def _new_warnings(known: Event, event: Event) -> list[Cause]:
    warned = {cause.channel for cause in known.causes if cause.reason == "warning"}
    return [
        cause for cause in event.causes if cause.reason == "warning" and cause.channel not in warned
    ]


def _turned_red_anew(known: Event, event: Event) -> bool:
    turns = event.raised - max(known.raised, 1)  # releases up to 0.2.0 did not count the first
    last_is_same_spell = event.returned_after_s is not None and event.returned_after_s < RETURN_S
    return turns > (1 if last_is_same_spell else 0)


def _red_causes(event: Event) -> list[Cause]:
    return [*event.causes[:1], *(cause for cause in event.causes[1:] if cause.reason in RED)]


def _since_news(before: Cause, cause: Cause) -> tuple[Cause, Cause]:
    """The two causes, with the value that the last news gave, and the worst that is known to have come after it.

    An event's extreme may be from an earlier night, or from one bubble. It must not hide the next crash.
    """
    if not is_past_its_level(before):
        return before, cause
    has_new_extreme = cause.value != before.value
    return replace(before, value=before.now), replace(
        cause, value=cause.value if has_new_extreme else cause.now
    )


def _red_before(known: Event, cause: Cause) -> Cause | None:
    """That channel and side in `known`, if it was red there. Releases up to 0.2.0 did not say, so all theirs count."""
    for rank, before in enumerate(known.causes):
        same = before.channel == cause.channel and direction_of(before) in (
            direction_of(cause),
            None,
        )
        if same and (rank == 0 or before.reason in RED or before.direction is None):
            return before
    return None
