from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, get_args

import click

from aglnn_edge.cli.live import (
    DefaultGroup,
    ask_boards,
    carry_out,
    cut_to_limit,
    in_zone,
    limit_option,
    mqtt_option,
    period_options,
    service_options,
)
from aglnn_edge.cli.options import json_option
from aglnn_edge.cli.output import echo_json, echo_table
from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import InputError
from aglnn_edge.messages import Kind
from aglnn_edge.mqtt.commands import DEFAULT_MAINTENANCE, DEFAULT_SNOOZE, MAX_MAINTENANCE_S
from aglnn_edge.store.admin import acknowledge_event, mark_event
from aglnn_edge.store.reader import Queries, StoredEvent
from aglnn_edge.store.requests import Acknowledge, Maintain, Mark, Snooze, leave_request
from aglnn_edge.times import find_zone, format_local, parse_duration
from aglnn_edge.wording.text import escaped


def remark_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --by and --note."""
    by = click.option("--by", default="", metavar="NAME", help="Who you are, for the record.")
    note = click.option("--note", default="", metavar="TEXT", help="What you found or did.")
    return by(note(command))


@click.group(cls=DefaultGroup)
def events() -> None:
    """List, acknowledge, mark and snooze events. Alone, it lists them."""


@events.command("list")
@click.option("--station", help="Only this station's.")
@click.option("--open", "open_only", is_flag=True, help="Only those that have not ended.")
@click.option("--kind", type=click.Choice(get_args(Kind)), help="Only those of this kind.")
@click.option(
    "--level", type=click.Choice(["orange", "red"]), help="Only those whose highest level was this."
)
@click.option("--unacknowledged", is_flag=True, help="Only those that no one has acknowledged.")
@period_options
@limit_option
@json_option
@service_options
def list_events(
    station: str | None, limit: int, as_json: bool, site: SiteConfig, folder: Path, **more: Any
) -> None:
    """List events, newest first."""
    with Queries(folder) as queries:
        name = None if station is None else queries.station(station).station
        found = queries.events(name, limit=limit + 1, **more)
        zones = {status.station: status.timezone for status in queries.stations()}
    found = cut_to_limit(found, limit)
    if as_json:
        from aglnn_edge.web.records import event_record

        echo_json([event_record(stored) for stored in found])
    elif found:
        header = ["ID", "STATION", "KIND", "LEVEL", "START", "END", "MARKS", "SUMMARY"]
        rows = [_as_row(stored, zones.get(stored.event.station, "UTC")) for stored in found]
        echo_table(header, rows)
    else:
        click.echo("No events.")


@events.command()
@click.argument("event_id", metavar="ID")
@remark_options
@mqtt_option
@service_options
def ack(event_id: str, by: str, note: str, url: str | None, site: SiteConfig, folder: Path) -> None:
    """Note that someone has seen an event. It sets no label."""
    if url is not None:
        ask_boards(url, site, Acknowledge(event_id, by, note))
    else:
        acknowledge_event(folder, event_id, by, note)
    click.echo(f"acknowledged {event_id}")


@events.command()
@click.argument("event_id", metavar="ID")
@click.argument("label", type=click.Choice(["real", "false", "unknown"]))
@remark_options
@mqtt_option
@service_options
def mark(
    event_id: str, label: Any, by: str, note: str, url: str | None, site: SiteConfig, folder: Path
) -> None:
    """Say whether an event was real.

    `history export` writes that as its readings' label, for `train`.
    """
    request = Mark(event_id, None if label == "unknown" else label, by, note)
    if url is not None:
        ask_boards(url, site, request)
    else:
        mark_event(folder, event_id, request.label, by, note)
    click.echo(f"marked {event_id} as {label}")
    if label == "false":
        command = f"aglnn-edge events snooze {event_id}"
        click.echo(f"events like it still page; `{command}` stops that for a time", err=True)


@events.command()
@click.argument("event_id", metavar="ID")
@click.option(
    "--for",
    "duration",
    default=DEFAULT_SNOOZE,
    show_default=True,
    help="How long; 90d at most, or 14d if harmful.",
)
@click.option("--off", is_flag=True, help="End it now.")
@remark_options
@mqtt_option
@service_options
def snooze(
    event_id: str,
    duration: str,
    off: bool,
    by: str,
    note: str,
    url: str | None,
    site: SiteConfig,
    folder: Path,
) -> None:
    """Send no pages for events like this one, for a time.

    They have the same station, leading channel and direction, and are not much worse. A higher
    level still pages, and so does harm in another channel. The lights and the events stay as they
    are.
    """
    request = Snooze(event_id, 0.0 if off else parse_duration(duration), by, note)
    if url is not None:
        ask_boards(url, site, request)
        if request.duration_s:
            click.echo(f"snoozed {event_id} for {duration}")
        else:
            click.echo(f"{event_id} is not snoozed")
        return
    with Queries(folder) as queries:
        station = queries.event(event_id).event.station
        carry_out(folder, site, [leave_request(folder, station, request)])
        status = queries.station(station)
    for each in status.snoozes:
        if each.event == event_id:
            until = in_zone(each.until, status.timezone)
            click.echo(escaped(f"{station} sends no pages for {each.what}, until {until}"))
            return
    click.echo(f"{event_id} is not snoozed")


def _as_row(stored: StoredEvent, timezone: str) -> list[object]:
    event = stored.event
    zone = find_zone(timezone)
    start = format_local(stored.start_s, zone)
    end = "open" if stored.end_s is None else format_local(stored.end_s, zone)
    seen = "acknowledged" if stored.acknowledged_s else ""
    words = ["minor" if event.minor else "", seen, stored.label, "delayed" if event.delayed else ""]
    marks = ",".join(filter(None, words))
    return [event.id, event.station, event.kind, stored.peak, start, end, marks, event.summary]


@click.command()
@click.argument("station")
@click.option(
    "--for",
    "duration",
    help=f"How long from now; a day at most. Default: at least {DEFAULT_MAINTENANCE}.",
)
@click.option("--off", is_flag=True, help="End it now.")
@remark_options
@mqtt_option
@service_options
def maintenance(
    station: str,
    duration: str | None,
    off: bool,
    by: str,
    note: str,
    url: str | None,
    site: SiteConfig,
    folder: Path,
) -> None:
    """Pause a station's water events while you work on it.

    Its readings are kept, but the detector does not learn from them. A jump after a calibration
    opens no event.
    """
    duration_s = parse_duration(DEFAULT_MAINTENANCE if duration is None else duration)
    if duration_s > MAX_MAINTENANCE_S:
        raise InputError(
            "maintenance lasts a day at most, so that no station is forgotten in it; "
            "ask again tomorrow"
        )
    request = Maintain(0.0 if off else duration_s, by, note, at_least=duration is None)
    if url is not None:
        ask_boards(url, site, request, station)
        return
    with Queries(folder) as queries:
        carry_out(folder, site, [leave_request(folder, queries.station(station).station, request)])
        status = queries.station(station)
    until = in_zone(status.maintenance_until, status.timezone)
    outcome = f"in maintenance until {until}" if until else "out of maintenance"
    click.echo(f"{escaped(station)} is {outcome}")
