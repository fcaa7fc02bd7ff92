"""`aglnn-edge train`."""

from __future__ import annotations

from pathlib import Path

import click

from aglnn_edge.cli.options import INPUT_FILE, config_option
from aglnn_edge.cli.reading import read_for_command, read_options
from aglnn_edge.config import load_config
from aglnn_edge.errors import InputError
from aglnn_edge.inputs.options import ReadOptions
from aglnn_training.progress import figure, showing_progress
from aglnn_training.recipes import RECIPES


@click.command()
@click.argument("files", nargs=-1, required=True, type=INPUT_FILE)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The run folder to make.",
)
@click.option(
    "--recipe", "recipe_name", type=click.Choice(list(RECIPES)), default="field", show_default=True
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    help="The same seed gives the same model.",
)
@click.option(
    "--epochs",
    type=click.IntRange(min=1),
    help="At most this many. Default: the recipe's own number.",
)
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
    """Fit AG-LNN to the history in FILES, with or without labels. Ctrl-C keeps the best weights so far."""
    if not force and out.is_dir() and any(out.iterdir()):
        raise InputError(
            f"{out} is not empty; choose a new folder, or add --force to replace the run in it"
        )
    site, histories = load_config(config_path), read_for_command(files, reading)
    from aglnn_training import train as training

    out.mkdir(parents=True, exist_ok=True)  # now, so that a bad path costs no training
    recipe = RECIPES[recipe_name].adjusted(epochs, solver)
    with showing_progress("training") as report:
        trained = training.train(
            histories, recipe, seed=seed, from_scratch=from_scratch, site=site, report=report
        )
    trained.save(out)
    fit = trained.fit
    kept = (
        f"epoch {fit.best_epoch} of {len(fit.curve)}" if fit.best_epoch else "the starting weights"
    )
    if fit.best_epoch and trained.run.settings.origin["started_from"] == "starter":
        kept += ", averaged with the starter,"
    click.echo(f"{'Stopped early; kept' if fit.interrupted else 'Kept'} {kept} in {out}")
    for part, found in trained.metrics.items():
        click.echo(
            f"  {part + ':':<12}"
            + ", ".join(f"{name} {figure(value)}" for name, value in found.items())
        )
    click.echo(f"Next: aglnn-edge export {out} --out model.aglnn", err=True)
