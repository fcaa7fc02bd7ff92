from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Sequence

import click

from aglnn_edge.cli.dates import date_options
from aglnn_edge.cli.live import (
    ROW_COUNT,
    DefaultGroup,
    carry_out,
    cut_to_limit,
    limit_option,
    period_options,
    read_stations,
    service_options,
)
from aglnn_edge.cli.options import INPUT_FILE, OUTPUT_FILE, json_option
from aglnn_edge.cli.output import echo_json, echo_table
from aglnn_edge.cli.reading import read_options
from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.inputs.options import ReadOptions
from aglnn_edge.messages.status import StationStatus
from aglnn_edge.record.dates import Dates
from aglnn_edge.store.reader import Queries
from aglnn_edge.store.requests import Forget, leave_request
from aglnn_edge.store.state_dir import make_private
from aglnn_edge.times import find_zone, format_local, format_time
from aglnn_edge.wording.text import escaped, plural

if TYPE_CHECKING:
    from aglnn_edge.readings import Readings


@click.group(cls=DefaultGroup)
def history() -> None:
    """Show, export or import stations' readings, figures, visits and log.

    Alone, it shows what is stored.
    """


@history.command()
@click.option("--station", help="Show this station's newest steps.")
@click.option("--limit", type=ROW_COUNT, default=24, show_default=True, help="How many steps.")
@json_option
@service_options
def show(station: str | None, limit: int, as_json: bool, site: SiteConfig, folder: Path) -> None:
    """Show how much is stored, or one station's newest steps."""
    with Queries(folder) as queries:
        header, rows = _overview(queries) if station is None else _steps(queries, station, limit)
    if as_json:
        echo_json([dict(zip(header, row)) for row in rows])
    else:
        echo_table(header, rows)


@history.command()
@click.option("--station", help="Default: all of them.")
@period_options
@click.option(
    "--flags",
    is_flag=True,
    help="Add each reading's quality flag: 1 pass, 2 unchecked, 3 suspect, 4 fail.",
)
@click.option("--out", type=OUTPUT_FILE, required=True, help="The CSV to write.")
@service_options
def export(
    station: str | None,
    since_s: float,
    until_s: float,
    flags: bool,
    out: Path,
    site: SiteConfig,
    folder: Path,
) -> None:
    """Write readings as they came, in a CSV that `train` reads.

    The marks on their events become their labels.
    """
    from aglnn_edge.inputs.tables import write_readings
    from aglnn_edge.store.history import load_readings

    with Queries(folder) as queries:
        names = [status.station for status in _chosen(queries, station)]
        found = [load_readings(queries, name, since_s, until_s) for name in names]
        if flags:
            site = queries.settings(site)
            found = [_with_flags(queries, readings, site) for readings in found]
    if not any(found):
        raise AglnnError("there are no such readings to export")
    write_readings(out, [readings for readings in found if readings])
    click.echo(f"wrote {plural(sum(map(len, found)), 'reading')} to {out}", err=True)


@history.command()
@click.option("--station", help="Default: all of them.")
@date_options
@click.option("--out", type=OUTPUT_FILE, required=True, help="The CSV to write.")
@service_options
def daily(station: str | None, dates: Dates, out: Path, site: SiteConfig, folder: Path) -> None:
    """Write each day's figures for each channel.

    They include its share of good readings, and its hours past each level. Failed readings and
    maintenance are left out of the figures.
    """
    from aglnn_edge.record.figures import daily_figures
    from aglnn_edge.record.station import load_record
    from aglnn_edge.record.table import write_daily

    found = {}
    with Queries(folder) as queries:
        site = queries.settings(site)
        for status in _chosen(queries, station):
            flagged, watch = load_record(queries, status, site.station(status.station), dates)
            found[status.station] = daily_figures(flagged, watch, dates)
    days = [day for figures in found.values() for day in figures]
    if not days:
        problem = f"there are no readings {dates}".rstrip()
        raise AglnnError(f"{problem}; `aglnn-edge history` shows what is stored")
    write_daily(out, found)
    day_count = plural(len({day.first_day for day in days}), "day")
    good = plural(sum(day.readings for day in days), "good reading")
    click.echo(f"wrote {day_count} to {out}, from {good}", err=True)


@history.command()
@click.option("--station", help="Default: all of them.")
@period_options
@json_option
@service_options
def visits(
    station: str | None,
    since_s: float,
    until_s: float,
    as_json: bool,
    site: SiteConfig,
    folder: Path,
) -> None:
    """List each station's visits, newest first, with how far each channel stepped across them."""
    from aglnn_edge.record.visits import stored_visits
    from aglnn_edge.web.records import visit_record

    with Queries(folder) as queries:
        chosen = _chosen(queries, station)
        found = [
            (each, visit)
            for each in chosen
            for visit in stored_visits(queries, each.station, since_s, until_s)
        ]
    if as_json:
        echo_json([visit_record(status.station, visit) for status, visit in found])
        return
    rows = []
    for status, visit in found:
        zone = find_zone(status.timezone)
        start = format_local(visit.start_s, zone)
        end = "going on" if visit.going_on else format_local(visit.end_s, zone)
        shifts = "; ".join(map(str, visit.shifts))
        rows.append([status.station, start, end, visit.who, visit.note, shifts])
    _echo_rows(["STATION", "START", "END", "BY", "NOTE", "ACROSS IT"], rows, "No visits.")


@history.command()
@click.option("--station", help="Only this station's, and the whole service's.")
@period_options
@limit_option
@json_option
@service_options
def log(
    station: str | None,
    since_s: float,
    until_s: float,
    limit: int,
    as_json: bool,
    site: SiteConfig,
    folder: Path,
) -> None:
    """List who did what, newest first.

    The log has maintenance, acknowledgements, marks, snoozes, imports and updates.
    """
    from aglnn_edge.web.records import log_record

    with Queries(folder) as queries:
        name = None if station is None else queries.station(station).station
        found = queries.audit(name, since_s=since_s, until_s=until_s, limit=limit + 1)
        site = queries.settings(site)
    found = cut_to_limit(found, limit)
    if as_json:
        echo_json([log_record(entry) for entry in found])
        return
    rows = []
    for entry in found:
        zone = find_zone(site.station(entry.station or name or "").timezone)
        when = format_local(entry.time_s, zone)
        rows.append([when, entry.station, entry.what, entry.who, entry.note])
    _echo_rows(["TIME", "STATION", "WHAT", "BY", "NOTE"], rows, "Nothing is in the log.")


@history.command("import")
@click.argument("file", type=INPUT_FILE)
@click.option(
    "--station", help="The station that they belong to. Default: those that the file names."
)
@read_options
@service_options
def import_(
    file: Path, station: str | None, reading: ReadOptions, site: SiteConfig, folder: Path
) -> None:
    """Backfill a station from its past, so that its first live reading is judged in full.

    The past's events are stored for the record, but they are not published and page no one. It
    works whether the service is running or not.
    """
    from aglnn_edge.readings import DEFAULT_STATION
    from aglnn_edge.store.history import import_readings

    found = read_stations(file, reading, station)
    if station is None and [readings.station for readings in found] == [DEFAULT_STATION]:
        raise InputError(
            f"{file} names no station; "
            "give --station, with the name that its live readings will have"
        )
    make_private(folder)
    carry_out(folder, site, import_readings(folder, found), timeout_s=math.inf)
    with Queries(folder) as queries:
        warmups = {status.station: status.warmup_left for status in queries.stations()}
    for readings in found:
        left = warmups[readings.station]
        outcome = f"warm-up needs {plural(left, 'more step')}" if left else "it needs no warm-up"
        count = plural(len(readings), "reading")
        click.echo(f"imported {count} for {escaped(readings.station)}; {outcome}")


@history.command()
@click.option("--station", required=True)
@click.confirmation_option(prompt="Delete this station's readings and events for good?")
@service_options
def forget(station: str, site: SiteConfig, folder: Path) -> None:
    """Delete a station that is gone or misspelt, so that it is no longer reported as stale."""
    with Queries(folder) as queries:
        name = queries.station(station).station
    carry_out(folder, site, [leave_request(folder, name, Forget())])
    click.echo(f"forgot {escaped(name)}")


def _chosen(queries: Queries, station: str | None) -> list[StationStatus]:
    if station is None:
        return sorted(queries.stations(), key=lambda status: status.station)
    return [queries.station(station)]


def _with_flags(queries: Queries, readings: Readings, site: SiteConfig) -> Readings:
    """The readings with a column of flags for each channel, named as in `score --detail`."""
    import numpy as np

    from aglnn_edge.record.flags import flag_stored

    flags = flag_stored(queries, readings, site.station(readings.station)).flags
    names = (*readings.channels, *(f"flag_{name}" for name in readings.channels))
    return replace(readings, channels=names, values=np.hstack([readings.values, flags]))


def _echo_rows(header: list[str], rows: Sequence[Sequence[object]], if_none: str) -> None:
    if rows:
        echo_table(header, rows)
    else:
        click.echo(if_none)


def _overview(queries: Queries) -> tuple[list[str], list[list[object]]]:
    rows: list[list[object]] = []
    for name in sorted(status.station for status in queries.stations()):
        span = queries.span(name)
        first, last = map(format_time, span) if span else (None, None)
        rows.append([name, queries.reading_count(name), first, last])
    return ["station", "readings", "first", "last"], rows


def _steps(queries: Queries, station: str, limit: int) -> tuple[list[str], list[list[object]]]:
    steps = queries.newest_steps(queries.station(station).station, limit)
    rows: list[list[object]] = []
    for row, time_s in enumerate(steps.times_s.tolist()):
        score = _shown(steps.score[row])
        values = map(_shown, steps.values[row])
        rows.append([format_time(time_s), score, int(steps.alarm[row]), *values])
    return ["timestamp", "score", "alarm", *steps.channels], rows


def _shown(number: float) -> float | None:
    return None if math.isnan(number) else float(f"{number:.6g}")
