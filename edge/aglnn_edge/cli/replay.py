from __future__ import annotations

from pathlib import Path

import click

from aglnn_edge.cli.live import mqtt_option, read_stations, site_option
from aglnn_edge.cli.options import INPUT_FILE
from aglnn_edge.cli.output import echo_remark, progress
from aglnn_edge.cli.reading import read_options
from aglnn_edge.config import SiteConfig
from aglnn_edge.inputs.options import ReadOptions


@click.command()
@click.argument("file", type=INPUT_FILE)
@mqtt_option
@click.option("--station", help="The station to publish as. Default: those that the file names.")
@click.option(
    "--rate",
    type=click.FloatRange(0, min_open=True),
    metavar="N",
    help="Readings a second. Default: as fast as the service scores them.",
)
@site_option
@read_options
def replay(
    file: Path,
    url: str | None,
    station: str | None,
    rate: float | None,
    site: SiteConfig,
    reading: ReadOptions,
) -> None:
    """Publish a file's readings, one a message, as a sensor would."""
    from aglnn_edge.mqtt.client import Connection
    from aglnn_edge.mqtt.endpoint import Endpoint
    from aglnn_edge.mqtt.replay import Replay
    from aglnn_edge.mqtt.topics import station_topic
    from aglnn_edge.wording.text import escaped, plural

    endpoint = Endpoint.resolve(url, site.mqtt)
    for readings in read_stations(file, reading, station):
        if site.mqtt.stations and readings.station not in site.mqtt.stations:
            echo_remark(
                f"This config's service will not score {readings.station}. "
                "Add it to `stations` under [mqtt], and restart the service."
            )
        with Connection(endpoint) as broker:
            for _ in progress(Replay(broker, readings, rate).send(), len(readings), "publishing"):
                pass
        topic = escaped(station_topic(readings.station, "readings"))
        click.echo(f"published {plural(len(readings), 'reading')} to {topic}")
