"""Opening the state database."""

from __future__ import annotations

import os
import sqlite3
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Iterator

from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.store.schema import INDEXES, PAGE_BYTES, TABLES, VERSION
from aglnn_edge.store.state_dir import DATABASE, FolderInUse, create_file, hold


def open_for_writing(
    folder: Path | None, *, wait_s: float = 10.0, held: bool = False
) -> sqlite3.Connection:
    """The folder's database, made if need be; with no folder, one in memory. The caller begins transactions.

    `held` says that the caller holds the folder.
    """
    if folder:
        create_file(folder / DATABASE)
    db = sqlite3.connect(
        folder / DATABASE if folder else ":memory:", timeout=wait_s, isolation_level=None
    )
    try:
        fresh = folder is None or _is_fresh(db, folder, held)
        db.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        db.execute("PRAGMA journal_mode = WAL")
        db.execute(
            "PRAGMA synchronous = FULL"
        )  # NORMAL can lose acknowledged readings in a power cut
        db.execute(
            "PRAGMA cache_size = -1024"
        )  # in kB; room for the newest page of each of 200 stations
        db.execute(
            "PRAGMA cache_spill = OFF"
        )  # or a large batch writes the same pages again and again
        db.execute("PRAGMA secure_delete = OFF")  # Debian's default rewrites each freed page
        if fresh:
            tables = [
                f"CREATE TABLE IF NOT EXISTS {name} {columns}" for name, columns in TABLES.items()
            ]
            indexes = [f"CREATE INDEX IF NOT EXISTS {index}" for index in INDEXES]
            db.executescript(
                ";".join(
                    ["BEGIN IMMEDIATE", *tables, *indexes, f"PRAGMA user_version={VERSION};COMMIT"]
                )
            )
    except BaseException:
        db.close()
        raise
    return db


def open_for_reading(folder: Path) -> sqlite3.Connection:
    path = folder / DATABASE
    if path.exists():
        db = connect_read_only(path)
        if not _is_fresh(db, folder):
            return db
        db.close()
    raise InputError(
        f"no service has run in {folder}; start one with `aglnn-edge run`, or give its --state-dir"
    )


def connect_read_only(path: Path) -> sqlite3.Connection:
    # With no log beside it, SQLite must make one even to read, unless it is told that the file cannot change.
    frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    address = f"{path.absolute().as_uri()}?mode=ro&immutable={frozen:d}"
    return sqlite3.connect(address, uri=True, timeout=10.0, isolation_level=None)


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


def _is_fresh(db: sqlite3.Connection, folder: Path, held: bool = False) -> bool:
    """Whether it has no tables yet. An older format is migrated first, but never under a service that is using it."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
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
    return version == 0
