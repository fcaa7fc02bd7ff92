"""CPU time and peak memory of each interface that takes a file, by its size. Linux only.

python benchmarks/scaling.py
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from aglnn_edge.channels import CHANNELS, PAPER_CHANNELS
from aglnn_edge.cli.output import echo_table
from aglnn_edge.inputs.tables import write_readings
from aglnn_edge.simulate import add_events, simulate_station

INPUTS = {  # stations, days, channels
    "2 days": (1, 2, PAPER_CHANNELS),
    "1 year": (1, 365, PAPER_CHANNELS),
    "10 years": (1, 3650, PAPER_CHANNELS),
    "1 year, 1 channel": (1, 365, ("do",)),
    "1 year, 16 channels": (1, 365, (*CHANNELS, "flow", "fdom")),
    "1,000 stations, 2 days": (1000, 2, PAPER_CHANNELS),
}
CLI = ("-m", "aglnn_edge")
INTERFACES = {
    "convert": (*CLI, "convert", "in.csv", "--out", "clean.csv"),
    "score": (*CLI, "score", "in.csv", "--out", "scores.csv"),
    "evaluate": (*CLI, "evaluate", "in.csv"),
    "report": (*CLI, "report", "in.csv", "--out", "report.html"),
    "history import": (*CLI, "history", "import", "in.csv", "--state-dir", "state"),
    "Python": ("-c", "import aglnn_edge as a; a.score(a.read_file('in.csv'))"),
}


def cost(words: tuple[str, ...], folder: str) -> str:
    """The CPU time and peak memory of Python with these arguments, as a cell of the table."""
    log_path = Path(folder, "log")
    with log_path.open("w") as log:
        process = subprocess.Popen([sys.executable, *words], cwd=folder, stdout=log, stderr=log)
        _, status, used = os.wait4(process.pid, 0)  # unlike `wait`, it gives the peak memory
    if status:
        click.echo(log_path.read_text().rstrip().rpartition("\n")[2], err=True)
        return "refused"
    return f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss // 1024} MB"


@click.command(help=__doc__)
def main() -> None:
    rows = []
    for name, (count, days, channels) in INPUTS.items():
        stations = [
            simulate_station(days, seed=50 + n, station=f"s{n}", channels=channels)
            for n in range(count)
        ]
        with tempfile.TemporaryDirectory() as folder:
            write_readings(Path(folder, "in.csv"), [add_events(readings) for readings in stations])
            rows.append([name, *(cost(words, folder) for words in INTERFACES.values())])
    echo_table(["input", *INTERFACES], rows)


if __name__ == "__main__":
    main()
