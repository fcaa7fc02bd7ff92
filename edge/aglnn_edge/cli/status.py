from __future__ import annotations

import time
from collections import defaultdict
from pathlib import Path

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


@click.command()
@mqtt_option
@json_option
@service_options
def status(url: str | None, as_json: bool, site: SiteConfig, folder: Path) -> None:
    """Show how the service and each station are doing, worst first.

    With --mqtt, show every service and station on that broker.
    """
    events = []
    if url is None:
        with Queries(folder) as queries:
            devices = [queries.device()]
            stations = queries.stations()
            events = queries.events(open_only=True, minor=False)
    else:
        with survey_of(url, site) as survey:
            by_name = survey.devices()
            stations = survey.stations()
            devices = list(by_name.values())
        if not devices and not stations:
            raise AglnnError(
                f"no service has reported to {survey.broker.endpoint}, or this login may not read them"
            )
        differing = {
            d.device: found
            for d in devices
            if (found := survey.pushed(d.device).differences(d, stations))
        }
    if as_json:
        echo_json(
            {
                "devices": devices,
                "stations": stations,
                **({} if url is None else {"differing": differing}),
            }
        )
        return
    if url is None:
        _show_device(devices[0])
    else:
        header = [
            "DEVICE",
            "STATE",
            "VERSION",
            "MODEL",
            "SETTINGS",
            "BACK END",
            "UPDATED",
            "LAST PUSH",
            "PROBLEMS",
        ]
        echo_table(header, list(map(_device_row, devices)))
        for device in devices:
            if device.update and device.update.has_failed:
                click.echo(escaped(f"{device.device}: the last push was {device.update}"))
        for name, parts in differing.items():
            verb = (
                "differs" if by_name[name].settings else "may differ"
            )  # a last will names no settings
            click.echo(f"{escaped(name)} {verb} from what was pushed, in its {' and '.join(parts)}")
    click.echo()
    _show_stations(stations, with_device=url is not None)
    _show_events(stations, events)
    _show_watch(stations)


def _device_row(device: DeviceStatus) -> list[object]:
    version = device.software.running if device.software else device.version
    runs = [version, device.model, device.settings, device.backend]
    push = (
        device.update.state if device.update and device.update.has_failed else device.update
    )  # the why is long
    return [device.device, device.state, *runs, device.updated, push, "; ".join(device.problems)]


def _show_device(device: DeviceStatus) -> None:
    counts = {
        **device.counters,
        "waiting to be scored": device.inbox,
        "waiting to be sent": device.outbox,
    }
    facts = [
        ("service", f"{device.device}: {device.state}" if device.device else device.state),
        *(("problem", problem) for problem in device.problems),
        ("broker", device.broker),
        ("model", device.model and f"{device.model} on {device.backend} ({device.backend_reason})"),
        ("update", device.update and f"{device.update}; the settings are {device.settings}"),
        (
            "counts",
            ", ".join(
                f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count
            ),
        ),
    ]
    for name, fact in facts:
        if fact:
            click.echo(f"{name:<9}{escaped(fact)}")


def _show_stations(stations: list[StationStatus], *, with_device: bool) -> None:
    if not stations:
        click.echo("No station has been heard yet. Readings go to aglnn/STATION/readings.")
        return
    header = [
        "STATION",
        *["DEVICE"] * with_device,
        "STATE",
        "LEVEL",
        "EVENTS",
        "LAST READING",
        "MODEL",
        "WHY",
    ]
    rows = [
        [
            each.station,
            *[each.device] * with_device,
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
    """What is wrong, in the order of the stations."""
    places = {each.station: place for place, each in enumerate(stations)}
    rows = [
        [event.station, event.id, event.level + ", eased" * event.eased, event.summary]
        for event, *_ in sorted(events, key=lambda stored: places.get(stored.event.station, 0))
    ]
    if rows:
        click.echo()
        echo_table(["STATION", "OPEN EVENT", "LEVEL", "WHAT"], rows)


def _show_watch(stations: list[StationStatus]) -> None:
    """What each station is held against, and what is not watched or pages nobody. Stations that agree are told once."""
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
