from __future__ import annotations

from pathlib import Path
from typing import get_args

import click

from aglnn_edge.channels import CHANNELS
from aglnn_edge.cli.options import OUTPUT_FILE
from aglnn_edge.config.site import TEMPLATE
from aglnn_edge.config.station import StationConfig, Use
from aglnn_edge.errors import InputError
from aglnn_edge.host.disk import replacing

_WITHOUT_USE = (
    "With no `use`, a station is a river, or drinking water if it has chlorine and no DO. "
    "For other water, give --use."
)


@click.command()
@click.option(
    "--out", type=OUTPUT_FILE, default="site.toml", show_default=True, help="The file to write."
)
@click.option(
    "--use",
    type=click.Choice(get_args(Use)),
    help="What the water is for. It picks the built-in levels.",
)
@click.option("--force", is_flag=True, help="Replace it if it exists.")
def init(out: Path, use: str | None, force: bool) -> None:
    """Write a site.toml in which every setting is explained. It works as it is."""
    if out.is_file() and out.stat().st_size and not force:
        raise InputError(f"{out} exists; give another --out, or --force to replace it")
    text = TEMPLATE.read_text(encoding="utf-8")
    if use:
        text = text.replace("\n[defaults]\n", f'\n[defaults]\nuse = "{use}"\n')
    with replacing(out) as draft:
        draft.write_text(text, encoding="utf-8")
    click.echo(f"wrote {out}; edit it, then: aglnn-edge run --mqtt --config {out}\n", err=True)
    if not use:
        click.echo(_WITHOUT_USE, err=True)
    _show_levels(use or "river")


def _show_levels(use: str) -> None:
    """Print the levels of that use, for a station that has every known channel."""
    from aglnn_edge.record.watch import Watch
    from aglnn_edge.record.wording import level_phrases

    watch = Watch(StationConfig(), use, tuple(CHANNELS))
    click.echo(f'The levels of use = "{use}":', err=True)
    for reason, phrase in level_phrases(watch.levels).items():
        click.echo(f"  {reason:<10}{phrase}", err=True)
    for note in watch.notes:
        click.echo(f"  {note}", err=True)
    click.echo("Once readings come, `aglnn-edge status` gives each station's own.", err=True)
