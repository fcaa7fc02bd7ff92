"""The WSGI application: every route, and how a failure is answered."""

from __future__ import annotations

import functools
import gzip
from pathlib import Path
from typing import Any, Callable

import msgspec
from bottle import Bottle, HTTPError, request, response, static_file

from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.store.reader import Queries
from aglnn_edge.web import actions, json_api, metrics
from aglnn_edge.web.guard import Guard, WsgiApp, with_headers
from aglnn_edge.web.pages import Pages
from aglnn_edge.web.rendering import STATIC


def build_app(folder: Path, site: SiteConfig, password: str | None) -> WsgiApp:
    """The dashboard of the store in `folder`."""
    app = Bottle()
    pages = Pages(site)
    guard = Guard(password)
    routes: dict[str, Callable[..., Any]] = {
        "GET /": pages.overview,
        "GET /station": pages.station,
        "GET /events": pages.events,
        "GET /event": pages.event,
        "GET /report": pages.report,
        "GET /metrics": metrics.exposition,
        "GET /healthz": json_api.health,
        "GET /api/v1/device": Queries.device,
        "GET /api/v1/stations": Queries.stations,
        "GET /api/v1/steps": json_api.steps,
        "GET /api/v1/log": json_api.log,
        "GET /api/v1/visits": json_api.visits,
        "GET /api/v1/events": functools.partial(json_api.events, site=site),
        "GET /api/v1/events.csv": functools.partial(json_api.events_csv, site=site),
        "GET /api/v1/events/<event_id>": json_api.event,
        "POST /api/v1/events/<event_id>/acknowledge": actions.acknowledge,
        "POST /api/v1/events/<event_id>/label": actions.label,
        "POST /api/v1/events/<event_id>/snooze": actions.snooze,
        "POST /api/v1/maintenance": actions.maintenance,
    }
    for rule, handler in routes.items():
        method, path = rule.split()
        app.route(path, method, _with_store(handler, folder))
    app.route("/api/v1/schemas/<name>.json", callback=lambda name: _encoded(json_api.schema(name)))
    app.route("/static/<name:path>", callback=lambda name: static_file(name, STATIC))
    app.add_hook("before_request", lambda: guard.check(request))

    def answer_error(error: HTTPError) -> bytes:
        if request.path == "/healthz" and error.status_code == 503:
            # This route needs no password, and the cause would name the state folder.
            return _encoded({"state": "offline"})
        for_programs = request.path.startswith(("/api/", "/healthz", "/metrics"))
        return _encoded({"error": error.body} if for_programs else pages.error(error))

    app.default_error_handler = answer_error
    return with_headers(app)


def _with_store(handler: Callable[..., object], folder: Path) -> Callable[..., bytes]:
    """Give the handler a view of the store that lasts for one request."""

    def handle(**arguments: str) -> bytes:
        try:
            with Queries(folder) as queries:
                try:
                    return _encoded(handler(queries, **arguments))
                except InputError as error:  # a station or an event that is not there
                    raise HTTPError(404, str(error)) from None
        except (AglnnError, OSError) as error:
            raise HTTPError(503, f"The store cannot be used: {error}") from None

    return handle


def _encoded(answer: object) -> bytes:
    """The answer as JSON, unless it is text or bytes already.

    It is gzipped if the client allows, since an open page asks often, maybe over a metered link.
    """
    body = answer.encode() if isinstance(answer, str) else answer
    if not isinstance(body, bytes):
        body = msgspec.json.encode(body)
        response.content_type = "application/json"
    response.set_header("Vary", "Accept-Encoding")
    accepted = request.get_header("Accept-Encoding", "").replace(" ", "").split(",")
    if "gzip" not in accepted:
        return body
    response.set_header("Content-Encoding", "gzip")
    return gzip.compress(body, compresslevel=1)
