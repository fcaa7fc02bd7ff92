"""What the command line asks of the service, through the store."""

from __future__ import annotations

import math
import sqlite3
import time
from pathlib import Path
from typing import Any, Literal, Optional, Union

import msgspec

from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.store.connection import transaction
from aglnn_edge.store.reader import Queries
from aglnn_edge.store.state_dir import read_trouble

MAX_NAME = 80  # characters
MAX_NOTE = 500
POLL_S = 0.05


def check_remark(by: str, note: str) -> None:
    """Refuse a name or a note that is too long, or is not text."""
    for what, text, limit in (("name", by, MAX_NAME), ("note", note, MAX_NOTE)):
        if len(text) > limit:
            raise InputError(
                f"a {what} may have {limit} characters at most, and this one has {len(text):,}"
            )
        if any("\ud800" <= char <= "\udfff" for char in text):
            raise InputError(f"the {what} is not UTF-8 text")


class _Signed(msgspec.Struct, tag=True):
    """A person's request. Each ends with `by` and `note`."""

    def __post_init__(self: Any) -> None:
        check_remark(self.by, self.note)


class Maintain(_Signed):
    duration_s: float  # 0 ends it
    by: str = ""
    note: str = ""
    at_least: bool = False  # leave a longer period as it is


class ReloadModels(msgspec.Struct, tag=True):
    """The installed models or settings have changed."""


class Backfill(msgspec.Struct, tag=True):
    """History has been imported for the station, from and to these times."""

    first_s: float = -math.inf
    last_s: float = math.inf


class Forget(msgspec.Struct, tag=True):
    """The station is gone for good, and its history with it."""


class Acknowledge(_Signed):
    event: str
    by: str = ""
    note: str = ""


class Mark(_Signed):
    event: str
    label: Optional[Literal["real", "false"]]
    by: str = ""
    note: str = ""


class Snooze(_Signed):
    event: str
    duration_s: float  # 0 ends it
    by: str = ""
    note: str = ""


class ListEvents(msgspec.Struct, tag=True):
    newest: int  # the open ones come too
    since: Optional[int] = None  # a device's `changes`; the events remarked on after it come too


RemoteRequest = Union[Maintain, Acknowledge, Mark, Snooze, ListEvents]  # over MQTT
Request = Union[Maintain, Snooze, ReloadModels, Backfill, Forget]  # through the store


class UnansweredError(AglnnError):
    """The request stands, and the service will act on it when it can."""


def leave_request(folder: Path, station: str, request: msgspec.Struct) -> int:
    with transaction(folder) as db:
        return add_request(db, station, request)


def add_request(db: sqlite3.Connection, station: str, request: msgspec.Struct) -> int:
    """Add it in the caller's transaction, and return its number."""
    row = (station, msgspec.json.encode(request), time.time())
    cursor = db.execute("INSERT INTO requests (station, body, time) VALUES (?, ?, ?)", row)
    return cursor.lastrowid or 0


def await_answer(folder: Path, request: int, timeout_s: float) -> bool:
    """Wait until the request is done. False if no service is running; the next one will do it."""
    deadline = time.monotonic() + timeout_s
    with Queries(folder) as queries:
        while True:
            running = queries.running()
            ((answer,),) = queries.rows("SELECT answer FROM requests WHERE id = ?", request)
            if answer:
                raise AglnnError(answer)
            if answer is not None:
                return True
            if not running:
                return False
            if read_trouble(folder) or time.monotonic() > deadline:
                raise UnansweredError(
                    "the service has not answered, and will act when it can;"
                    " see `aglnn-edge status`"
                )
            time.sleep(POLL_S)
