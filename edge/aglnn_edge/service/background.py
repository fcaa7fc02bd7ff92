"""The real service on a thread of this process, for the demo and for timing."""

from __future__ import annotations

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Iterator

from aglnn_edge.errors import AglnnError
from aglnn_edge.service.daemon import Service, ServiceOptions
from aglnn_edge.store.state_dir import hold

START_S = 30.0
POLL_S = 0.02


@contextmanager
def running(options: ServiceOptions) -> Iterator[None]:
    """The block begins once the service has subscribed."""
    stop = threading.Event()
    services = []

    def serve() -> None:
        services.append(
            Service(options)
        )  # here, because a connection to SQLite belongs to one thread
        services[0].run(stop)

    with hold(options.folder), ThreadPoolExecutor(1) as pool:
        future = pool.submit(serve)
        try:
            for _ in range(round(START_S / POLL_S)):
                if wait([future], POLL_S).done or (services and services[0].session.online):
                    break
            else:
                raise AglnnError(
                    "; ".join(services[0].session.problems())
                    if services
                    else "the service did not start"
                )
            if not future.done():
                yield
        finally:
            stop.set()
            future.result()
