"""From format 2, which release 0.2.0 wrote, to format 3."""

from __future__ import annotations

import math
import zlib
from contextlib import suppress
from typing import Any, Callable

import msgspec

from aglnn_edge.detect.state import upgrade
from aglnn_edge.readings import JOIN_S
from aglnn_edge.store.migrations.from_1 import DAMAGE
from aglnn_edge.store.schema import TABLES

JUST_BEFORE_S = 1e-4  # less than a timestamp can show
CARRIED_STEPS = 1.5  # a value that format 2 carried was for the next step alone

STATEMENTS = [
    "ALTER TABLE audit ADD COLUMN action TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE audit ADD COLUMN event TEXT",
    "ALTER TABLE audit ADD COLUMN who TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE audit ADD COLUMN note TEXT NOT NULL DEFAULT ''",
    "UPDATE audit SET action = 'maintenance' WHERE what LIKE 'maintenance for %'",
    "UPDATE audit SET action = 'maintenance_end' WHERE what = 'maintenance ended'",
    """UPDATE audit SET action = 'acknowledge', event = third_word(what)
        WHERE what LIKE 'acknowledged event %'""",
    "UPDATE audit SET action = 'mark', event = third_word(what) WHERE what LIKE 'marked event %'",
    "ALTER TABLE events ADD COLUMN epoch INTEGER NOT NULL DEFAULT 0",
    # An event that is not listed by its start came after a reset of the logger's clock.
    """UPDATE events
        SET epoch = ifnull((SELECT epoch FROM stations WHERE station = events.station), 0)
        WHERE listed != start""",
    "ALTER TABLE readings ADD COLUMN borrowed BLOB",
    f"CREATE TABLE IF NOT EXISTS checkpoints {TABLES['checkpoints']}",
    "UPDATE stations SET state = station_3(state)",
    # Each detector's newest state becomes a checkpoint.
    """INSERT OR REPLACE INTO checkpoints
        SELECT station, epoch, scored_time(stations.state), replay_steps,
            detector_3(detectors.state, detector)
        FROM stations JOIN detectors USING (station)""",
    "DROP TABLE detectors",
    "ALTER TABLE stations RENAME TO old_stations",
    f"CREATE TABLE stations {TABLES['stations']}",
    """INSERT INTO stations
        SELECT station, name, epoch, replay_steps, status, state FROM old_stations""",
    "DROP TABLE old_stations",
]


def _station_3(saved: bytes) -> bytes:
    """A station's state with the fields of format 3 added. A damaged one is left as it is."""
    with suppress(*DAMAGE):
        state = msgspec.msgpack.decode(saved)
        ingest = state["ingest"]
        timeline = _timeline(ingest["ordering"], state["maintenance"])
        scored_s = timeline.get("newest_s", -math.inf)
        parts = {"join_s": max(state.get("join_s", 0.0), JOIN_S)}
        if unscored := ingest["open_row"]:
            parts["newest"] = unscored
            parts["closes_s"] = unscored["arrived_s"] + unscored["join_s"]
            scored_s = unscored["time_s"] - JUST_BEFORE_S
        state.update(
            parts=parts,
            timeline=timeline,
            roster=_roster(ingest["ordering"], state["summary"]["interval_s"] or 0.0),
            untimed={**state.get("untimed", {}), "stamped_s": ingest["stamped_s"] or -math.inf},
            progress={"scored_s": scored_s, "dirty_s": (state.get("late_s") or math.inf) - JOIN_S},
            maintenance=_maintenance(state["maintenance"]),
            counters=ingest["counters"],
        )
        return msgspec.msgpack.encode(state)
    return saved


def _timeline(ordering: dict[str, Any], maintenance: dict[str, Any]) -> dict[str, Any]:
    names = ("epoch", "first_s", "newest_s")
    timeline = {name: ordering[name] for name in names if ordering[name] is not None}
    newest_s = timeline.get("newest_s", -math.inf)
    if ahead := [row for row in ordering["buffer"] if row["time_s"] > newest_s]:
        first = ahead[0]
        run = {"first_s": first["time_s"], "arrived_s": first["arrived_s"], "rows": ahead}
        timeline["run"] = run
    if maintenance["punctual_s"] is not None:
        timeline["lag_s"] = 0.0
    return timeline


def _maintenance(old: dict[str, Any]) -> dict[str, Any]:
    return {
        "ends_s": old["ends_s"] or math.inf,
        "visits": [(old["since_wall_s"], old["until_wall_s"])],
        "marked": old["marked_since_s"] is not None,
        "marked_since_s": old["marked_since_s"] or math.inf,
    }


def _roster(ordering: dict[str, Any], interval_s: float) -> dict[str, Any]:
    """A value that was carried for the next step becomes a stand-in."""
    stand_ins = {}
    newest_s = ordering["newest_s"]
    held_until_s = ordering.get("held_until_s", {})
    for name, value in ordering["carried"].items():
        until_s = held_until_s.get(name, newest_s + CARRIED_STEPS * interval_s)
        stand_ins[name] = {"value": value, "after_s": newest_s, "until_s": until_s}
    channels = {name: (time_s, time_s) for name, time_s in ordering["heard_s"].items()}
    return {"channels": channels, "stand_ins": stand_ins}


def _scored_time(saved: bytes) -> float:
    with suppress(*DAMAGE):
        return float(msgspec.msgpack.decode(saved)["progress"]["scored_s"])
    return -math.inf


def _detector_3(whole: bytes, changes: bytes | None) -> bytes:
    """Format 2 kept the newest state as `changes`: deflated, with `whole` as zlib's dictionary."""
    with suppress(*DAMAGE, zlib.error):
        whole = zlib.decompressobj(zdict=whole).decompress(changes) if changes else whole
        return upgrade(whole)
    return changes or whole


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "station_3": _station_3,
    "detector_3": _detector_3,
    "scored_time": _scored_time,
    "third_word": lambda text: text.split()[2],
}
