"""From an earlier release's store to today's, and back if the new release does not come up."""

from __future__ import annotations

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from aglnn_edge.errors import AglnnError
from aglnn_edge.host.disk import replacing
from aglnn_edge.store.connection import BUSY_WAIT_S, format_of
from aglnn_edge.store.migrations import from_1, from_2
from aglnn_edge.store.schema import upgrade_script
from aglnn_edge.store.state_dir import DATABASE, OLD_DATABASE, create_file

SPARE_BYTES = 16 << 20  # for the migration's own writes

_STEPS = {1: [*from_1.STATEMENTS, *from_2.STATEMENTS], 2: from_2.STATEMENTS}


def migrate(folder: Path) -> None:
    """Keep a copy, then change the store in one transaction. The caller holds the folder."""
    try:
        with closing(_connect(folder)) as db:
            if steps := _STEPS.get(format_of(db)):
                _keep_copy(db, folder)
                for name, function in {**from_1.FUNCTIONS, **from_2.FUNCTIONS}.items():
                    db.create_function(name, -1, function)
                db.execute("PRAGMA synchronous = FULL")
                db.executescript(upgrade_script(steps))
    except (sqlite3.Error, OSError) as error:
        raise AglnnError(
            f"the store in {folder} could not be upgraded, and is as it was: {error}"
        ) from None


def roll_back(folder: Path) -> None:
    """Put back any store that `migrate` kept, in this release or a later one.

    No service may be running.
    """
    copy = folder / OLD_DATABASE
    if not copy.exists():
        return
    if _was_cut_short(folder):  # then the copy may be the older of the two
        copy.unlink()
        return
    for suffix in ("-wal", "-shm"):  # or the log would be played into the other file
        (folder / f"{DATABASE}{suffix}").unlink(missing_ok=True)
    copy.replace(folder / DATABASE)


def _was_cut_short(folder: Path) -> bool:
    """Whether the migration never ended, so that the store still has the format of its copy."""
    try:
        with closing(_connect(folder)) as db, closing(_connect(folder, OLD_DATABASE)) as copy:
            return format_of(db) == format_of(copy)
    except sqlite3.Error:
        return False


def _connect(folder: Path, name: str = DATABASE) -> sqlite3.Connection:
    return sqlite3.connect(folder / name, timeout=BUSY_WAIT_S, isolation_level=None)


def _keep_copy(db: sqlite3.Connection, folder: Path) -> None:
    for earlier in folder.glob(f"*{OLD_DATABASE}*"):  # whole or not, from a try that was cut short
        earlier.unlink()
    sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    (size_bytes,) = db.execute(sql).fetchone()
    lacking_bytes = size_bytes + SPARE_BYTES - shutil.disk_usage(folder).free
    if lacking_bytes > 0:
        lacking_mb = lacking_bytes // 10**6 + 1
        raise OSError(f"there is no room for a copy of it; free {lacking_mb:,} MB on that disk")
    with replacing(folder / OLD_DATABASE) as draft:
        create_file(draft)
        with closing(sqlite3.connect(draft)) as copy:
            db.backup(copy)
