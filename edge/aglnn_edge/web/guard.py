"""Who may see the dashboard and change things in it."""

from __future__ import annotations

import hmac
import ipaddress
import time
from collections import Counter
from typing import Any, Callable, Iterable
from urllib.parse import urlsplit

from bottle import BaseRequest, HTTPError

MAX_GUESSES = 20  # from one address, in one window
GUESS_WINDOW_S = 60.0
# These need no password. The page that asks for one needs its style.
OPEN_PATHS = ("/healthz", "/static/style.css")
_CONTENT_POLICY = (
    "default-src 'self'; img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
HEADERS = [
    ("Content-Security-Policy", _CONTENT_POLICY),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "private, no-cache"),  # so that no cache shows yesterday's green light
]

WsgiApp = Callable[..., Iterable[bytes]]


class Guard:
    def __init__(self, password: str | None) -> None:
        self._password = password
        self._guesses: Counter[str] = Counter()
        self._window_end = 0.0

    def check(self, request: BaseRequest) -> None:
        """Raise HTTPError if the request is to be refused."""
        if self._password is None:
            _check_host(request)
        elif request.path not in OPEN_PATHS:
            self._check_password(request, self._password)
        if request.method not in ("GET", "HEAD"):
            _check_origin(request)

    def _check_password(self, request: BaseRequest, password: str) -> None:
        if time.monotonic() > self._window_end:
            self._window_end = time.monotonic() + GUESS_WINDOW_S
            self._guesses.clear()
        address = request.environ["REMOTE_ADDR"]  # never X-Forwarded-For, which the sender chooses
        if self._guesses[address] >= MAX_GUESSES:
            wait_s = f"{GUESS_WINDOW_S:.0f}"
            raise HTTPError(429, "Too many wrong passwords. Wait a minute.", Retry_After=wait_s)
        _, given = request.auth or (None, None)
        if given is not None:
            if hmac.compare_digest(given.encode(), password.encode()):
                return
            self._guesses[address] += 1
        challenge = {"WWW-Authenticate": 'Basic realm="aglnn-edge", charset="UTF-8"'}
        why = "Give the dashboard's password. Any user name will do."
        raise HTTPError(401, why, headers=challenge)


def _check_host(request: BaseRequest) -> None:
    """Refuse a request for any name but this machine's own.

    A foreign page can point its name at 127.0.0.1, but its requests still carry that name.
    """
    try:
        host = urlsplit(f"//{request.environ.get('HTTP_HOST', 'localhost')}").hostname or ""
        local = host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        local = False
    if not local:
        raise HTTPError(
            403, "With no password, the dashboard answers only as localhost. Set one under [http]."
        )


def _check_origin(request: BaseRequest) -> None:
    """Refuse a change that a page of another site asks for."""
    if not _is_same_origin(request):
        raise HTTPError(403, "Changes cannot come from another site.")
    # No form can send this type, and a foreign script would need a permission that is never given.
    if request.content_type.partition(";")[0].strip() != "application/json":
        raise HTTPError(415, "Send changes with Content-Type: application/json.")


def _is_same_origin(request: BaseRequest) -> bool:
    if site := request.environ.get("HTTP_SEC_FETCH_SITE"):
        return site == "same-origin"
    # Over plain HTTP to another machine, a browser sends only Origin. Other programs send neither.
    origin = request.environ.get("HTTP_ORIGIN")
    return origin is None or origin.partition("://")[2] == request.environ.get("HTTP_HOST")


def with_headers(app: WsgiApp) -> WsgiApp:
    """Put `HEADERS` on every answer, errors included."""

    def guarded(environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        def start(status: str, headers: list[tuple[str, str]], *error: object) -> Any:
            return start_response(status, [*headers, *HEADERS], *error)

        return app(environ, start)

    return guarded
