"""Holds readings that cannot be scored against the fixed levels, which need no model and no past."""

from __future__ import annotations

import msgspec

from aglnn_edge.config.station import StationConfig, Use
from aglnn_edge.detect.checks.station import QualityControl
from aglnn_edge.detect.checks.usual import Past, Usual
from aglnn_edge.detect.events.grouping import Grouping, GroupingState
from aglnn_edge.detect.events.log import EventLog, LogState
from aglnn_edge.detect.watchers.levels import LevelState, LevelWatcher
from aglnn_edge.detect.watchers.sight import Sight, SightState
from aglnn_edge.messages import Event
from aglnn_edge.readings import Readings


def levels_only(
    station: str, config: StationConfig, use: Use | None, readings: Readings
) -> list[Event]:
    """Every revision of the events in these rows, whose times rise. One that is open at the last row ends there."""
    quality = QualityControl(config)
    sight = Sight(SightState())
    watcher = LevelWatcher(
        msgspec.structs.replace(config, use=config.use or use or None), LevelState()
    )
    log = EventLog(station, config.timezone, LogState())
    grouping = Grouping(log, sight, GroupingState())
    quality.admit(readings)
    sight.name_channels(
        quality.channels, {name: Usual(name, Past(), config) for name in quality.channels}
    )
    watcher.name_channels(quality.channels)
    for step in quality.check(readings).infos:
        sight.look(step)
        watcher.watch(sight)
        grouping.follow(watcher.state.conditions.values(), watcher.points)
        sight.remember()
    for event in filter(None, (incident.event for incident in grouping.state.open)):
        closed = f"Closed at {log.local(sight.step.time_s)}, where these readings end."
        log.end(event, sight.step.time_s, "lost", summary=f"{event.summary} {closed}")
    return log.drain()
