"""Making a report: by scoring files as the service would, or from what a board has stored."""

from __future__ import annotations

import base64
import gzip
from collections import defaultdict
from typing import Iterable, NamedTuple, Sequence

import msgspec
import numpy as np

from aglnn_edge.config import SiteConfig
from aglnn_edge.detect import Detector, Results
from aglnn_edge.detect.checks.sensor import FAIL
from aglnn_edge.detect.river import River
from aglnn_edge.messages import Event
from aglnn_edge.messages.status import StationStatus
from aglnn_edge.notify.pager import Page, replay
from aglnn_edge.notify.quieting import Habit, commonest
from aglnn_edge.readings import Readings
from aglnn_edge.record.figures import (
    Figures,
    daily_figures,
    expected_span,
    monthly_figures,
    whole_figures,
)
from aglnn_edge.record.flags import Flagged, flag_readings
from aglnn_edge.record.station import load_record
from aglnn_edge.record.visits import Visit, marked_visits, stored_visits
from aglnn_edge.record.watch import Watch
from aglnn_edge.record.worked_out import with_worked_out
from aglnn_edge.store.codec import Layout, StoredSteps, pack, unpack
from aglnn_edge.store.history import steps_between
from aglnn_edge.store.reader import Queries, StoredEvent
from aglnn_edge.times import find_zone
from aglnn_edge.web.event_table import as_stored
from aglnn_edge.web.records import Series, series_of
from aglnn_edge.web.rendering import LIGHTS
from aglnn_edge.web.report.contents import Coverage, Report, StationReport
from aglnn_edge.web.report.thinning import thin
from aglnn_edge.web.severity import gravest_first, ordinary_in

# The steps in all the charts together, with as many again near events. A year at 15 minutes fits.
MAX_STEPS = 40_000
MIN_STEPS = 500  # for each station, however many there are


class _Material(NamedTuple):
    """What is known of one station. Any of it may reach outside the report's dates."""

    flagged: Flagged
    watch: Watch
    model: str
    steps: StoredSteps
    events: list[StoredEvent]
    visits: list[Visit]


def report_files(
    stations: Iterable[tuple[Readings, Detector]], count: int, blank: Report
) -> Report:
    """Fill in `blank` by scoring `count` stations. The rows before its dates are the warm-up."""
    river = River(blank.site)
    scored = (_score(readings, detector, river, blank.site) for readings, detector in stations)
    reports = [_report_station(material, blank, count) for material in scored]
    revisions = defaultdict(list)
    for event in river.replay():
        revisions[event.station].append(event)
    return _filled(blank, [_with_pages(one, revisions[one.name], blank) for one in reports])


def report_store(queries: Queries, statuses: Sequence[StationStatus], blank: Report) -> Report:
    """Fill in `blank` with the events as they were told at the time, and what people then did."""
    reports = []
    for status in statuses:
        one = _report_station(_load(queries, status, blank), blank, len(statuses))
        first_s = min((stored.start_s for stored in one.events), default=one.span[0])
        log = queries.audit(one.name, since_s=min(first_s, one.period[0]))
        reports.append(one._replace(log=log, habits=_stored_habits(one)))
    return _filled(blank, reports)


def _stored_habits(one: StationReport) -> list[Habit]:
    """Each major event counts as one page, since a store keeps only its newest revision."""
    pages = [Page(stored.event, stored.start_s, [], "new", "") for stored in _major_events(one)]
    return commonest([page.event for page in pages], pages, one.watch.levels, one.watch.config)


def _major_events(one: StationReport) -> list[StoredEvent]:
    return [stored for stored in one.events if not stored.event.minor]


def _filled(blank: Report, stations: list[StationReport]) -> Report:
    def order(one: StationReport) -> tuple[int, int, str]:
        return list(LIGHTS).index(one.worst), -len(_major_events(one)), one.name

    return blank._replace(stations=sorted(stations, key=order))


def _span(report: Report, station: str) -> tuple[float, float]:
    return report.dates.span(find_zone(report.site.station(station).timezone))


def _score(readings: Readings, detector: Detector, river: River, site: SiteConfig) -> _Material:
    steps, revisions = _gather(river.stream(detector, readings))
    config = site.station(readings.station)
    flagged = flag_readings(readings, steps, config)
    watch = Watch(config, detector.use, detector.channels)
    events = as_stored(revisions)
    return _Material(flagged, watch, detector.model.id, steps, events, marked_visits(steps))


def _gather(stream: Iterable[Results]) -> tuple[StoredSteps, list[Event]]:
    """The steps as a store would give them back, and the events' revisions."""
    rows = []
    layouts = {}
    revisions = []
    for number, results in enumerate(stream):
        revisions += results.events
        layouts[number] = Layout(results.channels)
        for time_s, row in zip(results.times_s.tolist(), pack(results)):
            rows.append((time_s, number, row.tobytes()))
    return unpack(rows, layouts), revisions


def _load(queries: Queries, status: StationStatus, report: Report) -> _Material:
    name = status.station
    since_s, until_s = _span(report, name)
    flagged, watch = load_record(queries, status, report.site.station(name), report.dates)
    steps = queries.steps(name, since_s, until_s)
    events = queries.events(name, since_s=since_s, until_s=until_s)
    visits = stored_visits(queries, name, since_s, until_s)
    return _Material(flagged, watch, status.model, steps, events, visits)


def _with_pages(one: StationReport, revisions: list[Event], report: Report) -> StationReport:
    """Add the pages, and the events as the river told them, once every station is scored."""
    since_s, until_s = _span(report, one.name)
    told = {stored.event.id: stored for stored in as_stored(revisions)}
    events = [told[stored.event.id] for stored in one.events]
    all_pages = replay(revisions, report.site.notify)
    pages = [page for page in all_pages if since_s <= page.time_s < until_s]
    habits = commonest(revisions, pages, one.watch.levels, one.watch.config)
    return one._replace(events=events, pages=pages, habits=habits)


def _report_station(material: _Material, report: Report, count: int) -> StationReport:
    """Cut the material to the report's dates. `count` stations share the room for charts."""
    readings = material.flagged.readings
    zone = find_zone(report.site.station(readings.station).timezone)
    since_s, until_s = report.dates.span(zone)

    def overlaps(start_s: float, end_s: float | None) -> bool:
        return start_s < until_s and (end_s is None or end_s >= since_s)

    steps = with_worked_out(steps_between(material.steps, since_s, until_s), material.watch.levels)
    events = [stored for stored in material.events if overlaps(stored.start_s, stored.end_s)]
    gaps = [stored for stored in events if _is_minor_gap(stored)]
    events = gravest_first([stored for stored in events if not _is_minor_gap(stored)], steps)

    months = monthly_figures(daily_figures(material.flagged, material.watch, report.dates))
    expected = expected_span(readings.times_s, report.dates, zone)
    span = (float(steps.times_s[0]), float(steps.times_s[-1])) if len(steps) else expected

    drawn, stretch_s = thin(steps, events, max(MAX_STEPS // count, MIN_STEPS))
    epochs = [span] if len(steps) else []
    series = series_of(readings.station, drawn, events, epochs, material.watch.levels)
    return StationReport(
        readings.station,
        material.model,
        readings=int(((readings.times_s >= since_s) & (readings.times_s < until_s)).sum()),
        period=(since_s, until_s),
        span=span,
        coverage=_coverage(steps, _capture(months, material.watch), gaps, expected),
        watch=material.watch,
        months=months,
        visits=[visit for visit in material.visits if overlaps(visit.start_s, visit.end_s)],
        events=events,
        ordinary=ordinary_in(steps),
        series=_packed(series),
        stretch_s=stretch_s,
    )


def _packed(series: Series) -> str:
    """As report.js unpacks it. With no `mtime`, the same series always gives the same text."""
    compressed = gzip.compress(msgspec.json.encode(series), compresslevel=6, mtime=0)
    return base64.b64encode(compressed).decode()


def _is_minor_gap(stored: StoredEvent) -> bool:
    return stored.event.minor and stored.event.kind == "sensor" and not stored.event.channels


def _capture(months: Sequence[Figures], watch: Watch) -> dict[str, float]:
    """Each channel's share of good readings. It is 0 for one that has a level and never came."""
    capture = {figures.channel: figures.capture for figures in whole_figures(months)}
    return {**capture, **dict.fromkeys(watch.absent, 0.0)}


def _coverage(
    steps: StoredSteps,
    capture: dict[str, float],
    gaps: Sequence[StoredEvent],
    period: tuple[float, float],
) -> Coverage:
    since_s, until_s = period
    working = (steps.flags < FAIL).any(axis=1)
    gaps_s = sum(min(gap.end_s or until_s, until_s) - max(gap.start_s, since_s) for gap in gaps)
    return Coverage(
        len(steps),
        scored=int((np.isfinite(steps.score) & working & ~steps.maintenance).sum()),
        in_maintenance=int(steps.maintenance.sum()),
        failed=int((~working & ~steps.maintenance).sum()),
        capture=capture,
        minor_gaps=len(gaps),
        minor_gaps_share=gaps_s / (until_s - since_s) if until_s > since_s else 0.0,
    )
