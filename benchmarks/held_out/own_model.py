"""What a station gains by training on its own history.

Run `python benchmarks/held_out/own_model.py DATA CANDIDATE`, with the folder of a starter that left
the held-out sources out. Each station is trained, exported and judged as the commands do it.
"""

from __future__ import annotations

from pathlib import Path

import click
from intervals import with_intervals
from sources import held_out_stations

from aglnn_edge.config import StationConfig
from aglnn_edge.model import STARTER_PATH
from aglnn_edge.model.bundle import read_bundle
from aglnn_edge.readings import Readings
from aglnn_export.compare import held_back_skills
from aglnn_export.export import export
from aglnn_training.train import STARTER_WEIGHTS, train

HISTORY_ROWS = 14_400  # five months at 15 minutes

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("data", type=FOLDER)
@click.argument("candidate", type=FOLDER)
def main(data: Path, candidate: Path) -> None:
    """Print each gain's mean over the held-out stations, with its 90% interval."""
    rows = {}
    for readings in held_out_stations(data):
        rows[readings.station] = _gains(readings[:HISTORY_ROWS], candidate)
        click.echo(f"{readings.station}: {rows[readings.station]}", err=True)
    click.echo("\n".join(with_intervals(rows)))


def _gains(history: Readings, candidate: Path) -> dict[str, float]:
    run = train([history], initial=candidate / STARTER_WEIGHTS.name).run
    bundles = [read_bundle(candidate / STARTER_PATH.name), export(run)]
    starter, own = held_back_skills(bundles, run.stations[0], StationConfig())
    return {
        "Share of the 3-hour error saved": own.forecast_gain(starter),
        "PR-AUC gained": own.pr_auc - starter.pr_auc,
        "`export` advises the new model": float(own.beats(starter)),
    }


if __name__ == "__main__":
    main()
