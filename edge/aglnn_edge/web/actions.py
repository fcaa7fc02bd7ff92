"""What an operator can change: acknowledgements, marks, snoozes and maintenance."""

from __future__ import annotations

import time
from contextlib import contextmanager
from typing import Iterator, TypeVar

import msgspec
from bottle import HTTPError, request, response

from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.messages.status import StationStatus
from aglnn_edge.mqtt.commands import MAX_MAINTENANCE_S, read_command
from aglnn_edge.store.admin import acknowledge_event, mark_event
from aglnn_edge.store.reader import Queries
from aglnn_edge.store.requests import (
    Acknowledge,
    Maintain,
    Mark,
    Snooze,
    UnansweredError,
    await_answer,
    leave_request,
)
from aglnn_edge.times import parse_duration, seconds_of
from aglnn_edge.web import parameters
from aglnn_edge.web.records import EventRecord, Marking, Remark, Snoozing, event_record

ANSWER_S = 5.0  # for the service to act on a request, while the operator waits

Body = TypeVar("Body")


def acknowledge(queries: Queries, event_id: str) -> EventRecord:
    with _bad_request():
        body = _body(Remark, '{} or {"by": "NAME", "note": "TEXT"}')
        asked = Acknowledge(event_id, body.by, body.note)
    if queries.meta("mirror"):
        _ask(queries, queries.event(event_id).event.station, asked)
    else:
        acknowledge_event(queries.folder, event_id, asked.by, asked.note)
    return event_record(queries.event(event_id))


def label(queries: Queries, event_id: str) -> EventRecord:
    with _bad_request():
        body = _body(Marking, '{"label": "real"}, {"label": "false"} or {"label": null}')
        asked = Mark(event_id, body.label, body.by, body.note)
    if queries.meta("mirror"):
        _ask(queries, queries.event(event_id).event.station, asked)
    else:
        mark_event(queries.folder, event_id, asked.label, asked.by, asked.note)
    return event_record(queries.event(event_id))


def snooze(queries: Queries, event_id: str) -> StationStatus:
    station = queries.event(event_id).event.station
    with _bad_request():
        body = _body(Snoozing, '{"for": "7d"}, or {"for": null} to end it')
        duration_s = 0.0 if body.duration is None else parse_duration(body.duration)
        asked = Snooze(event_id, duration_s, body.by, body.note)
    _ask(queries, station, asked)
    return queries.station(station)


def maintenance(queries: Queries) -> StationStatus:
    status = queries.station(parameters.text("station"))
    with _bad_request():
        command = read_command(request.body.read())
        if command.maintenance is None or command.acknowledge is not None:
            raise InputError('send {"maintenance": "on", "for": "2h"} or {"maintenance": "off"}')
        duration_s = command.maintenance_s
        if duration_s and status.maintenance_until and parameters.flag("extend"):
            left_s = max(seconds_of(status.maintenance_until) - time.time(), 0)
            duration_s = min(round(left_s) + duration_s, MAX_MAINTENANCE_S)
        asked = Maintain(duration_s, command.by, command.note, command.at_least)
    _ask(queries, status.station, asked)
    return queries.station(status.station)


@contextmanager
def _bad_request() -> Iterator[None]:
    """Answer an `InputError` with 400. Outside this block, it gives 404."""
    try:
        yield
    except InputError as error:
        raise HTTPError(400, str(error)) from None


def _body(kind: type[Body], example: str) -> Body:
    try:
        return msgspec.json.decode(request.body.read() or b"{}", type=kind)
    except (msgspec.DecodeError, UnicodeError):
        raise InputError(f"send {example}") from None


def _ask(queries: Queries, station: str, asked: msgspec.Struct) -> None:
    """Leave a request for the service, and wait briefly for its answer.

    A board keeps the request until it can act, and answers 202. The office does not keep one, since
    a late request could silence an event that has got worse meanwhile.
    """
    in_office = queries.meta("mirror")
    if in_office and not queries.device().online:
        raise HTTPError(
            409, "the office has no contact with its broker, so nothing was sent to the board"
        )
    number = leave_request(queries.folder, station, asked)
    try:
        done = await_answer(queries.folder, number, ANSWER_S)
    except UnansweredError:
        done = False
    except AglnnError as error:
        raise HTTPError(409, str(error)) from None
    if in_office and not done:
        raise HTTPError(504, "the board has not confirmed it")
    response.status = 200 if done else 202
