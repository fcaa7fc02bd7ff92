from pathlib import Path

import click

from aglnn_edge.cli.live import service_options
from aglnn_edge.cli.options import INPUT_FILE, OUTPUT_FILE, refuse_overwriting
from aglnn_edge.config import SiteConfig
from aglnn_edge.store.backup import restore_backup, write_backup


@click.command()
@click.option("--out", type=OUTPUT_FILE, required=True, help="The file to write.")
@service_options
def backup(out: Path, site: SiteConfig, folder: Path) -> None:
    """Write the readings, events, marks, detector state, models and settings to one file.

    The service may be running.
    """
    refuse_overwriting([out], list(folder.glob("state.db*")))
    write_backup(folder, site, out)
    click.echo(f"wrote {out} ({out.stat().st_size / 1e6:,.1f} MB)")


@click.command()
@click.argument("file", type=INPUT_FILE)
@click.option("--force", is_flag=True, help="Replace the store that is in the state folder.")
@service_options
def restore(file: Path, force: bool, site: SiteConfig, folder: Path) -> None:
    """Make this the board that wrote the backup. The service must be stopped."""
    restore_backup(file, folder, site, overwrite=force)
    click.echo(
        f"restored {file} into {folder}; "
        "its station settings hold until you edit those of your config"
    )
