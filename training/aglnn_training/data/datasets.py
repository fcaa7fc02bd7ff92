"""What a network is trained and evaluated on: histories split in time, cleaned and labelled as the recipe says."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple, Protocol

import numpy as np

from aglnn_edge.channels import check_channel_count
from aglnn_edge.config import SiteConfig, StationConfig
from aglnn_edge.detect.features.sets import RelativeFeatures, ZScoreFeatures
from aglnn_edge.errors import InputError
from aglnn_edge.model.manifest import WINDOW, FeatureSpec, Slot
from aglnn_edge.readings import Readings
from aglnn_training.data import cleaning
from aglnn_training.data.batches import Example, featurise
from aglnn_training.data.futures import ROWS_APART_S, Futures, futures_of
from aglnn_training.data.inject import inject_anomalies
from aglnn_training.data.patterns import harmless_patterns
from aglnn_training.data.series import LabelledSeries
from aglnn_training.data.weak_labels import label
from aglnn_training.recipes import Recipe

SPLIT = (0.70, 0.85)
MIN_ROWS = 7 * WINDOW
PIECE_ROWS, LEAD_ROWS = 60_000, 3_000  # a long history goes through in pieces, to bound memory
VALIDATION_ROWS = (
    24_000  # a short part is evaluated several times over, each with other synthetic events
)
VALIDATION_SEED = 2026

Part = Literal["validation", "test"]
Labeller = Callable[[Readings, Recipe, StationConfig], LabelledSeries]


class Dataset(Protocol):
    spec: FeatureSpec
    rows: int  # in one epoch

    def epoch(self, rng: np.random.Generator) -> Iterator[list[Example]]:
        """Every training row once, in groups that fit in memory."""

    @property
    def validation(self) -> list[Example]: ...

    @property
    def test(self) -> list[Example]: ...

    def as_recorded(self) -> Iterator[Example]:
        """The training rows as the live detector would see them, for setting thresholds."""

    def futures(self, rng: np.random.Generator) -> Iterator[Futures]:
        """Training rows with no events added, for the outlook."""

    def held_back_futures(self, part: Part) -> list[Futures]: ...


class Segment(NamedTuple):
    """Rows of one station, after `lead` earlier ones that are there only as their past."""

    readings: Readings
    lead: int = 0


def split(readings: Readings) -> tuple[Segment, Segment, Segment]:
    """Training, validation and test, in that order of time."""
    cuts = [0, *(round(share * len(readings)) for share in SPLIT), len(readings)]
    train, validation, test = (
        Segment(readings[max(0, start - LEAD_ROWS) : stop], min(start, LEAD_ROWS))
        for start, stop in pairwise(cuts)
    )
    return train, validation, test


class SiteDataset:
    """Stations split in time. Scaling comes from the training part alone, and each part is labelled on its own."""

    def __init__(
        self,
        stations: Sequence[Readings],
        recipe: Recipe,
        site: SiteConfig | None = None,
        labeller: Labeller = label,
        relative: FeatureSpec = RelativeFeatures.spec,
    ) -> None:
        _check(stations)
        self._recipe, self._site, self._label = recipe, site or SiteConfig(), labeller
        self._train, self._validation, self._test = zip(*map(split, stations), strict=True)
        self._patterns = {
            (each.station, each.channels): harmless_patterns(each) for each in stations
        }
        self._futures: dict[Part, list[Futures]] = {}
        self._bounds: dict[str, tuple[float, float]] = {}
        self.spec = self._fit_scaling() if recipe.features == "zscore" else relative
        self._series = self._labelled(self._train)
        self.rows = sum(series.loss_rows for series in self._series)
        if not self._series:
            raise InputError(
                f"the history has no unbroken run of more than {WINDOW} readings to train on"
            )

    def epoch(self, rng: np.random.Generator) -> Iterator[list[Example]]:
        group: list[Example] = []
        for index in rng.permutation(len(self._series)):
            group.append(self._example(self._series[index], rng))
            if sum(len(example.inputs) for example in group) > 3 * PIECE_ROWS:
                yield group
                group = []
        if group:
            yield group

    @cached_property
    def validation(self) -> list[Example]:
        return self._held_out(self._validation)

    @cached_property
    def test(self) -> list[Example]:
        return self._held_out(self._test)

    def as_recorded(self) -> Iterator[Example]:
        labelled = (
            self._series if not self._recipe.cleaning else self._labelled(self._train, clean=False)
        )
        return (featurise(series, self.spec, self._recipe.injection) for series in labelled)

    def futures(self, rng: np.random.Generator) -> Iterator[Futures]:
        apart_s = (
            0 if self.rows < PIECE_ROWS else ROWS_APART_S
        )  # a short history has no row to spare
        return (
            futures_of(series.readings, series.config, series.lead, apart_s)
            for series in self._series
        )

    def held_back_futures(self, part: Part) -> list[Futures]:
        if part not in self._futures:  # export asks for them after each of its stages
            self._futures[part] = [
                futures_of(
                    readings[: lead + VALIDATION_ROWS], self._site.station(readings.station), lead
                )
                for readings, lead in (self._validation if part == "validation" else self._test)
            ]
        return self._futures[part]

    def _held_out(self, parts: Sequence[Segment]) -> list[Example]:
        labelled, rng = self._labelled(parts), np.random.default_rng(VALIDATION_SEED)
        rows = sum(series.loss_rows for series in labelled)
        repeats = (
            min(8, -(-VALIDATION_ROWS // rows)) if self._recipe.synthetic_events and rows else 1
        )
        return [self._example(series, rng) for series in labelled * repeats]

    def _example(self, series: LabelledSeries, rng: np.random.Generator) -> Example:
        injection = self._recipe.injection
        if self._recipe.synthetic_events:
            series = inject_anomalies(
                series,
                injection,
                rng,
                self._patterns[series.readings.station, series.readings.channels],
            )
        return featurise(series, self.spec, injection)

    def _labelled(self, parts: Sequence[Segment], clean: bool = True) -> list[LabelledSeries]:
        labelled = []
        for part in parts:
            start_s, config = (
                part.readings.times_s[part.lead],
                self._site.station(part.readings.station),
            )
            if clean and self._recipe.cleaning:
                found = [self._cleaned(run, config) for run in self._regular_runs(part)]
            else:
                found = [self._label(part.readings, self._recipe, config)]
            for series in found:
                series = replace(
                    series, lead=int(np.searchsorted(series.readings.times_s, start_s))
                )
                labelled += series.pieces(PIECE_ROWS, LEAD_ROWS)
        return [
            series
            for series in labelled
            if len(series) > WINDOW and np.isfinite(series.readings.values).any()
        ]

    def _regular_runs(self, part: Segment) -> list[Readings]:
        return cleaning.regularise(part.readings, self._site.station(part.readings.station))

    def _cleaned(self, run: Readings, config: StationConfig) -> LabelledSeries:
        series = self._label(
            run, self._recipe, config
        )  # before winsorising, which would hide the extremes
        ordinary = series.ordinary & ~cleaning.steep_rows(run)
        return replace(series, readings=cleaning.winsorise(run, self._bounds), ordinary=ordinary)

    def _fit_scaling(self) -> FeatureSpec:
        runs = [run for part in self._train for run in self._regular_runs(part)]
        slots = []
        for name in sorted({name for run in runs for name in run.channels}):
            values = np.concatenate([run.column(name) for run in runs if name in run.channels])
            values = values[np.isfinite(values)]
            if len(values):
                low, high = np.quantile(values, [0.01, 0.99]).tolist()
                self._bounds[name], values = (low, high), values.clip(low, high)
                slots.append(
                    Slot(name, float(values.mean()), float(values.std()) if high > low else 1.0)
                )
        check_channel_count(len(slots), "the files of one paper model")
        return ZScoreFeatures.spec_for(slots)


def _check(stations: Sequence[Readings]) -> None:
    for readings in stations:
        rows = int(np.isfinite(readings.values).any(axis=1).sum())
        if rows < MIN_ROWS:
            raise InputError(
                f"the history of {readings.station!r} is too short: it has {rows} readings and training needs "
                f"{MIN_ROWS}, a week at 15 minutes; until then, the starter model needs no training"
            )
