"""What a pushed release must do to be kept: restore every station, and reach the broker.

Until the installer has decided, nothing is acknowledged or committed. So the old release can come
back at any moment, even after a power cut. It then finds its store as it left it, and its readings
at the broker.
"""

from __future__ import annotations

import logging
import threading
import time
from pathlib import Path

from aglnn_edge.errors import AglnnError
from aglnn_edge.host.logs import log
from aglnn_edge.mqtt.session import Session
from aglnn_edge.service.router import Router
from aglnn_edge.service.supervision import Watchdog
from aglnn_edge.times import MINUTE_S, format_duration
from aglnn_edge.updates.kits import is_on_trial

BROKER_WAIT_S = 5 * MINUTE_S  # a mobile router can take minutes to come back from a power cut
TURN_S = 0.2


class Trial(logging.Handler):
    """Fails if an error is logged, as for a station or a model that cannot be restored.

    So make it before the service.
    """

    def __init__(self, release: Path) -> None:
        super().__init__(logging.ERROR)
        self._release = release
        self._errors: list[str] = []
        log.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self._errors.append(record.getMessage())

    def stand(
        self, router: Router, session: Session, watchdog: Watchdog, stop: threading.Event
    ) -> None:
        """Returns once the installer has kept this release. Otherwise it raises AglnnError."""

        def listen() -> None:
            session.exchange(0.0)
            if stop.wait(TURN_S):
                raise AglnnError("it was stopped while it was on trial")

        log.info("this release is on trial, and takes no reading until the installer has kept it")
        while router.prepare_one():
            watchdog.ask_for_time()
        log.removeHandler(self)
        if self._errors:
            raise AglnnError(f"it could not restore its stations: {self._errors[0]}")
        deadline = time.monotonic() + BROKER_WAIT_S
        while not session.online:
            if time.monotonic() > deadline:
                problems = "; ".join(session.problems())
                waited = format_duration(BROKER_WAIT_S)
                raise AglnnError(f"it did not reach the broker in {waited}: {problems}")
            watchdog.ask_for_time()
            listen()
        watchdog.tell("READY=1")
        while is_on_trial(self._release):
            watchdog.feed(["on trial"])
            listen()
