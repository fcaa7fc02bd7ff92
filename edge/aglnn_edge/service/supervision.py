"""Signs of life for what watches the service: systemd on the board, and a monitor elsewhere."""

from __future__ import annotations

import os
import socket
import threading
from contextlib import suppress

from aglnn_edge.config.sections import HeartbeatConfig, reveal_url
from aglnn_edge.errors import InputError
from aglnn_edge.host.clock import Every
from aglnn_edge.host.logs import log
from aglnn_edge.wording.text import escaped

TIMEOUT_S = 20.0  # for a call to the heartbeat's URL
MINUTE_US = 60_000_000
FEEDS_PER_TIMEOUT = 4  # so that one slow turn does not get the service restarted


class Watchdog:
    """Tells systemd that the service is ready, and still scoring. It is idle without systemd."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        is_abstract = address.startswith("@")  # systemd writes @ for such a socket's zero byte
        self._address = "\0" + address[1:] if is_abstract else address
        timeout_s = int(os.environ.get("WATCHDOG_USEC") or MINUTE_US) / 1e6
        self._every = Every(timeout_s / FEEDS_PER_TIMEOUT)

    def feed(self, problems: list[str]) -> None:
        if self._every.due():
            self.tell(f"WATCHDOG=1\nSTATUS={escaped('; '.join(problems)) or 'scoring'}")

    def ask_for_time(self) -> None:
        """Ask for a minute more in which to become ready."""
        self.tell(f"EXTEND_TIMEOUT_USEC={MINUTE_US}")

    def tell(self, state: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
                sock.sendto(state.encode(), socket.MSG_DONTWAIT, self._address)


class Heartbeat:
    """Calls a URL while scoring works, so that a dead board is noticed."""

    def __init__(self, config: HeartbeatConfig) -> None:
        self._url = reveal_url(config.url)
        self._every = Every(config.every)
        if not self._url.startswith(("http://", "https://")):
            raise InputError("the heartbeat's url must start with https:// or http://")

    def beat(self) -> None:
        if self._every.due():
            threading.Thread(target=self._call, daemon=True).start()

    def _call(self) -> None:
        from urllib.request import urlopen

        try:
            urlopen(self._url, timeout=TIMEOUT_S).close()
        except Exception as error:
            # Some errors quote the URL, which is a secret.
            reason = getattr(error, "reason", type(error).__name__)
            log.warning("the heartbeat call failed: %s", reason)
