"""Runs a network over examples, for validation metrics and for thresholds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from torch import nn

from aglnn_edge.detect.scoring import residuals, with_distances
from aglnn_edge.evaluation import measures
from aglnn_edge.model.backend import STEP_HEADS
from aglnn_edge.model.manifest import WINDOW, Thresholds
from aglnn_training.data.batches import Example, Span, batches, spans
from aglnn_training.recipes import Recipe

READOUT_BATCH = 128  # sequences; with no gradients, more fit than in training

# The event score's thresholds, in log odds. A few weeks of history cannot place a weekly quantile
# well, so orange is kept near what suits most stations. It starts high: a quiet station's threshold
# soon falls, and false pages in the first days would cost its trust.
ORANGE_BOUNDS = (1.8, 2.3)
RED_MARGIN = 2.7
STRONG_MARGIN = 0.4
DISTANCE_STRETCH = 0.35  # the distances spread high scores by this much, and the margins with them
MAX_FALL = 2.5  # how far a station may then move its own threshold
MAX_RISE = 3.0

# The residual score's thresholds. As in the paper, each is a quantile of errors plus a margin.
RESIDUAL_QUANTILE = 0.99
RESIDUAL_MARGIN_SIGMAS = 0.2
RESIDUAL_RED = 3.0  # times a channel's threshold


class Readout(NamedTuple):
    """What the network said of each row of an example that gets a loss, beside the labels."""

    event: np.ndarray
    errors: np.ndarray  # [rows, channels]: of the forecast made one step before
    target: np.ndarray
    weight: np.ndarray

    def score(self, recipe: Recipe) -> np.ndarray:
        return self.event if recipe.score == "event" else np.linalg.norm(self.errors, axis=1)


@torch.no_grad()
def read_out(network: nn.Module, examples: Sequence[Example], recipe: Recipe) -> list[Readout]:
    """Score every row, with half a window to one and a half behind it, much as it has live."""
    layout = msgspec.structs.replace(
        recipe, context=WINDOW // 2, scored=WINDOW, batch=READOUT_BATCH
    )
    # The last span of an example may run past its end, so there is a window to spare.
    events = [np.zeros(len(example.inputs) + WINDOW) for example in examples]
    heads = [
        np.full((len(example.inputs) + WINDOW + 1, len(example.channels), STEP_HEADS), np.nan)
        for example in examples
    ]
    for (index, start), event, head in _predictions(network, examples, layout):
        events[index][start : start + WINDOW] = event
        # Each forecast is put in the row that it is for.
        heads[index][start + 1 : start + WINDOW + 1] = head[:, : len(examples[index].channels)]

    readouts = []
    for example, event, head in zip(examples, events, heads, strict=True):
        rows = slice(example.first, len(example.inputs))
        inputs = example.inputs[rows]
        score = with_distances(event[rows], inputs, recipe.distance_gain)
        errors = residuals(inputs, head[rows])
        readouts.append(Readout(score, errors, example.target[rows], example.weight[rows]))
    return readouts


def evaluate(
    network: nn.Module, examples: Sequence[Example], recipe: Recipe
) -> dict[str, float | None]:
    """PR-AUC and ROC-AUC on the rows with a trusted label, and the mean forecast error."""
    readouts = read_out(network, examples, recipe)
    if not readouts:
        return {"pr_auc": None, "roc_auc": None, "forecast_error": None}
    score = np.concatenate([readout.score(recipe) for readout in readouts])
    target = np.concatenate([readout.target for readout in readouts])
    weight = np.concatenate([readout.weight for readout in readouts])
    error = np.concatenate([np.linalg.norm(readout.errors, axis=1) for readout in readouts])
    trusted = (weight > 0) & np.isin(target, (0, 1))
    ranking = measures.ranking(score[trusted], target[trusted] > 0)
    return {**ranking, "forecast_error": float(error.mean())}


def calibrate(network: nn.Module, examples: Iterable[Example], recipe: Recipe) -> Thresholds:
    """Thresholds from training rows as they were recorded."""
    if recipe.score == "residual":
        return _residual_thresholds(network, examples, recipe)
    return _event_thresholds(network, examples, recipe)


def _predictions(
    network: nn.Module, examples: Sequence[Example], layout: Recipe
) -> Iterator[tuple[Span, np.ndarray, np.ndarray]]:
    """Each span of the examples, with its event scores and its channels' heads."""
    order = spans(examples, layout.scored)
    if not order:
        return
    unplaced = iter(order)
    for batch in batches(examples, order, layout, next(network.parameters()).device):
        prediction = network(batch.inputs, batch.delta, layout.scored)
        events, heads = prediction.event.cpu().numpy(), prediction.heads.cpu().numpy()
        for event, head in zip(events, heads, strict=True):
            yield next(unplaced), event, head


def _event_thresholds(
    network: nn.Module, examples: Iterable[Example], recipe: Recipe
) -> Thresholds:
    levels = []
    for example in examples:
        (readout,) = read_out(network, [example], recipe)
        quiet = measures.quiet_rows(readout.target * readout.weight > 0) & (readout.weight > 0)
        if quiet.any():
            levels.append(measures.threshold_for(readout.event, quiet))
    orange = float(np.clip(np.median(levels or [np.inf]), *ORANGE_BOUNDS))
    stretch = 1 + DISTANCE_STRETCH * recipe.distance_gain
    red = orange + stretch * RED_MARGIN
    strong = stretch * STRONG_MARGIN
    return Thresholds(orange, red, slope=1.0, max_fall=MAX_FALL, max_rise=MAX_RISE, strong=strong)


def _residual_thresholds(
    network: nn.Module, examples: Iterable[Example], recipe: Recipe
) -> Thresholds:
    by_channel = defaultdict(list)
    for example in examples:
        (readout,) = read_out(network, [example], recipe)
        for name, column in zip(example.channels, readout.errors.T, strict=True):
            by_channel[name].append(column[column > 0])
    limits = {}
    for name, parts in by_channel.items():
        errors = np.concatenate(parts)
        if len(errors):
            margin = RESIDUAL_MARGIN_SIGMAS * errors.std()
            limits[name] = float(np.quantile(errors, RESIDUAL_QUANTILE) + margin)
    return Thresholds(
        1.0, RESIDUAL_RED, slope=0, max_fall=0, max_rise=0, strong=1.0, residuals=limits
    )
