"""The real service on a thread of this process, for the demo and for timing."""

from __future__ import annotations

import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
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
    services: list[Service] = []

    def serve() -> None:
        service = Service(options)  # made here, since a connection to SQLite has one thread
        services.append(service)
        service.run(stop)

    with hold(options.folder), ThreadPoolExecutor(1) as pool:
        future = pool.submit(serve)
        try:
            _await_start(future, services)
            if not future.done():
                yield
        finally:
            stop.set()
            future.result()


def _await_start(future: Future[None], services: list[Service]) -> None:
    """Wait until the service is online, or its thread has ended."""
    for _ in range(round(START_S / POLL_S)):
        has_ended = wait([future], POLL_S).done
        if has_ended or (services and services[0].session.online):
            return
    if not services:
        raise AglnnError("the service did not start")
    raise AglnnError("; ".join(services[0].session.problems()))
