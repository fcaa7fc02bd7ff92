"""The starter model's dataset: stretches of many real and simulated stations, varied anew in every epoch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from aglnn_edge.channels import PAPER_CHANNELS
from aglnn_edge.detect.features.sets import RelativeFeatures
from aglnn_edge.model.manifest import FeatureSpec
from aglnn_edge.readings import Readings
from aglnn_edge.simulate import WATERS, simulate_station
from aglnn_edge.times import DAY_S, HOUR_S
from aglnn_training.data.augment import at_a_faster_pace, augment, blended
from aglnn_training.data.batches import Example, featurise
from aglnn_training.data.datasets import VALIDATION_SEED, Part
from aglnn_training.data.futures import Futures, futures_of
from aglnn_training.data.inject import inject_anomalies
from aglnn_training.data.ponds import simulate_pond
from aglnn_training.data.series import LabelledSeries
from aglnn_training.data.synthesis import Augmentation
from aglnn_training.data.waterworks import simulate_waterworks
from aglnn_training.data.weak_labels import label
from aglnn_training.recipes import Recipe

STRETCHES, STRETCH_ROWS = 48, 4_000
SIMULATED_SHARE, DRINKING_SHARE = 0.14, 0.35  # of all stretches; and of those, the treated water
TRAINING_SHARE = 0.93  # the end of each series is kept for validation
LEAST_ROWS = 400

# The outlook learns from water as it really moves: never played faster, and seldom with made-up analysers.
OUTLOOK_AUGMENTATION = Augmentation(
    stride_shares=(0.6, 0.2, 0.2), faster_share=0, analyser_share=0.03, analyser_strided_share=0.15
)
POND_SHARE, FASTER_SHARE, OTHER_SIMULATED_SHARE = 0.1, 0.15, 0.04
BLENDED_SHARE = 0.5  # a few dozen real stations are soon learnt by heart
FASTER_INTERVALS_S = (60, 120, 300, 300, 600, 600)
YEAR_S = 365 * DAY_S


class PretrainingSet:
    rows = STRETCHES * STRETCH_ROWS

    def __init__(
        self,
        stations: Sequence[Readings],
        recipe: Recipe,
        spec: FeatureSpec = RelativeFeatures.spec,
    ) -> None:
        self._recipe, self.spec = recipe, spec
        self._used_once: list[Example] = []
        cuts = [round(TRAINING_SHARE * len(readings)) for readings in stations]
        self._train = [
            label(readings[:cut], recipe) for readings, cut in zip(stations, cuts, strict=True)
        ]
        self._held_back = [
            label(readings[cut:], recipe) for readings, cut in zip(stations, cuts, strict=True)
        ]

    def epoch(self, rng: np.random.Generator) -> Iterator[list[Example]]:
        """Half new stretches and half the last epoch's, since making one costs nearly as much as learning from it."""
        fresh = [self._example(self._train, rng) for _ in range(STRETCHES - len(self._used_once))]
        examples, self._used_once = self._used_once + fresh, fresh[: STRETCHES // 2]
        yield examples

    @cached_property
    def validation(self) -> list[Example]:
        rng = np.random.default_rng(VALIDATION_SEED)
        return [self._example(self._held_back, rng) for _ in range(STRETCHES // 2)]

    @property
    def test(self) -> list[Example]:
        return []  # a general model is tested on stations that it never saw

    def as_recorded(self) -> Iterator[Example]:
        labelled = [series[-4 * STRETCH_ROWS :] for series in self._train]
        return (featurise(series, self.spec, self._recipe.injection) for series in labelled)

    def futures(self, rng: np.random.Generator) -> Iterator[Futures]:
        while True:
            yield self._futures(self._train, rng)

    def held_back_futures(self, part: Part) -> list[Futures]:
        return self._validation_futures if part == "validation" else []

    @cached_property
    def _validation_futures(self) -> list[Futures]:
        rng = np.random.default_rng(VALIDATION_SEED)
        return [self._futures(self._held_back, rng) for _ in range(STRETCHES // 2)]

    def _futures(self, labelled: list[LabelledSeries], rng: np.random.Generator) -> Futures:
        while True:
            if rng.random() < POND_SHARE:
                source = label(simulate_pond(STRETCH_ROWS, 900, rng), self._recipe)
            else:
                source = (
                    self._simulated(rng)
                    if rng.random() < OTHER_SIMULATED_SHARE
                    else _any_of(labelled, rng)
                )
            readings = augment(
                source, int(STRETCH_ROWS * rng.uniform(0.3, 0.9)), OUTLOOK_AUGMENTATION, rng
            ).readings
            if rng.random() < BLENDED_SHARE:
                other = _any_of(labelled, rng).readings
                readings = blended(
                    readings, other[rng.integers(max(1, len(other) - 3 * STRETCH_ROWS)) :], rng
                )
            if rng.random() < FASTER_SHARE:
                readings = at_a_faster_pace(
                    readings, rng.choice(FASTER_INTERVALS_S), 2 * STRETCH_ROWS, rng
                )
            if _is_long_enough(
                readings
            ):  # at any hour and phase of the tide, so that the clock tells nothing
                return futures_of(
                    replace(readings, times_s=readings.times_s + rng.integers(int(YEAR_S)))
                )

    def _example(self, labelled: list[LabelledSeries], rng: np.random.Generator) -> Example:
        recipe = self._recipe
        while True:
            source = (
                self._simulated(rng) if rng.random() < SIMULATED_SHARE else _any_of(labelled, rng)
            )
            series = augment(
                source, int(STRETCH_ROWS * rng.uniform(0.5, 1.7)), recipe.augmentation, rng
            )
            if _is_long_enough(series.readings):
                return featurise(
                    inject_anomalies(series, recipe.injection, rng), self.spec, recipe.injection
                )

    def _simulated(self, rng: np.random.Generator) -> LabelledSeries:
        if rng.random() < DRINKING_SHARE:
            return label(simulate_waterworks(2 * STRETCH_ROWS, rng), self._recipe)
        interval_s = rng.choice([60, 300, 900, 900, 900, 3600])
        sonde = ("temperature", "conductivity", "ph", "do", "turbidity")
        readings = simulate_station(
            2 * STRETCH_ROWS * interval_s / DAY_S,
            seed=int(rng.integers(1 << 20, 1 << 30)),  # tests and the demo use small seeds
            water=rng.choice(WATERS),
            interval_s=interval_s,
            channels=PAPER_CHANNELS
            if rng.random() < 0.6
            else (*sonde, "nitrate", "orp")[: rng.integers(5, 8)],
            analyser_s=4 * HOUR_S if interval_s >= 900 and rng.random() < 0.6 else None,
        )
        return label(readings, self._recipe)


def _any_of(labelled: list[LabelledSeries], rng: np.random.Generator) -> LabelledSeries:
    weights = np.sqrt(
        [len(series) for series in labelled]
    )  # a long series must not drown the short ones
    return labelled[rng.choice(len(labelled), p=weights / weights.sum())]


def _is_long_enough(readings: Readings) -> bool:
    return np.isfinite(readings.values).any(axis=1).sum() > LEAST_ROWS
