"""Rebuilds the starter model: `python -m aglnn_export.starter DATA`.

docs/research/model-card.md describes the data.
"""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path

import click
import msgspec

from aglnn_edge.cli.options import INPUT_FILE
from aglnn_edge.inputs.files import read_files
from aglnn_edge.model import STARTER_PATH
from aglnn_edge.model.bundle import write_bundle
from aglnn_edge.readings import Readings
from aglnn_export.cli import export_with_progress
from aglnn_training.progress import showing_progress
from aglnn_training.recipes import PRETRAINING, STARTER, Recipe
from aglnn_training.run import save_weights
from aglnn_training.train import STARTER_WEIGHTS, Trained, train

UNLICENSED = ("qiantang", "gecco")  # their terms do not clearly allow a model that is passed on


def read_stations(data: Path, left_out: tuple[str, ...] = ()) -> list[Readings]:
    """Each series, and each case's history. A case's other files hold its answers."""
    files = {path.name.partition(".")[0]: path for path in data.glob("series/*.csv*")}
    files |= {path.parent.name: path for path in data.glob("cases/*/history.csv*")}
    return [
        replace(readings, station=name)
        for name, path in sorted(files.items())
        if not any(word in name.lower() for word in UNLICENSED + left_out)
        for readings in read_files([path]).stations
    ]


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--epochs",
    type=click.IntRange(min=1),
    help=f"Of the first stage. Default: {PRETRAINING.max_epochs}.",
)
@click.option("--start-from", type=INPUT_FILE, help="Weights to use in place of the first stage's.")
@click.option(
    "--keep-score",
    is_flag=True,
    help="With --start-from: skip both stages, and train only the outlook.",
)
@click.option("--seed", default=0, show_default=True)
@click.option(
    "--leave-out",
    multiple=True,
    metavar="WORD",
    help="Skip series with this in their name, to test on them.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write here, not into the packages.",
)
def rebuild(
    data: Path,
    epochs: int | None,
    start_from: Path | None,
    keep_score: bool,
    seed: int,
    leave_out: tuple[str, ...],
    out: Path | None,
) -> None:
    """Train the starter on DATA/series, the histories of DATA/cases and simulated stations."""
    if keep_score and not start_from:
        raise click.UsageError("--keep-score needs --start-from, the weights of the score to keep")
    stations = read_stations(data, leave_out)
    if not stations:
        raise click.UsageError(f"{data} has no series/*.csv.gz and no cases/*/history.csv.gz")
    with tempfile.TemporaryDirectory() as folder:
        if not start_from:
            start_from = (out or Path(folder)) / "pretrained.safetensors"
            pretrained = _stage("pretraining", stations, PRETRAINING.adjusted(epochs), seed, None)
            save_weights(pretrained.run.network, start_from)
        recipe = msgspec.structs.replace(STARTER, max_epochs=0) if keep_score else STARTER
        trained = _stage("training", stations, recipe, seed, start_from)
    if out:
        trained.save(out)
    bundle, stages = export_with_progress(trained.run, "light")
    write_bundle(bundle, out / STARTER_PATH.name if out else STARTER_PATH)
    save_weights(trained.run.network, out / STARTER_WEIGHTS.name if out else STARTER_WEIGHTS)
    click.echo(f"{stages}\nThe starter is now model {bundle.id}.")


def _stage(
    name: str, stations: list[Readings], recipe: Recipe, seed: int, initial: Path | None
) -> Trained:
    with showing_progress(name) as report:
        trained = train(
            stations,
            recipe,
            seed=seed,
            from_scratch=True,
            initial=initial,
            pooled=True,
            report=report,
        )
    if trained.fit.interrupted:
        raise click.Abort
    return trained


if __name__ == "__main__":
    rebuild()
