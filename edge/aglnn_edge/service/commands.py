"""What people ask of a station: maintenance, and acknowledging, marking or snoozing an event."""

from __future__ import annotations

from typing import Union

from aglnn_edge.errors import InputError
from aglnn_edge.host.clock import Instant
from aglnn_edge.messages import Event
from aglnn_edge.messages.status import Snoozed
from aglnn_edge.mqtt.commands import MAX_MAINTENANCE_S, Command
from aglnn_edge.notify.snooze import covers, snooze_for
from aglnn_edge.service.runtime import Runtime
from aglnn_edge.service.station.station import Station
from aglnn_edge.store.admin import write_remark
from aglnn_edge.store.remarks import find_event
from aglnn_edge.store.requests import Acknowledge, Maintain, Mark, Snooze
from aglnn_edge.times import format_duration

StationRequest = Union[Maintain, Acknowledge, Mark, Snooze]


def obey(station: Station, command: Command, runtime: Runtime, now: Instant) -> None:
    """Carry out a message on the station's command topic."""
    by = command.by
    note = command.note
    if command.maintenance is not None:
        _maintain(station, Maintain(command.maintenance_s, by, note, command.at_least), now)
    if command.acknowledge is not None:
        carry_out(station, Acknowledge(command.acknowledge, by, note), runtime, now)
    if command.snooze is not None:
        carry_out(station, Snooze(command.snooze, command.snooze_s, by, note), runtime, now)


def carry_out(station: Station, request: StationRequest, runtime: Runtime, now: Instant) -> None:
    if isinstance(request, Maintain):
        _maintain(station, request, now)
        return
    stored = find_event(runtime.store, request.event)
    if stored is None or stored.event.station != station.name:
        raise InputError(f"the station has no event {request.event!r}")
    if not isinstance(request, Snooze):
        write_remark(runtime.store.write, station.name, request, now.wall_s)
    elif request.duration_s > 0:
        _snooze(stored.event, request, runtime, now)
    else:
        _lift(stored.event, request, runtime, now)


def expire(snooze: Snoozed, runtime: Runtime) -> None:
    runtime.publisher.end_snoozes(snooze.station, [snooze])
    what = f"the snooze of {snooze.what} ran out"
    runtime.store.audit(runtime.clock.now.wall_s, snooze.station, what, "snooze_end", snooze.event)


def _maintain(station: Station, request: Maintain, now: Instant) -> None:
    duration_s = min(request.duration_s, MAX_MAINTENANCE_S)
    ends_s = station.state.maintenance.ends_s
    if request.at_least and duration_s > 0 and station.state.maintenance.active:
        duration_s = max(duration_s, ends_s - now.steady_s)
    station.maintain(duration_s, now, request.by, request.note)


def _snooze(event: Event, request: Snooze, runtime: Runtime, now: Instant) -> None:
    signature = request.by, request.note
    snooze = snooze_for(event, request.duration_s, now.wall_s, *signature)
    runtime.publisher.snoozes.add(snooze, now.steady_s + request.duration_s)
    what = f"snoozed {snooze.what} for {format_duration(request.duration_s)}"
    runtime.store.audit(now.wall_s, event.station, what, "snooze", event.id, *signature)


def _lift(event: Event, request: Snooze, runtime: Runtime, now: Instant) -> None:
    """End the snooze that was set on the event, and any other that covers it."""
    signature = request.by, request.note
    snoozes = runtime.publisher.snoozes.at(event.station)
    ended = [each for each in snoozes if each.event == event.id or covers(each, event)]
    runtime.publisher.end_snoozes(event.station, ended)
    for snooze in ended:
        what = f"ended the snooze of {snooze.what}"
        runtime.store.audit(now.wall_s, event.station, what, "snooze_end", snooze.event, *signature)
