"""The sources that are held out, whole, and the trials that are made of their stations."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from aglnn_edge.inputs.files import read_files
from aglnn_edge.readings import Readings
from aglnn_edge.simulate.events import apply_change, draw_change

# A third of the sources of `series/`. Pringle Creek is NEON's too, so a candidate must also leave
# that case out.
HELD_OUT = ("gtm", "stlouis", "neon", "goodwin", "mataponi")
MAX_ROWS = 34_000  # a year at 15 minutes, so that no station takes most of the time
SPILT_ROWS = 12_000
LEAD_ROWS = 960  # these only give the detector its past
FAINTEST_SPILL = 1.5  # of the channel's usual swing
ROWS_BETWEEN_SPILLS = (60, 240)
LEAST_FAULT_ROWS = 10


def held_out_stations(data: Path) -> list[Readings]:
    paths = [
        path
        for path in sorted(data.glob("series/*.csv*"))
        if any(word in path.name for word in HELD_OUT)
    ]
    return [
        replace(read_files([path]).stations[0][:MAX_ROWS], station=path.name.partition(".")[0])
        for path in paths
    ]


def has_faults(readings: Readings) -> bool:
    if readings.labels is None:
        return False
    return np.nansum(readings.labels[LEAD_ROWS:]) >= LEAST_FAULT_ROWS


def with_spills(readings: Readings, seed: int = 0) -> Readings:
    """A stretch with no real faults, with faint spills added and labelled."""
    clean = _cleanest_stretch(readings)
    values = clean.values.copy()
    labels = np.zeros(len(clean))
    rng = np.random.default_rng([seed, *readings.station.encode()])
    row = LEAD_ROWS
    while (row := row + int(rng.integers(*ROWS_BETWEEN_SPILLS))) < len(clean):
        change = draw_change(clean, row, rng, FAINTEST_SPILL)
        shown = apply_change(values, clean.channels, change).any(axis=1)
        labels[row + np.flatnonzero(shown)] = 1
        row += len(shown)
    return replace(clean, values=values.round(4), labels=labels)


def _cleanest_stretch(readings: Readings) -> Readings:
    """The stretch with the fewest real faults, less the rows of those."""
    faulty = np.zeros(len(readings), bool) if readings.labels is None else readings.labels > 0
    starts = range(0, max(len(readings) - SPILT_ROWS, 1), 500)
    first = min(starts, key=lambda row: faulty[row : row + SPILT_ROWS].sum())
    return readings[first + np.flatnonzero(~faulty[first : first + SPILT_ROWS])]
