"""Debian's Chromium and Firefox, and plain HTTP requests, for the dashboard and the report."""

import gzip
import http.client
import json
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import NamedTuple
from urllib.parse import urlsplit

from aglnn_edge.config import SiteConfig
from aglnn_edge.detect import Detector
from aglnn_edge.record.dates import Dates
from aglnn_edge.web.report import Report, report_files
from support.broker import free_port
from support.programs import missing, need
from support.service import send, spill

PHONE, DESKTOP = {"width": 320, "height": 640}, {"width": 1280, "height": 900}
TIMEOUT_MS = 90_000
# As a station's or a channel's name, it would run in an element, an attribute or a script that was not escaped.
HOSTILE = "<script>window.ran=1</script>\"'><img src=x onerror=window.ran=1>"
HOSTILE_CHANNEL = "dye<img src onerror=ran=true>"
OPEN_ROWS = 312  # of a `spill`, which is then at its height


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


def fetch(url, body=None, headers=None):
    """GET, or with a body POST it as JSON."""
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection(parts.netloc, timeout=90)) as connection:
        sent = {**({} if body is None else {"Content-Type": "application/json"}), **(headers or {})}
        content = None if body is None else json.dumps(body)
        connection.request("GET" if body is None else "POST", f"{parts.path}?{parts.query}", content, sent)
        response = connection.getresponse()
        packed = response.headers["Content-Encoding"] == "gzip"
        text = (gzip.decompress(response.read()) if packed else response.read()).decode()
        return Answer(response.status, response.headers, text)


@contextmanager
def chromium():
    if find_spec("playwright") is None:
        missing("playwright")
    from playwright import sync_api

    sync_api.expect.set_options(timeout=TIMEOUT_MS)
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need("chromium"))


@contextmanager
def firefox(folder):
    """Through Mozilla's own driver, since Playwright can drive only a Firefox that it has patched."""
    if find_spec("marionette_driver") is None:
        missing("marionette_driver")
    from marionette_driver.marionette import Marionette

    options = {"headless": True, "port": free_port(), "workspace": str(folder), "gecko_log": str(folder / "gecko.log")}
    window = Marionette(bin=need("firefox-esr"), **options)
    try:
        window.start_session()
        yield window
    finally:
        window.cleanup()


@contextmanager
def visit(browser, url, viewport=DESKTOP, **options):
    """A tab at `url`. At the end it must have had no script error, run no name, and asked nothing of another site."""
    with browser.new_context(viewport=viewport, **options) as context:
        page, faults, asked = context.new_page(), [], []
        page.set_default_timeout(TIMEOUT_MS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(url)
        yield page
        assert faults == []
        assert page.evaluate("window.ran") is None
        assert {urlsplit(address).port for address in asked} == {urlsplit(url).port}
        assert {urlsplit(address).hostname for address in asked} == {urlsplit(url).hostname}


def expect(target):
    from playwright import sync_api

    return sync_api.expect(target)


def fits_the_screen(page):
    """Nothing sticks out of the window, or out of its card."""
    page.wait_for_load_state()  # its text can be there before its stylesheet is
    overflowing = "[...document.querySelectorAll('html, .card')].some(box => box.scrollWidth > box.clientWidth)"
    return not page.evaluate(overflowing)


def wake(page):
    """As when a phone is picked up, which refreshes the page at once."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def deliver(service, broker, readings):
    send(broker.client(), readings)
    service.wait_for(lambda queries: (queries.span(readings.station) or [0])[-1] == readings.times_s[-1])


def report_of(readings, site=None, dates=None, file="in.csv"):
    site = site or SiteConfig()
    detector = Detector(None, readings.station, site.station(readings.station))
    return report_files([(readings, detector)], 1, Report([], site, dates or Dates(), [file]))


def hostile_spill():
    readings = spill(HOSTILE)
    return replace(readings, channels=(HOSTILE_CHANNEL, *readings.channels[1:]))
