"""A pushed kit: its signed messages, the files that the service and root share, and its checks.

The office sends an `Offer`, and then `KitPiece`s of the files that the board lacks. The service
stores them, and then renames the offer from ARRIVING to READY. Root's unit installs the kit, and
writes an `Outcome`. Neither writes in the other's folder.
"""

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Dict, Literal, Union

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from aglnn_edge.errors import InputError
from aglnn_edge.messages.status import Release
from aglnn_edge.updates.envelope import KIT_HEADER, PIECE_BYTES, verified

SPARE_BYTES = 300 * 10**6  # left free, so that the store need not give up history

SPOOL = "kit"  # a folder in the state folder, which holds each file under its digest
ARRIVING = "arriving"  # in the spool: the offer, while files are lacking
READY = "ready"  # in the spool: the offer, once all are there
KEPT_KIT = "kit"  # a folder in a release, with the kit that it was installed from
CONTENTS = "contents.json"  # in a kit
# These two are in the home, which is the folder that holds the folder of the releases.
OUTCOME = "upgrade.json"
FALLBACK = "fallback"  # a link to the old release, for as long as the new one is on trial


class KitFile(msgspec.Struct, frozen=True):
    digest: str  # SHA-256
    size: int

    @classmethod
    def of(cls, path: Path) -> "KitFile":
        digest = hashlib.sha256()
        with path.open("rb") as file:
            while block := file.read(PIECE_BYTES):
                digest.update(block)
            return cls(digest.hexdigest(), file.tell())

    def is_at(self, path: Path) -> bool:
        return path.is_file() and path.stat().st_size == self.size and self == KitFile.of(path)


class Contents(msgspec.Struct):
    format: Literal[1]
    release: Release
    files: Dict[str, KitFile]  # by their names in the kit
    install_bytes: int  # the disk that installing it takes


class Offer(msgspec.Struct, tag=True):
    device: str
    serial: int
    replaces: str  # the release that the board ran then; after any other install, the offer is void
    contents: Contents


class KitPiece(msgspec.Struct, tag=True):
    device: str
    digest: str
    offset: int
    content: bytes


class Outcome(msgspec.Struct):
    """What root has made of the newest offer."""

    format: Literal[1]
    serial: int = 0  # the highest that had a good signature
    id: str = ""  # of the offer
    release: str = ""
    state: str = "none yet"  # or installing, running, refused or undone
    why: str = ""
    tries: int = 0


def unseal_kit(payload: bytes, key: Ed25519PublicKey, device: str) -> Union[Offer, KitPiece]:
    return verified(payload, KIT_HEADER, Union[Offer, KitPiece], key, device)


def check_serial(offer: Offer, newest: int) -> None:
    if offer.serial <= newest:
        raise InputError(
            f"it is a replay: its serial is {offer.serial}, and the board has had {newest}"
        )


def check_offer(offer: Offer, running: Release) -> None:
    if why := misfit(offer.contents.release, running):
        raise InputError(why)
    if offer.replaces != running.id:
        raise InputError(
            f"it was to replace release {offer.replaces}, "
            f"and the board now has {running.id}; push again"
        )


def misfit(kit: Release, running: Release) -> str:
    """Why the kit cannot take the place of what a board runs. Empty if it can."""
    if kit.board != running.board:
        return f"the kit is for a {kit.board}, and the board is a {running.board}"
    if kit.python != running.python:
        return f"the kit is for Python {kit.python}, and the board has Python {running.python}"
    if kit.store < running.store:
        return (
            f"the kit reads store format {kit.store}, "
            f"which is older than the board's format {running.store}"
        )
    return ""


def check_room(folder: Path, needed_bytes: int) -> None:
    lacking_bytes = needed_bytes + SPARE_BYTES - shutil.disk_usage(folder).free
    if lacking_bytes > 0:
        raise InputError(
            f"there is too little disk; free {megabytes(lacking_bytes)} on the disk of {folder}"
        )


def megabytes(size: int) -> str:
    return f"{max(size / 10**6, 0.1):,.1f} MB"


def is_from_kit(release: Path) -> bool:
    try:
        read_contents(release)
    except (OSError, msgspec.DecodeError):
        return False
    return True


def read_contents(release: Path) -> Contents:
    return msgspec.json.decode((release / KEPT_KIT / CONTENTS).read_bytes(), type=Contents)


def kept_files(release: Path) -> Dict[KitFile, Path]:
    """Where the files of a release's own kit should be."""
    return {file: release / KEPT_KIT / name for name, file in read_contents(release).files.items()}


def read_outcome(home: Path) -> Outcome:
    """Root's outcome. One that cannot be read counts as none, so it cannot stop the service."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((home / OUTCOME).read_bytes(), type=Outcome)
    return Outcome(format=1)


def home_of(release: Path) -> Path:
    return release.parent.parent


def is_on_trial(release: Path) -> bool:
    fallback = home_of(release) / FALLBACK
    return fallback.exists() and fallback.resolve() != release
