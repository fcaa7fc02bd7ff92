"""From format 1, which release 0.1.0 wrote, to format 2."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Callable

import msgspec

from aglnn_edge.store.schema import LANE, TABLES

# What converting a damaged state may raise. Such a state is left for the service to deal with.
DAMAGE = (ValueError, LookupError, TypeError, msgspec.MsgspecError)

STATEMENTS = [
    "ALTER TABLE stations RENAME COLUMN era TO epoch",
    "ALTER TABLE readings RENAME COLUMN era TO epoch",
    "ALTER TABLE steps RENAME COLUMN era TO epoch",
    "ALTER TABLE notices RENAME TO old_notices",
    f"CREATE TABLE notices {TABLES['notices']}",
    # An old notice with a body was waiting to be sent. One without had been sent.
    """INSERT OR REPLACE INTO notices
        SELECT target, event, queued, CASE WHEN body IS NOT NULL THEN queued END,
            ifnull(body, message), CASE WHEN body IS NULL THEN message ELSE 'null' END
        FROM old_notices LEFT JOIN events ON id = event
        WHERE ifnull(body, message) NOTNULL ORDER BY body NOTNULL""",
    "DROP TABLE old_notices",
    f"UPDATE outbox SET id = id - {LANE} WHERE topic LIKE '%/event'",
    "ALTER TABLE layouts RENAME COLUMN channels TO names",
    "UPDATE layouts SET names = name_layout(names)",
    "UPDATE stations SET state = name_station(state)",
    "ALTER TABLE stations ADD COLUMN detector BLOB",
    "UPDATE requests SET body = CAST(replace(CAST(body AS TEXT), 'Seed', 'Backfill') AS BLOB)",
    "ALTER TABLE events ADD COLUMN kind TEXT",
    "ALTER TABLE events ADD COLUMN minor INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE events ADD COLUMN listed REAL",
    "UPDATE events SET kind = kind_of(message), listed = start",
    "DROP INDEX events_by_station",
    "DROP INDEX events_by_start",
]

# Format 1 saved these by position.
_STEP_FIELDS = "score threshold time_constant alarm maintenance"
_CHANNEL_FIELDS = "values expected low high attention flags"
_ROW = "time_s values maintenance join_s arrived_s"
_INGEST = "ordering open_row stamped_s counters"
_ORDERING = "epoch first_s newest_s heard_s carried buffer contradictions"
_STALENESS = "heard_s spoken gaps_s hurried_gaps_s uploaded event"
_MAINTENANCE = "ends_s since_wall_s until_wall_s punctual_s marked_since_s"
_SUMMARY = """model model_source model_note level warmup_left problems open_events interval_s
    step_wait_s replay_steps"""


def _name_layout(channels: bytes) -> bytes:
    fields = {"step_fields": _STEP_FIELDS.split(), "channel_fields": _CHANNEL_FIELDS.split()}
    return msgspec.json.encode({"channels": msgspec.json.decode(channels), **fields})


def _name_station(saved: bytes) -> bytes:
    with suppress(*DAMAGE):
        old = msgspec.msgpack.decode(saved)
        ingest = _named(_INGEST, old["intake"])
        ordering = _named(_ORDERING, ingest["ordering"])
        ingest["ordering"] = ordering
        ordering["buffer"] = [_named(_ROW, row) for row in ordering["buffer"]]
        ingest["open_row"] = ingest["open_row"] and _named(_ROW, ingest["open_row"])
        state = {
            "ingest": ingest,
            "staleness": _named(_STALENESS, old["liveness"]),
            "maintenance": _named(_MAINTENANCE, old["maintenance"]),
            "summary": _named(_SUMMARY, old["outlook"]),
        }
        return msgspec.msgpack.encode(state)
    return saved


def _named(names: str, values: list[Any]) -> dict[str, Any]:
    return dict(zip(names.split(), values))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "name_layout": _name_layout,
    "name_station": _name_station,
    "kind_of": lambda message: msgspec.json.decode(message)["kind"],
}
