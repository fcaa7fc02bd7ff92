from __future__ import annotations

import functools
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aglnn_edge.cli.dates import date_options
from aglnn_edge.cli.options import OUTPUT_FILE, refuse_overwriting
from aglnn_edge.cli.output import echo_remark
from aglnn_edge.cli.reading import pick_station, read_aloud
from aglnn_edge.cli.scoring import Job, scoring_options
from aglnn_edge.errors import InputError
from aglnn_edge.record.dates import Dates
from aglnn_edge.store.reader import Queries
from aglnn_edge.store.state_dir import find_state_dir
from aglnn_edge.wording.text import listed, plural

if TYPE_CHECKING:
    from aglnn_edge.web.report import Report

MOST_STATIONS_TOLD = 3  # so that a fleet's advice does not scroll the rest off the terminal


@click.command()
@functools.partial(scoring_options, files_required=False)
@click.option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="In place of FILE: a state folder.",
)
@date_options
@click.option(
    "--out", required=True, type=OUTPUT_FILE, help="The page to write, such as report.html."
)
def report(job: Job, state_dir: Path | None, dates: Dates, out: Path) -> None:
    """Write one HTML page with each month's figures, the events that mattered, and the charts.

    With FILE, it scores that, and lists what would have paged you. Without, it reports what this
    board has stored.
    """
    from aglnn_edge.host.disk import replacing
    from aglnn_edge.web.report import render_report

    refuse_overwriting([out], job.inputs)
    if job.files and state_dir:
        raise InputError("give FILE or --state-dir, not both")
    if job.files:
        found = _of_files(job, dates)
    else:
        found = _of_store(job, find_state_dir(state_dir, job.site), dates)
    if not any(station.readings for station in found.stations):
        raise InputError(f"there are no readings {dates}".rstrip())
    page = render_report(found)
    with replacing(out) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
    _tell(found, out)


def _of_files(job: Job, dates: Dates) -> Report:
    from aglnn_edge.web.report import Report, report_files

    table = read_aloud(job.files, job.reading)
    stations = pick_station(table.stations, job.station)
    names = [path.name for path in job.files]
    blank = Report([], job.site, dates, names, list(table.assumed_zones))
    return report_files(job.detectors(stations), len(stations), blank)


def _of_store(job: Job, folder: Path, dates: Dates) -> Report:
    from aglnn_edge.web.report import Report, report_store

    if job.model_path or any(given for given in job.reading if not callable(given)):
        raise InputError(
            "--model and the options for reading need a FILE; "
            "what a board has stored is not scored again"
        )
    with Queries(folder) as queries:
        statuses = queries.stations() if job.station is None else [queries.station(job.station)]
        return report_store(queries, statuses, Report([], queries.settings(job.site), dates))


def _tell(found: Report, out: Path) -> None:
    """Print what the page says that must not be missed, and how to be paged less."""
    rate = ""
    if found.pages_a_week is not None:
        each = " for each station" if len(found.stations) > 1 else ""
        rate = f" ({found.pages_a_week:.1f} pages a week{each})"
    paged = f"; you would have been paged {plural(len(found.news), 'time')}" if found.files else ""
    events = f"{plural(len(found.events), 'event')}, {found.paging:,} worth a page"
    click.echo(f"Wrote {out}: {events}{rate}{paged}.", err=True)
    if found.unused_settings:
        echo_remark(found.unused_settings)
    _tell_unjudged(found)
    _tell_habits(found)


def _tell_unjudged(found: Report) -> None:
    """Print what could not be judged. A remark that several stations share is printed once."""
    names = defaultdict(list)
    for station in found.stations:
        if shortfall := station.shortfall:
            names[f"{shortfall.title}. {shortfall.text}"].append(station.name)
        for remark in station.watch.notes:
            names[remark].append(station.name)
    for remark, alike in names.items():
        echo_remark(f"{listed(alike)}: {remark}" if len(found.stations) > 1 else remark)


def _tell_habits(found: Report) -> None:
    paged = [station for station in found.stations if station.habits]
    for station in paged[:MOST_STATIONS_TOLD]:
        at = f" at {station.name}" if len(found.stations) > 1 else ""
        echo_remark(f"The commonest pages{at}, and what would quiet each:")
        for habit in station.habits:
            line = f"under {habit.table}, set {habit.line}. " if habit.line else ""
            echo_remark(f"  {plural(habit.pages, 'page')} for {habit.what}: {line}{habit.caution}")
    if others := paged[MOST_STATIONS_TOLD:]:
        echo_remark(f"The report has the same for {plural(len(others), 'more station')}.")
