"""What every command that reads a file shares: the options, and saying what was understood."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Sequence

import click

from aglnn_edge.config import load_config
from aglnn_edge.inputs.options import DATE_ORDERS, ReadOptions

if TYPE_CHECKING:
    from aglnn_edge.inputs.files import ReadResult
    from aglnn_edge.readings import Readings

_OPTIONS = (
    click.option(
        "--timezone",
        metavar="ZONE",
        help="The zone of times that state none: Asia/Shanghai, UTC-5. Default: the station's, or else UTC.",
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
        help='Say what a column holds, as in "EC2=conductivity:mS/cm" or "Temp2=ignore". Repeat it for more.',
    ),
)


def read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options for reading files to a command, which gets them as one argument, `reading`."""

    @functools.wraps(command)
    def with_reading(*args: Any, **kwargs: Any) -> Any:
        given = {name: kwargs.pop(name) for name in ReadOptions._fields if name != "zone_of"}
        reading = ReadOptions(
            **given, zone_of=_configured_zones(click.get_current_context().params)
        )
        return command(*args, reading=reading, **kwargs)

    for option in reversed(_OPTIONS):
        option(with_reading)
    return with_reading


def _configured_zones(arguments: dict[str, Any]) -> Callable[[str], str]:
    """Each station's zone, by the command's --config and --station. So no command can read a file in its own way."""
    site = functools.lru_cache(
        lambda: arguments.get("site") or load_config(arguments.get("config_path"))
    )
    return lambda station: site().station(arguments.get("station") or station).timezone


def read_for_command(
    paths: Sequence[Path], reading: ReadOptions, *, keep_sentinels: bool = True
) -> list[Readings]:
    """Each station's readings in the files. What was understood goes to stderr."""
    return read_aloud(paths, reading, keep_sentinels=keep_sentinels).stations


def read_aloud(
    paths: Sequence[Path], reading: ReadOptions, *, keep_sentinels: bool = True
) -> ReadResult:
    from aglnn_edge.inputs.files import read_files

    table = read_files(paths, reading, keep_sentinels=keep_sentinels)
    click.echo("\n".join(table.notices), err=True)
    return table
