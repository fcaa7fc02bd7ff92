"""Writing a report as HTML, with its styles and scripts inside it."""

from __future__ import annotations

from pathlib import PurePath

from markupsafe import Markup

from aglnn_edge.readings import DEFAULT_STATION
from aglnn_edge.store.schema import key_of
from aglnn_edge.web.rendering import STATIC, Links, make_environment
from aglnn_edge.web.report.contents import Report
from aglnn_edge.wording.text import listed

_LINKS = Links(lambda name: f"#station-{key_of(name):x}", lambda event_id: f"#event-{event_id}")


def render_report(report: Report) -> str:
    aliases = {}
    if report.files:  # a station that its file does not name is called after that file
        aliases[DEFAULT_STATION] = PurePath(report.files[0].replace(".gz", "")).stem
    names = [aliases.get(station.name, station.name) for station in report.stations]
    title = listed(report.files) or f"{len(names)} stations"
    if len(names) == 1:
        title = names[0]
    template = make_environment(report.site, _LINKS, aliases).get_template("report/report.html")
    return template.render(report=report, title=title, asset=_asset)


def _asset(name: str) -> Markup:
    return Markup((STATIC / name).read_text(encoding="utf-8"))
