"""The board's side of an update.

An update waits in the store from before it is acknowledged until its outcome is committed.
"""

from __future__ import annotations

from base64 import b64decode
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, List, Tuple

import msgspec
from paho.mqtt.client import MQTTMessage

from aglnn_edge.errors import InputError
from aglnn_edge.host.logs import log
from aglnn_edge.messages.status import UpdateStatus
from aglnn_edge.model.folder import bundle_name
from aglnn_edge.service.runtime import Runtime
from aglnn_edge.service.trial import try_and_install
from aglnn_edge.updates.envelope import KIT_HEADER, Piece, Update, id_of, read_key, unseal

if TYPE_CHECKING:
    from aglnn_edge.updates.spool import Spool

MAX_ATTEMPTS = 3  # so that an update which kills the process cannot keep a board down

# Keys in the store.
_STATUS = "update"
_WAITING = "waiting updates"  # the id and the content of each that is whole, oldest first
_PIECES = "update pieces"  # how many are stored, of an update that is not yet whole
_ATTEMPTS = "update attempts"  # at the oldest that waits
_KIT_NEWS = "kit news"  # the last that was reported


class Receiver:
    """The loop calls `take` with each message on the update topic, and `beat` regularly."""

    def __init__(self, runtime: Runtime, release: Path | None = None) -> None:
        """It takes kits only if it is given the folder of the `release` that they would replace."""
        store = runtime.store
        self._runtime = runtime
        self._store = store
        self._key = read_key(Path(runtime.site.updates.public_key or ""), private=False)
        self._status = msgspec.convert(store.meta(_STATUS) or {}, UpdateStatus)
        runtime.update = self._status
        self._waiting = msgspec.convert(store.meta(_WAITING) or [], List[Tuple[str, bytes]])
        self._pieces: int = store.meta(_PIECES) or 0
        self._worker = ThreadPoolExecutor(1)  # scoring goes on through the trial
        self._job: Future[None] | None = None
        self._kit_news = store.meta(_KIT_NEWS)
        self._spool: Spool | None = None
        if release:
            from aglnn_edge.updates import spool

            self._spool = spool.Spool(self._store.folder, release, self._key, runtime.device)
            runtime.software = self._spool.status()

    def take(self, message: MQTTMessage) -> None:
        payload = bytes(message.payload)
        update_id = id_of(payload)
        try:
            if payload.startswith(KIT_HEADER):
                self._take_kit(payload)
                return
            piece = unseal(payload, self._key, self._runtime.device)
        except InputError as error:
            self._report(update_id, "refused", str(error))
            return
        self._take_piece(update_id, piece, redelivered=message.dup)

    def beat(self) -> None:
        """Follow a pushed kit, and start or finish the trial of an update."""
        if self._spool:
            self._spool.beat()
            self._follow_kit(self._spool)
        if self._job and self._job.done():
            self._finish_trial(self._job.exception())
        elif self._waiting and not self._job:
            self._start_trial()

    def _take_piece(self, update_id: str, piece: Piece, *, redelivered: bool) -> None:
        """Keep it if it is the next piece of the newest update, or the first of a newer one."""
        newest = self._status.serial
        of_newest = piece.serial == newest
        next_number = self._pieces if of_newest else 0
        had_whole = of_newest and not self._pieces
        if piece.number < next_number or (had_whole and redelivered):
            return  # the broker missed the acknowledgement
        if piece.serial < newest or had_whole:
            why = f"it is a replay: its serial is {piece.serial}, and the board has had {newest}"
            self._report("", "refused", why)  # with no id, since its first delivery may have worked
        elif piece.number > next_number:
            self._report(update_id, "refused", "a piece of it was lost on the way; push again")
        else:
            self._keep(update_id, piece)

    def _take_kit(self, payload: bytes) -> None:
        if not self._spool:
            raise InputError("it is a kit, and this board takes none; see [updates] software")
        self._spool.take(payload)
        self._follow_kit(self._spool)

    def _follow_kit(self, spool: Spool) -> None:
        """Report each change in a kit's state once, even across a restart or a new release."""
        status = spool.status()
        self._runtime.software = status
        push = status.push
        news = [push.id, str(push)]
        if not push.id or news == self._kit_news:
            return
        self._store.set_meta(_KIT_NEWS, news)
        self._kit_news = news
        self._report(push.id, push.state, push.why)
        if push.state == "running" or push.has_failed:
            self._audit(f"a pushed kit is {push}")

    def _keep(self, update_id: str, piece: Piece) -> None:
        """Store the piece. After the last, join them all into an update that waits its turn."""
        self._store.set_meta(_piece_key(piece.number), piece.content)
        is_last = piece.number + 1 == piece.count
        self._pieces = 0 if is_last else piece.number + 1
        self._store.set_meta(_PIECES, self._pieces)
        if is_last:
            keys = [_piece_key(number) for number in range(piece.count)]
            # The store keeps JSON, in which bytes are base64.
            content = b"".join(b64decode(self._store.meta(key)) for key in keys)
            self._waiting.append((update_id, content))
            self._store.set_meta(_WAITING, self._waiting)
            for key in keys:
                self._store.set_meta(key, None)
        self._report(update_id, "waiting" if is_last else "arriving", serial=piece.serial)

    def _start_trial(self) -> None:
        update_id, content = self._waiting[0]
        attempt = (self._store.meta(_ATTEMPTS) or 0) + 1
        self._store.set_meta(_ATTEMPTS, attempt)
        self._report(update_id, "trying")
        self._job = self._worker.submit(self._apply, content, attempt)

    def _finish_trial(self, error: BaseException | None) -> None:
        update_id, _ = self._waiting.pop(0)
        self._job = None
        self._report(update_id, "refused" if error else "running", str(error or ""))
        settings_id = self._runtime.settings_id
        self._audit(f"update {update_id} is {self._status}; the settings are {settings_id}")
        self._store.set_meta(_WAITING, self._waiting)
        self._store.set_meta(_ATTEMPTS, 0)

    def _apply(self, content: bytes, attempt: int) -> None:
        """Try the update, and install it if it works. This runs on the worker's thread."""
        if attempt > MAX_ATTEMPTS:
            raise InputError(f"the service stopped {MAX_ATTEMPTS} times while it tried this update")
        site = self._runtime.site
        update = msgspec.msgpack.decode(content, type=Update)
        settings = None
        if update.settings is not None:
            settings = {
                "tables": update.settings,
                "over": [site.settings_id],
                "expected": update.expected,
            }
        with TemporaryDirectory() as scratch:
            files = {}
            for station, bundle in update.models.items():
                file = Path(scratch, bundle_name(station or "pushed"))
                file.write_bytes(bundle)
                files[station or None] = file
            try_and_install(self._store.folder, site, files, log.info, settings)

    def _report(self, update_id: str, state: str, why: str = "", serial: int = 0) -> None:
        self._status = UpdateStatus(serial or self._status.serial, update_id, state, why)
        self._runtime.update = self._status
        self._store.set_meta(_STATUS, self._status)
        self._store.counters["refused_updates"] += self._status.has_failed
        if state != "arriving":
            log.info("an update is %s", self._status)

    def _audit(self, sentence: str) -> None:
        self._store.audit(self._runtime.clock.now.wall_s, None, sentence)


def _piece_key(number: int) -> str:
    return f"update piece {number}"
