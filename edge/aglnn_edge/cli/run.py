from __future__ import annotations

import os
import signal
import threading
from contextlib import ExitStack
from pathlib import Path

import click

from aglnn_edge.cli.live import mqtt_option, service_options
from aglnn_edge.cli.options import backend_option, model_option
from aglnn_edge.cli.process import use_one_blas_thread
from aglnn_edge.config import SiteConfig


@click.command()
@mqtt_option
@model_option
@backend_option
@click.option("--http", "listen", metavar="HOST:PORT", help="Serve the dashboard here too.")
@service_options
def run(
    url: str | None,
    model_path: Path | None,
    backend: str,
    listen: str | None,
    site: SiteConfig,
    folder: Path,
) -> None:
    """Score readings from an MQTT broker, until stopped.

    Readings come in on aglnn/STATION/readings, and on the topics of the config's [[source]]
    blocks. Results go out on aglnn/STATION/score, event and status. --model also takes a folder
    with a bundle for each station.
    """
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    use_one_blas_thread()

    from aglnn_edge.host.logs import start_logging
    from aglnn_edge.mqtt.endpoint import Endpoint
    from aglnn_edge.service.daemon import Service, ServiceOptions
    from aglnn_edge.store.state_dir import hold

    start_logging()
    settings = ServiceOptions(site, folder, Endpoint.resolve(url, site.mqtt), model_path, backend)
    with hold(folder), ExitStack() as extras:
        if listen := listen or site.http.listen:
            from aglnn_edge.web.process import Dashboard

            dashboard = extras.enter_context(Dashboard(listen, folder, site))
            settings = settings._replace(problems=dashboard.problems)
        if site.updates.public_key:
            from aglnn_edge.updates.options import taking_updates

            settings = taking_updates(settings)
        Service(settings).run(stop)
    # All is saved. An ordinary exit would wait for Apprise's workers, even on a target that hangs.
    os._exit(0)
