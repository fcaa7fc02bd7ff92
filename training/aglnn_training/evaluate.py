"""Runs a network over examples, for validation metrics and for thresholds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from torch import nn

from aglnn_edge.detect.scoring import residuals, with_distances
from aglnn_edge.evaluation import measures
from aglnn_edge.model.manifest import WINDOW, Thresholds
from aglnn_training.data.batches import Example, batches, spans
from aglnn_training.recipes import Recipe

# Log odds. A few weeks of history cannot place a weekly quantile well, so the result is kept near what suits most.
# It starts high: a quiet station's threshold soon falls, and false pages in the first days would cost its trust.
ORANGE_BOUNDS = (1.8, 2.3)
RED_MARGIN, STRONG_MARGIN = 2.7, 0.4
DISTANCE_STRETCH = 0.35  # the distances spread high scores by this much, and the margins with them
RESIDUAL_RED = 3.0  # times a channel's threshold


class Readout(NamedTuple):
    """The rows of one example that count."""

    event: np.ndarray
    errors: np.ndarray  # [rows, channels]: of the forecast made one step before
    target: np.ndarray
    weight: np.ndarray

    def score(self, recipe: Recipe) -> np.ndarray:
        return self.event if recipe.score == "event" else np.linalg.norm(self.errors, axis=1)


@torch.no_grad()
def read_out(network: nn.Module, examples: Sequence[Example], recipe: Recipe) -> list[Readout]:
    """Score every row, with between half a window and one and a half behind it: close to the live window."""
    layout = msgspec.structs.replace(recipe, context=WINDOW // 2, scored=WINDOW, batch=128)
    order, device = spans(examples, layout.scored), next(network.parameters()).device
    events = [np.zeros(len(example.inputs) + WINDOW) for example in examples]
    heads = [
        np.full((len(example.inputs) + WINDOW + 1, len(example.channels), 3), np.nan)
        for example in examples
    ]
    placed = iter(order)
    for batch in batches(examples, order, layout, device) if order else ():
        prediction = network(batch.inputs, batch.delta, layout.scored)
        for event, head in zip(
            prediction.event.cpu().numpy(), prediction.heads.cpu().numpy(), strict=True
        ):
            index, start = next(placed)
            events[index][start : start + WINDOW] = event
            heads[index][start + 1 : start + WINDOW + 1] = head[:, : len(examples[index].channels)]
    readouts = []
    for example, event, head in zip(examples, events, heads, strict=True):
        rows = slice(example.first, len(example.inputs))
        inputs = example.inputs[rows]
        event = with_distances(event[rows], inputs, recipe.distance_gain)
        readouts.append(
            Readout(
                event, residuals(inputs, head[rows]), example.target[rows], example.weight[rows]
            )
        )
    return readouts


def evaluate(
    network: nn.Module, examples: Sequence[Example], recipe: Recipe
) -> dict[str, float | None]:
    """PR-AUC and ROC-AUC of the recipe's score on rows with a trusted label, and the mean forecast error."""
    readouts = read_out(network, examples, recipe)
    if not readouts:
        return {"pr_auc": None, "roc_auc": None, "forecast_error": None}
    distance = np.concatenate([np.linalg.norm(readout.errors, axis=1) for readout in readouts])
    score, target, weight = np.hstack(
        [(each.score(recipe), each.target, each.weight) for each in readouts]
    )
    trusted = (weight > 0) & np.isin(target, (0, 1))
    return {
        **measures.ranking(score[trusted], target[trusted] > 0),
        "forecast_error": float(distance.mean()),
    }


def calibrate(network: nn.Module, examples: Iterable[Example], recipe: Recipe) -> Thresholds:
    """Thresholds from training rows as they were recorded."""
    readouts = [(example.channels, read_out(network, [example], recipe)[0]) for example in examples]
    if recipe.score == "residual":
        errors: dict[str, list[np.ndarray]] = {}
        for channels, readout in readouts:
            for name, column in zip(channels, readout.errors.T, strict=True):
                errors.setdefault(name, []).append(column[column > 0])
        pooled = {name: np.concatenate(parts) for name, parts in errors.items()}
        limits = {
            name: float(np.quantile(e, 0.99) + 0.2 * e.std())
            for name, e in pooled.items()
            if len(e)
        }
        return Thresholds(
            1.0, RESIDUAL_RED, slope=0, max_fall=0, max_rise=0, strong=1.0, residuals=limits
        )
    levels = []
    for _, readout in readouts:
        quiet = measures.quiet_rows(readout.target * readout.weight > 0) & (readout.weight > 0)
        if quiet.any():
            levels.append(measures.threshold_for(readout.event, quiet))
    orange = float(np.clip(np.median(levels or [np.inf]), *ORANGE_BOUNDS))
    stretch = 1 + DISTANCE_STRETCH * recipe.distance_gain
    red, strong = orange + stretch * RED_MARGIN, stretch * STRONG_MARGIN
    return Thresholds(orange, red, slope=1.0, max_fall=2.5, max_rise=3.0, strong=strong)
