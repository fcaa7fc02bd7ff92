"""Three real rivers with three stations each, and simulated plumes that travel down them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aglnn_edge.inputs.files import read_files
from aglnn_edge.readings import Readings
from aglnn_edge.simulate import simulate_station
from aglnn_edge.simulate.events import (
    VISIBLE,
    Change,
    apply_change,
    draw_directions,
    log_uniform,
    usual_swing,
)
from aglnn_edge.times import HOUR_S

STEP_S = 900.0
FLOW_ERROR = 0.4  # a plume's travel time is up to this far off the usual one
PECLET = (30, 300)  # a plume with a lower one spreads more
RELEASE_ROWS = (4, 32)  # 1 to 8 hours
RELEASE_TRAVEL_S = HOUR_S  # from the outfall to the first station that the plume passes
KEPT_IN_A_REACH = (0.7, 1)  # after decay and dilution
# Each station's file, from the top, and the hours from the station above. Those are the lags at
# which changes in conductivity agree best. The St. Louis has no such lag, so its hours are assumed.
RIVERS: dict[str, dict[str, float]] = {
    "Poudre": {"poudre-1-salyer": 0, "poudre-2-udall": 1.5, "poudre-3-riverbend": 1.25},
    "St. Louis": {
        "stlouis-1-oliver-2021": 0,
        "stlouis-2-blatnik-2021": 12,
        "stlouis-3-barkers-2021": 6,
    },
    "Logan": {"logan-tonygrove-2020": 0, "logan-waterlab-2020": 6, "logan-mainstreet-2020": 2},
}


class Passage(NamedTuple):
    """A plume at one station."""

    first_s: float  # while it is at a tenth of its peak or more
    last_s: float
    moves: frozenset[tuple[str, bool]]  # each channel, and whether it rises


@dataclass(frozen=True)
class Reach:
    """A river's stations from the top, cut to the times and channels that all of them have."""

    name: str
    stations: list[Readings]
    travel_s: list[float]  # to each station but the first, from the one above

    def __len__(self) -> int:
        return len(self.stations[0])

    def __getitem__(self, rows: slice) -> Reach:
        return replace(self, stations=[readings[rows] for readings in self.stations])


def read_rivers(folder: Path | None) -> list[Reach]:
    """With no folder, a short simulated river that only shows that everything runs."""
    if folder is None:
        channels = ("ph", "do", "conductivity")
        stations = [
            simulate_station(24, seed=seed, station=name, channels=channels)
            for seed, name in enumerate("abc")
        ]
        return [Reach("Simulated", stations, [3 * HOUR_S, 5 * HOUR_S])]
    return [_read(folder, name, hours) for name, hours in RIVERS.items()]


def _read(folder: Path, river: str, hours: dict[str, float]) -> Reach:
    found = {name: read_files([folder / f"{name}.csv.gz"]).stations[0] for name in hours}
    times_s = reduce(np.intersect1d, (readings.times_s for readings in found.values()))
    in_all = set.intersection(*(set(readings.channels) for readings in found.values()))
    channels = tuple(sorted(in_all))
    stations = []
    for name, readings in found.items():
        shared = readings[np.isin(readings.times_s, times_s)]
        values = np.column_stack([shared.column(channel) for channel in channels])
        stations.append(Readings(name, channels, times_s, values))
    return Reach(river, stations, [each * HOUR_S for each in hours.values()][1:])


def route(concentration: np.ndarray, travel_s: float, peclet: float) -> np.ndarray:
    """What passes the foot of a reach, by advection and dispersion.

    It solves ∂c/∂t + u ∂c/∂x = D ∂²c/∂x², with Péclet number uL/D.
    """
    age = np.arange(1, 4 * travel_s / STEP_S + 1) * STEP_S / travel_s
    response = np.exp(-peclet * (age - 1) ** 2 / (4 * age)) / age**1.5
    return np.convolve(concentration, [0, *response / response.sum()])


def add_plumes(
    reach: Reach,
    rng: np.random.Generator,
    spacing: int,
    strengths: tuple[float, float],
    local_share: float,
) -> tuple[Reach, list[dict[int, Passage]]]:
    """A labelled copy with a plume about every `spacing` rows, and the plumes.

    A plume is its passages, by the numbers of the stations. `strengths` bounds its peak, in usual
    swings of the station that swings most. `local_share` of them enter below the first station.
    """
    stations = [
        replace(each, values=each.values.copy(), labels=np.zeros(len(each)))
        for each in reach.stations
    ]
    plumes = []
    for slot in range(spacing, len(reach) - spacing // 2, spacing):
        row = slot + int(rng.integers(-spacing // 4, spacing // 4))
        swings = np.fmax.reduce([usual_swing(each, row) for each in reach.stations])
        directions = draw_directions(rng, stations[0].channels)
        sizes = np.nan_to_num(directions * swings) * log_uniform(rng, *strengths)
        entry = int(rng.integers(1, len(stations))) if rng.random() < local_share else 0
        slowness = rng.uniform(1 - FLOW_ERROR, 1 + FLOW_ERROR)
        peclet = log_uniform(rng, *PECLET)
        release = np.ones(round(log_uniform(rng, *RELEASE_ROWS)))

        concentration = route(release, RELEASE_TRAVEL_S, peclet)
        passages = {}
        for number in range(entry, len(stations)):
            if number > entry:
                travel_s = slowness * reach.travel_s[number - 1]
                kept = rng.uniform(*KEPT_IN_A_REACH)
                concentration = kept * route(concentration, travel_s, peclet)
            passages[number] = _add_passage(stations[number], row, concentration, sizes)
        plumes.append(passages)
    return replace(reach, stations=stations), plumes


def _add_passage(
    readings: Readings, row: int, concentration: np.ndarray, sizes: np.ndarray
) -> Passage:
    """Add a plume to a station's values and labels, in place. It was released at `row`."""
    times_s, channels = readings.times_s, readings.channels
    ages_s = np.arange(len(concentration)) * STEP_S
    rows = slice(row, np.searchsorted(times_s, times_s[row] + ages_s[-1]))
    peak = concentration.max()
    envelope = np.interp(times_s[rows] - times_s[row], ages_s, concentration / peak)
    shown = apply_change(readings.values, channels, Change(row, envelope, sizes * peak))
    readings.labels[rows][shown.any(axis=1)] = 1

    visible_s = times_s[row] + ages_s[concentration >= VISIBLE * peak]
    moves = ((name, bool(size > 0)) for name, size in zip(channels, sizes, strict=True) if size)
    return Passage(visible_s[0], visible_s[-1], frozenset(moves))
