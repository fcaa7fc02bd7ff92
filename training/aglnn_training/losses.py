"""The loss: forecast error, weighted cross-entropy, and the regularisers on both gates."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from aglnn_edge.detect.features.sets import PRESENT, RELATIVE
from aglnn_training.data.batches import Batch
from aglnn_training.model.cell import LAMBDA_BOUNDS
from aglnn_training.model.network import Prediction
from aglnn_training.recipes import Recipe

QUICKENING = 0.8
LEVELS = RELATIVE.find("from the middle", "last day")
USUAL_DEPARTURE, LARGEST_DEPARTURE = (
    1.2,
    2.5,
)  # in asinh of the channel's spread over the past weeks


def loss_terms(prediction: Prediction, batch: Batch, recipe: Recipe) -> dict[str, Tensor]:
    """The terms of the loss, each with its weight, so that the loss is their sum."""
    forecast, log_spread, attribution = prediction.heads.unbind(-1)
    forecast_known = ~batch.forecast_target.isnan()
    error = (forecast - batch.forecast_target.nan_to_num()).abs()
    log_spread = log_spread.clamp(-5, 5)
    spread_fit = (
        error.detach() * torch.exp(-log_spread) + log_spread
    )  # Laplace; it must not bend the forecast
    attended = prediction.attention[:, -attribution.shape[1] :].logit(1e-6)
    raw_lambda = prediction.raw_lambda
    severity = batch.severity
    if recipe.departure_gain:
        severity = severity + recipe.departure_gain * _departure(batch)
    return {
        "forecast": recipe.forecast_weight * _mean(error**recipe.forecast_power, forecast_known),
        "spread": 0.02 * _mean(spread_fit, forecast_known),
        "event": cross_entropy(prediction.event - severity, batch.target, batch.weight),
        "attribution": recipe.attribution_weight * _attribution_error(attribution, batch),
        "focus": recipe.focus_weight * _attribution_error(attended, batch),
        "quickening": recipe.quickening_weight * _quickening_error(raw_lambda, batch),
        "attention": recipe.attention_weight
        * _mean(prediction.attention, batch.inputs[..., PRESENT] > 0),
        "lambda": recipe.lambda_weight
        * (
            raw_lambda.diff(dim=1).square().mean()
            + (raw_lambda - raw_lambda.clamp(*LAMBDA_BOUNDS)).square().mean()
        ),
    }


def _departure(batch: Batch) -> Tensor:
    """How much further than usual a channel is from the past weeks, both now and all through the last day.

    Real faults and disasters last, and labels alone would teach that a lasting level is only the season.
    """
    size = batch.inputs[:, -batch.target.shape[1] :, :, LEVELS].abs().amin(-1).amax(-1)
    return size.clamp(max=LARGEST_DEPARTURE) - USUAL_DEPARTURE


def _attribution_error(log_odds: Tensor, batch: Batch) -> Tensor:
    """How badly these say which channels take part, where that is known."""
    errors = (
        cross_entropy(log_odds, batch.attribution.nan_to_num(), reduction="none")
        * batch.weight[..., None]
    )
    return _mean(errors, ~batch.attribution.isnan())


def _quickening_error(raw_lambda: Tensor, batch: Batch) -> Tensor:
    """How far λ in events is from being `QUICKENING` times that in quiet water."""
    log_lambda, counted = raw_lambda[:, -batch.target.shape[1] :].log(), batch.weight > 0
    events, quiet = counted & (batch.target > 0), counted & (batch.target == 0)
    return (
        _mean(log_lambda, events) - _mean(log_lambda, quiet) - math.log(QUICKENING)
    ).relu() * events.any()


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)
