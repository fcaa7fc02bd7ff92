"""Trains a network from scratch with the product's own loop, and scores the live files."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import cycle

import msgspec
import numpy as np
import pandas as pd
from cases import Case, Setup, as_example
from measures import Scored

from aglnn_edge.detect.features.columns import SCORE_SPEC
from aglnn_edge.model.manifest import FeatureSpec
from aglnn_export.export import lighten
from aglnn_training.data.batches import Example
from aglnn_training.data.datasets import Labeller, SiteDataset
from aglnn_training.data.weak_labels import label
from aglnn_training.evaluate import read_out
from aglnn_training.fit import fit, prepare_torch
from aglnn_training.model.architecture import Architecture
from aglnn_training.model.network import AGLNN
from aglnn_training.recipes import FIELD, PAPER, PRETRAINING, Recipe

DRAWS = 8  # of synthetic events, which the epochs then go through in turn
SEASONS = ("winter", "spring", "summer", "autumn")
# As in the starter's first stage. What its second one teaches would add the same to every network.
FULL = msgspec.structs.replace(
    FIELD,
    batch=24,
    departure_gain=0.0,
    distance_gain=0.0,
    injection=PRETRAINING.injection,
    outlook=None,
)
SMALL = msgspec.structs.replace(
    FULL,
    hidden=FULL.hidden // 2,
    embedding=FULL.embedding // 2,
    rank=FULL.rank // 2,
    light_share=0.0,
)
# The paper's own sequences score one row each, which costs 96 times as much.
SMALL_PAPER = msgspec.structs.replace(
    PAPER,
    hidden=SMALL.hidden,
    embedding=SMALL.embedding,
    context=FIELD.context,
    scored=FIELD.scored,
    batch=8,
)


class FixedDraws(SiteDataset):
    """Draws its synthetic events once, so that all variants with a seed learn the same rows."""

    def draw(self, seed: int, epochs: int) -> FixedDraws:
        rng = np.random.default_rng(seed)
        self._draws = [list(SiteDataset.epoch(self, rng)) for _ in range(min(DRAWS, epochs))]
        return self

    def rewind(self) -> FixedDraws:
        self._turns = cycle(self._draws)
        return self

    def epoch(self, rng: np.random.Generator) -> Iterator[list[Example]]:
        return iter(next(self._turns))


@dataclass(frozen=True)
class Learner:
    """A kind of network and its training. Each method that yields scores is one way to test it."""

    build: Callable[[Architecture], AGLNN] = AGLNN
    recipe: Recipe = SMALL
    labeller: Labeller = label

    def shaped(self, **changes: object) -> Learner:
        """The same, with these changes to the architecture."""

        def build(shape: Architecture) -> AGLNN:
            return self.build(msgspec.structs.replace(shape, **changes))

        return replace(self, build=build)

    def tuned(self, **changes: object) -> Learner:
        """The same, with these changes to the recipe."""
        return replace(self, recipe=msgspec.structs.replace(self.recipe, **changes))

    def together(self, setup: Setup, seed: int) -> Iterator[Scored]:
        """One model of all the histories."""
        yield from self._trained_and_tested(setup, seed, setup.cases, setup.cases)

    def apart(self, setup: Setup, seed: int) -> Iterator[Scored]:
        """A model for each station, as the paper's z-scores need."""
        for case in setup.cases:
            yield from self._trained_and_tested(setup, seed, [case], [case])

    def basin_left_out(self, setup: Setup, seed: int) -> Iterator[Scored]:
        """Each basin is scored by a model of the others."""
        for basin in dict.fromkeys(map(setup.basin_of, setup.cases)):
            inside = [case for case in setup.cases if setup.basin_of(case) == basin]
            outside = [case for case in setup.cases if setup.basin_of(case) != basin]
            if outside:
                yield from self._trained_and_tested(setup, seed, outside, inside)

    def by_season(self, setup: Setup, seed: int) -> Iterator[Scored]:
        """Every live row is later than its history. Seasons are the northern ones."""
        for case, scored in zip(setup.cases, self.together(setup, seed), strict=True):
            season = pd.to_datetime(case.live.times_s, unit="s").month % 12 // 3
            for index, name in enumerate(SEASONS):
                truth = np.where(season == index, scored.truth, np.nan)
                yield scored._replace(truth=truth, part=name)

    def stage_by_stage(self, setup: Setup, seed: int) -> Iterator[Scored]:
        """One model of all the histories, after each stage of export."""
        network, dataset = self._train(setup, seed, setup.cases)
        for stage, lighter in lighten(network, dataset, self.recipe, seed):
            for case in setup.cases:
                yield self._test(lighter, dataset.spec, case)._replace(part=stage)

    def _trained_and_tested(
        self, setup: Setup, seed: int, trained_on: Sequence[Case], tested: Sequence[Case]
    ) -> Iterator[Scored]:
        network, dataset = self._train(setup, seed, trained_on)
        return (self._test(network, dataset.spec, case) for case in tested)

    def _train(self, setup: Setup, seed: int, cases: Sequence[Case]) -> tuple[AGLNN, FixedDraws]:
        # Only these settings shape the rows, so variants that differ in others share a dataset.
        base = SMALL_PAPER if self.recipe.cleaning else SMALL
        data_recipe = msgspec.structs.replace(base, weak_weight=self.recipe.weak_weight)
        names = tuple(case.name for case in cases)
        dataset = _dataset(setup, names, data_recipe, self.labeller, seed).rewind()
        device = prepare_torch(seed)
        recipe = self.recipe.adjusted(setup.epochs)
        network = self.build(recipe.architecture(dataset.spec.width)).to(device)
        fit(network, dataset, recipe, seed)
        return network, dataset

    def _test(self, network: AGLNN, spec: FeatureSpec, case: Case) -> Scored:
        example = case.example if spec == SCORE_SPEC else as_example(case.live, spec)
        (readout,) = read_out(network, [example], self.recipe)
        return Scored(case.name, readout.score(self.recipe), case.live.labels)


@lru_cache(maxsize=3)  # about 1 GB each
def _dataset(
    setup: Setup, names: tuple[str, ...], recipe: Recipe, labeller: Labeller, seed: int
) -> FixedDraws:
    histories = [case.history for case in setup.cases if case.name in names]
    dataset = FixedDraws(histories, recipe, labeller=labeller, relative=SCORE_SPEC)
    return dataset.draw(seed, setup.epochs)
