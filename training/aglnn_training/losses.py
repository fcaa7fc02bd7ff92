"""The loss: forecast error, weighted cross-entropy, and the regularisers on both gates."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from aglnn_edge.detect.features.columns import PRESENT, RELATIVE
from aglnn_training.data.batches import Batch
from aglnn_training.model.cell import LAMBDA_BOUNDS
from aglnn_training.model.network import Prediction
from aglnn_training.recipes import Recipe

QUICKENING = 0.8  # λ in events is to be at most this share of that in quiet water
LEVELS = RELATIVE.find("from the middle", "last day")
# Both are in asinh of the channel's spread over the past weeks.
USUAL_DEPARTURE = 1.2
LARGEST_DEPARTURE = 2.5
SPREAD_WEIGHT = 0.02  # the spread only draws a band, so it has little say in what is learnt
LARGEST_LOG_SPREAD = 5


def loss_terms(prediction: Prediction, batch: Batch, recipe: Recipe) -> dict[str, Tensor]:
    """The terms of the loss, each with its weight, so that the loss is their sum."""
    forecast, log_spread, attribution = prediction.heads.unbind(-1)
    known = ~batch.forecast_target.isnan()
    error = (forecast - batch.forecast_target.nan_to_num()).abs()
    present = batch.inputs[..., PRESENT] > 0
    attended = prediction.attention[:, -attribution.shape[1] :].logit(1e-6)
    severity = batch.severity
    if recipe.departure_gain:
        severity = severity + recipe.departure_gain * _departure(batch)
    return {
        "forecast": recipe.forecast_weight * _mean(error**recipe.forecast_power, known),
        "spread": SPREAD_WEIGHT * _mean(_spread_error(error, log_spread), known),
        "event": cross_entropy(prediction.event - severity, batch.target, batch.weight),
        "attribution": recipe.attribution_weight * _attribution_error(attribution, batch),
        "focus": recipe.focus_weight * _attribution_error(attended, batch),
        "quickening": recipe.quickening_weight * _quickening_error(prediction.raw_lambda, batch),
        "attention": recipe.attention_weight * _mean(prediction.attention, present),
        "lambda": recipe.lambda_weight * _lambda_error(prediction.raw_lambda),
    }


def _spread_error(error: Tensor, log_spread: Tensor) -> Tensor:
    """The Laplace log loss. It teaches the spread alone, and must not bend the forecast."""
    log_spread = log_spread.clamp(-LARGEST_LOG_SPREAD, LARGEST_LOG_SPREAD)
    return error.detach() * torch.exp(-log_spread) + log_spread


def _departure(batch: Batch) -> Tensor:
    """How much further than usual a channel is from the past weeks, both now and all day.

    Real faults and disasters last. Labels alone would teach that a lasting level is the season.
    """
    size = batch.inputs[:, -batch.target.shape[1] :, :, LEVELS].abs().amin(-1).amax(-1)
    return size.clamp(max=LARGEST_DEPARTURE) - USUAL_DEPARTURE


def _attribution_error(log_odds: Tensor, batch: Batch) -> Tensor:
    """How badly these say which channels take part, where that is known."""
    errors = cross_entropy(log_odds, batch.attribution.nan_to_num(), reduction="none")
    return _mean(errors * batch.weight[..., None], ~batch.attribution.isnan())


def _quickening_error(raw_lambda: Tensor, batch: Batch) -> Tensor:
    """How far λ in events is over `QUICKENING` times that in quiet water."""
    log_lambda = raw_lambda[:, -batch.target.shape[1] :].log()
    events = (batch.weight > 0) & (batch.target > 0)
    quiet = (batch.weight > 0) & (batch.target == 0)
    log_ratio = _mean(log_lambda, events) - _mean(log_lambda, quiet)
    return (log_ratio - math.log(QUICKENING)).relu() * events.any()


def _lambda_error(raw_lambda: Tensor) -> Tensor:
    """How much λ jumps from step to step, and how far it leaves its bounds."""
    jumps = raw_lambda.diff(dim=1)
    outside = raw_lambda - raw_lambda.clamp(*LAMBDA_BOUNDS)
    return jumps.square().mean() + outside.square().mean()


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)
