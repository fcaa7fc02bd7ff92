"""The sentences of events, in each channel's own unit."""

from __future__ import annotations

import math
from typing import Mapping, Sequence

from aglnn_edge.channels import describe
from aglnn_edge.detect.checks.sensor import DRY, OFF_SCALE, OUT_OF_RANGE, RAIL, SILENT, STUCK
from aglnn_edge.messages import Cause
from aglnn_edge.times import format_duration

MAX_NAMED = 4
STORM = "It looks like a storm: turbidity is up while conductivity is down."
ACROSS_BREAK = "It came across a break in the readings, such as a gap or maintenance, so check the probe too."
SPIKE = "It was one reading, so it may have been a sensor spike."
WATCHING = "It has eased for now. The event stays open in case it returns."
SONDE_OUT = (
    "The other probes moved with it, so the whole sonde looks dry or broken, and all its channels are unchecked."
)
SONDE_EXPLAINS = "The whole sonde then failed, so this was probably not the water."
_FAULTS = {
    OUT_OF_RANGE: "{label} read {amount}, which a working sensor cannot",
    OFF_SCALE: "{label} read {amount}, which is off the sensor's scale",
    RAIL: "{label} jumped to {amount} at once, so the probe looks broken and {label} is unchecked",
    STUCK: "{label} is stuck at {amount}",
    DRY: "{label} fell to {amount}, so the probe is probably out of the water",
    SILENT: "{label} has stopped reporting",
}


def number(value: float, beside: float = 0.0) -> str:
    """Three significant digits, or more if it takes more to show a difference as small as `beside`."""
    if not math.isfinite(value) or abs(value) >= 1e9:
        return f"{value:g}"
    decimals = max([0, *(digits - math.floor(math.log10(abs(x))) for x, digits in ((value, 2), (beside, 0)) if x)])
    text = f"{value:.{min(decimals, 4)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def amount(channel: str, value: float, beside: float = 0.0) -> str:
    return f"{number(value, beside)} {describe(channel).unit}".rstrip()


def listing(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def labels(channels: Sequence[str]) -> str:
    return listing([describe(name).label for name in channels])


def sentence(text: str) -> str:
    """Capitalised, unless it starts with a name such as pH or a site's own."""
    word = text.split(" ", 1)[0].rstrip(",")
    return (text[0].upper() + text[1:] if word.isalpha() and word.islower() else text) + "."


def water(causes: Sequence[Cause], since: str, remarks: Sequence[str]) -> str:
    sentences = [sentence(f"{changes(causes)}, since {since}")]
    if len(causes) > MAX_NAMED:
        sentences.append(sentence(f"{labels([cause.channel for cause in causes[MAX_NAMED:]])} moved too"))
    return " ".join(filter(None, [*sentences, *remarks]))


def changes(causes: Sequence[Cause]) -> str:
    return listing([_moved(cause) for cause in causes[:MAX_NAMED]])


def _moved(cause: Cause) -> str:
    label = describe(cause.channel).label
    if cause.value is None or cause.value == cause.expected:
        return f"{label} is behaving unusually"
    if cause.expected is None:
        return f"{label} read {amount(cause.channel, cause.value)}"
    departure = cause.value - cause.expected
    verb = "rose" if departure > 0 else "fell"
    reached, expected = amount(cause.channel, cause.value, departure), number(cause.expected, departure)
    return f"{label} {verb} to {reached} (expected {expected})"


def harm(channel: str, bound: float, side: int) -> str:
    return sentence(f"{describe(channel).label} {'over' if side > 0 else 'under'} {amount(channel, bound)} is harmful")


def ending(
    when: str, lost: Sequence[str], elsewhere: Sequence[str], moved: Mapping[str, float], unusual: Mapping[str, float]
) -> str:
    """The last word on a water event. "Back" is said only when every channel in it is seen to be back."""
    if lost:
        return f"Closed at {when}, because {labels(lost)} can no longer be checked."
    if elsewhere:
        return f"Closed at {when}. A later event follows {labels(elsewhere)} from here."
    if moved:
        return f"It has not come back: from {when}, {_levels(moved)} is the new baseline."
    if unusual:
        return f"It had eased by {when}, with {_levels(unusual)} still outside the usual range."
    return f"Back in the usual range by {when}."


def _levels(values: Mapping[str, float]) -> str:
    return listing([f"{describe(name).label} {amount(name, value)}" for name, value in values.items()])


def gap(gap_s: float, since: str, until: str, changes: Mapping[str, tuple[float, float]]) -> str:
    text = f"No readings for {format_duration(gap_s)}, from {since} to {until}."
    moves = [
        f"{describe(name).label} {'rose' if after > before else 'fell'} from {number(before, after - before)} "
        f"to {amount(name, after, after - before)}"
        for name, (before, after) in changes.items()
    ]
    return f"{text} Across it, {listing(moves)}." if moves else text


def fault(channel: str, reason: str, value: float) -> str:
    return _FAULTS[reason].format(label=describe(channel).label, amount=amount(channel, value))


def faults(clauses: Mapping[str, str], since: str, sonde_out: bool) -> str:
    text = sentence(f"{listing(list(clauses.values()))} (since {since})")
    return f"{text} {SONDE_OUT}" if sonde_out else text
