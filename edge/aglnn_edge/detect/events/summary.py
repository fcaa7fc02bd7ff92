"""The clauses that say where a channel went, how a probe failed, and what a gap hid."""

from __future__ import annotations

import math
from typing import Mapping, Sequence

from aglnn_edge.channels import describe
from aglnn_edge.detect.checks.failures import DRY, OFF_SCALE, OUT_OF_RANGE, RAIL, SILENT, STUCK
from aglnn_edge.detect.watchers.sight import FOULED, OTHERS_FAILED
from aglnn_edge.messages import Cause
from aglnn_edge.times import format_duration
from aglnn_edge.wording.figures import amount, figure, listing, number, sentence

MAX_NAMED = 4  # channels in one sentence; an event's `causes` has them all
WENT = {"rise": "rose to", "fall": "fell to"}
SONDE_OUT = (
    "The other probes moved with it, so the whole sonde looks dry or broken, "
    "and all its channels are unchecked."
)
SONDE_EXPLAINS = "The whole sonde then failed, so this was probably not the water."
IMPOSSIBLE = ", which a working sensor cannot"
_FAULTS = {
    OUT_OF_RANGE: "{label} read {amount}" + IMPOSSIBLE,
    OFF_SCALE: "{label} read {amount}, which is off the sensor's scale",
    RAIL: "{label} jumped to {amount} at once, so the probe looks broken and {label} is unchecked",
    STUCK: "{label} is stuck at {amount}",
    DRY: "{label} fell to {amount}, so the probe is probably out of the water",
    SILENT: "{label} has stopped reporting",
}
_DOUBTS = {
    OFF_SCALE: "it went off its scale",
    RAIL: "a broken one reads the same",
    STUCK: "it has not changed for a long time",
    OTHERS_FAILED: "another probe beside it has failed",
    FOULED: "it looks fouled",
}


def changes(causes: Sequence[Cause]) -> str:
    """Where the first few of these channels went, as one clause."""
    return listing([moved(cause) for cause in causes[:MAX_NAMED]])


def moved(cause: Cause, margin: float = 0.0) -> str:
    """Where a channel went.

    Its figure has enough digits to differ from the expected value, and to show a `margin`.
    """
    name = cause.channel
    label = describe(name).label
    if cause.value is None or cause.value == cause.expected:
        return f"{label} is behaving unusually"
    if cause.expected is None:
        return f"{label} {WENT[cause.direction or 'rise']} {amount(name, cause.value, margin)}"
    departure = cause.value - cause.expected
    reached = amount(name, cause.value, min(abs(departure), margin or math.inf))
    expected = figure(name, cause.expected, departure)
    return f"{label} {_verb(departure)} to {reached} (expected {expected})"


def doubt(channel: str, reason: str) -> str:
    """A sentence on why a reading that is told as the water's may be the probe's."""
    return f"The {describe(channel).label} probe may be at fault, because {_DOUBTS[reason]}."


def gap(gap_s: float, since: str, until: str, jumps: Mapping[str, tuple[float, float]]) -> str:
    """The summary of a gap. `jumps` has the readings before and after it of channels that moved."""
    text = f"No readings for {format_duration(gap_s)}, from {since} to {until}."
    if not jumps:
        return text
    clauses = [_jump(name, before, after) for name, (before, after) in jumps.items()]
    return f"{text} Across it, {listing(clauses)}."


def fault(channel: str, reason: str, value: float) -> str:
    """The clause for one failed probe."""
    described = describe(channel)
    reading = f"{number(value)} {described.unit}".rstrip()
    return _FAULTS[reason].format(label=described.label, amount=reading)


def faults(clauses: Mapping[str, str], since: str, sonde_out: bool) -> str:
    """The summary of a `sensor` event, from the clause of each of its channels."""
    text = sentence(f"{listing(list(clauses.values()))} (since {since})")
    text = text.replace(IMPOSSIBLE, "", text.count(IMPOSSIBLE) - 1)  # keep only the last
    return f"{text} {SONDE_OUT}" if sonde_out else text


def _jump(name: str, before: float, after: float) -> str:
    change = after - before
    span = f"from {number(before, change)} to {amount(name, after, change)}"
    return f"{describe(name).label} {_verb(change)} {span}"


def _verb(change: float) -> str:
    return "rose" if change > 0 else "fell"
