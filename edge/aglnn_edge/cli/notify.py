from __future__ import annotations

import uuid

import click

from aglnn_edge.cli.live import site_option
from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.wording.text import escaped, listed


@click.command()
@click.option("--test", is_flag=True, help="Send a test notification.")
@click.option("--target", "name", help="Only to the target of this name. Default: all.")
@site_option
def notify(test: bool, name: str | None, site: SiteConfig) -> None:
    """Check that the config's [[notify]] targets can be reached."""
    from aglnn_edge.notify.page import Message
    from aglnn_edge.notify.target import targets_of

    if not test:
        raise click.UsageError("give --test to send a test notification")
    if not site.notify:
        raise InputError(
            "there is no [[notify]] target; add one to site.toml, and give that with --config"
        )
    chosen = [config for config in site.notify if name in (None, config.name)]
    targets = [target for config in chosen for target in targets_of(config)]
    if not targets:
        names = listed([config.name for config in site.notify])
        raise InputError(f"there is no target {name!r}, only {names}")
    text = "Notifications reach you. Nothing has happened to the water."
    message = Message("Test from aglnn-edge", [text], [], "info")
    failed = []
    for target in targets:
        if target.send(message, f"test-{uuid.uuid4().hex[:12]}"):
            click.echo(f"sent to {escaped(target.name)}")
        else:
            failed.append(target.name)
    if failed:
        raise AglnnError(
            f"could not notify {listed(failed)}; check the url, its login and this machine's link"
        )
