"""A backup is one zip file: the store as it was at one moment, the installed models, and the config less its logins."""

from __future__ import annotations

import shutil
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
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


def write_backup(folder: Path, site: SiteConfig, out: Path) -> None:
    with replacing(out) as draft, TemporaryDirectory(dir=draft.parent) as scratch, Queries(
        folder
    ) as queries:
        if queries.rows("PRAGMA quick_check(1)") != [("ok",)]:
            raise InputError(f"the store in {folder} is damaged, so {out} is left as it was")
        if (
            shutil.disk_usage(scratch).free < 2 * (folder / DATABASE).stat().st_size
        ):  # a full disk costs history
            raise InputError(f"the disk of {out} needs twice the size of the store free")
        tables = site.with_settings(queries.meta("settings")).tables()
        for table in (
            *tables.get("notify", []),
            *(tables.get(name, {}) for name in ("mqtt", "http", "heartbeat")),
        ):
            for key in ("url", "username", "password"):
                table.pop(key, None)
        queries.rows("VACUUM INTO ?", str(Path(scratch, DATABASE).absolute()))
        draft.touch(mode=0o600)
        with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.writestr("format", FORMAT)
            archive.writestr("site.toml", msgspec.toml.encode(tables))
            archive.write(Path(scratch, DATABASE), DATABASE)
            for model in folder.glob(f"{INSTALLED}/[!.]*"):
                archive.write(model, model.relative_to(folder))


def unpack_backup(file: Path, scratch: Path) -> None:
    """Every member is checked against its CRC as it is read."""
    with file.open("rb") as source:
        try:
            with ZipFile(source) as archive:
                if archive.open("format").read(100) != FORMAT:
                    raise ValueError("its format is not 1; upgrade aglnn-edge")
                if (
                    sum(member.file_size for member in archive.infolist())
                    > shutil.disk_usage(scratch).free
                ):
                    raise ValueError(f"the disk of {scratch.parent} has no room for it")
                archive.getinfo(DATABASE)
                archive.extractall(scratch)
        except (
            BadZipFile,
            zlib.error,
            EOFError,
            KeyError,
            RuntimeError,
            ValueError,
            OSError,
        ) as error:
            raise InputError(f"{file} is not a usable backup: {error}") from None


def restore_backup(file: Path, folder: Path, site: SiteConfig, *, overwrite: bool) -> None:
    """The database moves in last, so that a power cut leaves no half of a restore in use."""
    with hold(folder), TemporaryDirectory(dir=folder) as name:
        if (folder / DATABASE).exists() and not overwrite:
            raise InputError(
                f"{folder} already holds a store; --force replaces it, and all its history"
            )
        unpack_backup(file, scratch := Path(name))
        with Queries(scratch) as queries:
            device = queries.device().device
            settings = queries.meta("settings")
            now = Clock(queries.meta("clock")).now
        with transaction(scratch) as db:
            # The old board went on to send what was due. Reminders, and pages that are still to come, stand.
            db.execute(
                "UPDATE notices SET due = NULL, told = body WHERE due <= ? AND told != body",
                (now.steady_s,),
            )
            db.execute(SET_META, ("name", msgspec.json.encode(device or None)))
            db.execute(SET_META, ("restored", msgspec.json.encode(True)))
            if settings:
                settings["over"].append(site.settings_id)
                db.execute(SET_META, ("settings", msgspec.json.encode(settings)))
            audit(db, None, "restored from a backup")
        for old in (f"{DATABASE}-wal", f"{DATABASE}-shm", OLD_DATABASE):
            (folder / old).unlink(missing_ok=True)
        for source in (*scratch.glob(f"{INSTALLED}/*"), scratch / DATABASE):
            with replacing(folder / source.relative_to(scratch)) as draft:
                source.rename(draft).chmod(0o600)
                give_to_owner(draft.parent)
                give_to_owner(draft)
