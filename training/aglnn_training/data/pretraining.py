"""The starter model's dataset: stretches of many stations, drawn anew in every epoch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice

import numpy as np

from aglnn_edge.detect.features.sets import RelativeFeatures
from aglnn_edge.model.manifest import FeatureSpec
from aglnn_edge.readings import Readings
from aglnn_training.data.batches import Example, featurise
from aglnn_training.data.datasets import VALIDATION_SEED, Part
from aglnn_training.data.futures import Futures
from aglnn_training.data.stretches import STRETCH_ROWS, Stretches
from aglnn_training.data.weak_labels import label
from aglnn_training.parallel import in_parallel, random_draws
from aglnn_training.recipes import Recipe

STRETCHES = 48  # in an epoch
VALIDATION_STRETCHES = 24
TRAINING_SHARE = 0.93  # the end of each series is kept for validation
CALIBRATION_ROWS = 16_000  # of each series


class PretrainingSet:
    rows = STRETCHES * STRETCH_ROWS

    def __init__(
        self,
        stations: Sequence[Readings],
        recipe: Recipe,
        spec: FeatureSpec = RelativeFeatures.spec,
    ) -> None:
        self.spec = spec
        self._recipe = recipe
        self._train = self._stretches(each[: _cut(each)] for each in stations)
        self._held_back = self._stretches(each[_cut(each) :] for each in stations)
        self._examples: Iterator[Example] | None = None
        self._used_once: list[Example] = []

    def epoch(self, rng: np.random.Generator) -> Iterator[list[Example]]:
        """Each stretch serves two epochs, since making it costs as much as learning from it."""
        if self._examples is None:
            self._examples = random_draws(self._train.example, rng)
        fresh = list(islice(self._examples, STRETCHES - len(self._used_once)))
        examples = self._used_once + fresh
        self._used_once = fresh[: STRETCHES // 2]
        yield examples

    @cached_property
    def validation(self) -> list[Example]:
        draws = random_draws(self._held_back.example, np.random.default_rng(VALIDATION_SEED))
        return list(islice(draws, VALIDATION_STRETCHES))

    @property
    def test(self) -> list[Example]:
        return []  # a general model is tested on stations that it never saw

    def as_recorded(self) -> Iterator[Example]:
        make = partial(featurise, spec=self.spec, injection=self._recipe.injection)
        return in_parallel(make, (series[-CALIBRATION_ROWS:] for series in self._train.stations))

    def futures(self, rng: np.random.Generator) -> Iterator[Futures]:
        return random_draws(self._train.futures, rng)

    def held_back_futures(self, part: Part) -> list[Futures]:
        return self._validation_futures if part == "validation" else []

    @cached_property
    def _validation_futures(self) -> list[Futures]:
        draws = random_draws(self._held_back.futures, np.random.default_rng(VALIDATION_SEED))
        return list(islice(draws, VALIDATION_STRETCHES))

    def _stretches(self, parts: Iterable[Readings]) -> Stretches:
        labelled = in_parallel(partial(label, recipe=self._recipe), parts)
        return Stretches(list(labelled), self._recipe, self.spec)


def _cut(readings: Readings) -> int:
    return round(TRAINING_SHARE * len(readings))
