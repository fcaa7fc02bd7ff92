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
    "baseline": "Closed at {when}, because it has not risen for four weeks. Clean the probe if no one has.",
}


def report_fouling(
    log: EventLog, events: dict[str, Event], creeps: Mapping[str, Creep], sight: Sight
) -> None:
    """Open, revise and end an event for each creep. `events` holds the open ones, by channel."""
    step = sight.step
    for name, creep in creeps.items():
        if name in events and not creep.ending and creep.risen_s != step.clock_s:
            continue
        start_s = sight.on_loggers_clock(creep.start_s)
        finding = (
            f"The {describe(name).label} probe may need cleaning. Its lowest reading of the day has crept up "
            f"from {figure(name, creep.clean)} to {amount(name, creep.floor)} since {log.local(start_s)}."
        )
        summary = f"{finding} {ADVICE}"
        if name not in events:
            ignored = sight.usual[name].way(RISE).benign
            fields = {"channels": [name], "summary": summary, "minor": ignored}
            events[name] = log.open("sensor", "orange", start_s, step.time_s, **fields)
        if creep.ending:
            ending = ENDINGS[creep.ending].format(
                when=log.local(step.time_s), now=amount(name, sight.newest(name))
            )
            log.end(events.pop(name), step.time_s, creep.ending, summary=f"{finding} {ending}")
        elif summary != events[name].summary:
            events[name] = log.update(events[name], step.time_s, summary=summary)
