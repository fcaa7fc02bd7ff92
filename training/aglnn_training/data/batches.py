"""From labelled series to batches, through the detector's own checks and features."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.station import QualityControl
from aglnn_edge.detect.checks.steps import realign
from aglnn_edge.detect.detector import BLOCK_ROWS
from aglnn_edge.detect.features.sets import (
    FRESH,
    PRESENT,
    SCALED,
    SCORE_SPEC,
    TARGET,
    Features,
    RelativeFeatures,
    open_features,
)
from aglnn_edge.model.manifest import WINDOW, FeatureSpec
from aglnn_edge.readings import Readings
from aglnn_training.data.altered import length_weight
from aglnn_training.data.series import DEFAULT_CONFIG, LabelledSeries
from aglnn_training.data.synthesis import Injection
from aglnn_training.recipes import Recipe

VISIBLE = np.arcsinh(2.5)  # some deviation is this many times its usual peak
AFTERMATH_ROWS = 8


class Example(NamedTuple):
    """A series as the network sees it. Every array starts with [rows]; those per channel go on with [channels]."""

    inputs: np.ndarray
    delta: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    severity: np.ndarray
    attribution: np.ndarray
    forecast_target: (
        np.ndarray
    )  # the next reading, as the network should forecast it; NaN if it should not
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
    return (
        channels,
        np.concatenate([b.inputs for b in blocks]),
        np.concatenate([b.delta for b in blocks]),
    )


def featurise(series: LabelledSeries, spec: FeatureSpec, injection: Injection) -> Example:
    """The series as the score is taught from it. The features that only the outlook reads are left out."""
    channels, inputs, delta = features_of(
        series.readings, SCORE_SPEC if spec.forecasts else spec, series.config
    )
    present = inputs[..., PRESENT] > 0
    attribution = np.where(
        present, realign(series.attribution, series.readings.channels, channels, np.nan), np.nan
    )
    target, weight = series.target.copy(), series.weight * present.any(axis=1)
    from_people = (target > 0) & np.isnan(series.attribution).all(axis=1)
    weight[(target > 0) & ~from_people & ~(attribution > 0).any(axis=1)] = (
        0  # it shows only in masked channels
    )
    if spec.name == RelativeFeatures.spec.name:
        _soften(from_people, inputs, target, weight, injection)
    forecast_target = np.full(present.shape, np.nan)
    known = (inputs[1:, :, FRESH] > 0) & present[:-1] & series.ordinary[1:, None]
    forecast_target[:-1] = np.where(known, inputs[1:, :, TARGET], np.nan)
    return Example(
        inputs,
        delta,
        target,
        weight,
        series.severity,
        attribution,
        forecast_target,
        channels,
        max(series.lead, WINDOW - 1),
    )


def _soften(
    labelled: np.ndarray,
    inputs: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    injection: Injection,
) -> None:
    """Trust labels on real faults less, in place: they cover ordinary rows, run for weeks, and end roughly."""
    rows = np.arange(len(labelled))
    visible = np.abs(inputs[..., SCALED]).max(axis=(1, 2), initial=0) > VISIBLE
    old = rows - np.maximum.accumulate(np.where(labelled, 0, rows)) > injection.fresh_rows
    target[old] *= injection.lasting_target
    weight[old] *= injection.lasting_weight
    run = np.cumsum(~labelled)
    weight[labelled] *= length_weight(np.bincount(run, labelled)[run[labelled]], injection)
    unseen = labelled & ~visible & (weight > 0)
    target[unseen], weight[unseen] = injection.lasting_target, injection.unseen_weight
    since = rows - np.maximum.accumulate(np.where(labelled, rows, -len(rows) - AFTERMATH_ROWS))
    weight[(since <= AFTERMATH_ROWS) & (target == 0)] = 0


def spans(
    examples: Sequence[Example], scored: int, rng: np.random.Generator | None = None
) -> list[Span]:
    """Spans that score every row once. With `rng` they are shuffled, and cut at other rows each time."""
    found = [
        Span(index, start)
        for index, example in enumerate(examples)
        for start in range(
            example.first - (int(rng.integers(scored)) if rng else 0), len(example.inputs), scored
        )
    ]
    return [found[index] for index in rng.permutation(len(found))] if rng else found


def by_channel_count(
    examples: Sequence[Example], order: list[Span], size: int, rng: np.random.Generator
) -> list[Span]:
    """The spans, so ordered that a batch has about one number of channels. Padding would cost a third of the time."""
    if len({len(example.channels) for example in examples}) == 1:
        return order
    groups = _groups(sorted(order, key=lambda span: len(examples[span.example].channels)), size)
    shuffled = [groups[index] for index in rng.permutation(len(groups))]
    return [
        span for group in sorted(shuffled, key=len, reverse=True) for span in group
    ]  # as `_groups` cuts them


def _groups(order: list[Span], size: int) -> list[list[Span]]:
    parts = np.array_split(np.arange(len(order)), max(1, -(-len(order) // size)))
    return [[order[index] for index in part] for part in parts]


def batches(
    examples: Sequence[Example], order: list[Span], recipe: Recipe, device: torch.device
) -> Iterator[Batch]:
    """Batches of even size, so that no update rests on a few sequences."""
    for group in _groups(order, recipe.batch):
        chosen = [(examples[span.example], span.start) for span in group]
        steps, channels = (
            recipe.context + recipe.scored,
            max(len(example.channels) for example, _ in chosen),
        )
        inputs = np.zeros((len(chosen), steps, channels, examples[0].inputs.shape[2]), np.float32)
        delta = np.ones((len(chosen), steps), np.float32)
        target, weight, severity = np.zeros((3, len(chosen), recipe.scored), np.float32)
        attribution, forecast_target = np.full(
            (2, len(chosen), recipe.scored, channels), np.nan, np.float32
        )
        for slot, (example, start) in enumerate(chosen):
            stop, own = min(start + recipe.scored, len(example.inputs)), len(example.channels)
            seen = max(0, start - recipe.context)
            into = slice(seen - start + recipe.context, stop - start + recipe.context)
            inputs[slot, into, :own], delta[slot, into] = (
                example.inputs[seen:stop],
                example.delta[seen:stop],
            )
            rows = slice(max(start, example.first), stop)
            into = slice(rows.start - start, stop - start)
            target[slot, into], weight[slot, into] = example.target[rows], example.weight[rows]
            severity[slot, into] = example.severity[rows]
            attribution[slot, into, :own], forecast_target[slot, into, :own] = (
                example.attribution[rows],
                example.forecast_target[rows],
            )
        yield Batch(
            *(
                torch.from_numpy(part).to(device)
                for part in (inputs, delta, target, weight, severity, attribution, forecast_target)
            )
        )
