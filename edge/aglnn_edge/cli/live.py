"""Arguments and output that the live service's commands share."""

from __future__ import annotations

import functools
import math
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterable, Iterator, Sequence, TypeVar

import click
import msgspec

from aglnn_edge.cli.options import INPUT_FILE
from aglnn_edge.config import SiteConfig, load_config
from aglnn_edge.errors import InputError
from aglnn_edge.mqtt.topics import decode_name
from aglnn_edge.store.requests import await_answer
from aglnn_edge.store.state_dir import find_state_dir, hold
from aglnn_edge.times import find_zone, parse_duration
from aglnn_edge.wording.text import escaped, listed

if TYPE_CHECKING:
    from aglnn_edge.inputs.options import ReadOptions
    from aglnn_edge.mqtt.survey import Survey
    from aglnn_edge.readings import Readings

T = TypeVar("T")

mqtt_option = click.option(
    "--mqtt",
    "url",
    is_flag=False,
    flag_value="",
    metavar="[URL]",
    help="The broker. Without a URL: the config's, or else mqtt://localhost:1883.",
)
site_option = click.option(
    "--config",
    "site",
    type=INPUT_FILE,
    envvar="AGLNN_CONFIG",
    callback=lambda _context, _option, path: load_config(path),
    help="The site.toml.",
)


def service_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --config and --state-dir. The command gets `site` and `folder`."""

    @site_option
    @click.option(
        "--state-dir",
        type=click.Path(file_okay=False, path_type=Path),
        help="The service's state folder.",
    )
    @functools.wraps(command)
    def with_folder(state_dir: Path | None, **arguments: Any) -> None:
        command(folder=find_state_dir(state_dir, arguments["site"]), **arguments)

    return with_folder


class DefaultGroup(click.Group):
    """Its first command runs when none is named, and a command's options may come before its name."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [option for command in self.commands.values() for option in command.params]
        valued = {
            name
            for option in options
            if not getattr(option, "is_flag", True)
            for name in option.opts
        }
        words = [
            at
            for at, word in enumerate(args)
            if word[:1] != "-" and not (at and args[at - 1] in valued)
        ]
        if words:
            args = [args[words[0]], *args[: words[0]], *args[words[0] + 1 :]]
        else:
            args = [word for word in args if word in ctx.help_option_names] or [
                next(iter(self.commands)),
                *args,
            ]
        return super().parse_args(ctx, args)


def period_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --since and --until. The command gets `since_s` and `until_s`."""
    for name, default_s in (("until", math.inf), ("since", -math.inf)):
        read = functools.partial(_read_time, default_s)
        hint = "2026-05-01, 2026-05-01T10:15Z, or so long ago: 7d."
        command = click.option(f"--{name}", f"{name}_s", metavar="TIME", callback=read, help=hint)(
            command
        )
    return command


def _read_time(
    default_s: float, _context: click.Context, _option: click.Parameter, text: str | None
) -> float:
    if text is None:
        return default_s
    with suppress(InputError):
        return time.time() - parse_duration(text)
    try:
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        raise click.BadParameter("write 2026-05-01, 2026-05-01T10:15Z or 7d") from None
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()


def read_stations(file: Path, reading: ReadOptions, station: str | None) -> list[Readings]:
    """The file's stations, under the names that the service knows them by."""

    from aglnn_edge.cli.reading import read_for_command

    found = pick_station(read_for_command([file], reading), station)
    return [replace(readings, station=decode_name(readings.station)) for readings in found]


def pick_station(found: list[Readings], station: str | None) -> list[Readings]:
    """`station` names the only one, or picks one of several."""

    if station is None:
        return found
    chosen = (
        found
        if len(found) == 1
        else [readings for readings in found if readings.station == station]
    )
    if not chosen:
        raise InputError(
            f"there is no station {station!r}, only {listed([each.station for each in found])}"
        )
    return [replace(chosen[0], station=station)]


def carry_out(folder: Path, site: SiteConfig, requests: list[int], timeout_s: float = 60.0) -> None:
    """Wait for the service to answer them, or do that here if none is running."""
    for number in requests:
        if not await_answer(folder, number, timeout_s):
            from aglnn_edge.service.control import answer_offline

            with hold(folder):
                answer_offline(folder, site)
            await_answer(folder, number, timeout_s)


@contextmanager
def survey_of(url: str | None, site: SiteConfig) -> Iterator[Survey]:
    from aglnn_edge.mqtt.client import Connection
    from aglnn_edge.mqtt.endpoint import Endpoint
    from aglnn_edge.mqtt.survey import Survey

    with Connection(Endpoint.resolve(url, site.mqtt)) as broker:
        yield Survey(broker)


def ask_boards(url: str, site: SiteConfig, request: object, station: str = "") -> None:
    with survey_of(url, site) as survey:
        click.echo(f"the board {escaped(survey.ask(request, station))} took it")


def progress(items: Iterable[T], total: int, what: str) -> Iterable[T]:
    from rich.console import Console
    from rich.progress import track

    return track(
        items,
        what,
        total,
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )


def in_zone(timestamp: str | None, zone: str) -> str | None:
    """The same ISO 8601 time, as the clocks at a station show it."""
    with suppress(
        ValueError, msgspec.ValidationError
    ):  # it has none, or this machine does not know the zone
        return msgspec.to_builtins(msgspec.convert(timestamp, datetime).astimezone(find_zone(zone)))
    return timestamp


def echo_remark(text: str) -> None:
    click.echo(escaped(text), err=True)


def echo_json(value: object) -> None:

    click.echo(msgspec.json.format(msgspec.json.encode(value)).decode())


def echo_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Plain columns that grep can read. No cell can move the cursor or start a line of its own."""
    from rich.cells import cell_len

    lines = [
        [escaped(str("-" if cell in (None, "") else cell)) for cell in row]
        for row in (header, *rows)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines)]
    for line in lines:
        click.echo(
            "  ".join(
                cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths)
            ).rstrip()
        )
