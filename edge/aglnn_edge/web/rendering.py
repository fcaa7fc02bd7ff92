"""The templates that the dashboard and the report share, and the words and formats in them."""

from __future__ import annotations

import re
import time
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Callable, Mapping, NamedTuple

import jinja2
from markupsafe import Markup, escape

from aglnn_edge import __version__
from aglnn_edge.channels import describe
from aglnn_edge.config import SiteConfig
from aglnn_edge.detect.checks.sensor import FAIL
from aglnn_edge.messages import Event
from aglnn_edge.notify.page import HEADLINES, advice_for
from aglnn_edge.record.difference import difference
from aglnn_edge.record.wording import LEVEL_WORDS, level_phrases
from aglnn_edge.store.reader import StoredEvent
from aglnn_edge.times import DAY_S, MINUTE_S, find_zone, format_duration, format_local, seconds_of
from aglnn_edge.wording import figures
from aglnn_edge.wording.text import plural

STATIC = Path(__file__).with_name("static")
STYLE_SHEETS = ["uplot/uPlot.min.css", "style.css", "charts.css", "print.css"]
SCRIPTS = [
    "uplot/uPlot.iife.min.js",
    "dom.js",
    "formats.js",
    "view.js",
    "panels.js",
    "channel.js",
    "charts.js",
]
LIGHTS = {  # worst first
    "red": "Red",
    "stale": "Stale",
    "orange": "Orange",
    "incoming": "Change coming",
    "degraded": "Degraded",
    "maintenance": "Maintenance",
    "warming": "Warming up",
    "ok": "Normal",
}
_HEADINGS = {
    "harmful": "harmful water",
    "critical": "a critical limit is breached",
    "forecast": "harm is forecast",
    "warning": "past a warning level",
}
_MAX_AGE_S = 3650 * DAY_S  # only a wrong clock or a replay gives an older time
_SHARE_ERROR = 1e-6  # a share this near to 0 or 1 differs from it only by rounding
_COMMAND = re.compile(r"`(aglnn-edge [a-z -]+)`")
_LOCAL_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d( [A-Z+-][A-Z\d+-]+)?")


class Links(NamedTuple):
    """Links to a station and to an event: to pages of the dashboard, or to parts of the report."""

    station: Callable[[str], str]
    event: Callable[[str], str]


class Look(NamedTuple):
    """An event's light: its class in the style sheet, and its word."""

    tone: str
    word: str


def make_environment(
    site: SiteConfig, links: Links, aliases: Mapping[str, str] = {}
) -> jinja2.Environment:
    """`aliases` has what to call a station whose name would tell a reader nothing."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )

    def zone_of(station: str) -> tzinfo:
        return find_zone(site.station(station).timezone)

    environment.globals.update(
        version=__version__,
        site=site,
        links=links,
        lights=LIGHTS,
        kinds=list(HEADLINES),
        style_sheets=STYLE_SHEETS,
        scripts=SCRIPTS,
        failed_flag=FAIL,
        level_words=LEVEL_WORDS,
        difference=difference,
    )
    environment.filters.update(
        local=lambda time_s, station: format_local(time_s, zone_of(station)),
        called=lambda station: aliases.get(station, station),
        zone=lambda station: _zone_settings(site.station(station).timezone),
        advice=lambda event: advice_for(event, site.station(event.station).advice),
        heading=_heading,
        look=_look,
        charted=lambda event: [*(cause.channel for cause in event.causes), *event.channels],
        focus=_focus,
        level_phrases=level_phrases,
        seconds=seconds_of,
        duration=format_duration,
        ago=_ago,
        channel=describe,
        labels=figures.labels,
        number=figures.number,
        figure=lambda value, channel: figures.figure(channel, value),
        percent=_percent,
        sentence=lambda text: figures.sentence(text.rstrip(".")),
        plural=plural,
        typeset=_typeset,
    )
    environment.tests["past"] = _is_past
    return environment


def _is_past(timestamp: str | None) -> bool:
    return timestamp is not None and seconds_of(timestamp) <= time.time()


def _heading(event: Event) -> str:
    """What is or was wrong, by the gravest of its causes."""
    reason = event.causes[0].reason if event.causes else ""
    if reason == "forecast" and event.end:
        return "harm was forecast"
    return _HEADINGS.get(reason, HEADLINES[event.kind])


def _look(stored: StoredEvent) -> Look:
    """An open event shows what it does to the station's light now. An ended one shows its peak."""
    event = stored.event
    if event.minor:
        return Look("minor", "Minor")
    if event.eased and stored.end_s is None:
        return Look("orange", "Eased") if event.level == "red" else Look("minor", "Watching")
    return Look(stored.peak, LIGHTS[stored.peak])


def _focus(stored: StoredEvent) -> dict[str, object]:
    """What the charts need to single an event out."""
    event = stored.event
    worst = None
    if cause := next((cause for cause in event.causes if cause.value is not None), None):
        at_s = seconds_of(cause.at) if cause.at else None  # older releases did not store it
        worst = {"channel": cause.channel, "value": cause.value, "at": at_s}
    return {"id": event.id, "start": stored.start_s, "end": stored.end_s, "cause": worst}


def _zone_settings(name: str) -> dict[str, object]:
    """The zone's name, and what browsers do not know: its offsets' names, such as CST for +0800."""
    zone = find_zone(name)
    year = datetime.now().year
    seasons = [datetime(year, month, 1, tzinfo=zone) for month in (1, 7)]
    labels = {f"{day:%z}": format_local(day.timestamp(), zone).split()[-1] for day in seasons}
    return {"name": name, "labels": labels}


def _percent(share: float) -> str:
    """To a tenth of a percent, but never rounded to 0% or 100%."""
    tenths = round(1000 * share)
    if _SHARE_ERROR < share < 1 - _SHARE_ERROR:
        tenths = min(max(tenths, 1), 999)
    return f"{tenths / 10:g}%"


def _typeset(text: str) -> Markup:
    """A message as HTML, with its commands as code and no line break inside a date."""
    html = _COMMAND.sub(r"<code>\1</code>", str(escape(text)))
    return Markup(_LOCAL_TIME.sub(r"<time>\g<0></time>", html))


def _ago(time_s: float) -> str:
    """Such as "5 min ago". Empty for a time that is in the future or too old to believe."""
    age_s = time.time() - time_s
    if abs(age_s) < MINUTE_S:
        return "just now"
    if not 0 < age_s < _MAX_AGE_S:
        return ""
    whole_minutes_s = age_s // MINUTE_S * MINUTE_S
    return f"{format_duration(whole_minutes_s)} ago"
