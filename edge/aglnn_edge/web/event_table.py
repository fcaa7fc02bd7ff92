"""Events as CSV, a row for each, from the dashboard and from `score`."""

from __future__ import annotations

import codecs
import csv
from collections import defaultdict
from datetime import datetime, tzinfo
from typing import BinaryIO, Iterable, Sequence

from aglnn_edge.config import SiteConfig
from aglnn_edge.inputs.tables import safe_cell
from aglnn_edge.messages import Event
from aglnn_edge.store.reader import AuditEntry, StoredEvent
from aglnn_edge.times import find_zone, seconds_of

HEADER = [
    "id",
    "station",
    "kind",
    "level",
    "minor",
    "start",
    "end",
    "channels",
    "summary",
    "delayed",
    "acknowledged",
    "label",
    "upstream",
    "acknowledged_by",
    "notes",
]


def write_events(
    file: BinaryIO, events: Iterable[StoredEvent], site: SiteConfig, log: Sequence[AuditEntry] = ()
) -> None:
    """Write a row for each event, with its times in the station's zone."""
    entries = defaultdict(list)
    for entry in sorted(log, key=lambda entry: entry.time_s):
        entries[entry.event].append(entry)
    text = codecs.getwriter("utf-8-sig")(file)  # with no byte order mark, Excel garbles µS/cm
    writer = csv.DictWriter(text, HEADER, lineterminator="\n")
    writer.writeheader()
    for stored in events:
        zone = find_zone(site.station(stored.event.station).timezone)
        writer.writerow(_row(stored, entries[stored.event.id], zone))


def _row(stored: StoredEvent, entries: list[AuditEntry], zone: tzinfo) -> dict[str, object]:
    """`entries` are the event's own, oldest first."""
    event = stored.event
    acknowledgers = [entry.who for entry in entries if entry.action == "acknowledge"]
    acknowledged_by = acknowledgers[-1] if acknowledgers and stored.acknowledged_s else ""
    notes = [entry.note for entry in entries if entry.note]
    return {
        "id": event.id,
        "station": safe_cell(event.station),
        "kind": event.kind,
        "level": stored.peak,
        "minor": int(event.minor),
        "start": _local(stored.start_s, zone),
        "end": _local(stored.end_s, zone),
        "channels": safe_cell(", ".join(event.channels)),
        "summary": safe_cell(event.summary),
        "delayed": int(event.delayed),
        "acknowledged": _local(stored.acknowledged_s, zone),
        "label": stored.label,
        "upstream": event.upstream,
        "acknowledged_by": safe_cell(acknowledged_by),
        "notes": safe_cell("; ".join(notes)),
    }


def _local(time_s: float | None, zone: tzinfo) -> str:
    return "" if time_s is None else datetime.fromtimestamp(round(time_s), zone).isoformat()


def as_stored(revisions: Sequence[Event]) -> list[StoredEvent]:
    """Each event as the store would hold it after these revisions, oldest first."""
    were_red = {event.id for event in revisions if event.level == "red"}
    newest = {event.id: event for event in revisions}
    events = []
    for event in newest.values():
        end_s = seconds_of(event.end) if event.end else None
        peak = "red" if event.id in were_red else event.level
        events.append(StoredEvent(event, seconds_of(event.start), end_s, peak, None, None))
    return sorted(events, key=lambda stored: stored.start_s)
