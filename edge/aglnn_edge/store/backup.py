"""A backup is one zip file: the store, the installed models, and the config less its logins."""

from __future__ import annotations

import shutil
import zlib
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import msgspec

from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import InputError
from aglnn_edge.host.clock import Clock
from aglnn_edge.host.disk import replacing
from aglnn_edge.store.admin import SET_META, audit
from aglnn_edge.store.connection import transaction
from aglnn_edge.store.reader import Queries
from aglnn_edge.store.state_dir import DATABASE, INSTALLED, OLD_DATABASE, give_to_owner, hold

FORMAT = b"aglnn backup 1"
_FORMAT_BYTES = 100  # that are read of the member `format`, which may be of any size
_UNUSABLE = (BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError, OSError)


def write_backup(folder: Path, site: SiteConfig, out: Path) -> None:
    with ExitStack() as stack:
        draft = stack.enter_context(replacing(out))
        scratch = Path(stack.enter_context(TemporaryDirectory(dir=draft.parent)))
        queries = stack.enter_context(Queries(folder))
        if queries.rows("PRAGMA quick_check(1)") != [("ok",)]:
            raise InputError(f"the store in {folder} is damaged, so {out} is left as it was")
        # Filling the disk would make the service delete history.
        needed_bytes = 2 * (folder / DATABASE).stat().st_size
        if shutil.disk_usage(scratch).free < needed_bytes:
            raise InputError(f"the disk of {out} needs twice the size of the store free")
        tables = _without_logins(site.with_settings(queries.meta("settings")))
        queries.rows("VACUUM INTO ?", str((scratch / DATABASE).absolute()))
        draft.touch(mode=0o600)
        with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.writestr("format", FORMAT)
            archive.writestr("site.toml", msgspec.toml.encode(tables))
            archive.write(scratch / DATABASE, DATABASE)
            for model in folder.glob(f"{INSTALLED}/[!.]*"):
                archive.write(model, model.relative_to(folder))


def _without_logins(site: SiteConfig) -> dict[str, Any]:
    tables = site.tables()
    sections = [tables.get(name, {}) for name in ("mqtt", "http", "heartbeat")]
    for table in (*sections, *tables.get("notify", [])):
        for key in ("url", "username", "password"):
            table.pop(key, None)
    return tables


def unpack_backup(file: Path, scratch: Path) -> None:
    """Extract it into `scratch`. Every member is checked against its CRC as it is read."""
    with file.open("rb") as source:
        try:
            with ZipFile(source) as archive:
                if archive.open("format").read(_FORMAT_BYTES) != FORMAT:
                    raise ValueError("its format is not 1; upgrade aglnn-edge")
                needed_bytes = sum(member.file_size for member in archive.infolist())
                if needed_bytes > shutil.disk_usage(scratch).free:
                    raise ValueError(f"the disk of {scratch.parent} has no room for it")
                archive.getinfo(DATABASE)  # raises if there is none
                archive.extractall(scratch)
        except _UNUSABLE as error:
            raise InputError(f"{file} is not a usable backup: {error}") from None


def restore_backup(file: Path, folder: Path, site: SiteConfig, *, overwrite: bool) -> None:
    """Put a backup in the folder. The database moves in last, so no half restore is ever used."""
    with hold(folder), TemporaryDirectory(dir=folder) as name:
        if (folder / DATABASE).exists() and not overwrite:
            raise InputError(
                f"{folder} already holds a store; --force replaces it, and all its history"
            )
        scratch = Path(name)
        unpack_backup(file, scratch)
        _mark_as_restored(scratch, site)
        for old in (f"{DATABASE}-wal", f"{DATABASE}-shm", OLD_DATABASE):
            (folder / old).unlink(missing_ok=True)
        for source in (*scratch.glob(f"{INSTALLED}/*"), scratch / DATABASE):
            with replacing(folder / source.relative_to(scratch)) as draft:
                source.rename(draft).chmod(0o600)
                give_to_owner(draft.parent)
                give_to_owner(draft)


def _mark_as_restored(folder: Path, site: SiteConfig) -> None:
    """Prepare an unpacked store to take the old board's place, with its name and its settings."""
    with Queries(folder) as queries:
        device = queries.device().device
        settings = queries.meta("settings")
        now = Clock(queries.meta("clock")).now
    with transaction(folder) as db:
        # The old board went on to send what was due. Reminders, and pages not yet due, stand.
        sql = "UPDATE notices SET due = NULL, told = body WHERE due <= ? AND told != body"
        db.execute(sql, (now.steady_s,))
        db.execute(SET_META, ("name", msgspec.json.encode(device or None)))
        db.execute(SET_META, ("restored", msgspec.json.encode(True)))
        if settings:
            settings["over"].append(site.settings_id)
            db.execute(SET_META, ("settings", msgspec.json.encode(settings)))
        audit(db, None, "restored from a backup")
