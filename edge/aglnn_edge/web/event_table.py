"""Events as CSV, a row for each, from the dashboard and from `score`."""

from __future__ import annotations

import codecs
import csv
from collections import defaultdict
from datetime import datetime
from typing import BinaryIO, Iterable, Sequence

from aglnn_edge.config import SiteConfig
from aglnn_edge.inputs.tables import safe_cell
from aglnn_edge.messages import Event
from aglnn_edge.store.reader import AuditEntry, StoredEvent
from aglnn_edge.times import find_zone, seconds_of

HEADER = "id station kind level minor start end channels summary delayed acknowledged label upstream acknowledged_by notes"


def write_events(
    file: BinaryIO, events: Iterable[StoredEvent], site: SiteConfig, log: Sequence[AuditEntry] = ()
) -> None:
    """Times are in the station's zone, with their offset. Without the byte order mark, Excel would garble µS/cm."""
    entries = defaultdict(list)
    for entry in sorted(log, key=lambda entry: entry.time_s):
        entries[entry.event].append(entry)
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file), lineterminator="\n")
    writer.writerow(HEADER.split())
    for event, start_s, end_s, peak, acknowledged_s, label in events:
        zone = find_zone(site.station(event.station).timezone)
        times_s = (start_s, end_s, acknowledged_s)
        start, end, seen = (
            at_s and datetime.fromtimestamp(round(at_s), zone).isoformat() for at_s in times_s
        )
        station, channels, summary = map(
            safe_cell, (event.station, ", ".join(event.channels), event.summary)
        )
        row = (
            event.id,
            station,
            event.kind,
            peak,
            int(event.minor),
            start,
            end,
            channels,
            summary,
            int(event.delayed),
        )
        names = [entry.who for entry in entries[event.id] if entry.action == "acknowledge" and seen]
        notes = "; ".join(entry.note for entry in entries[event.id] if entry.note)
        writer.writerow(
            (*row, seen, label, event.upstream, safe_cell("".join(names[-1:])), safe_cell(notes))
        )


def as_stored(revisions: Sequence[Event]) -> list[StoredEvent]:
    """Each event as the store would hold it after these revisions, oldest first."""
    were_red = {event.id for event in revisions if event.level == "red"}
    events = []
    for event in {event.id: event for event in revisions}.values():
        end_s = seconds_of(event.end) if event.end else None
        peak = "red" if event.id in were_red else event.level
        events.append(StoredEvent(event, seconds_of(event.start), end_s, peak, None, None))
    return sorted(events, key=lambda stored: stored.start_s)
