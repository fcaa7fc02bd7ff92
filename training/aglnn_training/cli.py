"""`aglnn-edge train`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from aglnn_edge.cli.options import INPUT_FILE, config_option
from aglnn_edge.cli.reading import read_for_command, read_options
from aglnn_edge.config import load_config
from aglnn_edge.errors import InputError
from aglnn_edge.inputs.options import ReadOptions
from aglnn_training.progress import figure, showing_progress
from aglnn_training.recipes import RECIPES

if TYPE_CHECKING:
    from aglnn_training.train import Trained

recipe_option = click.option(
    "--recipe", "recipe_name", type=click.Choice(list(RECIPES)), default="field", show_default=True
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    help="The same seed gives the same model.",
)
epochs_option = click.option(
    "--epochs",
    type=click.IntRange(min=1),
    help="At most this many. Default: the recipe's own number.",
)


@click.command()
@click.argument("files", nargs=-1, required=True, type=INPUT_FILE)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The run folder to make.",
)
@recipe_option
@seed_option
@epochs_option
@click.option(
    "--solver", type=click.Choice(["closed_form", "euler"]), help="Default: the recipe's own."
)
@click.option("--from-scratch", is_flag=True, help="Do not start from the starter model's weights.")
@click.option("--force", is_flag=True, help="Write into a folder that is not empty.")
@config_option
@read_options
def train(
    files: tuple[Path, ...],
    out: Path,
    recipe_name: str,
    seed: int,
    epochs: int | None,
    solver: str | None,
    from_scratch: bool,
    force: bool,
    config_path: Path | None,
    reading: ReadOptions,
) -> None:
    """Fit AG-LNN to the history in FILES, with or without labels.

    Ctrl-C keeps the best weights so far.
    """
    if not force and out.is_dir() and any(out.iterdir()):
        raise InputError(
            f"{out} is not empty; choose a new folder, or add --force to replace the run in it"
        )
    site = load_config(config_path)
    histories = read_for_command(files, reading)
    from aglnn_training import train as training  # torch is slow to load, so mistakes come first

    out.mkdir(parents=True, exist_ok=True)  # now, so that a bad path costs no training
    recipe = RECIPES[recipe_name].adjusted(epochs, solver)
    with showing_progress("training") as report:
        trained = training.train(
            histories, recipe, seed=seed, from_scratch=from_scratch, site=site, report=report
        )
    trained.save(out)
    click.echo(f"{_what_was_kept(trained)} in {out}")
    for part, metrics in trained.metrics.items():
        figures = ", ".join(f"{name} {figure(value)}" for name, value in metrics.items())
        click.echo(f"  {part + ':':<12}{figures}")
    click.echo(f"Next: aglnn-edge export {out} --out model.aglnn", err=True)


def _what_was_kept(trained: Trained) -> str:
    fit = trained.fit
    kept = "Stopped early; kept" if fit.interrupted else "Kept"
    if not fit.best_epoch:
        return f"{kept} the starting weights"
    epoch = f"epoch {fit.best_epoch} of {len(fit.curve)}"
    if trained.run.settings.origin["started_from"] == "starter":
        return f"{kept} {epoch}, averaged with the starter,"
    return f"{kept} {epoch}"
