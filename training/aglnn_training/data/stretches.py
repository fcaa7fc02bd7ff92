"""Random stretches of real and simulated stations, each varied as another station might be."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from aglnn_edge.channels import PAPER_CHANNELS
from aglnn_edge.model.manifest import FeatureSpec
from aglnn_edge.readings import Readings
from aglnn_edge.simulate import WATERS, simulate_station
from aglnn_edge.times import DAY_S, HOUR_S
from aglnn_training.data.augment import at_a_faster_pace, augment, blended
from aglnn_training.data.batches import Example, featurise
from aglnn_training.data.futures import Futures, futures_of
from aglnn_training.data.inject import inject_anomalies
from aglnn_training.data.series import LabelledSeries
from aglnn_training.data.simulated.ponds import simulate_pond
from aglnn_training.data.simulated.waterworks import simulate_waterworks
from aglnn_training.data.slides import with_slides
from aglnn_training.data.synthesis import Augmentation
from aglnn_training.data.weak_labels import label
from aglnn_training.recipes import Recipe

STRETCH_ROWS = 4_000  # on average, for the score
LEAST_ROWS = 400
SIMULATED_SHARE = 0.14
DRINKING_SHARE = 0.35  # of the simulated stations
PAPER_CHANNELS_SHARE = 0.6  # of the others; the rest have a sonde's channels
ANALYSER_SHARE = 0.6
SIMULATED_INTERVALS_S = (60, 300, 900, 900, 900, 3600)
SONDE_CHANNELS = ("temperature", "conductivity", "ph", "do", "turbidity", "nitrate", "orp")

# The outlook learns from water as it really moves: never played faster, and seldom with analysers.
OUTLOOK_AUGMENTATION = Augmentation(
    stride_shares=(0.6, 0.2, 0.2), faster_share=0, analyser_share=0.03, analyser_strided_share=0.15
)
POND_SHARE = 0.1
OTHER_SIMULATED_SHARE = 0.04
BLENDED_SHARE = 0.5  # a few dozen real stations are soon learnt by heart
FASTER_SHARE = 0.15
FASTER_INTERVALS_S = (60, 120, 300, 300, 600, 600)
YEAR_S = 365 * DAY_S


@dataclass(frozen=True)
class Stretches:
    stations: list[LabelledSeries]
    recipe: Recipe
    spec: FeatureSpec

    def example(self, rng: np.random.Generator) -> Example:
        """A stretch with spills and faults added, for the score."""
        injection = self.recipe.injection
        while True:
            source = self._source(SIMULATED_SHARE, rng)
            rows = int(STRETCH_ROWS * rng.uniform(0.5, 1.7))
            series = augment(source, rows, self.recipe.augmentation, rng)
            if _is_long_enough(series.readings):
                return featurise(inject_anomalies(series, injection, rng), self.spec, injection)

    def futures(self, rng: np.random.Generator) -> Futures:
        """A stretch for the outlook. It has slides, but no spills: nothing foretells those."""
        while True:
            if rng.random() < POND_SHARE:
                source = label(simulate_pond(STRETCH_ROWS, 900, rng), self.recipe)
            else:
                source = self._source(OTHER_SIMULATED_SHARE, rng)
            rows = int(STRETCH_ROWS * rng.uniform(0.3, 0.9))
            readings = augment(source, rows, OUTLOOK_AUGMENTATION, rng).readings
            if rng.random() < BLENDED_SHARE:
                other = self._real(rng).readings
                first = rng.integers(max(1, len(other) - 3 * STRETCH_ROWS))
                readings = blended(readings, other[first:], rng)
            if rng.random() < FASTER_SHARE:
                interval_s = rng.choice(FASTER_INTERVALS_S)
                readings = at_a_faster_pace(readings, interval_s, 2 * STRETCH_ROWS, rng)
            if _is_long_enough(readings):
                return futures_of(_at_any_time(with_slides(readings, rng), rng))

    def _source(self, simulated_share: float, rng: np.random.Generator) -> LabelledSeries:
        if rng.random() < simulated_share:
            return label(_simulated(rng), self.recipe)
        return self._real(rng)

    def _real(self, rng: np.random.Generator) -> LabelledSeries:
        # The square root keeps a long series from drowning the short ones.
        weights = np.sqrt([len(series) for series in self.stations])
        return self.stations[rng.choice(len(weights), p=weights / weights.sum())]


def _simulated(rng: np.random.Generator) -> Readings:
    rows = 2 * STRETCH_ROWS
    if rng.random() < DRINKING_SHARE:
        return simulate_waterworks(rows, rng)
    interval_s = rng.choice(SIMULATED_INTERVALS_S)
    channels: tuple[str, ...] = PAPER_CHANNELS
    if rng.random() > PAPER_CHANNELS_SHARE:
        channels = SONDE_CHANNELS[: rng.integers(5, 8)]
    has_analysers = interval_s >= 900 and rng.random() < ANALYSER_SHARE
    return simulate_station(
        rows * interval_s / DAY_S,
        seed=int(rng.integers(1 << 20, 1 << 30)),  # tests and the demo use small seeds
        water=rng.choice(WATERS),
        interval_s=interval_s,
        channels=channels,
        analyser_s=4 * HOUR_S if has_analysers else None,
    )


def _at_any_time(readings: Readings, rng: np.random.Generator) -> Readings:
    """Moved to a random hour and phase of the tide, so that the clock tells nothing."""
    return replace(readings, times_s=readings.times_s + rng.integers(int(YEAR_S)))


def _is_long_enough(readings: Readings) -> bool:
    return np.isfinite(readings.values).any(axis=1).sum() > LEAST_ROWS
