"""The detector beside its peers, in turns in one run on one thread: `python benchmarks/speed`."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

import click
import numpy as np
from peers import Peers

from aglnn_edge.bench.timing import time_each_us
from aglnn_edge.cli.output import echo_table
from aglnn_edge.detect.detector import Detector
from aglnn_edge.host.hardware import describe_hardware
from aglnn_edge.inputs.tables import write_readings
from aglnn_edge.simulate import add_events, simulate_station

CALLS = 20  # in a row, of which the first few only warm the caches
STEP = "rolling step"
PUSH = "Detector.push of one reading"
SCORE = "`score` on a year, per row"
STOCK = "stock unrolled export"
GRU = "ONNX Runtime's fused GRU-128"
PRODUCTS = "the step's matrix products alone"
TARGETS = ((STEP, STOCK, 25), (STEP, GRU, 5), (PUSH, GRU, 1.3), (SCORE, GRU, 2.5))


@click.command()
@click.option("--rounds", default=200, show_default=True)
@click.option("--out", type=click.Path(path_type=Path), help="Also write the figures as JSON.")
def main(rounds: int, out: Path | None) -> None:
    year = add_events(simulate_station(365, seed=7))
    peers = Peers(year[:2000])
    click.echo(f"Torch, the stock export and the rolling step agree within {peers.difference:.1e}.")
    detector = Detector()
    detector.push(year[:4000])
    live = iter([year[row : row + 1] for row in range(4000, 4000 + rounds * CALLS)])
    steps = cycle(peers.steps)
    windows = peers.backend.open()
    work: dict[str, Callable[[object], object]] = {
        "eager torch": lambda _: peers.eager(),
        STOCK: lambda _: peers.stock(),
        GRU: lambda _: peers.gru(),
        STEP: lambda _: windows.advance(*next(steps)),
        PRODUCTS: lambda _: peers.products(),
        PUSH: lambda _: detector.push(next(live)),
    }
    taken_us: dict[str, list[float]] = {name: [] for name in (*work, SCORE)}
    with tempfile.TemporaryDirectory() as folder:
        write_readings(Path(folder, "year.csv"), year)
        for turn in range(rounds):
            for name, call in work.items():
                taken_us[name] += time_each_us(call, range(CALLS))[3:]
            if turn % 40 == 0:
                taken_us[SCORE].append(_score_s(folder) * 1e6 / len(year))
    median_us = {name: round(float(np.median(each)), 1) for name, each in taken_us.items()}
    echo_table(["work", "median µs"], list(median_us.items()))
    click.echo()
    ratios = [
        (ours, peer, round(median_us[peer] / median_us[ours], 2), goal)
        for ours, peer, goal in TARGETS
    ]
    echo_table(["ours", "against", "times faster", "goal"], ratios)
    if out:
        figures = {"hardware": describe_hardware()._asdict(), "median_us": median_us}
        out.write_text(json.dumps(figures, indent=2) + "\n")


def _score_s(folder: str) -> float:
    """The command's CPU time. Other work on the machine changes that less than the clock's."""
    before = os.times()
    command = [sys.executable, "-m", "aglnn_edge", "score", "year.csv", "--out", "scores.csv"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after = os.times()
    user_s = after.children_user - before.children_user
    return user_s + after.children_system - before.children_system


main()
