from __future__ import annotations

from pathlib import Path

import click

from aglnn_edge.cli.options import OUTPUT_FILE
from aglnn_edge.errors import InputError
from aglnn_edge.times import DAY_S, parse_duration

MAX_ROWS = 10_000_000
_DRILL_ROWS = 12  # enough for the spill to turn the light red


@click.command()
@click.option("--days", type=click.FloatRange(0, min_open=True), default=90.0, show_default=True)
@click.option("--out", required=True, type=OUTPUT_FILE, help="The CSV to write.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Each seed is another station.")
@click.option(
    "--water", type=click.Choice(["river", "lake", "estuary"]), default="river", show_default=True
)
@click.option("--interval", default="15m", show_default=True, help="The time between readings.")
@click.option("--events-per-week", type=click.FloatRange(0, 100), default=1.0, show_default=True)
@click.option(
    "--drill", is_flag=True, help="End in a spill that takes the oxygen, and so turns red."
)
def simulate(
    days: float,
    out: Path,
    seed: int,
    water: str,
    interval: str,
    events_per_week: float,
    drill: bool,
) -> None:
    """Write a simulated station's seven channels, with its pollution events labelled."""
    from aglnn_edge.inputs.tables import write_readings
    from aglnn_edge.simulate import add_events, add_spill, simulate_station

    interval_s = parse_duration(interval)
    if not interval_s <= days * DAY_S <= MAX_ROWS * interval_s:
        raise InputError(f"--days and --interval must give from 1 to {MAX_ROWS:,} readings")
    readings = simulate_station(days, seed=seed, water=water, interval_s=interval_s)
    if events_per_week:
        readings = add_events(readings, seed, events_per_week)
    if drill:
        readings = add_spill(readings, max(0, len(readings) - _DRILL_ROWS), anoxic=True)
    write_readings(out, readings)
    click.echo(f"Wrote {len(readings):,} readings to {out}.", err=True)
