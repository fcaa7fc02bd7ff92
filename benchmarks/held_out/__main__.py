"""A model on the held-out sources: `python benchmarks/held_out DATA`.

docs/research/detection.md has the method.
"""

from __future__ import annotations

from pathlib import Path

import click
import numpy as np
import pandas as pd
from falls import fall_counts
from foresight import foresight
from intervals import with_intervals
from sources import LEAD_ROWS, has_faults, held_out_stations, with_spills

from aglnn_edge import Detector, Readings, load_model
from aglnn_edge.detect.results import Results
from aglnn_edge.evaluation import measures
from aglnn_edge.model import Model
from aglnn_edge.times import WEEK_S

RANKING = ("events", "caught", "pr_auc", "alarm_caught", "false_per_week")


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--model", "bundle", type=click.Path(exists=True, path_type=Path), help="Default: the starter."
)
def main(data: Path, bundle: Path | None) -> None:
    """Print each measure's mean over the stations of DATA/series, with its 90% interval."""
    model = load_model(bundle)
    rows = {}
    for readings in held_out_stations(data):
        rows[readings.station] = _measures(model, readings)
        click.echo(readings.station, err=True)
    click.echo("\n".join(with_intervals(rows)))


def _measures(model: Model, readings: Readings) -> dict[str, float | None]:
    spilt = with_spills(readings)
    results = Detector(model).push(readings)
    found = _ranking("Spills", spilt, Detector(model).push(spilt))
    changes = {event.id for event in results.events if event.kind == "water" and not event.minor}
    weeks = len(results) * _interval_s(readings) / WEEK_S
    found["Water events that paged, a week"] = len(changes) / weeks
    if has_faults(readings):
        found |= _ranking("Faults", readings, results)
    return found | foresight(results) | fall_counts(model, readings)


def _ranking(kind: str, readings: Readings, results: Results) -> dict[str, float | None]:
    label = readings.labels[LEAD_ROWS:] > 0
    interval_s = _interval_s(readings)
    ours = measures.measure(results.score[LEAD_ROWS:], results.alarm[LEAD_ROWS:], label, interval_s)
    peer = measures.measure(_from_median(readings)[LEAD_ROWS:], label, label, interval_s)
    found = {f"{kind}: {name}": ours[name] for name in RANKING}
    return found | {
        f"{kind}: {name} of the day's median": peer[name] for name in ("caught", "pr_auc")
    }


def _interval_s(readings: Readings) -> float:
    return float(np.median(np.diff(readings.times_s)))


def _from_median(readings: Readings) -> np.ndarray:
    """The simple peer: the largest distance from the median of 96 rows, over its recent size."""
    values = pd.DataFrame(readings.values).ffill()
    away = (values - values.rolling(96, min_periods=1).median().shift()).abs()
    usual = away.rolling(LEAD_ROWS, min_periods=1).quantile(0.9) + away[away > 0].cummin().ffill()
    return (away / usual).max(axis=1).fillna(0).to_numpy()


if __name__ == "__main__":
    main()
