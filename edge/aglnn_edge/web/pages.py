"""The dashboard's pages."""

from __future__ import annotations

import math
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta
from urllib.parse import quote

from bottle import HTTPError, request, response

from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import InputError
from aglnn_edge.messages.status import StationStatus
from aglnn_edge.model.manifest import WINDOW
from aglnn_edge.notify import snooze
from aglnn_edge.record.dates import day_of
from aglnn_edge.record.visits import stored_visits
from aglnn_edge.store.reader import Queries
from aglnn_edge.times import find_zone, seconds_of
from aglnn_edge.web import parameters
from aglnn_edge.web.latest import latest_of
from aglnn_edge.web.rendering import Links, make_environment
from aglnn_edge.web.report import Report, render_report, report_store
from aglnn_edge.web.severity import harms_of

EVENTS_PER_PAGE = 50
RECENT_EVENTS = 5
RECENT_VISITS = 5
RECENT_ENTRIES = 15
MONTHS_OFFERED = 24

# Names go in the query, since a path cannot hold one such as "..". Every link is relative, to suit
# a reverse proxy.
_LINKS = Links(
    station=lambda name: f"station?name={quote(name, safe='')}",
    event=lambda event_id: f"event?id={quote(event_id)}",
)


class Pages:
    def __init__(self, site: SiteConfig) -> None:
        self._site = site
        self._templates = make_environment(site, _LINKS)

    def overview(self, queries: Queries) -> str:
        statuses = queries.stations()
        counts = Counter(status.worst for status in statuses)
        stations = latest_of(queries, statuses)
        months = _months(statuses)
        return self._render("overview", queries, stations=stations, counts=counts, months=months)

    def station(self, queries: Queries) -> str:
        (latest,) = latest_of(queries, [queries.station(parameters.text("name"))])
        name = latest.status.station
        found = queries.events(name, minor=False, limit=len(latest.open_events) + RECENT_EVENTS)
        return self._render(
            "station",
            queries,
            latest=latest,
            events=[stored for stored in found if stored.end_s is not None][:RECENT_EVENTS],
            visits=stored_visits(queries, name, limit=RECENT_VISITS),
            log=queries.audit(name, limit=RECENT_ENTRIES),
            months=_months([latest.status], queries.span(name)),
            window=WINDOW,
        )

    def events(self, queries: Queries) -> str:
        chosen = parameters.event_filter(queries, self._site, minor=False)
        count = queries.event_count(chosen)
        last_page = max(math.ceil(count / EVENTS_PER_PAGE), 1)
        page = min(parameters.page(), last_page)
        offset = (page - 1) * EVENTS_PER_PAGE
        filters = {name: parameters.optional_text(name) for name in parameters.FILTERS}
        return self._render(
            "events",
            queries,
            events=queries.events(**chosen._asdict(), limit=EVENTS_PER_PAGE, offset=offset),
            count=count,
            folded=queries.event_count(chosen._replace(minor=True)) - count,
            chosen=chosen,
            asked={name: text for name, text in filters.items() if text},
            stations=sorted(status.station for status in queries.stations()),
            page=page,
            last_page=last_page,
        )

    def event(self, queries: Queries) -> str:
        stored = queries.event(parameters.text("id"))
        event = stored.event
        latest = None
        with suppress(InputError):  # the office may hear of an event before it hears of its station
            (latest,) = latest_of(queries, [queries.station(event.station)])
        snoozes = latest.status.snoozes if latest else []
        return self._render(
            "event",
            queries,
            stored=stored,
            latest=latest,
            log=queries.audit(event=event.id, limit=RECENT_ENTRIES),
            snoozes=[one for one in snoozes if one.event == event.id or snooze.covers(one, event)],
            like=snooze.like(event),
            harmful=bool(harms_of(event)),
            longest_snooze_s=snooze.longest_s(event),
        )

    def report(self, queries: Queries) -> str:
        """A month's report, as a download: the dashboard's own pages may not run inline scripts."""
        if queries.meta("mirror"):
            remedy = "ask that board's own dashboard for the report"
            raise HTTPError(404, f"the readings stay on each board, so {remedy}")
        name = parameters.optional_text("station")
        dates = parameters.month()
        statuses = [queries.station(name)] if name else queries.stations()
        page = render_report(report_store(queries, statuses, Report([], self._site, dates)))
        filename = quote(f"{name or 'stations'}-{dates.first:%Y-%m}.html", safe="")
        response.set_header("Content-Disposition", f"attachment; filename*=UTF-8''{filename}")
        return page

    def error(self, error: HTTPError) -> str:
        root = "../" * (request.environ["PATH_INFO"].count("/") - 1)  # the way back to the top
        template = self._templates.get_template("error.html")
        return template.render(status=error.status_code, why=error.body, root=root)

    def _render(self, template: str, queries: Queries, **values: object) -> str:
        values.update(
            device=queries.device(),
            mirror=queries.meta("mirror"),
            unlisted=queries.meta("unlisted") or [],
            root="",
        )
        return self._templates.get_template(f"{template}.html").render(values)


def _months(statuses: list[StationStatus], span: tuple[float, float] | None = None) -> list[date]:
    """The first day of each month that a report is offered for, newest first."""
    newest = max(statuses, key=lambda status: status.last_reading or "", default=None)
    if newest is None or newest.last_reading is None:
        return []
    zone = find_zone(newest.timezone)
    oldest = day_of(span[0], zone) if span else date.min
    months = [day_of(seconds_of(newest.last_reading), zone).replace(day=1)]
    while len(months) < MONTHS_OFFERED and months[-1] > oldest:
        months.append((months[-1] - timedelta(days=1)).replace(day=1))
    return months
