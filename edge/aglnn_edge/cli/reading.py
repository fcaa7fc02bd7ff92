"""What every command that reads a file shares: the options, and saying what was understood."""

from __future__ import annotations

import functools
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Sequence

import click

from aglnn_edge.config import SiteConfig, load_config
from aglnn_edge.errors import InputError
from aglnn_edge.inputs.options import DATE_ORDERS, ReadOptions
from aglnn_edge.wording.text import listed

if TYPE_CHECKING:
    from aglnn_edge.inputs.files import ReadResult
    from aglnn_edge.readings import Readings

_OPTIONS = (
    click.option(
        "--timezone",
        metavar="ZONE",
        help="The zone of times that state none: Asia/Shanghai, UTC-5. "
        "Default: the station's, or else UTC.",
    ),
    click.option(
        "--date-order",
        type=click.Choice(DATE_ORDERS, case_sensitive=False),
        help="The order of day, month and year, where the file does not settle it.",
    ),
    click.option(
        "--year",
        type=click.IntRange(1900, 2200),
        metavar="YEAR",
        help="The first year, if dates have none.",
    ),
    click.option("--encoding", metavar="NAME", help="The file's text encoding. Default: detected."),
    click.option(
        "--map",
        "mappings",
        multiple=True,
        metavar="HEADER=CHANNEL[:UNIT]",
        help='Say what a column holds, as in "EC2=conductivity:mS/cm" or "Temp2=ignore". '
        "Repeat it for more.",
    ),
)


def read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options for reading files. The command gets them as one argument, `reading`."""

    @functools.wraps(command)
    def with_reading(*args: Any, **kwargs: Any) -> Any:
        given = {name: kwargs.pop(name) for name in ReadOptions._fields if name != "zone_of"}
        zone_of = _configured_zones(click.get_current_context().params)
        return command(*args, reading=ReadOptions(**given, zone_of=zone_of), **kwargs)

    for option in reversed(_OPTIONS):
        option(with_reading)
    return with_reading


def _configured_zones(arguments: dict[str, Any]) -> Callable[[str], str]:
    """A function that gives each station's zone, by the command's --config and --station."""

    @functools.lru_cache(maxsize=1)
    def site() -> SiteConfig:
        return arguments.get("site") or load_config(arguments.get("config_path"))

    return lambda station: site().station(arguments.get("station") or station).timezone


def read_for_command(
    paths: Sequence[Path], reading: ReadOptions, *, keep_sentinels: bool = True
) -> list[Readings]:
    """Each station's readings in the files. What was understood goes to stderr."""
    return read_aloud(paths, reading, keep_sentinels=keep_sentinels).stations


def read_aloud(
    paths: Sequence[Path], reading: ReadOptions, *, keep_sentinels: bool = True
) -> ReadResult:
    """Read the files, and say on stderr what was understood."""
    from aglnn_edge.inputs.files import read_files

    table = read_files(paths, reading, keep_sentinels=keep_sentinels)
    click.echo("\n".join(table.notices), err=True)
    return table


def pick_station(found: list[Readings], station: str | None) -> list[Readings]:
    """Apply --station: it gives its name to a file's only station, or picks one of several."""
    if station is None:
        return found
    if len(found) == 1:
        return [replace(found[0], station=station)]
    names = [readings.station for readings in found]
    if station not in names:
        raise InputError(f"there is no station {station!r}, only {listed(names)}")
    return [found[names.index(station)]]
