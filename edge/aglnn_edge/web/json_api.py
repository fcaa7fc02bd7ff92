"""What the JSON API gives, and /healthz. docs/http-api.md describes each route."""

from __future__ import annotations

import io

from bottle import HTTPError, response

from aglnn_edge.config import SiteConfig
from aglnn_edge.record.visits import stored_visits
from aglnn_edge.store.history import some_steps
from aglnn_edge.store.reader import Queries
from aglnn_edge.web import parameters, records, schemas
from aglnn_edge.web.event_table import write_events
from aglnn_edge.web.records import EventRecord, LogRecord, Series, VisitRecord, event_record
from aglnn_edge.web.severity import extreme_times_s, gravest_first

# A request gets the default unless it asks for more. The maximums bound the memory that one takes.
DEFAULT_STEPS = 2000
MAX_STEPS = 20_000
DEFAULT_ROWS = 100
MAX_ROWS = 10_000


def health(queries: Queries) -> dict[str, str]:
    """The service's state and nothing else, since this route needs no password."""
    state = queries.device().state
    response.status = 200 if state == "ok" else 503
    return {"state": state}


def steps(queries: Queries) -> Series:
    status = queries.station(parameters.text("station"))
    name = status.station
    since_s, until_s = parameters.period()
    epochs = queries.epochs(name)
    max_steps = parameters.count("max", DEFAULT_STEPS, MAX_STEPS)
    number = parameters.count("epoch", 0, len(epochs))  # from 1; 0 if it is not given
    chosen = [list(epochs)[number - 1]] if number else []  # an empty list means all
    newest = queries.newest_steps(name)
    overlapping = queries.events(name, since_s=since_s, until_s=until_s, limit=MAX_ROWS)
    extremes_s = [
        at_s
        for stored in gravest_first(overlapping, newest)
        for at_s in extreme_times_s(stored.event)
    ]
    found = queries.steps(
        name, since_s, until_s, max_steps=max_steps, epochs=chosen, keep_s=extremes_s
    )
    if not len(found):  # a period with no step still has the station's channels
        found = some_steps(newest, slice(0))
    series = records.series_of(name, found, overlapping, list(epochs.values()), status.levels)
    records.add_forecast(series, status)
    return series


def log(queries: Queries) -> list[LogRecord]:
    name = parameters.optional_text("station")
    since_s, until_s = parameters.period()
    limit = _limit()
    station = queries.station(name).station if name else None
    found = queries.audit(station, since_s=since_s, until_s=until_s, limit=limit)
    return [records.log_record(entry) for entry in found]


def visits(queries: Queries) -> list[VisitRecord]:
    name = queries.station(parameters.text("station")).station
    since_s, until_s = parameters.period()
    found = stored_visits(queries, name, since_s, until_s, _limit())
    return [records.visit_record(name, visit) for visit in found]


def events(queries: Queries, site: SiteConfig) -> list[EventRecord]:
    chosen = parameters.event_filter(queries, site, minor=True)
    limit = _limit()
    offset = (parameters.page() - 1) * limit
    found = queries.events(**chosen._asdict(), limit=limit, offset=offset)
    response.set_header("X-Total-Count", queries.event_count(chosen))
    return [event_record(stored) for stored in found]


def events_csv(queries: Queries, site: SiteConfig) -> bytes:
    chosen = parameters.event_filter(queries, site, minor=True)
    file = io.BytesIO()
    write_events(file, queries.each_event(chosen), site, queries.audit())
    response.content_type = "text/csv; charset=utf-8"
    response.set_header("Content-Disposition", 'attachment; filename="events.csv"')
    return file.getvalue()


def event(queries: Queries, event_id: str) -> EventRecord:
    return event_record(queries.event(event_id))


def schema(name: str) -> object:
    if name not in schemas.TYPES:
        raise HTTPError(404, f"the schemas are {', '.join(schemas.TYPES)}")
    return schemas.schema_of(name)


def _limit() -> int:
    return parameters.count("limit", DEFAULT_ROWS, MAX_ROWS)
