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
    fields = story.fields_of(incident, parts, sight, local)
    lead = parts[0]
    when = local(sight.step.time_s)
    lost = [part.channel for part in parts if part.is_lost(sight)]
    if ending:
        words = CLOSED[ending].format(when=when)
    elif lost:
        ending = "lost"
        words = f"Closed at {when}, because {labels(lost)} can no longer be checked."
    elif set(lead.bounds) == {"forecast"} and lead.touched is None:
        words = f"By {when} that was no longer likely."
    elif lead.channel in sight.fouled and not lead.had(LEVELS):
        ending = "sensor"
        words = f"Closed at {when}. The probe looks fouled, so this may not have been the water."
    elif incident.kind == "limit":
        back_s = sight.on_loggers_clock(max(lead.past_s.values()) + sight.step.interval_s)
        words = f"It has been back within it since {local(back_s)}."
    else:
        ending, words = _outcome(incident, parts, sight, when)
    if not ending and _was_one_reading(parts):
        words += f" {SPIKE}"
    fields["summary"] += f" {words}"
    return ending or "clear", fields


def _outcome(
    incident: Incident, parts: Sequence[Part], sight: Sight, when: str
) -> tuple[Ending | None, str]:
    """Where the water stands at the end. "Back in the usual range" is said only inside the range that is drawn."""
    lead = parts[0]
    outside = [part for part in parts if part.is_outside(sight)]
    moved = [part for part in parts if part.moved]
    lasted = sight.step.clock_s - incident.onset_s >= DAY_S
    held = (
        sight.usual[part.channel].has_held(sight.newest(part.channel), part.size) for part in moved
    )
    if moved and lasted and all(held):
        return (
            "baseline",
            f"It has not come back: by {when}, {_values(moved, sight)} was the new baseline.",
        )
    if (
        not moved
        and lead not in outside
        and lead.expected is not None
        and sight.usual[lead.channel].known
    ):
        apart = f", apart from {_values(outside, sight)}" if outside else ""
        return None, f"Back in the usual range by {when}{apart}."
    if lead.had(LEVELS) or not (outside or moved):
        return None, f"It was over by {when}, with {_values([lead], sight)}."
    where = "outside the usual range" if outside else "far from where it was"
    words = f"Closed at {when}, with {_values(outside or moved, sight)} still {where}."
    return "eased" if moved else None, words


def _was_one_reading(parts: Sequence[Part]) -> bool:
    lead = parts[0]
    readings = max(lead.touched is not None, *(part.readings for part in parts))
    return readings == 1 and not lead.had(RECURRING | {"forecast"})


def _values(parts: Sequence[Part], sight: Sight) -> str:
    names = dict.fromkeys(part.channel for part in parts)
    return listing([f"{describe(name).label} {amount(name, sight.newest(name))}" for name in names])
