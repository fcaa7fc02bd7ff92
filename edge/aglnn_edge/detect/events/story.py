"""What a `water` or `limit` event says. Its words follow from its parts, and nothing reads them."""

from __future__ import annotations

import math
from typing import Any, Callable, Sequence

from aglnn_edge.channels import SATURATION, describe, quantity_of
from aglnn_edge.detect.events import summary
from aglnn_edge.detect.events.incident import Incident
from aglnn_edge.detect.events.parts import Part
from aglnn_edge.detect.levels import DIRECTIONS, FALL, RISE, measured_channel
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.messages import Cause, Event, Forecast
from aglnn_edge.times import HOUR_S, MINUTE_S, format_time
from aglnn_edge.wording.figures import amount, listing, number, sentence

Local = Callable[[float], str]  # writes a time in the station's zone

DUE_ROUNDING_S = 15 * MINUTE_S  # a forecast is no more exact than this
LATER_S = HOUR_S  # harm that began this long after its event is told with a time of its own
STEADY = 0.2  # of a noticeable change, in an hour; a slower trend is given as 0
NATURAL = ("do", SATURATION, "ph")  # some water is past the levels of these by nature

# Significant digits in an event's fields.
READING_DIGITS = 7  # all that a sensor gives
BOUND_DIGITS = 5
TREND_DIGITS = 3

PAST = {RISE: "over", FALL: "under"}
HEADING = {RISE: " and rising", FALL: " and falling"}
CONFIG_KEYS = {RISE: "max", FALL: "min"}
STORM = "It looks like a storm: turbidity is up while conductivity is down."
ACROSS_BREAK = (
    "It came across a break in the readings, such as a gap or maintenance, so check the probe too."
)
NOT_BACK = "It is no longer getting worse. The event stays open until it comes back or settles."
UNCHECKED = "It cannot be checked at present."
EASED = "It has eased for now. The event stays open in case it returns."


def so_far(incident: Incident, sight: Sight, local: Local) -> dict[str, Any]:
    """The fields of an open event: those of `fields_of`, with its forecast or why it stays open."""
    parts = incident.ranked(sight)
    fields = fields_of(incident, parts, sight, local)
    due = {part.due_s: part for part in incident.parts if part.due_s is not None}
    if not due:
        if incident.eased:
            fields["summary"] += f" {_why_still_open(parts[0], sight)}"
        return fields

    soonest_s = min(due)
    part = due[soonest_s]
    due_s = math.ceil(soonest_s / DUE_ROUNDING_S) * DUE_ROUNDING_S
    bound = _rounded(_foreseen_bound(part), BOUND_DIGITS)
    fields["forecast"] = Forecast(part.channel, bound, format_time(due_s))
    warning = _forecast_warning(part, local(due_s), sight)
    says_it_all = parts == [part] and not incident.raised
    fields["summary"] = warning if says_it_all else f"{warning} {fields['summary']}"
    return fields


def is_behind(told: Event, sight: Sight) -> bool:
    """Whether the `now` of an event's leading cause is out of date, while it may still page."""
    if told.minor or told.eased:
        return False
    lead = told.causes[0]
    now = sight.possible.get(lead.channel)
    if now is None:
        return False
    return lead.now is None or abs(now - lead.now) > sight.noticeable(lead.channel)


def fields_of(
    incident: Incident, parts: Sequence[Part], sight: Sight, local: Local
) -> dict[str, Any]:
    """The fields that every revision has. `parts` are those that are named, gravest first."""
    sentences = [*_what_happened(incident, parts, sight, local), *_remarks(incident, parts)]
    has_paged = incident.event is not None and not incident.event.minor
    pages = has_paged or any(incident.pages(part, sight) for part in parts)
    return {
        "level": "red" if incident.raised else "orange",
        "minor": not pages,
        "channels": list(dict.fromkeys(measured_channel(part.channel) for part in parts)),
        "causes": [_cause(incident, part, sight) for part in parts],
        "summary": " ".join(filter(None, sentences)),
        "raised": incident.raised,
        "eased": incident.eased,
        "returned_after_s": incident.returned_after_s,
        "forecast": None,
    }


def _what_happened(
    incident: Incident, parts: Sequence[Part], sight: Sight, local: Local
) -> list[str]:
    """Sentences on where each channel went and which levels it passed. Some may be empty."""
    since = local(incident.start_s)
    if incident.kind == "limit":
        return [sentence(f"{_breach(parts[0])}, since {since}"), _lapsed_forecast(parts[0])]
    clauses = [_clause(part, sight) for part in parts[: summary.MAX_NAMED]]
    sentences = [sentence(f"{listing(clauses)}, since {since}")]
    for part in parts:
        sentences.append(_level_passed(part))
        if part.touched_s and part.touched_s > incident.start_s + LATER_S:
            sentences.append(f"It first passed that at {local(part.touched_s)}.")
    return sentences


def _remarks(incident: Incident, parts: Sequence[Part]) -> list[str]:
    """Sentences on what else may explain it: a probe, a break, a storm or nature."""
    sentences = [summary.doubt(part.channel, part.doubt) for part in parts if part.doubt]
    if any(part.across_break for part in parts):
        sentences.append(ACROSS_BREAK)
    if incident.storm_peak is not None:
        sentences.append(STORM)
    for part in parts:
        if part.persistent == part.ground and quantity_of(part.channel) in NATURAL:
            sentences.append(_may_be_natural(part))
    return sentences


def _cause(incident: Incident, part: Part, sight: Sight) -> Cause:
    ground = part.ground
    bound = part.bounds.get(ground)
    expected = part.bounds.get("limit", bound) if incident.kind == "limit" else part.expected
    per_hour = sight.trend(part.channel) * HOUR_S
    is_moving = abs(per_hour) > STEADY * sight.noticeable(part.channel)
    return Cause(
        channel=part.channel,
        value=_rounded(part.extreme, READING_DIGITS),
        expected=_rounded(expected, BOUND_DIGITS),
        direction=DIRECTIONS[part.side],
        reason="change" if ground == "outside" else ground,
        bound=_rounded(bound, BOUND_DIGITS),
        at=format_time(part.extreme_s),
        now=_rounded(sight.now(part.channel), READING_DIGITS),
        trend=_rounded(per_hour, TREND_DIGITS) if is_moving else 0.0,
    )


def _clause(part: Part, sight: Sight) -> str:
    """Where one part of a `water` event went."""
    if part.expected is None:
        return _reached(part)
    if part.had_only("change") and part.size <= sight.usual[part.channel].trifle:
        about = amount(part.channel, part.extreme)
        return f"{_label(part)} is behaving unusually, at about {about}"
    return summary.moved(Cause(part.channel, part.extreme, part.expected), _margin(part))


def _reached(part: Part) -> str:
    """The extreme of a part that has no expected value to have moved from.

    It "rose" or "fell" only if it has gone further since its first reading.
    """
    verb = "was" if part.extreme_s == part.start_s else summary.WENT[DIRECTIONS[part.side]]
    return f"{_label(part)} {verb} {amount(part.channel, part.extreme, _margin(part))}"


def _margin(part: Part) -> float:
    """How far its extreme is past the nearest of its levels. Its figure must not round that off."""
    bounds = [bound for bound in (*part.bounds.values(), part.touched) if bound is not None]
    return min((abs(part.extreme - bound) for bound in bounds), default=0.0)


def _level_passed(part: Part) -> str:
    """A sentence on the gravest level that the part passed, or was forecast to; or else ""."""
    if part.touched is not None:
        proviso = "" if "harmful" in part.bounds else ", if it lasts"
        return sentence(f"{_label(part)} {_past(part, part.touched)} is harmful{proviso}")
    warning = part.bounds.get("warning")
    if warning is not None:
        return sentence(f"{_label(part)} {_past(part, warning)} is past its warning level")
    return _lapsed_forecast(part)


def _lapsed_forecast(part: Part) -> str:
    if "forecast" not in part.bounds or part.due_s is not None:
        return ""
    return sentence(f"{_label(part)} was forecast to go {_past(part, _foreseen_bound(part))}")


def _breach(part: Part) -> str:
    """Where the part of a `limit` event went, and which limits that is past."""
    limits = []
    if "limit" in part.bounds:
        limits.append(f"the {part.source} limit of {part.bounds['limit']:g}")
    if "critical" in part.bounds:
        limits.append(f"the critical limit of {part.bounds['critical']:g}")
    if not limits:
        return _reached(part)
    return f"{_reached(part)}, {PAST[part.side]} {listing(limits)}"


def _forecast_warning(part: Part, due: str, sight: Sight) -> str:
    name = part.channel
    bound = _foreseen_bound(part)
    now = sight.newest(name)
    heading = HEADING[part.side] if sight.trend(name) * part.side > 0 else ""
    _, time_of_day = due.split(" ", 1)
    state = sentence(f"{_label(part)} is {amount(name, now, now - bound)}{heading}")
    return f"{state} It is likely to be {PAST[part.side]} {number(bound)} by about {time_of_day}."


def _why_still_open(lead: Part, sight: Sight) -> str:
    if lead.is_lost(sight) or sight.step.maintenance:
        return UNCHECKED
    return NOT_BACK if lead.moved else EASED


def _may_be_natural(part: Part) -> str:
    table = "harmful" if "harmful" in part.bounds else "limits"
    setting = f"{table}.{part.channel}.{CONFIG_KEYS[part.side]}"
    return (
        "This has gone on for three days or more. If it is natural here, "
        f"give the station a level of its own: set {setting} in the config."
    )


def _label(part: Part) -> str:
    return describe(part.channel).label


def _past(part: Part, bound: float) -> str:
    """As in "under 3 mg/L"."""
    return f"{PAST[part.side]} {amount(part.channel, bound)}"


def _foreseen_bound(part: Part) -> float:
    return part.bounds["forecast"] or 0.0


def _rounded(value: Any, digits: int) -> Any:
    """A number to this many significant digits. None stays None."""
    return None if value is None else float(f"{value:.{digits}g}")
