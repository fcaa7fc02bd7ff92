"""What an operator changes in the store from outside the service: marks on events, and installed models."""

from __future__ import annotations

import sqlite3
import time
from pathlib import Path
from typing import Callable, Literal, Mapping, NamedTuple

import msgspec

from aglnn_edge.errors import AglnnError
from aglnn_edge.store.connection import transaction
from aglnn_edge.store.reader import Queries
from aglnn_edge.store.requests import Acknowledge, Mark, ReloadModels, await_answer, leave_request
from aglnn_edge.store.state_dir import give_to_owner, installed_path

SWAP_S = 600.0
SET_META = "INSERT OR REPLACE INTO meta VALUES (?, ?)"
WITHDRAW = "UPDATE installs SET withdrawn = ? WHERE id = ?"
AUDIT = (
    "INSERT INTO audit (time, station, what, action, event, who, note) VALUES (?, ?, ?, ?, ?, ?, ?)"
)


class Install(NamedTuple):
    number: int
    station: str | None  # None is all
    model: str
    file: str
    time_s: float
    withdrawn: str | None  # why


def acknowledge_event(folder: Path, event_id: str, by: str = "", note: str = "") -> None:
    """Note that someone has seen the event. This says nothing of whether it was real."""
    _remark(folder, Acknowledge(event_id, by, note))


def mark_event(
    folder: Path,
    event_id: str,
    label: Literal["real", "false"] | None,
    by: str = "",
    note: str = "",
) -> None:
    """Label the event's readings for the next training; None takes the mark away."""
    _remark(folder, Mark(event_id, label, by, note))


def write_remark(
    write: Callable[..., object], station: str, request: Acknowledge | Mark, time_s: float
) -> None:
    """Store a mark or an acknowledgement. `write` runs a statement in the caller's transaction."""
    if isinstance(request, Mark):
        write("UPDATE events SET label = ? WHERE id = ?", (request.label, request.event))
        action = "mark"
        what = f"marked event {request.event} as {request.label or 'unknown'}"
    else:
        write(
            "UPDATE events SET acknowledged = ifnull(acknowledged, ?) WHERE id = ?",
            (time_s, request.event),
        )
        action = "acknowledge"
        what = f"acknowledged event {request.event}"
    write(AUDIT, (time_s, station, what, action, request.event, request.by, request.note))


def audit(db: sqlite3.Connection, station: str | None, what: str) -> None:
    db.execute(AUDIT, (time.time(), station, what, "", None, "", ""))


def list_installs(queries: Queries) -> list[Install]:
    """Newest first."""
    return [Install(*row) for row in queries.rows("SELECT * FROM installs ORDER BY id DESC")]


def install(folder: Path, files: Mapping[str | None, Path], settings: object = None) -> None:
    """Install bundles by station (None is all) in one commit, so that a power cut leaves the old or the new."""
    from aglnn_edge.model.bundle import read_bundle, write_bundle

    rows = []
    for station, file in files.items():
        bundle = read_bundle(file)
        write_bundle(bundle, path := installed_path(folder, bundle.id))
        give_to_owner(path.parent)
        give_to_owner(path)
        rows.append((station, bundle.id, file.name.encode(errors="replace").decode(), time.time()))
    newest = """SELECT station, model FROM installs WHERE withdrawn IS NULL AND ifnull(station = ?, 1)
        ORDER BY id DESC LIMIT 1"""
    with transaction(folder) as db:
        for row in rows:
            if (
                db.execute(newest, row[:1]).fetchone() != row[:2]
            ):  # or one rollback would undo nothing
                db.execute("INSERT INTO installs VALUES (NULL, ?, ?, ?, ?, NULL)", row)
                audit(db, row[0], f"installed model {row[1]}")
        if settings:
            db.execute(SET_META, ("settings", msgspec.json.encode(settings)))


def tell_service(folder: Path) -> str:
    """Have the service take up what is installed. Returns words that say when that takes effect."""
    done = await_answer(folder, leave_request(folder, "", ReloadModels()), SWAP_S)
    return (
        "the service has made the change"
        if done
        else "the change takes effect when the service starts"
    )


def roll_back(folder: Path, station: str | None) -> Install:
    """Withdraw the newest install that was made for that station, or for all."""
    with Queries(folder) as queries:
        standing = [each for each in list_installs(queries) if not each.withdrawn]
    newest = next((each for each in standing if each.station in (station, None)), None)
    if newest is None:
        hint = "; name a station with --station" if standing and station is None else ""
        raise AglnnError(
            f"no model is installed for {station or 'all stations'}, so there is none to roll back{hint}"
        )
    if newest.station != station:
        raise AglnnError(
            f"{station} uses {newest.model}, which was installed for all stations;"
            " roll that back without --station, or install another for this station"
        )
    with transaction(folder) as db:
        db.execute(WITHDRAW, ("rolled back", newest.number))
        audit(db, station, f"rolled back model {newest.model}")
    return newest


def _remark(folder: Path, request: Acknowledge | Mark) -> None:
    with Queries(folder) as queries, transaction(folder) as db:
        write_remark(db.execute, queries.event(request.event).event.station, request, time.time())
