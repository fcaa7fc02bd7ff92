"""What an operator changes in the store from outside the service: marks, and installed models."""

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

SWAP_S = 600.0  # for the service to restore every detector with a new model
SET_META = "INSERT OR REPLACE INTO meta VALUES (?, ?)"
WITHDRAW = "UPDATE installs SET withdrawn = ? WHERE id = ?"
AUDIT = """INSERT INTO audit (time, station, what, action, event, who, note)
    VALUES (?, ?, ?, ?, ?, ?, ?)"""
_NEWEST_INSTALL = """SELECT station, model FROM installs
    WHERE withdrawn IS NULL AND (station = ?1 OR station IS NULL OR ?1 IS NULL)
    ORDER BY id DESC LIMIT 1"""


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
        sql = "UPDATE events SET acknowledged = ifnull(acknowledged, ?) WHERE id = ?"
        write(sql, (time_s, request.event))
        action = "acknowledge"
        what = f"acknowledged event {request.event}"
    write(AUDIT, (time_s, station, what, action, request.event, request.by, request.note))


def audit(db: sqlite3.Connection, station: str | None, what: str) -> None:
    db.execute(AUDIT, (time.time(), station, what, "", None, "", ""))


def list_installs(queries: Queries) -> list[Install]:
    """Newest first."""
    return [Install(*row) for row in queries.rows("SELECT * FROM installs ORDER BY id DESC")]


def install(folder: Path, files: Mapping[str | None, Path], settings: object = None) -> None:
    """Install bundles by station (None is all). It is one commit, so a power cut splits nothing."""
    from aglnn_edge.model.bundle import read_bundle, write_bundle

    installs = []
    for station, file in files.items():
        bundle = read_bundle(file)
        path = installed_path(folder, bundle.id)
        write_bundle(bundle, path)
        give_to_owner(path.parent)
        give_to_owner(path)
        file_name = file.name.encode(errors="replace").decode()
        installs.append((station, bundle.id, file_name))
    with transaction(folder) as db:
        for station, model_id, file_name in installs:
            if db.execute(_NEWEST_INSTALL, (station,)).fetchone() == (station, model_id):
                continue  # or one rollback would undo nothing
            row = (station, model_id, file_name, time.time())
            db.execute("INSERT INTO installs VALUES (NULL, ?, ?, ?, ?, NULL)", row)
            audit(db, station, f"installed model {model_id}")
        if settings:
            db.execute(SET_META, ("settings", msgspec.json.encode(settings)))


def tell_service(folder: Path) -> str:
    """Have the service take up what is installed. Returns words that say when that takes effect."""
    request = leave_request(folder, "", ReloadModels())
    if await_answer(folder, request, SWAP_S):
        return "the service has made the change"
    return "the change takes effect when the service starts"


def roll_back(folder: Path, station: str | None) -> Install:
    """Withdraw the newest install that was made for that station, or for all."""
    with Queries(folder) as queries:
        standing = [each for each in list_installs(queries) if not each.withdrawn]
    newest = next((each for each in standing if each.station in (station, None)), None)
    if newest is None:
        scope = station or "all stations"
        hint = "; name a station with --station" if standing and station is None else ""
        raise AglnnError(f"no model is installed for {scope}, so there is none to roll back{hint}")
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
        station = queries.event(request.event).event.station
        write_remark(db.execute, station, request, time.time())
