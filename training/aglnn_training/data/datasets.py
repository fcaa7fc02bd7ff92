"""What a network is trained and judged on: histories, split in time, cleaned and labelled."""

from __future__ import annotations

import math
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
from aglnn_edge.times import DAY_S
from aglnn_training.data import cleaning
from aglnn_training.data.batches import Example, featurise
from aglnn_training.data.futures import ROWS_APART_S, Futures, futures_of
from aglnn_training.data.inject import inject_anomalies
from aglnn_training.data.patterns import harmless_patterns
from aglnn_training.data.series import LabelledSeries
from aglnn_training.data.slides import with_slides
from aglnn_training.data.weak_labels import label
from aglnn_training.recipes import Recipe

SPLIT = (0.70, 0.85)  # the shares of a history at which validation and test begin
MIN_ROWS = 7 * WINDOW
PIECE_ROWS = 60_000  # a long history goes through in pieces, to bound memory
GROUP_ROWS = 3 * PIECE_ROWS  # about as many as are in memory at once
LEAD_ROWS = 3_000  # before a piece or a part, to give the features their past weeks
# A short part is evaluated several times over, each with other synthetic events.
VALIDATION_ROWS = 24_000
MAX_REPEATS = 8
# With fewer slides than so many days hold, a station's model forgets what the starter knew of them.
SLIDES_SPAN_S = 500 * DAY_S
MAX_COPIES = 8
WINSOR_QUANTILES = (0.01, 0.99)  # the paper recipe clips each channel to these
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
        """Training rows with slides added, for the outlook."""

    def held_back_futures(self, part: Part) -> list[Futures]: ...


class Segment(NamedTuple):
    """Rows of one station, after `lead` earlier ones that are there only as their past."""

    readings: Readings
    lead: int = 0


def split(readings: Readings) -> tuple[Segment, Segment, Segment]:
    """Training, validation and test, in that order of time."""
    cuts = [0, *(round(share * len(readings)) for share in SPLIT), len(readings)]
    train, validation, test = (
        Segment(readings[max(0, start - LEAD_ROWS) : stop], lead=min(start, LEAD_ROWS))
        for start, stop in pairwise(cuts)
    )
    return train, validation, test


class SiteDataset:
    """Stations split in time.

    Scaling comes from the training part alone, and each part is labelled on its own.
    """

    def __init__(
        self,
        stations: Sequence[Readings],
        recipe: Recipe,
        site: SiteConfig | None = None,
        labeller: Labeller = label,
        relative: FeatureSpec = RelativeFeatures.spec,
    ) -> None:
        _check_long_enough(stations)
        self._recipe = recipe
        self._site = site or SiteConfig()
        self._label = labeller
        self._train, self._validation, self._test = zip(*map(split, stations), strict=True)
        self._patterns = {
            (each.station, each.channels): harmless_patterns(each) for each in stations
        }
        self._futures: dict[Part, list[Futures]] = {}
        self._bounds: dict[str, tuple[float, float]] = {}
        self.spec = self._fit_scaling() if recipe.features == "zscore" else relative
        self._series = self._labelled(self._train, clean=recipe.cleaning)
        self.rows = sum(series.loss_rows for series in self._series)
        if not self._series:
            raise InputError(
                f"the history has no unbroken run of more than {WINDOW} readings to train on"
            )

    def epoch(self, rng: np.random.Generator) -> Iterator[list[Example]]:
        group: list[Example] = []
        for index in rng.permutation(len(self._series)):
            group.append(self._example(self._series[index], rng))
            if sum(len(example.inputs) for example in group) > GROUP_ROWS:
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
        labelled = self._series
        if self._recipe.cleaning:
            labelled = self._labelled(self._train, clean=False)
        return (featurise(series, self.spec, self._recipe.injection) for series in labelled)

    def futures(self, rng: np.random.Generator) -> Iterator[Futures]:
        """A short history is copied, to hold enough slides. Each copy teaches other rows."""
        apart_s = 0 if self.rows < PIECE_ROWS else ROWS_APART_S  # a short history needs every row
        span_s = sum(np.ptp(series.readings.times_s) for series in self._series)
        copies = min(math.ceil(SLIDES_SPAN_S / span_s), MAX_COPIES)
        for series in self._series:
            for copy in range(copies):
                readings = with_slides(series.readings, rng)
                futures = futures_of(readings, series.config, series.lead, apart_s)
                yield futures.of_rows(slice(copy, None, copies))

    def held_back_futures(self, part: Part) -> list[Futures]:
        if part not in self._futures:  # export asks for them after each of its stages
            segments = self._validation if part == "validation" else self._test
            self._futures[part] = [
                futures_of(readings[: lead + VALIDATION_ROWS], self._config(readings), lead)
                for readings, lead in segments
            ]
        return self._futures[part]

    def _config(self, readings: Readings) -> StationConfig:
        return self._site.station(readings.station)

    def _held_out(self, parts: Sequence[Segment]) -> list[Example]:
        labelled = self._labelled(parts, clean=self._recipe.cleaning)
        rows = sum(series.loss_rows for series in labelled)
        if self._recipe.synthetic_events and rows:
            labelled *= min(MAX_REPEATS, math.ceil(VALIDATION_ROWS / rows))
        rng = np.random.default_rng(VALIDATION_SEED)
        return [self._example(series, rng) for series in labelled]

    def _example(self, series: LabelledSeries, rng: np.random.Generator) -> Example:
        injection = self._recipe.injection
        if self._recipe.synthetic_events:
            patterns = self._patterns[series.readings.station, series.readings.channels]
            series = inject_anomalies(series, injection, rng, patterns)
        return featurise(series, self.spec, injection)

    def _labelled(self, parts: Sequence[Segment], clean: bool) -> list[LabelledSeries]:
        """The parts with their labels, in pieces. A piece with nothing to learn is left out."""
        pieces = []
        for part in parts:
            if clean:
                runs = [self._cleaned(run) for run in self._regular_runs(part)]
            else:
                runs = [self._label(part.readings, self._recipe, self._config(part.readings))]
            start_s = part.readings.times_s[part.lead]
            for series in runs:
                lead = int(np.searchsorted(series.readings.times_s, start_s))
                pieces += replace(series, lead=lead).pieces(PIECE_ROWS, LEAD_ROWS)
        return [
            piece
            for piece in pieces
            if len(piece) > WINDOW and np.isfinite(piece.readings.values).any()
        ]

    def _regular_runs(self, part: Segment) -> list[Readings]:
        return cleaning.regularise(part.readings, self._config(part.readings))

    def _cleaned(self, run: Readings) -> LabelledSeries:
        """The run, labelled and then winsorised. The other order would hide the extremes."""
        series = self._label(run, self._recipe, self._config(run))
        ordinary = series.ordinary & ~cleaning.steep_rows(run)
        return replace(series, readings=cleaning.winsorise(run, self._bounds), ordinary=ordinary)

    def _fit_scaling(self) -> FeatureSpec:
        """The paper's z-score features. It also sets the bounds for winsorising."""
        runs = [run for part in self._train for run in self._regular_runs(part)]
        slots = []
        for name in sorted({name for run in runs for name in run.channels}):
            values = np.concatenate([run.column(name) for run in runs if name in run.channels])
            values = values[np.isfinite(values)]
            if not len(values):
                continue
            low, high = np.quantile(values, WINSOR_QUANTILES).tolist()
            self._bounds[name] = (low, high)
            values = values.clip(low, high)
            deviation = float(values.std()) if high > low else 1.0
            slots.append(Slot(name, float(values.mean()), deviation))
        check_channel_count(len(slots), "the files of one paper model")
        return ZScoreFeatures.spec_for(slots)


def _check_long_enough(stations: Sequence[Readings]) -> None:
    for readings in stations:
        rows = int(np.isfinite(readings.values).any(axis=1).sum())
        if rows < MIN_ROWS:
            raise InputError(
                f"the history of {readings.station!r} is too short: it has {rows} readings and "
                f"training needs {MIN_ROWS}, a week at 15 minutes; until then, the starter model "
                "needs no training"
            )
