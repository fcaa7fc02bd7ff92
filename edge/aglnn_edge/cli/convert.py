from __future__ import annotations

from pathlib import Path

import click

from aglnn_edge.cli.options import INPUT_FILE, OUTPUT_FILE, config_option, refuse_overwriting
from aglnn_edge.cli.reading import read_for_command, read_options
from aglnn_edge.inputs.options import ReadOptions


@click.command()
@click.argument("paths", metavar="FILE...", type=INPUT_FILE, nargs=-1, required=True)
@click.option(
    "--out",
    required=True,
    type=OUTPUT_FILE,
    help="The clean CSV to write; gzipped if it ends in .gz.",
)
@config_option
@read_options
def convert(
    paths: tuple[Path, ...], out: Path, config_path: Path | None, reading: ReadOptions
) -> None:
    """Turn instruments' exports into one clean table, in UTC and our units.

    It says what was understood.
    """
    from aglnn_edge.inputs.tables import write_readings

    refuse_overwriting([out], [*paths, config_path])
    write_readings(out, read_for_command(paths, reading, keep_sentinels=False))
