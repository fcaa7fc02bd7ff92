"""From labelled series to batches, through the detector's own checks and features."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.station import QualityControl
from aglnn_edge.detect.checks.steps import realign
from aglnn_edge.detect.detector import BLOCK_ROWS
from aglnn_edge.detect.features.columns import FRESH, PRESENT, SCALED, SCORE_SPEC, TARGET
from aglnn_edge.detect.features.sets import Features, RelativeFeatures, open_features
from aglnn_edge.model.manifest import WINDOW, FeatureSpec
from aglnn_edge.readings import Readings
from aglnn_training.data.altered import length_weight
from aglnn_training.data.series import DEFAULT_CONFIG, LabelledSeries
from aglnn_training.data.synthesis import Injection
from aglnn_training.recipes import Recipe

VISIBLE = np.arcsinh(2.5)  # some deviation is this many times its usual peak
AFTERMATH_ROWS = 8


class Example(NamedTuple):
    """A series as the network sees it. Arrays are [rows], or [rows, channels, ...]."""

    inputs: np.ndarray
    delta: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    severity: np.ndarray
    attribution: np.ndarray
    forecast_target: np.ndarray  # the next reading; NaN where it is not to be forecast
    channels: tuple[str, ...]
    first: int  # rows before this get no loss


class Batch(NamedTuple):
    """Inputs are [sequences, context + scored, ...]; the rest cover only the scored steps."""

    inputs: Tensor
    delta: Tensor
    target: Tensor
    weight: Tensor
    severity: Tensor
    attribution: Tensor
    forecast_target: Tensor


class Span(NamedTuple):
    example: int
    start: int  # the first scored row; it may lie before the example's first, or run past its end


def feature_blocks(
    readings: Readings, spec: FeatureSpec, config: StationConfig
) -> tuple[tuple[str, ...], list[Features]]:
    """The channels in the detector's order, and the features of the rows, block by block."""
    checks, features = QualityControl(config), open_features(spec)
    checks.admit(readings)
    blocks = [
        features.push(checks.check(readings[row : row + BLOCK_ROWS]).steps)
        for row in range(0, len(readings), BLOCK_ROWS)
    ]
    return checks.channels, blocks


def features_of(
    readings: Readings, spec: FeatureSpec, config: StationConfig = DEFAULT_CONFIG
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    """The channels in the detector's order, and the network's inputs and Δ for each row."""
    channels, blocks = feature_blocks(readings, spec, config)
    inputs = np.concatenate([block.inputs for block in blocks])
    delta = np.concatenate([block.delta for block in blocks])
    return channels, inputs, delta


def featurise(series: LabelledSeries, spec: FeatureSpec, injection: Injection) -> Example:
    """The series as the score is taught from it, without the features of the outlook."""
    if spec.forecasts:
        spec = SCORE_SPEC
    channels, inputs, delta = features_of(series.readings, spec, series.config)
    present = inputs[..., PRESENT] > 0
    attribution = realign(series.attribution, series.readings.channels, channels, np.nan)
    attribution = np.where(present, attribution, np.nan)

    target = series.target.copy()
    weight = series.weight * present.any(axis=1)
    real = (target > 0) & np.isnan(series.attribution).all(axis=1)  # only added ones name channels
    only_in_masked_channels = (target > 0) & ~real & ~(attribution > 0).any(axis=1)
    weight[only_in_masked_channels] = 0
    if spec.name == RelativeFeatures.spec.name:
        _soften(real, inputs, target, weight, injection)

    forecast_target = np.full(present.shape, np.nan)
    known = (inputs[1:, :, FRESH] > 0) & present[:-1] & series.ordinary[1:, None]
    forecast_target[:-1] = np.where(known, inputs[1:, :, TARGET], np.nan)
    first = max(series.lead, WINDOW - 1)
    return Example(
        inputs,
        delta,
        target,
        weight,
        series.severity,
        attribution,
        forecast_target,
        channels,
        first,
    )


def _soften(
    labelled: np.ndarray,
    inputs: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    injection: Injection,
) -> None:
    """Trust the labels of real faults less, in place.

    They run for weeks, cover rows that look ordinary, and end roughly.
    """
    rows = np.arange(len(labelled))
    age = rows - np.maximum.accumulate(np.where(labelled, 0, rows))
    old = age > injection.fresh_rows
    target[old] *= injection.lasting_target
    weight[old] *= injection.lasting_weight

    run_number = np.cumsum(~labelled)
    run_rows = np.bincount(run_number, labelled)[run_number[labelled]]
    weight[labelled] *= length_weight(run_rows, injection)

    visible = np.abs(inputs[..., SCALED]).max(axis=(1, 2), initial=0) > VISIBLE
    unseen = labelled & ~visible & (weight > 0)
    target[unseen] = injection.lasting_target
    weight[unseen] = injection.unseen_weight

    last_labelled = np.maximum.accumulate(np.where(labelled, rows, -np.inf))
    weight[(rows - last_labelled <= AFTERMATH_ROWS) & (target == 0)] = 0


def spans(
    examples: Sequence[Example], scored: int, rng: np.random.Generator | None = None
) -> list[Span]:
    """Spans that score every row once. With `rng`, they are cut at random rows and shuffled."""
    found = []
    for index, example in enumerate(examples):
        first = example.first - (int(rng.integers(scored)) if rng else 0)
        found += [Span(index, start) for start in range(first, len(example.inputs), scored)]
    return [found[index] for index in rng.permutation(len(found))] if rng else found


def by_channel_count(
    examples: Sequence[Example], order: list[Span], size: int, rng: np.random.Generator
) -> list[Span]:
    """The spans, so ordered that a batch has about one number of channels.

    Padding every batch to the most channels would cost a third of the time.
    """
    if len({len(example.channels) for example in examples}) == 1:
        return order
    groups = _groups(sorted(order, key=lambda span: len(examples[span.example].channels)), size)
    shuffled = [groups[index] for index in rng.permutation(len(groups))]
    shuffled.sort(key=len, reverse=True)  # so that `_groups` cuts them at the same places again
    return [span for group in shuffled for span in group]


def _groups(order: list[Span], size: int) -> list[list[Span]]:
    count = max(1, math.ceil(len(order) / size))
    parts = np.array_split(np.arange(len(order)), count)
    return [[order[index] for index in part] for part in parts]


def batches(
    examples: Sequence[Example], order: list[Span], recipe: Recipe, device: torch.device
) -> Iterator[Batch]:
    """Batches of even size, so that no update rests on a few sequences."""
    for group in _groups(order, recipe.batch):
        arrays = _stacked(examples, group, recipe.context, recipe.scored)
        yield Batch(*(torch.from_numpy(array).to(device) for array in arrays))


def _stacked(
    examples: Sequence[Example], group: list[Span], context: int, scored: int
) -> tuple[np.ndarray, ...]:
    """The arrays of a `Batch`. Rows and channels that a span lacks are absent, and get no loss."""
    count = len(group)
    channels = max(len(examples[span.example].channels) for span in group)
    width = examples[0].inputs.shape[2]
    inputs = np.zeros((count, context + scored, channels, width), np.float32)
    delta = np.ones((count, context + scored), np.float32)
    target, weight, severity = np.zeros((3, count, scored), np.float32)
    attribution, forecast_target = np.full((2, count, scored, channels), np.nan, np.float32)
    for slot, (index, start) in enumerate(group):
        example = examples[index]
        own = len(example.channels)
        stop = min(start + scored, len(example.inputs))

        seen = slice(max(0, start - context), stop)
        into = slice(seen.start - start + context, stop - start + context)
        inputs[slot, into, :own] = example.inputs[seen]
        delta[slot, into] = example.delta[seen]

        taught = slice(max(start, example.first), stop)
        into = slice(taught.start - start, stop - start)
        target[slot, into] = example.target[taught]
        weight[slot, into] = example.weight[taught]
        severity[slot, into] = example.severity[taught]
        attribution[slot, into, :own] = example.attribution[taught]
        forecast_target[slot, into, :own] = example.forecast_target[taught]
    return inputs, delta, target, weight, severity, attribution, forecast_target
