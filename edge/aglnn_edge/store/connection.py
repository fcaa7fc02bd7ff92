"""Opening the state database."""

from __future__ import annotations

import os
import sqlite3
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Iterator

from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.store.schema import PAGE_BYTES, VERSION, upgrade_script
from aglnn_edge.store.state_dir import DATABASE, FolderInUse, create_file, hold

BUSY_WAIT_S = 10.0  # for another process to finish its transaction
_PRAGMAS = (
    f"page_size = {PAGE_BYTES}",
    "journal_mode = WAL",
    "synchronous = FULL",  # NORMAL can lose acknowledged readings in a power cut
    "cache_size = -1024",  # in kB; room for the newest page of each of 200 stations
    "cache_spill = OFF",  # or a large batch writes the same pages again and again
    "secure_delete = OFF",  # Debian's default rewrites each freed page
)


def open_for_writing(
    folder: Path | None, *, wait_s: float = BUSY_WAIT_S, held: bool = False
) -> sqlite3.Connection:
    """The folder's database, made if need be. With no folder, one in memory.

    The caller begins its own transactions. `held` says that it holds the folder.
    """
    if folder:
        create_file(folder / DATABASE)
    address = folder / DATABASE if folder else ":memory:"
    db = sqlite3.connect(address, timeout=wait_s, isolation_level=None)
    try:
        is_empty = folder is None or _upgrade(db, folder, held) == 0
        for pragma in _PRAGMAS:
            db.execute(f"PRAGMA {pragma}")
        if is_empty:
            db.executescript(upgrade_script())
    except BaseException:
        db.close()
        raise
    return db


def open_for_reading(folder: Path) -> sqlite3.Connection:
    path = folder / DATABASE
    if path.exists():
        db = connect_read_only(path)
        if _upgrade(db, folder) > 0:
            return db
        db.close()
    raise InputError(
        f"no service has run in {folder}; start one with `aglnn-edge run`, or give its --state-dir"
    )


def connect_read_only(path: Path) -> sqlite3.Connection:
    # With no log beside it, SQLite must make one even to read, unless the file is immutable.
    frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    address = f"{path.absolute().as_uri()}?mode=ro&immutable={frozen:d}"
    return sqlite3.connect(address, uri=True, timeout=BUSY_WAIT_S, isolation_level=None)


@contextmanager
def plain_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise AglnnError(f"{folder / DATABASE}: {error}") from None


@contextmanager
def transaction(folder: Path) -> Iterator[sqlite3.Connection]:
    """One short write from outside the service, whether that is running or not."""
    with plain_errors(folder), closing(open_for_writing(folder)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield db
        db.execute("COMMIT")


def format_of(db: sqlite3.Connection) -> int:
    """The store's format, which is 0 until it has tables."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _upgrade(db: sqlite3.Connection, folder: Path, held: bool = False) -> int:
    """Migrate an older format, but never under a running service. Returns the format it had."""
    version = format_of(db)
    if version > VERSION:
        raise InputError(
            f"the store in {folder} has format {version}; this program reads format {VERSION}"
        )
    if 0 < version < VERSION:
        from aglnn_edge.store.migrations import migrate

        try:
            with nullcontext() if held else hold(folder):
                migrate(folder)
        except FolderInUse:
            raise AglnnError(
                f"the store in {folder} is not upgraded yet; restart the service, or wait for it"
            ) from None
    return version
