"""`aglnn-edge provision` and `aglnn-edge doctor`."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Sequence

import click

from aglnn_edge.cli.live import mqtt_option
from aglnn_edge.cli.options import (
    INPUT_FILE,
    OUTPUT_FILE,
    backend_option,
    config_option,
    json_option,
    model_option,
)
from aglnn_edge.cli.output import echo_json
from aglnn_edge.cli.reading import pick_station, read_for_command, read_options
from aglnn_edge.errors import InputError
from aglnn_firmware.boards import board_ids, find_target
from aglnn_firmware.manifest import debs_in

if TYPE_CHECKING:
    from aglnn_edge.inputs.options import ReadOptions
    from aglnn_edge.readings import Readings

FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red", "skip": None}
_SUPPORTED_PYTHON = re.compile(r"3\.([89]|[1-9][0-9])")
_HOST_NAME = re.compile(r"[\w.:-]+", re.ASCII)


@click.command()
@click.option("--board", type=click.Choice(board_ids(), case_sensitive=False), required=True)
@click.option(
    "--os",
    "system",
    metavar="NAME",
    help="The board's system. For a Pi: trixie (the default) or bookworm.",
)
@click.option(
    "--python",
    metavar="X.Y",
    help="The board's Python, if it is not the one that its system comes with.",
)
@click.option("--config", "config_path", type=INPUT_FILE, help="The site.toml for the board.")
@model_option
@click.option("--out", type=FOLDER, help="The folder for the kit.")
@click.option(
    "--boot-dir",
    type=EXISTING_FOLDER,
    help="A fresh Pi card's boot partition, to install at first boot.",
)
@click.option("--mosquitto", is_flag=True, help="Set up a broker on the board.")
@click.option(
    "--debs",
    type=EXISTING_FOLDER,
    help="A folder with Mosquitto's .deb files, in place of fetching them.",
)
@click.option(
    "--no-debs",
    is_flag=True,
    help="Fetch no .deb files, for a board that has Mosquitto or the internet.",
)
@click.option(
    "--ntp",
    "time_servers",
    multiple=True,
    metavar="HOST",
    help="A time server that the site can reach.",
)
@click.option(
    "--bench-only", is_flag=True, help="A kit that only runs `bench`, with no config and no root."
)
@click.option(
    "--history",
    multiple=True,
    metavar="STATION=FILE",
    help="A station's past readings. Repeat it for more.",
)
@click.option(
    "--restore", "backup", type=INPUT_FILE, help="A backup of the board that this one replaces."
)
@read_options
def provision(
    board: str,
    system: str | None,
    python: str | None,
    config_path: Path | None,
    model_path: Path | None,
    out: Path | None,
    boot_dir: Path | None,
    mosquitto: bool,
    debs: Path | None,
    no_debs: bool,
    time_servers: Sequence[str],
    bench_only: bool,
    history: Sequence[str],
    backup: Path | None,
    reading: ReadOptions,
) -> None:
    """Write a kit that installs aglnn-edge on a board with no network.

    Making it needs the internet.
    """
    service_options = (config_path, boot_dir, mosquitto, debs, time_servers, history, backup)
    if not out and not boot_dir:
        raise InputError("say where the kit goes, with --out or --boot-dir")
    if not config_path and not bench_only:
        raise InputError("give --config; `aglnn-edge init --out site.toml` writes one")
    if bench_only and any(service_options):
        raise InputError("--bench-only takes only --board, --os, --python, --model and --out")
    if python and not _SUPPORTED_PYTHON.fullmatch(python):
        raise InputError("--python must be 3.8 or later, such as 3.11")
    packages = _choose_debs(mosquitto, debs, no_debs)
    if not all(map(_HOST_NAME.fullmatch, time_servers)):
        raise InputError("--ntp takes a host's name")

    from aglnn_firmware.card import merged_user_data, put_on_card
    from aglnn_firmware.kit import Order, write_kit

    target = find_target(board, system, python)
    user_data = merged_user_data(boot_dir, target) if boot_dir else ""
    past = _read_history(history, reading)
    order = Order(target, config_path, model_path, past, mosquitto, packages, time_servers, backup)
    with tempfile.TemporaryDirectory() as scratch:
        kit = out or Path(scratch)
        write_kit(order, kit, say=lambda text: click.echo(text, err=True))
        if boot_dir:
            put_on_card(kit, boot_dir, user_data)
            click.echo(
                f"Eject {boot_dir} and boot the board. "
                "It installs by itself, and logs to aglnn-install.log."
            )
        if out:
            command = "bash bench.sh" if bench_only else "sudo bash install.sh"
            click.echo(f"Copy {out} to the board, and in it run: {command}")


def _choose_debs(mosquitto: bool, folder: Path | None, no_debs: bool) -> list[Path] | None:
    """The .deb files that go into the kit, or None if they are to be fetched."""
    given = debs_in(folder) if folder else None
    if folder and not (mosquitto and given):
        raise InputError("--debs needs --mosquitto, and a folder with .deb files")
    if no_debs and (folder or not mosquitto):
        raise InputError("--no-debs needs --mosquitto, and does not go with --debs")
    return [] if no_debs else given


def _read_history(entries: Sequence[str], reading: ReadOptions) -> list[Readings]:
    from aglnn_edge.mqtt.topics import decode_name

    files: dict[str, list[Path]] = {}
    for entry in entries:
        station, _, name = entry.partition("=")
        if not station or not name:
            raise InputError(f"write --history as STATION=FILE, not {entry!r}")
        files.setdefault(decode_name(station), []).append(Path(name).expanduser())
    histories = []
    for station, paths in files.items():
        found = read_for_command(paths, reading.for_station(station))
        histories.append(pick_station(found, station)[0])
    return histories


@click.command()
@config_option
@click.option("--state-dir", type=FOLDER, help="The service's state folder.")
@model_option
@backend_option
@mqtt_option
@json_option
@click.option(
    "--support",
    type=OUTPUT_FILE,
    metavar="FILE.zip",
    help="Also write an archive to send, with no secrets.",
)
def doctor(
    config_path: Path | None,
    state_dir: Path | None,
    model_path: Path | None,
    backend: str,
    url: str | None,
    as_json: bool,
    support: Path | None,
) -> None:
    """Check an installation and say how to fix it. The exit status is 1 if a check fails."""
    from aglnn_edge.wording.text import escaped
    from aglnn_firmware.doctor.examination import Examination
    from aglnn_firmware.doctor.support import write_support_archive

    examination = Examination(config_path, state_dir, model_path, backend, url)
    if as_json:
        echo_json({"ok": examination.passed, "checks": examination.findings})
    else:
        for finding in examination.findings:
            status = click.style(f"{finding.status:4}", fg=_COLOURS[finding.status])
            click.echo(f"{status}  {finding.check:8}  {escaped(finding.detail)}")
            if finding.fix:
                click.echo(f"{'':16}Fix: {finding.fix}")
    if support:
        write_support_archive(examination, support)
        click.echo(f"Wrote {support}.", err=True)
    click.get_current_context().exit(0 if examination.passed else 1)
