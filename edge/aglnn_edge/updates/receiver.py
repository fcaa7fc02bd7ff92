"""The board's side. An update waits in the store from before it is acknowledged until its outcome is committed."""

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


class Receiver:
    def __init__(self, runtime: Runtime, release: Path | None = None) -> None:
        """It takes kits only if it is given the folder of the `release` that they would replace."""
        self._runtime = runtime
        self._store = runtime.store
        self._key = read_key(Path(runtime.site.updates.public_key or ""), private=False)
        self._status = runtime.update = msgspec.convert(
            self._store.meta("update") or {}, UpdateStatus
        )
        self._waiting = msgspec.convert(
            self._store.meta("waiting updates") or [], List[Tuple[str, bytes]]
        )
        self._pieces: int = (
            self._store.meta("update pieces") or 0
        )  # stored so far, of an update that is not whole
        self._worker = ThreadPoolExecutor(1)  # scoring goes on through the trial
        self._job: Future[None] | None = None
        self._kit_news = self._store.meta("kit news")
        self._spool: Spool | None = None
        if release:
            from aglnn_edge.updates import spool

            self._spool = spool.Spool(self._store.folder, release, self._key, runtime.device)
            runtime.software = self._spool.status()

    def take(self, message: MQTTMessage) -> None:
        update_id = id_of(payload := bytes(message.payload))
        serial = self._status.serial
        try:
            if payload.startswith(KIT_HEADER):
                self._take_kit(payload)
                return
            piece = unseal(payload, self._key, self._runtime.device)
        except InputError as error:
            self._report(update_id, "refused", str(error))
            return
        expected = self._pieces if piece.serial == serial else 0
        if piece.serial == serial and (piece.number < expected or (message.dup and not expected)):
            return  # the broker missed the acknowledgement
        if piece.serial < serial or (
            piece.serial == serial and not expected
        ):  # no id, as the first may have worked
            self._report(
                "",
                "refused",
                f"it is a replay: its serial is {piece.serial}, and the board has had {serial}",
            )
        elif piece.number > expected:
            self._report(update_id, "refused", "a piece of it was lost on the way; push again")
        else:
            self._keep(update_id, piece)

    def _take_kit(self, payload: bytes) -> None:
        if not self._spool:
            raise InputError("it is a kit, and this board takes none; see [updates] software")
        self._spool.take(payload)
        self._follow_kit(self._spool)

    def _follow_kit(self, spool: Spool) -> None:
        """Its news is also that of the last push, once, whichever release or start of the service sees it."""
        status = self._runtime.software = spool.status()
        push = status.push
        if push.id and [push.id, str(push)] != self._kit_news:
            self._store.set_meta("kit news", news := [push.id, str(push)])
            self._kit_news = news
            self._report(push.id, push.state, push.why)
            if push.state == "running" or push.has_failed:
                self._store.audit(self._runtime.clock.now.wall_s, None, f"a pushed kit is {push}")

    def _keep(self, update_id: str, piece: Piece) -> None:
        self._store.set_meta(f"update piece {piece.number}", piece.content)
        self._pieces = (piece.number + 1) % piece.count
        self._store.set_meta("update pieces", self._pieces)
        if not self._pieces:
            keys = [f"update piece {number}" for number in range(piece.count)]
            self._waiting.append(
                (update_id, b"".join(b64decode(self._store.meta(key)) for key in keys))
            )
            self._store.set_meta("waiting updates", self._waiting)
            for key in keys:
                self._store.set_meta(key, None)
        self._report(update_id, "arriving" if self._pieces else "waiting", serial=piece.serial)

    def beat(self) -> None:
        if self._spool:
            self._spool.beat()
            self._follow_kit(self._spool)
        if self._job and self._job.done():
            update_id, _ = self._waiting.pop(0)
            error = self._job.exception()
            self._job = None
            self._report(update_id, "refused" if error else "running", str(error or ""))
            outcome = f"update {update_id} is {self._status}; the settings are {self._runtime.settings_id}"
            self._store.audit(self._runtime.clock.now.wall_s, None, outcome)
            self._store.set_meta("waiting updates", self._waiting)
            self._store.set_meta("update attempts", 0)
        elif self._waiting and not self._job:
            self._store.set_meta(
                "update attempts", attempt := (self._store.meta("update attempts") or 0) + 1
            )
            self._report(self._waiting[0][0], "trying")
            self._job = self._worker.submit(self._apply, self._waiting[0][1], attempt)

    def _apply(self, content: bytes, attempt: int) -> None:
        if attempt > MAX_ATTEMPTS:
            raise InputError(f"the service stopped {MAX_ATTEMPTS} times while it tried this update")
        site = self._runtime.site
        update = msgspec.msgpack.decode(content, type=Update)
        settings = {
            "tables": update.settings,
            "over": [site.settings_id],
            "expected": update.expected,
        }
        with TemporaryDirectory() as scratch:
            files = {
                name or None: Path(scratch, bundle_name(name or "pushed")) for name in update.models
            }
            for name, file in files.items():
                file.write_bytes(update.models[name or ""])
            try_and_install(
                self._store.folder,
                site,
                files,
                log.info,
                None if update.settings is None else settings,
            )

    def _report(self, update_id: str, state: str, why: str = "", serial: int = 0) -> None:
        self._status = self._runtime.update = UpdateStatus(
            serial or self._status.serial, update_id, state, why
        )
        self._store.set_meta("update", self._status)
        self._store.counters["refused_updates"] += self._status.has_failed
        if state != "arriving":
            log.info("an update is %s", self._status)
