"""The dashboard's process. Its argument is the listening socket, and stdin has the settings."""

import logging
import os
import pickle
import signal
import socket
import sys
import threading
from contextlib import suppress
from typing import Any

from aglnn_edge.errors import AglnnError
from aglnn_edge.store.reader import Queries

MAX_BODY_BYTES = 4096  # a request has at most a name and a note
NICENESS = 10  # so that scoring comes first


def _end_with_parent() -> None:
    sys.stdin.buffer.read()  # the pipe closes when the service ends, however that comes
    os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the service, which then stops this
    os.nice(NICENESS)
    folder, site, password = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()

    from waitress import create_server
    from waitress.channel import HTTPChannel

    from aglnn_edge.web.app import build_app

    class Channel(HTTPChannel):
        """Works round CVE-2024-49769 in waitress 3.0.0, the last for Python 3.8.

        If a client leaves before it is accepted, waitress marks it as not connected, and then
        spins on it without ever closing it.
        """

        def __init__(self, *args: object, **options: object) -> None:
            super().__init__(*args, **options)
            self.connected = True

    logging.basicConfig()
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns of each wait
    listener = socket.socket(fileno=int(sys.argv[1]))
    settings = None
    built = build_app(folder, site, password)

    def app(*request: Any) -> Any:
        """Serve a request. The app is built again if a push has changed the zones or limits."""
        nonlocal settings, built
        with suppress(AglnnError, OSError), Queries(folder) as queries:
            if (stored := queries.meta("settings")) and stored != settings:
                settings = stored
                built = build_app(folder, site.with_tables(stored["tables"]), password)
        return built(*request)

    server = create_server(
        app, sockets=[listener], ident="aglnn-edge", max_request_body_size=MAX_BODY_BYTES
    )
    server.channel_class = Channel
    server.run()


if __name__ == "__main__":
    main()
