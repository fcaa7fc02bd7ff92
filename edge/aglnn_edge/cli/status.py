from __future__ import annotations

import time
from collections import defaultdict
from pathlib import Path
from typing import Mapping, Sequence

import click

from aglnn_edge.cli.live import in_zone, mqtt_option, service_options, survey_of
from aglnn_edge.cli.options import json_option
from aglnn_edge.cli.output import echo_json, echo_table
from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import AglnnError
from aglnn_edge.messages.status import DeviceStatus, StationStatus
from aglnn_edge.record.wording import level_phrases
from aglnn_edge.store.reader import Queries, StoredEvent
from aglnn_edge.times import seconds_of
from aglnn_edge.wording.text import escaped, listed

_DEVICE_HEADER = (
    "DEVICE", "STATE", "VERSION", "MODEL", "SETTINGS", "BACK END", "UPDATED", "LAST PUSH",
    "PROBLEMS",
)  # fmt: skip


@click.command()
@mqtt_option
@json_option
@service_options
def status(url: str | None, as_json: bool, site: SiteConfig, folder: Path) -> None:
    """Show how the service and each station are doing, worst first.

    With --mqtt, show every service and station on that broker.
    """
    if url is None:
        _show_this_board(folder, as_json)
    else:
        _show_broker(url, site, as_json)


def _show_this_board(folder: Path, as_json: bool) -> None:
    with Queries(folder) as queries:
        device = queries.device()
        stations = queries.stations()
        events = queries.events(open_only=True, minor=False)
    if as_json:
        echo_json({"devices": [device], "stations": stations})
        return
    _show_device(device)
    click.echo()
    _show_stations(stations, with_device=False)
    _show_events(stations, events)
    _show_watch(stations)


def _show_broker(url: str, site: SiteConfig, as_json: bool) -> None:
    with survey_of(url, site) as survey:
        devices = list(survey.devices().values())
        stations = survey.stations()
    if not devices and not stations:
        endpoint = survey.broker.endpoint
        raise AglnnError(f"no service has reported to {endpoint}, or this login may not read them")
    differing = {}
    for device in devices:
        if parts := survey.pushed(device.device).differences(device, stations):
            differing[device.device] = parts
    if as_json:
        echo_json({"devices": devices, "stations": stations, "differing": differing})
        return
    _show_devices(devices, differing)
    click.echo()
    _show_stations(stations, with_device=True)
    _show_watch(stations)


def _show_devices(devices: list[DeviceStatus], differing: Mapping[str, Sequence[str]]) -> None:
    """A table of the boards, then each failed push, and each board that is not as pushed."""
    echo_table(_DEVICE_HEADER, list(map(_device_row, devices)))
    for device in devices:
        if device.update and device.update.has_failed:
            click.echo(escaped(f"{device.device}: the last push was {device.update}"))
    for device in devices:
        if device.device in differing:
            verb = "differs" if device.settings else "may differ"  # a last will names no settings
            parts = " and ".join(differing[device.device])
            click.echo(f"{escaped(device.device)} {verb} from what was pushed, in its {parts}")


def _device_row(device: DeviceStatus) -> list[object]:
    version = device.software.running if device.software else device.version
    runs = [version, device.model, device.settings, device.backend]
    update = device.update
    push = update.state if update and update.has_failed else update  # the reason is too long here
    return [device.device, device.state, *runs, device.updated, push, "; ".join(device.problems)]


def _show_device(device: DeviceStatus) -> None:
    counts = {
        **device.counters,
        "waiting to be scored": device.inbox,
        "waiting to be sent": device.outbox,
    }
    counted = [f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count]
    facts = [
        ("service", f"{device.device}: {device.state}" if device.device else device.state),
        *(("problem", problem) for problem in device.problems),
        ("broker", device.broker),
        ("model", device.model and f"{device.model} on {device.backend} ({device.backend_reason})"),
        ("update", device.update and f"{device.update}; the settings are {device.settings}"),
        ("counts", ", ".join(counted)),
    ]
    for name, fact in facts:
        if fact:
            click.echo(f"{name:<9}{escaped(fact)}")


def _show_stations(stations: list[StationStatus], *, with_device: bool) -> None:
    if not stations:
        click.echo("No station has been heard yet. Readings go to aglnn/STATION/readings.")
        return
    names = ["STATION", "DEVICE"] if with_device else ["STATION"]
    header = [*names, "STATE", "LEVEL", "EVENTS", "LAST READING", "MODEL", "WHY"]
    rows = [
        [
            each.station,
            *([each.device] if with_device else []),
            each.state,
            each.level,
            len(each.open_events),
            in_zone(each.last_reading, each.timezone),
            f"{each.model} ({each.model_source})",
            "; ".join(filter(None, [each.why, each.model_note, *each.incoming])),
        ]
        for each in stations
    ]
    echo_table(header, rows)


def _show_events(stations: list[StationStatus], events: list[StoredEvent]) -> None:
    """A table of the open events, in the order of the stations."""
    places = {each.station: place for place, each in enumerate(stations)}
    rows = []
    for event, *_ in sorted(events, key=lambda stored: places.get(stored.event.station, 0)):
        level = f"{event.level}, eased" if event.eased else event.level
        rows.append([event.station, event.id, level, event.summary])
    if rows:
        click.echo()
        echo_table(["STATION", "OPEN EVENT", "LEVEL", "WHAT"], rows)


def _show_watch(stations: list[StationStatus]) -> None:
    """Print each station's levels, notes and snoozes. Stations that agree are printed together."""
    names = defaultdict(list)
    for each in stations:
        names[tuple(_watch_facts(each))].append(each.station)
    for facts, alike in names.items():
        if facts:
            click.echo(f"\n{listed(alike)}")
        for name, fact in facts:
            click.echo(f"  {name:<10}{escaped(fact)}")


def _watch_facts(status: StationStatus) -> list[tuple[str, str]]:
    facts = [("use", status.use)] if status.use else []
    facts += level_phrases(status.levels).items()
    facts += [("note", note) for note in status.notes]
    for snooze in status.snoozes:
        by = f", by {snooze.by}" if snooze.by else ""
        note = f": {snooze.note}" if snooze.note else ""
        until = in_zone(snooze.until, status.timezone)
        facts.append(("snoozed", f"{snooze.what}, until {until} (event {snooze.event}){by}{note}"))
    if status.service_due:
        word = "due since" if seconds_of(status.service_due) <= time.time() else "next due at"
        facts.append(("visit", f"{word} {in_zone(status.service_due, status.timezone)}"))
    return facts
