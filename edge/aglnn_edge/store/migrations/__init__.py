"""From the store of an earlier release to today's, and back if the new release does not come up."""

from __future__ import annotations

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from aglnn_edge.errors import AglnnError
from aglnn_edge.host.disk import replacing
from aglnn_edge.store.migrations import from_1, from_2
from aglnn_edge.store.schema import INDEXES, TABLES, VERSION
from aglnn_edge.store.state_dir import DATABASE, OLD_DATABASE, create_file

SPARE_BYTES = 16 << 20  # for the migration's own writes

_STEPS = {1: [*from_1.STATEMENTS, *from_2.STATEMENTS], 2: from_2.STATEMENTS}
_NEW_TABLES = [
    *(f"CREATE TABLE IF NOT EXISTS {name} {columns}" for name, columns in TABLES.items()),
    *(f"CREATE INDEX IF NOT EXISTS {index}" for index in INDEXES),
]


def migrate(folder: Path) -> None:
    """Keep a copy, then change the store in one transaction. The caller holds the folder."""
    try:
        with closing(_connect(folder)) as db:
            if steps := _STEPS.get(_version(db)):
                _keep_copy(db, folder)
                for name, function in {**from_1.FUNCTIONS, **from_2.FUNCTIONS}.items():
                    db.create_function(name, -1, function)
                db.execute("PRAGMA synchronous = FULL")
                script = [
                    "BEGIN IMMEDIATE",
                    *steps,
                    *_NEW_TABLES,
                    f"PRAGMA user_version = {VERSION}",
                    "COMMIT",
                ]
                db.executescript(";".join(script))
    except (sqlite3.Error, OSError) as error:
        raise AglnnError(
            f"the store in {folder} could not be upgraded, and is as it was: {error}"
        ) from None


def roll_back(folder: Path) -> None:
    """Put back the store that `migrate` kept, if any, in this release or a later one. No service may be running."""
    if not (folder / OLD_DATABASE).exists():
        return
    with suppress(sqlite3.Error), closing(_connect(folder)) as db, closing(
        _connect(folder, OLD_DATABASE)
    ) as copy:
        if _version(db) == _version(
            copy
        ):  # the migration never ended, so the copy may be the older of the two
            (folder / OLD_DATABASE).unlink()
            return
    for suffix in ("-wal", "-shm"):  # or the log would be played into the other file
        (folder / f"{DATABASE}{suffix}").unlink(missing_ok=True)
    (folder / OLD_DATABASE).replace(folder / DATABASE)


def _connect(folder: Path, name: str = DATABASE) -> sqlite3.Connection:
    return sqlite3.connect(folder / name, timeout=10.0, isolation_level=None)


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _keep_copy(db: sqlite3.Connection, folder: Path) -> None:
    for earlier in folder.glob(f"*{OLD_DATABASE}*"):  # whole or not, from a try that was cut short
        earlier.unlink()
    (size_bytes,) = db.execute(
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    ).fetchone()
    lacking_bytes = size_bytes + SPARE_BYTES - shutil.disk_usage(folder).free
    if lacking_bytes > 0:
        raise OSError(
            f"there is no room for a copy of it; free {lacking_bytes // 10**6 + 1:,} MB on that disk"
        )
    with replacing(folder / OLD_DATABASE) as draft:
        create_file(draft)
        with closing(sqlite3.connect(draft)) as copy:
            db.backup(copy)
