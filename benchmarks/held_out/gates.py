"""Whether the cell and its gates help a forecast.

Run `python benchmarks/held_out/gates.py DATA WEIGHTS`, with the weights of a starter that left the
held-out sources out. Each variant trains a new outlook on the same rows.
"""

from __future__ import annotations

from functools import partial
from itertools import islice
from pathlib import Path

import click
import numpy as np
import torch
from safetensors.torch import load_file
from sources import HELD_OUT, LEAD_ROWS, SPILT_ROWS, held_out_stations

from aglnn_edge.detect.features.sets import RelativeFeatures
from aglnn_export.shrink import halve, merge_gates
from aglnn_export.starter import read_stations
from aglnn_training.data.futures import futures_of
from aglnn_training.data.pretraining import PretrainingSet
from aglnn_training.fit import prepare_torch
from aglnn_training.model.network import AGLNN
from aglnn_training.outlook import fit_outlook, outlook_error
from aglnn_training.recipes import STARTER, OutlookRecipe

RECIPE = OutlookRecipe(max_series=80, max_updates=1000)
VARIANTS = ("Both gates", "Input gate only", "Time-constant gate only", "No gate", "No cell")


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("weights", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(data: Path, weights: tuple[Path, ...]) -> None:
    """Print the 3-hour error of each variant, with a column and a seed for each of WEIGHTS."""
    dataset = PretrainingSet(read_stations(data, (*HELD_OUT, "pringle")), STARTER)
    taught = list(islice(dataset.futures(np.random.default_rng(0)), RECIPE.max_series))
    tested = [
        futures_of(each[: SPILT_ROWS // 2], lead=LEAD_ROWS) for each in held_out_stations(data)
    ]
    for variant in VARIANTS:
        errors = []
        for seed, path in enumerate(weights):
            prepare_torch(seed)
            network = _ablated(path, variant)
            fit_outlook(network, taught, RECIPE, 0, seed)
            errors.append(f"{outlook_error(network, tested):.3f}")
        click.echo(f"| {variant} | {' | '.join(errors)} |")


@torch.no_grad()
def _ablated(path: Path, variant: str) -> AGLNN:
    full = AGLNN(STARTER.architecture(RelativeFeatures.spec.width))
    scoring = {
        name: weights
        for name, weights in load_file(path).items()
        if not name.startswith("outlook.")
    }
    full.load_state_dict(full.state_dict() | scoring)
    network = merge_gates(halve(full, nested=True))
    if variant in ("Input gate only", "No gate"):
        network.cell.beta.zero_()
    if variant in ("Time-constant gate only", "No gate"):
        network.forward = partial(network.forward, hold=1.0)
    if variant == "No cell":
        network.outlook.others.weight.requires_grad_(False)  # it starts at zero
    return network


if __name__ == "__main__":
    main()
