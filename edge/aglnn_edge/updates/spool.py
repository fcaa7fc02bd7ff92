"""The service's part in a pushed kit: it stores the files, and reports what root made of them.

Its checks only spare the link a kit that would be refused. Root makes its own.
"""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from aglnn_edge.errors import InputError
from aglnn_edge.host.clock import Every
from aglnn_edge.host.disk import replacing
from aglnn_edge.messages.status import SoftwareStatus, UpdateStatus
from aglnn_edge.store.state_dir import DATABASE
from aglnn_edge.updates import kits
from aglnn_edge.updates.envelope import id_of
from aglnn_edge.updates.kits import ARRIVING, READY, SPOOL, KitFile, KitPiece, Offer

LOOK_S = 1.0  # between looks at root's outcome
REMIND_S = 60.0  # systemd misses a change to READY while the unit that it starts is still running


class Spool:
    def __init__(self, state: Path, release: Path, key: Ed25519PublicKey, device: str) -> None:
        self._folder = state / SPOOL
        self._release = release
        self._home = kits.home_of(release)
        self._running = kits.read_contents(release).release
        self._key = key
        self._device = device
        self._outcome = kits.read_outcome(self._home)
        self._offer: Offer | None = None  # until root has an outcome for it
        self._payload = b""  # the same, as it was signed
        self._lacking: list[KitFile] = []
        self._look = Every(LOOK_S)
        self._remind = Every(REMIND_S)
        for name in (READY, ARRIVING):
            with suppress(OSError, InputError):  # the office then offers it again
                self.take((self._folder / name).read_bytes())

    def take(self, payload: bytes) -> None:
        """Take in an offer or a piece. Raises InputError to refuse it."""
        message = kits.unseal_kit(payload, self._key, self._device)
        try:
            if isinstance(message, KitPiece):
                self._add(message)
            elif payload != self._payload and id_of(payload) != self._outcome.id:
                self._begin(message, payload)
        except OSError as error:
            self._clear()
            raise InputError(f"the board cannot store the kit: {error.strerror}") from None

    def beat(self) -> None:
        """Read root's outcome. Then tidy up after it, or remind root of an offer that is ready."""
        if not self._look.due():
            return
        self._outcome = kits.read_outcome(self._home)
        if self._offer and id_of(self._payload) == self._outcome.id:
            self._offer = None
        with suppress(OSError):
            if self._offer:
                if not self._lacking and self._remind.due():
                    self._write(READY)
            elif self._outcome.state == "running":
                self._clear()
            else:  # the files stay, since a mended kit will have most of them
                (self._folder / READY).unlink(missing_ok=True)

    def status(self) -> SoftwareStatus:
        if self._offer is None:
            outcome = self._outcome
            push = UpdateStatus(outcome.serial, outcome.id, outcome.state, outcome.why)
            return SoftwareStatus(self._running, push, outcome.release)
        release = self._offer.contents.release
        offer_id = id_of(self._payload)
        push = UpdateStatus(self._offer.serial, offer_id, "waiting", f"{release} is stored")
        status = SoftwareStatus(self._running, push, release.id)
        if self._lacking:
            status.wanted = self._lacking[0].digest
            status.offset = self._size_of(self._lacking[0])
            status.lacking = self._bytes_to_come(self._lacking)
            push.state = "arriving"
            push.why = f"{release}, {kits.megabytes(status.lacking)} to go"
        return status

    def _begin(self, offer: Offer, payload: bytes) -> None:
        """Check a new offer, and work out which of its files must be sent."""
        kits.check_serial(offer, self.status().push.serial)
        if self._outcome.state == "installing":
            raise InputError("another kit is being installed; push again when that has ended")
        kits.check_offer(offer, self._running)
        files = list(dict.fromkeys(offer.contents.files.values()))
        kept = kits.kept_files(self._release)
        lacking = [file for file in files if not (file in kept and file.is_at(kept[file]))]
        self._check_room(offer, self._bytes_to_come(lacking))
        self._offer = offer
        self._payload = payload
        self._lacking = lacking
        wanted = {file.digest for file in lacking}
        for path in self._folder.glob("*"):
            if path.name not in wanted:
                path.unlink()
        self._write(ARRIVING)
        self._advance()

    def _check_room(self, offer: Offer, coming_bytes: int) -> None:
        state = self._folder.parent
        state_bytes = coming_bytes
        if offer.contents.release.store > self._running.store:
            state_bytes += (state / DATABASE).stat().st_size  # a migration copies the store
        home_bytes = offer.contents.install_bytes
        is_one_disk = state.stat().st_dev == self._home.stat().st_dev
        if is_one_disk:
            home_bytes += state_bytes
        kits.check_room(self._home, home_bytes)
        kits.check_room(state, state_bytes)

    def _add(self, piece: KitPiece) -> None:
        """Store it if it is the next piece, and else drop it. The status says which is next."""
        status = self.status()
        if (piece.digest, piece.offset) == (status.wanted, status.offset):
            with (self._folder / piece.digest).open("ab") as file:
                file.write(piece.content)
                file.flush()
                os.fsync(file.fileno())
            self._advance()

    def _advance(self) -> None:
        """Strike whole files off `_lacking`, and empty a spoilt one so that it is sent again."""
        while self._lacking:
            file = self._lacking[0]
            if self._size_of(file) < file.size:
                return
            path = self._folder / file.digest
            if file.is_at(path):
                self._lacking.pop(0)
            else:
                path.write_bytes(b"")
        (self._folder / ARRIVING).replace(self._folder / READY)

    def _size_of(self, file: KitFile) -> int:
        path = self._folder / file.digest
        return path.stat().st_size if path.exists() else 0

    def _bytes_to_come(self, files: list[KitFile]) -> int:
        return sum(max(0, file.size - self._size_of(file)) for file in files)

    def _write(self, name: str) -> None:
        with replacing(self._folder / name) as draft:
            draft.write_bytes(self._payload)

    def _clear(self) -> None:
        self._offer = None
        self._payload = b""
        self._lacking = []
        shutil.rmtree(self._folder, ignore_errors=True)
