"""The commands `keygen`, `push` and `dashboard`."""

from __future__ import annotations

import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from aglnn_edge.cli.live import mqtt_option, service_options, site_option, survey_of
from aglnn_edge.cli.options import INPUT_FILE, OUTPUT_FILE
from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import InputError
from aglnn_edge.times import parse_duration
from aglnn_edge.wording.text import escaped

SOURCE = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.option(
    "--out", type=OUTPUT_FILE, required=True, metavar="KEY", help="Writes KEY and KEY.pub."
)
def keygen(out: Path) -> None:
    """Make the key that signs updates. It never overwrites one."""
    from aglnn_edge.updates.envelope import write_keys

    public = Path(f"{out}.pub")
    write_keys(out, public)
    click.echo(
        f"Keep {out} secret. Give each board {public}, "
        f'and [updates] public_key = "{public.name}" in its config.'
    )


@click.command()
@mqtt_option
@click.option("--key", type=INPUT_FILE, required=True, help="The private key, from `keygen`.")
@click.option(
    "--device",
    "names",
    multiple=True,
    help="A board; repeat it for more. Default: all that take updates.",
)
@click.option(
    "--model", type=SOURCE, help="A bundle for all stations, or a folder of STATION.aglnn files."
)
@click.option(
    "--site",
    "tables",
    type=SOURCE,
    help="A site.toml for all boards, or a folder of DEVICE.toml files.",
)
@click.option(
    "--kit", type=FOLDER, help="A kit from `provision --out`, whose software the boards should run."
)
@click.option(
    "--timeout",
    help="The wait for the first board, and for the rest. Default: 10m, or 30m for a kit.",
)
@site_option
def push(
    url: str | None,
    key: Path,
    names: list[str],
    model: Path | None,
    tables: Path | None,
    kit: Path | None,
    timeout: str | None,
    site: SiteConfig,
) -> None:
    """Send boards a model, the [defaults] and [stations] of a site.toml, or the software of a kit.

    A failure at the first board stops the rest.
    """
    from aglnn_firmware.office.kit_rollout import push_kit
    from aglnn_firmware.office.rollout import choose_boards, pack, push_parcels

    if not (model or tables or kit):
        raise InputError("say what to push, with --model, --site or --kit")
    if kit and (model or tables):
        raise InputError("push --kit first and on its own, and then --model or --site")
    default_timeout = "30m" if kit else "10m"
    timeout_s = parse_duration(timeout or default_timeout)
    with survey_of(url, site) as survey:
        if kit:
            push_kit(survey, names, kit, key, timeout_s, _say)
        else:
            boards = choose_boards(survey, names, _say)
            parcels = pack(survey, boards, key, model, tables, _say)
            push_parcels(survey, parcels, timeout_s, _say)


@click.command()
@mqtt_option
@click.option(
    "--http", "listen", metavar="HOST:PORT", help="Default: the config's, or else 127.0.0.1:8080."
)
@service_options
def dashboard(url: str | None, listen: str | None, site: SiteConfig, folder: Path) -> None:
    """Serve the stations and events of every board on a broker, until stopped."""
    from aglnn_edge.host.logs import start_logging
    from aglnn_edge.mqtt.client import Connection
    from aglnn_edge.mqtt.endpoint import Endpoint
    from aglnn_edge.store.state_dir import hold
    from aglnn_edge.web.process import serve_dashboard
    from aglnn_firmware.office.memory import Memory
    from aglnn_firmware.office.mirror import Mirror

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit())
    start_logging()
    endpoint = Endpoint.resolve(url, site.mqtt)
    with TemporaryDirectory() as scratch, hold(store := Path(scratch)):
        mirror = Mirror(store, site, endpoint, Memory(folder, endpoint))
        with Connection(endpoint) as broker:  # a wrong address or login ends the command
            mirror.start(broker)
        with serve_dashboard(listen or site.http.listen or "8080", store, site):
            mirror.run()


def _say(text: str) -> None:
    click.echo(escaped(text))
