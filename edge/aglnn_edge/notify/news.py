"""Which revisions of an event are news, and so worth a page.

The answer is the same for every target, and depends only on the event's fields. Each revision is
compared with `known`: the last one that was news, brought up to date by `judge`.
"""

from __future__ import annotations

from msgspec.structs import replace

from aglnn_edge.channels import describe, quantity_of
from aglnn_edge.messages import HARM, RED, Cause, Direction, Event
from aglnn_edge.times import HOUR_S, seconds_of

RETURN_S = 6 * HOUR_S  # harm that is back sooner is the same spell
# These scales have no true zero, so "twice" and "half" mean nothing on them. A value is much worse
# when it has moved this far, in the channel's unit.
_MUCH_WORSE_BY = {"ph": 1.0, "temperature": 3.0, "orp": 100.0, "level": 1.0}
# Near zero a value can halve again and again. So it must also move by this share of the level that
# it has passed, and by this many of its sensor's smallest steps.
_SHARE_OF_LEVEL = 0.25
_SENSOR_STEPS = 10


def judge(known: Event | None, event: Event) -> tuple[bool, Event]:
    """Whether this revision is news, and the `known` to pass with the next one."""
    if known is None or _is_news(known, event):
        return True, event
    # A channel that joins a red event is measured from the value at which it turned red.
    reds = [cause for cause in event.causes if cause.reason in RED]
    new_reds = [cause for cause in reds if not _red_before(known, cause)]
    causes = [*known.causes, *new_reds, *_new_warnings(known, event)]
    return False, replace(known, raised=event.raised, phase=event.phase, causes=causes)


def severity(event: Event) -> tuple[bool, bool, bool]:
    """A sort key: red is above orange, then major above minor, then water above other kinds."""
    return event.level == "red", not event.minor, event.kind == "water"


def worsened(known: Event, event: Event) -> Cause | None:
    """The cause that makes a red event much worse, if there is one.

    It has gone much further, or it was not red before and now leads the event or is harmful.
    """
    for cause in _red_causes(event):
        before = _red_before(known, cause)
        if before is None:
            if cause is event.causes[0] or cause.reason in HARM:
                return cause
        elif has_gone_much_further(*_since_news(before, cause)):
            return cause
    return None


def has_gone_much_further(before: Cause, cause: Cause) -> bool:
    """Whether the value has doubled or halved. Nothing that is learnt has a say in this."""
    if before.value is None or cause.value is None:
        return False
    rising = direction_of(cause) == "rise"
    moved = cause.value - before.value if rising else before.value - cause.value
    channel = describe(quantity_of(cause.channel) or cause.channel)
    if channel.name in _MUCH_WORSE_BY:
        return moved >= _MUCH_WORSE_BY[channel.name]
    to_double_or_halve = abs(before.value) if rising else abs(before.value) / 2
    share_of_level = _SHARE_OF_LEVEL * abs(cause.bound or 0)
    sensor_noise = _SENSOR_STEPS * channel.resolution
    return moved >= max(to_double_or_halve, share_of_level, sensor_noise)


def is_past_its_level(cause: Cause) -> bool:
    """Whether the channel's newest reading is still beyond the fixed level that it passed."""
    if cause.now is None or cause.bound is None:
        return False
    return cause.now > cause.bound if cause.direction == "rise" else cause.now < cause.bound


def direction_of(cause: Cause) -> Direction | None:
    """Whether it rose or fell. Releases up to 0.2.0 did not store that, but the values show it."""
    if cause.direction or cause.value is None or cause.expected is None:
        return cause.direction
    return "rise" if cause.value > cause.expected else "fall"


def _is_news(known: Event, event: Event) -> bool:
    if severity(event) > severity(known):
        return True
    if event.phase == "end":
        return False
    if event.level != "red":
        if known.forecast is not None:
            return False  # a forecast of harm is the gravest news that an orange can bring
        return event.forecast is not None or _reached_warning_later(known, event)
    reopened = known.phase == "end"  # by late readings
    return reopened or _turned_red_anew(known, event) or worsened(known, event) is not None


def _reached_warning_later(known: Event, event: Event) -> bool:
    """Whether a channel has first passed its warning level, hours after the last news.

    A harmless change can keep its event open for days, and must not hide that.
    """
    same_slide = seconds_of(event.timestamp) - seconds_of(known.timestamp) < RETURN_S
    return bool(_new_warnings(known, event)) and not same_slide


def _new_warnings(known: Event, event: Event) -> list[Cause]:
    warned = {cause.channel for cause in known.causes if cause.reason == "warning"}
    warnings = [cause for cause in event.causes if cause.reason == "warning"]
    return [cause for cause in warnings if cause.channel not in warned]


def _turned_red_anew(known: Event, event: Event) -> bool:
    """Whether it has turned red again since `known`, other than by a quick return."""
    turns = event.raised - max(known.raised, 1)  # releases up to 0.2.0 did not count the first
    if event.returned_after_s is not None and event.returned_after_s < RETURN_S:
        turns -= 1  # the last one belongs to the same spell
    return turns > 0


def _red_causes(event: Event) -> list[Cause]:
    """A red event's leading cause, and each other that is red in its own right."""
    others = [cause for cause in event.causes[1:] if cause.reason in RED]
    return event.causes[:1] + others


def _since_news(before: Cause, cause: Cause) -> tuple[Cause, Cause]:
    """The two causes, with `value` set to the reading last told and to the worst one since.

    An event's extreme may be from an earlier night, or one bubble. It must not hide the next crash.
    """
    if not is_past_its_level(before):
        return before, cause
    has_new_extreme = cause.value != before.value
    worst_since = cause.value if has_new_extreme else cause.now
    return replace(before, value=before.now), replace(cause, value=worst_since)


def _red_before(known: Event, cause: Cause) -> Cause | None:
    """The cause in `known` with the same channel and direction, if it was red there."""
    for rank, before in enumerate(known.causes):
        same_way = direction_of(before) in (direction_of(cause), None)
        # Releases up to 0.2.0 stored neither a direction nor a reason, so all their causes count.
        was_red = rank == 0 or before.reason in RED or before.direction is None
        if before.channel == cause.channel and same_way and was_red:
            return before
    return None
