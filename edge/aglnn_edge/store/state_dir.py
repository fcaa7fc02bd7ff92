"""The state folder: where it is, keeping it private, and keeping it to one service."""

from __future__ import annotations

import fcntl
import os
import socket
import stat
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Iterator

from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import AglnnError
from aglnn_edge.store.schema import key_of

STATE_VARIABLE = "AGLNN_STATE_DIR"
SYSTEM_FOLDER = Path("/var/lib/aglnn-edge")
MACHINE_ID = Path("/etc/machine-id")
DATABASE = "state.db"
OLD_DATABASE = "state-before-upgrade.db"  # kept until a new release is healthy
INSTALLED = "models"
FROZEN_S = 15.0  # a loop that has not turned for this long is hung
_LOCK_TRIES = 10  # since `is_held` takes the lock for an instant
_LOCK_PAUSE_S = 0.05
_PULSE = "pulse"
_TROUBLE = "trouble.txt"
_TROUBLE_BYTES = 512


class FolderInUse(AglnnError):
    """Another process holds the state folder."""


def find_state_dir(given: Path | None, site: SiteConfig) -> Path:
    chosen = given or os.environ.get(STATE_VARIABLE) or site.storage.state_dir
    if chosen:
        return Path(chosen).absolute()
    if SYSTEM_FOLDER.is_dir():
        return SYSTEM_FOLDER
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "aglnn-edge"


def default_device(folder: Path) -> str:
    """The host's name with a suffix, since two boards are often both called raspberrypi.

    The suffix is derived, not random, so a lost or read-only store keeps the broker's session.
    """
    machine = b""
    with suppress(OSError):
        machine = MACHINE_ID.read_bytes()
    host = socket.gethostname().partition(".")[0]
    suffix = key_of(machine + bytes(folder)) % 16**6
    return f"{host}-{suffix:06x}"


def installed_path(folder: Path, model_id: str) -> Path:
    return folder / INSTALLED / f"{model_id}.aglnn"


def make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A shared folder such as /tmp is not ours to close, and a read-only card cannot be changed.
    with suppress(OSError):
        if not folder.stat().st_mode & stat.S_ISVTX:
            folder.chmod(0o700)


def create_file(path: Path) -> None:
    if not path.exists():
        path.touch(mode=0o600)
        give_to_owner(path)


def give_to_owner(path: Path) -> None:
    """Give it to its folder's owner, so that a command run with sudo locks no service out."""
    if os.geteuid() == 0:
        owner = path.parent.stat()
        os.chown(path, owner.st_uid, owner.st_gid)


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    """Keep other services out. The lock is on the folder, so it works on a read-only card too."""
    make_private(folder)
    with _opened(folder) as handle:
        for _ in range(_LOCK_TRIES):
            if _try_lock(handle, fcntl.LOCK_EX):
                break
            time.sleep(_LOCK_PAUSE_S)
        else:
            raise FolderInUse(
                f"another aglnn-edge is already using {folder};"
                " stop it, or give another --state-dir"
            )
        yield


def is_held(folder: Path) -> bool:
    with _opened(folder) as handle:
        return not _try_lock(handle, fcntl.LOCK_SH)


class Pulse:
    """Shows other processes that the service's loop turns, with no write to the card.

    Each byte of an empty file stands for one second since boot. A beat locks them all, up to
    `FROZEN_S` from now.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / _PULSE
        self._file: BinaryIO | None = None

    def beat(self) -> None:
        # The card may be read-only, and `is_frozen` locks a byte for an instant.
        with suppress(OSError):
            if not self._file:
                create_file(self._path)
                self._file = self._path.open("ab")
            until_s = round(time.monotonic() + FROZEN_S)
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, until_s)

    def close(self) -> None:
        if self._file:
            self._file.close()


def is_frozen(folder: Path) -> bool:
    """Whether a `Pulse` has begun, and has then stopped short of this second."""
    with suppress(OSError), _opened(folder / _PULSE) as handle:
        if _is_locked(handle, int(time.monotonic())):
            return False
        return _is_locked(handle, 0)
    return False


def _is_locked(handle: int, byte: int) -> bool:
    try:
        fcntl.lockf(handle, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, byte)
    except OSError:
        return True
    return False


def write_trouble(folder: Path, text: str) -> None:
    """Leave word of a failing store beside it. It is written in place, which a full disk allows."""
    with suppress(OSError):
        create_file(folder / _TROUBLE)
        with (folder / _TROUBLE).open("r+b") as file:
            file.write(text.encode()[:_TROUBLE_BYTES].ljust(_TROUBLE_BYTES))


def read_trouble(folder: Path) -> str:
    try:
        return (folder / _TROUBLE).read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        yield handle
    finally:
        os.close(handle)


def _try_lock(handle: int, kind: int) -> bool:
    try:
        fcntl.flock(handle, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
