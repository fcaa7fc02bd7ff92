"""Running the dashboard in a process of its own, so that no page can hold the scorer's GIL."""

from __future__ import annotations

import functools
import ipaddress
import os
import pickle
import re
import socket
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Iterator

from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.host.logs import log

RESTART_S = 2.0  # between looks at whether the server must be started again
_MAX_PORT = 65535

_ADDRESS = re.compile(r"(?:(?P<host>[^:\[\]/]*|\[[^\]]+\]):)?(?P<port>\d{1,5})")


@contextmanager
def serve_dashboard(listen: str, folder: Path, site: SiteConfig) -> Iterator[str]:
    """Serve the store in `folder` until the block ends. The URL accepts connections at once."""
    with Dashboard(listen, folder, site) as dashboard:
        if dashboard.failure:
            raise dashboard.failure
        yield dashboard.url


def open_listener(listen: str, *, protected: bool) -> socket.socket:
    """A socket for HOST:PORT, or for PORT on loopback."""
    found = _ADDRESS.fullmatch(listen.strip())
    if not found or int(found["port"]) > _MAX_PORT:
        raise InputError(
            f"cannot serve the dashboard at {listen!r}; write HOST:PORT, as in 127.0.0.1:8080"
        )
    host = (found["host"] or "127.0.0.1").strip("[]")
    try:
        choices = socket.getaddrinfo(host, int(found["port"]), type=socket.SOCK_STREAM)
        # The least is IPv4, so that "localhost" means the same on every machine.
        family, _, _, _, address = min(choices)
    except (OSError, UnicodeError):
        raise AglnnError(f"cannot serve the dashboard at {listen!r}: the host is unknown") from None
    if not protected and not ipaddress.ip_address(address[0]).is_loopback:
        raise InputError(
            f"other machines can reach {listen}, so the dashboard needs a password there;"
            ' in site.toml, under [http], write password = { file = "..." } or { env = "NAME" }'
        )
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise AglnnError(f"cannot serve the dashboard at {listen}: {why}") from None


class Dashboard:
    """Keeps the server running until the block ends. An address that is not free is tried again.

    The server reads its settings from a pipe, which keeps the password out of `ps`. It ends when
    that pipe closes.
    """

    def __init__(self, listen: str, folder: Path, site: SiteConfig) -> None:
        password = site.http.password.reveal() if site.http.password else None
        self._bind = functools.partial(open_listener, listen, protected=password is not None)
        self._settings = pickle.dumps((folder.absolute(), site, password))
        self.url = ""
        self.failure: Exception | None = None
        self._listener: socket.socket | None = None
        self._process: Popen[bytes] | None = None
        self._stopping = threading.Event()
        self._keeper = threading.Thread(target=self._keep_alive, daemon=True)

    def __enter__(self) -> Dashboard:
        self._try_start()
        if isinstance(self.failure, InputError):  # no waiting will mend what the user wrote
            raise self.failure
        self._keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._keeper.join()
        if self._process and self._listener:
            with self._listener, self._process as process:
                process.kill()

    def problems(self) -> list[str]:
        return [str(failure)] if (failure := self.failure) else []

    def _keep_alive(self) -> None:
        while not self._stopping.wait(RESTART_S):
            if self._process and self._process.poll() is not None:
                with self._process as ended:  # which closes its pipe
                    status = ended.returncode
                log.warning("the dashboard ended with status %s; starting it again", status)
                self._process = None
            if not self._process:
                self._try_start()

    def _try_start(self) -> None:
        try:
            self._listener = self._listener or self._bind()
            self._process = _start_server(self._listener.fileno(), self._settings)
            self.failure = None
        except (AglnnError, OSError) as error:
            if str(error) not in self.problems() and not isinstance(error, InputError):
                log.warning("%s", error)
            self.failure = error
        else:
            host, port = self._listener.getsockname()[:2]
            self.url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
            log.info("dashboard at %s", self.url)


def _start_server(descriptor: int, settings: bytes) -> Popen[bytes]:
    command = [sys.executable, "-m", __package__, str(descriptor)]
    # -m imports from the working folder first, so that must be the package's and not the user's.
    home = Path(__file__).parents[2]
    process = Popen(command, bufsize=0, stdin=PIPE, stdout=DEVNULL, pass_fds=[descriptor], cwd=home)
    assert process.stdin is not None
    process.stdin.write(settings)
    return process
