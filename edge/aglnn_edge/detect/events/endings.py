"""How a `water` or `limit` event ended, and its last words."""

from __future__ import annotations

from typing import Any, Sequence

from aglnn_edge.channels import describe
from aglnn_edge.detect.events import story
from aglnn_edge.detect.events.incident import Incident
from aglnn_edge.detect.events.parts import RECURRING, Part
from aglnn_edge.detect.watchers.conditions import LEVELS
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.messages import Ending
from aglnn_edge.times import DAY_S
from aglnn_edge.wording.figures import amount, labels, listing

SPIKE = "It was one reading, so it may have been a sensor spike."
FOULED = "The probe looks fouled, so this may not have been the water."
CLOSED = {
    "removed": "Closed at {when}, because its level was changed in the config.",
    "replaced": "Closed at {when}. A later event follows the water from here.",
    "maintenance": "Closed because maintenance began.",
}


def last_word(
    incident: Incident, ending: Ending | None, sight: Sight, local: story.Local
) -> tuple[Ending, dict[str, Any]]:
    """How an event ended, and its last fields. With no `ending`, the readings say how."""
    parts = incident.ranked(sight)
    if ending:
        words = CLOSED[ending].format(when=local(sight.step.time_s))
    else:
        ending, words = _ending_of(incident, parts, sight, local)
    if ending == "clear" and _was_one_reading(parts):
        words += f" {SPIKE}"
    fields = story.fields_of(incident, parts, sight, local)
    fields["summary"] += f" {words}"
    return ending, fields


def _ending_of(
    incident: Incident, parts: Sequence[Part], sight: Sight, local: story.Local
) -> tuple[Ending, str]:
    """The ending of an event that has run its course, and the words for it."""
    lead = parts[0]
    when = local(sight.step.time_s)
    if lost := [part.channel for part in parts if part.is_lost(sight)]:
        return "lost", f"Closed at {when}, because {labels(lost)} can no longer be checked."
    if lead.had_only("forecast") and lead.touched is None:
        return "clear", f"By {when} that was no longer likely."
    if lead.channel in sight.fouled and not lead.had(LEVELS):
        return "sensor", f"Closed at {when}. {FOULED}"
    if incident.kind == "limit":
        back_s = sight.on_loggers_clock(max(lead.past_s.values()) + sight.step.interval_s)
        return "clear", f"It has been back within it since {local(back_s)}."
    return _where_the_water_stands(incident, parts, sight, when)


def _where_the_water_stands(
    incident: Incident, parts: Sequence[Part], sight: Sight, when: str
) -> tuple[Ending, str]:
    """Whether the water is back, or has a new baseline, or is still out and not steady."""
    lead = parts[0]
    outside = [part for part in parts if part.is_outside(sight)]
    moved = [part for part in parts if part.moved]
    lasted_a_day = sight.step.clock_s - incident.onset_s >= DAY_S
    if moved and lasted_a_day and all(_has_held(part, sight) for part in moved):
        values = _values(moved, sight)
        return "baseline", f"It has not come back: by {when}, {values} was the new baseline."

    # This is said only inside the range that the chart draws, so that the two agree.
    has_range = lead.expected is not None and sight.usual[lead.channel].known
    if has_range and lead not in outside and not moved:
        apart = f", apart from {_values(outside, sight)}" if outside else ""
        return "clear", f"Back in the usual range by {when}{apart}."
    if lead.had(LEVELS) or not (outside or moved):
        return "clear", f"It was over by {when}, with {_values([lead], sight)}."

    where = "outside the usual range" if outside else "far from where it was"
    ending: Ending = "eased" if moved else "clear"
    return ending, f"Closed at {when}, with {_values(outside or moved, sight)} still {where}."


def _has_held(part: Part, sight: Sight) -> bool:
    return sight.usual[part.channel].has_held(sight.newest(part.channel), shift=part.size)


def _was_one_reading(parts: Sequence[Part]) -> bool:
    lead = parts[0]
    if lead.had(RECURRING | {"forecast"}):
        return False
    readings = max(part.readings for part in parts)
    return readings == 1 or (readings == 0 and lead.touched is not None)


def _values(parts: Sequence[Part], sight: Sight) -> str:
    """The parts' channels with their newest readings, as in "pH 7.2 and DO 8.1 mg/L"."""
    names = dict.fromkeys(part.channel for part in parts)
    return listing([f"{describe(name).label} {amount(name, sight.newest(name))}" for name in names])
