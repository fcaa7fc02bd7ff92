from __future__ import annotations

import logging
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from aglnn_edge.cli.options import model_option
from aglnn_edge.times import find_zone


@click.command()
@model_option
@click.option(
    "--http",
    "listen",
    default="127.0.0.1:0",
    metavar="HOST:PORT",
    help="Where to serve the dashboard.",
)
def demo(model_path: Path | None, listen: str) -> None:
    """Watch the real service follow a spill down a river, and forecast low oxygen in a fish pond.

    It has a broker and simulated stations of its own. In a terminal it goes on until Ctrl-C.
    Otherwise it ends once the pond has turned red.
    """
    from aglnn_edge.demo import script
    from aglnn_edge.demo.broker import embedded_broker
    from aglnn_edge.demo.player import play
    from aglnn_edge.host.logs import start_logging
    from aglnn_edge.mqtt.client import Connection
    from aglnn_edge.service.background import running
    from aglnn_edge.service.daemon import ServiceOptions
    from aglnn_edge.web.process import serve_dashboard

    start_logging(logging.WARNING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    now_s = time.time()
    site = script.site_at(now_s)
    with suppress(KeyboardInterrupt), ExitStack() as parts:
        folder = Path(parts.enter_context(tempfile.TemporaryDirectory()))
        endpoint = parts.enter_context(embedded_broker())
        parts.enter_context(running(ServiceOptions(site, folder, endpoint, model_path)))
        url = parts.enter_context(serve_dashboard(listen, folder, site))
        click.echo(f"Broker at {endpoint}\nDashboard at {click.style(url, bold=True)}")
        broker = parts.enter_context(Connection(endpoint))
        zone = find_zone(site.defaults.timezone)
        play(broker, script.stations_at(now_s), zone, stay=sys.stdout.isatty())
