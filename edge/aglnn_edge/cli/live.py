"""What the live service's commands share: their options, and ways to ask the service."""

from __future__ import annotations

import functools
import math
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterator, TypeVar

import click
import msgspec

from aglnn_edge.cli.options import INPUT_FILE
from aglnn_edge.cli.reading import pick_station, read_for_command
from aglnn_edge.config import SiteConfig, load_config
from aglnn_edge.errors import InputError
from aglnn_edge.mqtt.topics import decode_name
from aglnn_edge.store.requests import await_answer
from aglnn_edge.store.state_dir import find_state_dir, hold
from aglnn_edge.times import find_zone, parse_duration
from aglnn_edge.wording.text import escaped

if TYPE_CHECKING:
    from aglnn_edge.inputs.options import ReadOptions
    from aglnn_edge.mqtt.survey import Survey
    from aglnn_edge.readings import Readings


T = TypeVar("T")

ROW_COUNT = click.IntRange(1, 10**9)  # the bound keeps it within what SQLite takes

limit_option = click.option(
    "--limit", type=ROW_COUNT, default=100, show_default=True, help="At most this many."
)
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
    """A group that runs its first command when none is named. Options may precede the name."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, self._command_first(args, ctx.help_option_names))

    def _command_first(self, args: list[str], help_names: list[str]) -> list[str]:
        options = [option for command in self.commands.values() for option in command.params]
        with_values = [option for option in options if not getattr(option, "is_flag", True)]
        takes_value = {name for option in with_values for name in option.opts}
        for at, (before, word) in enumerate(zip(["", *args], args)):
            if not word.startswith("-") and before not in takes_value:
                return [word, *args[:at], *args[at + 1 :]]
        if asks_for_help := [word for word in args if word in help_names]:
            return asks_for_help
        default_command = next(iter(self.commands))
        return [default_command, *args]


def period_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --since and --until. The command gets `since_s` and `until_s`."""
    for name, default_s in (("until", math.inf), ("since", -math.inf)):
        read = functools.partial(_read_time, default_s)
        hint = "2026-05-01, 2026-05-01T10:15Z, or so long ago: 7d."
        option = click.option(f"--{name}", f"{name}_s", metavar="TIME", callback=read, help=hint)
        command = option(command)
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


def cut_to_limit(found: list[T], limit: int) -> list[T]:
    """Apply --limit to a list that was fetched with one to spare, and say if there are more."""
    if len(found) > limit:
        click.echo(f"showing the newest {limit}; --limit shows more", err=True)
    return found[:limit]


def read_stations(file: Path, reading: ReadOptions, station: str | None) -> list[Readings]:
    """The file's stations, under the names that the service knows them by."""
    found = pick_station(read_for_command([file], reading), station)
    return [replace(readings, station=decode_name(readings.station)) for readings in found]


def carry_out(folder: Path, site: SiteConfig, requests: list[int], timeout_s: float = 60.0) -> None:
    """Wait for the service to answer the requests. If none is running, answer them here."""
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


def in_zone(timestamp: str | None, zone: str) -> str | None:
    """The same ISO 8601 time, as the clocks at a station show it."""
    try:
        local = msgspec.convert(timestamp, datetime).astimezone(find_zone(zone))
    except (ValueError, msgspec.ValidationError):  # no time, or a zone that this machine lacks
        return timestamp
    return msgspec.to_builtins(local)
