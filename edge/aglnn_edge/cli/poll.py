from __future__ import annotations

import signal
from contextlib import suppress
from pathlib import Path

import click

from aglnn_edge.channels import describe
from aglnn_edge.cli.live import mqtt_option, service_options
from aglnn_edge.cli.output import echo_table
from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import AglnnError, InputError


@click.command()
@mqtt_option
@click.option(
    "--once", is_flag=True, help="Print each channel's registers and value, and publish nothing."
)
@service_options
def poll(url: str | None, once: bool, site: SiteConfig, folder: Path) -> None:
    """Read the config's [[modbus]] instruments and publish their readings, until stopped."""
    if not site.modbus:
        raise InputError(
            "there is nothing to poll; "
            "give a --config that has a [[modbus]] block for each instrument"
        )
    if once:
        _print_once(site)
        return
    from aglnn_edge.host.logs import start_logging
    from aglnn_edge.modbus.poller import start_polling
    from aglnn_edge.modbus.spool import FOLDER, Spool
    from aglnn_edge.mqtt.endpoint import Endpoint
    from aglnn_edge.store.state_dir import hold

    start_logging()
    endpoint = Endpoint.resolve(url, site.mqtt)
    stations = [instrument.station for instrument in site.modbus]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), hold(folder / FOLDER):
        spool = Spool(folder / FOLDER, {name for name in stations if stations.count(name) > 1})
        start_polling(site.modbus, spool)
        spool.publish_forever(endpoint)


def _print_once(site: SiteConfig) -> None:
    from aglnn_edge.modbus.instrument import read_now
    from aglnn_edge.modbus.port import Unreachable

    rows: list[tuple[object, ...]] = []
    for instrument in site.modbus:
        try:
            for name, (registers, number, problem) in read_now(instrument).items():
                raw = " ".join(f"{word:04X}" for word in registers)
                value = None if number is None else f"{number:.10g} {describe(name).unit}"
                address = instrument.channels[name].register
                rows.append((instrument.name, name, address, raw, value, problem))
        except Unreachable as error:
            rows.append((instrument.name, None, None, None, None, error))
    echo_table(("instrument", "channel", "register", "hex", "value", "problem"), rows)
    if any(row[-1] for row in rows):
        raise AglnnError("some values could not be read")
