"""Holds readings that cannot be scored against the fixed levels, which need no model or past."""

from __future__ import annotations

from msgspec.structs import replace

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
    """Every revision of the events in these rows, whose times rise. All end by the last row."""
    config = replace(config, use=config.use or use or None)
    quality = QualityControl(config)
    quality.admit(readings)
    channels = quality.channels
    sight = Sight(SightState())
    sight.name_channels(channels, {name: Usual(name, Past(), config) for name in channels})
    watcher = LevelWatcher(config, LevelState())
    watcher.name_channels(channels)
    log = EventLog(station, config.timezone, LogState())
    grouping = Grouping(log, sight, GroupingState())

    for step in quality.check(readings).infos:
        sight.look(step)
        watcher.watch(sight)
        grouping.follow(watcher.state.conditions.values(), watcher.points)
        sight.remember()
    for event in grouping.open_events():
        closed = f"Closed at {log.local(sight.step.time_s)}, where these readings end."
        log.end(event, sight.step.time_s, "lost", summary=f"{event.summary} {closed}")
    return log.drain()
