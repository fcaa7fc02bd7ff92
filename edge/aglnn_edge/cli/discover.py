from __future__ import annotations

import contextlib
import signal
import time

import click

from aglnn_edge.cli.live import mqtt_option, site_option
from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import AglnnError
from aglnn_edge.times import format_duration, parse_duration


@click.command()
@mqtt_option
@site_option
@click.option(
    "--duration", default="60s", show_default=True, help="How long to listen. Ctrl-C ends it early."
)
@click.option(
    "--topic",
    "filters",
    multiple=True,
    default=["#"],
    metavar="FILTER",
    help="Listen to these topics only.",
)
def discover(url: str | None, site: SiteConfig, duration: str, filters: tuple[str, ...]) -> None:
    """Listen to a broker, and print the [[source]] blocks that fit what it carries."""
    from aglnn_edge.inputs.payloads.discovery import Survey
    from aglnn_edge.mqtt.client import Connection
    from aglnn_edge.mqtt.endpoint import Endpoint

    duration_s = parse_duration(f"{duration}s" if duration[-1:].isdigit() else duration)
    endpoint = Endpoint.resolve(url, site.mqtt)
    survey = Survey()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt), Connection(endpoint) as broker:
            broker.subscribe(filters)
            how_long = format_duration(duration_s)
            click.echo(f"listening to {endpoint} for {how_long}; Ctrl-C ends it early", err=True)
            for message in broker.listen(duration_s):
                payload = bytes(message.payload)
                survey.hear(message.topic, payload, time.time(), retained=message.retain)
    finally:  # what was heard before a lost connection still holds
        blocks = survey.blocks()
        for remark in survey.remarks():
            click.echo(remark, err=True)
        if blocks:
            click.echo("\n\n".join(blocks))
    if not blocks and not survey.own_topics:
        raise AglnnError(
            "heard no readings; if the gateway sends less often than that, give a longer --duration"
        )
