"""The daily figures as CSV."""

from __future__ import annotations

import csv
import math
from pathlib import Path
from typing import Mapping, Sequence

from aglnn_edge.host.disk import replacing
from aglnn_edge.inputs.tables import safe_cell
from aglnn_edge.record.figures import Figures

HEADER = [
    "date",
    "station",
    "channel",
    "readings",
    "capture",
    "min",
    "mean",
    "max",
    "hours_warning",
    "hours_harmful",
]


def write_daily(path: Path, stations: Mapping[str, Sequence[Figures]]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(HEADER)
        for station, days in stations.items():
            writer.writerows(_row(station, day) for day in days)


def _row(station: str, day: Figures) -> list[object]:
    hours = (day.hours_warning, day.hours_harmful)
    numbers = (round(day.capture, 4), day.min, day.mean, day.max, *hours)
    cells = ["" if math.isnan(number) else f"{number:.7g}" for number in numbers]
    return [day.first_day, safe_cell(station), safe_cell(day.channel), day.readings, *cells]
