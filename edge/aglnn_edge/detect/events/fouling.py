"""The `sensor` event of a probe that may need cleaning."""

from __future__ import annotations

from typing import Mapping

from aglnn_edge.channels import describe
from aglnn_edge.detect.events.log import EventLog
from aglnn_edge.detect.levels import RISE
from aglnn_edge.detect.watchers.fouling import Creep
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.messages import Event
from aglnn_edge.wording.figures import amount, figure

ADVICE = "If cleaning does not bring it down, the change is in the water."
ENDINGS = {
    "recovered": "It was back down by {when}, at {now}.",
    "maintenance": "Closed because maintenance began.",
    "lost": "Closed at {when}, because the probe has had no good reading for a week.",
    "baseline": (
        "Closed at {when}, because it has not risen for four weeks. Clean the probe if no one has."
    ),
}


def report_fouling(
    log: EventLog, events: dict[str, Event], creeps: Mapping[str, Creep], sight: Sight
) -> None:
    """Open, revise and end an event for each creep. `events` holds the open ones, by channel."""
    time_s = sight.step.time_s
    for name, creep in creeps.items():
        has_just_risen = creep.risen_s == sight.step.clock_s
        if name in events and not (creep.ending or has_just_risen):
            continue
        start_s = sight.on_loggers_clock(creep.start_s)
        finding = _finding(name, creep, since=log.local(start_s))
        summary = f"{finding} {ADVICE}"
        if name not in events:
            ignored = sight.usual[name].way(RISE).benign
            events[name] = log.open(
                "sensor", "orange", start_s, time_s, channels=[name], summary=summary, minor=ignored
            )
        if creep.ending:
            now = amount(name, sight.newest(name))
            words = ENDINGS[creep.ending].format(when=log.local(time_s), now=now)
            log.end(events.pop(name), time_s, creep.ending, summary=f"{finding} {words}")
        elif summary != events[name].summary:
            events[name] = log.update(events[name], time_s, summary=summary)


def _finding(name: str, creep: Creep, since: str) -> str:
    rise = f"from {figure(name, creep.clean)} to {amount(name, creep.floor)}"
    return (
        f"The {describe(name).label} probe may need cleaning. "
        f"Its lowest reading of the day has crept up {rise} since {since}."
    )
