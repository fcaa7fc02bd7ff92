"""`aglnn-edge fleet`."""

from __future__ import annotations

from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aglnn_edge.cli.options import config_option
from aglnn_edge.cli.output import echo_table
from aglnn_edge.cli.reading import read_options
from aglnn_edge.config import load_config
from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.inputs.options import ReadOptions
from aglnn_edge.wording.text import escaped, plural
from aglnn_export.cli import variant_option
from aglnn_training.cli import epochs_option, recipe_option, seed_option
from aglnn_training.recipes import RECIPES

if TYPE_CHECKING:
    from aglnn_export.export import Variant
    from aglnn_export.fleet.dispatch import Outcome

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.group()
def fleet() -> None:
    """Work on many stations at once."""


@fleet.command()
@click.argument("folder", metavar="DIR", type=_FOLDER)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder of models.",
)
@click.option(
    "--baseline",
    type=_FOLDER,
    help="The models in use now. Each stays unless the new one beats it.",
)
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="A Dask scheduler, as tcp://HOST:8786. Default: this machine.",
)
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    help="Local processes. Default: what cores and memory allow.",
)
@recipe_option
@variant_option
@seed_option
@epochs_option
@config_option
@read_options
def train(
    folder: Path,
    out: Path,
    baseline: Path | None,
    scheduler: str | None,
    workers: int | None,
    recipe_name: str,
    variant: Variant,
    seed: int,
    epochs: int | None,
    config_path: Path | None,
    reading: ReadOptions,
) -> None:
    """Train and export a model for each station in DIR, which has a file or a subfolder for each.

    Run again, it redoes only the stations whose data or settings have changed.
    """
    if scheduler and workers:
        raise InputError("--workers sets the local processes, so it cannot go with --scheduler")
    if out.resolve() == folder.resolve():
        raise InputError("--out must not be the folder of readings itself")
    site = load_config(config_path)
    from aglnn_export.fleet.dispatch import Dispatcher
    from aglnn_export.fleet.histories import read_histories
    from aglnn_export.fleet.registry import Registry
    from aglnn_export.fleet.worker import TrainingConfig

    model_folders = {path.resolve() for path in (out, baseline) if path}
    histories = read_histories(folder, reading, model_folders, _say)
    out.mkdir(parents=True, exist_ok=True)  # now, so that a bad path costs no training
    training = TrainingConfig(RECIPES[recipe_name].adjusted(epochs), variant, seed)
    dispatcher = Dispatcher(
        Registry(out), Registry(baseline) if baseline else None, training, site, scheduler, workers
    )
    total = len(histories.stations) + len(histories.unreadable)
    where = f" with the workers of {scheduler}" if scheduler else ""
    _say(f"Working on {plural(total, 'station')}{where}")
    outcomes = []
    for outcome in dispatcher.run(histories):
        outcomes.append(outcome)
        why = f": {outcome.why}" if outcome.why else ""
        _say(f"[{len(outcomes)}/{total}] {outcome.station}: {outcome.result}{why}")
    for name in dispatcher.carry_over():
        _say(f"{name} is copied from the baseline, since nothing takes its place")
    _echo_outcomes(sorted(outcomes))
    if failed := sum(outcome.result == "failed" for outcome in outcomes):
        raise AglnnError(f"{failed} of {plural(total, 'station')} failed")


def _say(line: str) -> None:
    click.echo(escaped(line), err=True)


def _echo_outcomes(outcomes: list[Outcome]) -> None:
    """Print a table of the outcomes, without the columns that no station fills."""
    header = ["station", "result", "model", "old PR-AUC", "new PR-AUC", "why"]
    rows = [
        [f"{cell:.3f}" if isinstance(cell, float) else cell for cell in outcome]
        for outcome in outcomes
    ]
    filled = [any(column) for column in zip(*rows, strict=True)]
    echo_table(list(compress(header, filled)), [list(compress(row, filled)) for row in rows])
