"""What a `water` or `limit` event says while it is open. The words are made from its fields, and never read back."""

from __future__ import annotations

import math
from typing import Any, Callable, Sequence

from aglnn_edge.channels import describe, quantity_of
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
LATER_S = HOUR_S  # harm that began this long after its event has a time of its own
STEADY = 0.2  # of a noticeable change, in an hour
NATURAL = ("do", "do_saturation", "ph")  # some water is past these levels by nature
PAST = {RISE: "over", FALL: "under"}
HEADING = {RISE: " and rising", FALL: " and falling"}
KEYS = {RISE: "max", FALL: "min"}
STORM = "It looks like a storm: turbidity is up while conductivity is down."
ACROSS_BREAK = (
    "It came across a break in the readings, such as a gap or maintenance, so check the probe too."
)
NOT_BACK = "It is no longer getting worse. The event stays open until it comes back or settles."
UNCHECKED = "It cannot be checked at present."
EASED = "It has eased for now. The event stays open in case it returns."


def so_far(incident: Incident, sight: Sight, local: Local) -> dict[str, Any]:
    """The fields of an open event."""
    parts = incident.ranked(sight)
    fields = fields_of(incident, parts, sight, local)
    due = {part.due_s: part for part in incident.parts if part.due_s is not None}
    if due:
        part = due[min(due)]
        due_s = math.ceil(min(due) / DUE_ROUNDING_S) * DUE_ROUNDING_S
        fields["forecast"] = Forecast(part.channel, _rounded(_foreseen(part)), format_time(due_s))
        warning = _warning(part, local(due_s), sight)
        fields["summary"] = (
            warning if parts == [part] and not incident.raised else f"{warning} {fields['summary']}"
        )
    elif incident.eased:
        fields["summary"] += f" {_waiting(parts[0], sight)}"
    return fields


def is_behind(told: Event, sight: Sight) -> bool:
    """Whether an event that may page gives a value for now which its leading channel has left."""
    if told.minor or told.eased:
        return False
    lead = told.causes[0]
    now = sight.possible.get(lead.channel)
    return now is not None and (
        lead.now is None or abs(now - lead.now) > sight.noticeable(lead.channel)
    )


def fields_of(
    incident: Incident, parts: Sequence[Part], sight: Sight, local: Local
) -> dict[str, Any]:
    """The fields that every revision has. `parts` are those that are named, gravest first."""
    since = local(incident.start_s)
    if incident.kind == "limit":
        sentences = [sentence(f"{_breach(parts[0])}, since {since}"), _lapsed_forecast(parts[0])]
    else:
        clauses = [_clause(part, sight) for part in parts[: summary.MAX_NAMED]]
        sentences = [sentence(f"{listing(clauses)}, since {since}")]
        for part in parts:
            sentences.append(_level_passed(part))
            if (part.touched_s or 0) > incident.start_s + LATER_S:
                sentences.append(f"It first passed that at {local(part.touched_s or 0)}.")
    sentences += [summary.doubt(part.channel, part.doubt) for part in parts if part.doubt]
    if any(part.across_break for part in parts):
        sentences.append(ACROSS_BREAK)
    if incident.storm_peak is not None:
        sentences.append(STORM)
    lasting = [part for part in parts if part.persistent == part.ground]
    sentences += [_by_nature(part) for part in lasting if quantity_of(part.channel) in NATURAL]
    paged = incident.event is not None and not incident.event.minor
    return {
        "level": "red" if incident.raised else "orange",
        "minor": not paged and not any(incident.pages(part, sight) for part in parts),
        "channels": list(dict.fromkeys(measured_channel(part.channel) for part in parts)),
        "causes": [_cause(incident, part, sight) for part in parts],
        "summary": " ".join(filter(None, sentences)),
        "raised": incident.raised,
        "eased": incident.eased,
        "returned_after_s": incident.returned_after_s,
        "forecast": None,
    }


def _past(part: Part, bound: float) -> str:
    return f"{PAST[part.side]} {amount(part.channel, bound)}"


def _foreseen(part: Part) -> float:
    return part.bounds["forecast"] or 0.0


def _cause(incident: Incident, part: Part, sight: Sight) -> Cause:
    ground = part.ground
    bound = part.bounds.get(ground)
    expected = part.bounds.get("limit", bound) if incident.kind == "limit" else part.expected
    trend = sight.trend(part.channel) * HOUR_S
    return Cause(
        channel=part.channel,
        value=_rounded(part.extreme, 7),
        expected=_rounded(expected),
        direction=DIRECTIONS[part.side],
        reason="change" if ground == "outside" else ground,
        bound=_rounded(bound),
        at=format_time(part.extreme_s),
        now=_rounded(sight.now(part.channel), 7),
        trend=_rounded(trend, 3) if abs(trend) > STEADY * sight.noticeable(part.channel) else 0.0,
    )


def _clause(part: Part, sight: Sight) -> str:
    if part.expected is None:
        return _reached(part)
    if set(part.bounds) == {"change"} and part.size <= sight.usual[part.channel].trifle:
        return f"{describe(part.channel).label} is behaving unusually, at about {amount(part.channel, part.extreme)}"
    return summary.moved(Cause(part.channel, part.extreme, part.expected), _beyond(part))


def _reached(part: Part) -> str:
    """Nothing says where it came from, so it has risen or fallen only if it has gone further since it began."""
    verb = "was" if part.extreme_s == part.start_s else summary.WENT[DIRECTIONS[part.side]]
    return (
        f"{describe(part.channel).label} {verb} {amount(part.channel, part.extreme, _beyond(part))}"
    )


def _beyond(part: Part) -> float:
    """How far its extreme is past the nearest of its levels, which its figure must show."""
    bounds = [bound for bound in (*part.bounds.values(), part.touched) if bound is not None]
    return min((abs(part.extreme - bound) for bound in bounds), default=0.0)


def _level_passed(part: Part) -> str:
    label = describe(part.channel).label
    warning = part.bounds.get("warning")
    if part.touched is not None:
        proviso = "" if "harmful" in part.bounds else ", if it lasts"
        return sentence(f"{label} {_past(part, part.touched)} is harmful{proviso}")
    if warning is not None:
        return sentence(f"{label} {_past(part, warning)} is past its warning level")
    return _lapsed_forecast(part)


def _lapsed_forecast(part: Part) -> str:
    if "forecast" not in part.bounds or part.due_s is not None:
        return ""
    return sentence(
        f"{describe(part.channel).label} was forecast to go {_past(part, _foreseen(part))}"
    )


def _breach(part: Part) -> str:
    names = {"limit": part.source, "critical": "critical"}
    limits = [
        f"the {names[ground]} limit of {part.bounds[ground]:g}"
        for ground in names
        if ground in part.bounds
    ]
    return f"{_reached(part)}, {PAST[part.side]} {listing(limits)}" if limits else _reached(part)


def _warning(part: Part, due: str, sight: Sight) -> str:
    name = part.channel
    bound = _foreseen(part)
    now = sight.newest(name)
    heading = HEADING[part.side] if sight.trend(name) * part.side > 0 else ""
    _, time_of_day = due.split(" ", 1)
    state = sentence(f"{describe(name).label} is {amount(name, now, now - bound)}{heading}")
    return f"{state} It is likely to be {PAST[part.side]} {number(bound)} by about {time_of_day}."


def _waiting(lead: Part, sight: Sight) -> str:
    """Why an event is still open, though nothing is on."""
    if lead.is_lost(sight) or sight.step.maintenance:
        return UNCHECKED
    return NOT_BACK if lead.moved else EASED


def _by_nature(part: Part) -> str:
    table = "harmful" if "harmful" in part.bounds else "limits"
    return (
        "This has gone on for three days or more. If it is natural here, give the station a level of its own: "
        f"set {table}.{part.channel}.{KEYS[part.side]} in the config."
    )


def _rounded(value: Any, digits: int = 5) -> Any:
    return None if value is None else float(f"{value:.{digits}g}")
