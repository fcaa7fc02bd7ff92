"""The stations that every variant is trained and tested on, and how much training each gets."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.features.columns import SCORE_SPEC
from aglnn_edge.inputs.files import read_files
from aglnn_edge.model.manifest import FeatureSpec
from aglnn_edge.readings import Readings
from aglnn_edge.simulate import WATERS, add_events, simulate_station
from aglnn_training.data.batches import Example, featurise
from aglnn_training.data.series import LabelledSeries
from aglnn_training.data.synthesis import Injection
from aglnn_training.train import as_steps

SEEDS = (42, 73)


@dataclass(frozen=True)
class Case:
    name: str
    history: Readings
    live: Readings  # its labels are the truth, and are NaN in the lead-in

    @cached_property
    def example(self) -> Example:
        """The live rows in the field recipe's features, which most variants share."""
        return as_example(self.live, SCORE_SPEC)


def as_example(readings: Readings, spec: FeatureSpec) -> Example:
    """Every row's features, and nothing of its label."""
    blank = np.zeros(len(readings))
    series = LabelledSeries(
        replace(readings, labels=None),
        target=blank,
        weight=blank,
        attribution=np.zeros_like(readings.values),
        ordinary=np.zeros(len(readings), bool),
        severity=blank,
    )
    return featurise(series, spec, Injection())._replace(first=0)


@dataclass(frozen=True)
class Setup:
    """The cases, and how much training they get. With no folder, two tiny simulated ones."""

    folder: Path | None
    basins: tuple[tuple[str, ...], ...]  # words in the names of cases that are left out together
    epochs: int
    history_rows: int
    seeds: tuple[int, ...]

    @cached_property
    def cases(self) -> list[Case]:
        if self.folder is None:
            return [_simulated(seed, water) for seed, water in enumerate(WATERS[:2])]
        found = [_read(path.parent) for path in sorted(self.folder.glob("*/truth.csv*"))]
        return [replace(case, history=case.history[-self.history_rows :]) for case in found]

    @cached_property
    def fingerprint(self) -> str:
        """A hash that keeps the results of different setups apart."""
        digest = hashlib.sha256(repr((self.basins, self.epochs, self.history_rows)).encode())
        for case in self.cases:
            digest.update(case.name.encode())
            digest.update(case.history.values.tobytes())
            digest.update(case.live.values.tobytes())
        return digest.hexdigest()[:8]

    def basin_of(self, case: Case) -> tuple[str, ...]:
        """The group that names the case. A case in none is a basin of its own."""
        for words in self.basins:
            if any(word in case.name for word in words):
                return words
        return (case.name,)


def _read(folder: Path) -> Case:
    def read(part: str) -> Readings:
        readings = read_files(list(folder.glob(f"{part}.csv*"))).stations[0]
        return replace(readings, station=folder.name)

    history, live = read("history"), read("live")
    truth = pd.read_csv(next(folder.glob("truth.csv*")))["label"].to_numpy(float)
    lead_in = np.full(len(live) - len(truth), np.nan)
    live = replace(live, labels=np.concatenate([lead_in, truth]))
    return Case(folder.name, as_steps(history, StationConfig()), as_steps(live, StationConfig()))


def _simulated(seed: int, water: str) -> Case:
    history_rows, lead_rows = 1000, 200
    channels = ("ph", "do", "turbidity", "tp")
    readings = simulate_station(18, seed=seed, station=water, water=water, channels=channels)
    readings = add_events(readings, seed, per_week=7)
    live = readings[np.arange(history_rows - lead_rows, len(readings))]  # a copy, unlike a slice
    live.labels[:lead_rows] = np.nan
    return Case(water, readings[:history_rows], live)
