"""The clauses that say where a channel went, how a probe failed, and what a gap hid."""

from __future__ import annotations

import math
from typing import Mapping, Sequence

from aglnn_edge.channels import describe
from aglnn_edge.detect.checks.sensor import DRY, OFF_SCALE, OUT_OF_RANGE, RAIL, SILENT, STUCK
from aglnn_edge.detect.watchers.sight import FOULED, OTHERS_FAILED
from aglnn_edge.messages import Cause
from aglnn_edge.times import format_duration
from aglnn_edge.wording.figures import amount, figure, listing, number, sentence

MAX_NAMED = 4
WENT = {"rise": "rose to", "fall": "fell to"}
SONDE_OUT = "The other probes moved with it, so the whole sonde looks dry or broken, and all its channels are unchecked."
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
    return listing([moved(cause) for cause in causes[:MAX_NAMED]])


def moved(cause: Cause, beside: float = 0.0) -> str:
    """Where a channel went. Its figure shows the difference from the expected value, and one as small as `beside`."""
    name = cause.channel
    label = describe(cause.channel).label
    if cause.value is None or cause.value == cause.expected:
        return f"{label} is behaving unusually"
    if cause.expected is None:
        return f"{label} {WENT[cause.direction or 'rise']} {amount(name, cause.value, beside)}"
    departure = cause.value - cause.expected
    reached = amount(name, cause.value, min(abs(departure), beside or math.inf))
    verb = "rose" if departure > 0 else "fell"
    return f"{label} {verb} to {reached} (expected {figure(name, cause.expected, departure)})"


def doubt(channel: str, reason: str) -> str:
    return f"The {describe(channel).label} probe may be at fault, because {_DOUBTS[reason]}."


def gap(gap_s: float, since: str, until: str, changes: Mapping[str, tuple[float, float]]) -> str:
    text = f"No readings for {format_duration(gap_s)}, from {since} to {until}."
    moves = [
        f"{describe(name).label} {'rose' if after > before else 'fell'} from {number(before, after - before)} "
        f"to {amount(name, after, after - before)}"
        for name, (before, after) in changes.items()
    ]
    return f"{text} Across it, {listing(moves)}." if moves else text


def fault(channel: str, reason: str, value: float) -> str:
    return _FAULTS[reason].format(
        label=describe(channel).label, amount=f"{number(value)} {describe(channel).unit}".rstrip()
    )


def faults(clauses: Mapping[str, str], since: str, sonde_out: bool) -> str:
    text = sentence(f"{listing(list(clauses.values()))} (since {since})")
    text = text.replace(IMPOSSIBLE, "", text.count(IMPOSSIBLE) - 1)  # once is enough
    return f"{text} {SONDE_OUT}" if sonde_out else text
