"""How channels enter and leave the network: by one shared encoder, or by a slot for each.

Leading dimensions are free, so the same code runs on a batch of sequences and on one step.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from aglnn_edge.channels import MAX_CHANNELS
from aglnn_edge.detect.features.columns import SCORE_SPEC
from aglnn_edge.detect.features.sets import ZScoreFeatures
from aglnn_training.model.architecture import Architecture


class Encoded(NamedTuple):
    tokens: Tensor  # [channels, embedding]: what the input gate weighs
    keys: Tensor  # [key size, channels]: turns a gate's projection into one logit per channel
    share: Tensor  # [channels, 1]: averages over the channels that are present
    summary: Tensor  # [1, embedding]: the whole step, as the gates and the event head see it
    bias: Tensor  # [1, hidden]: the part of the drive that is not gated


def _share(present: Tensor) -> Tensor:
    return present / present.sum(-2, keepdim=True).clamp(min=1)


class SharedEncoder(nn.Module):
    """The field recipe's. Any channels fit, in any order: a gated mean and a maximum pool them."""

    key_size = 8

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.width = min(shape.width, SCORE_SPEC.width)
        self.first = nn.Linear(self.width, shape.embedding)
        self.second = nn.Linear(shape.embedding, shape.embedding)
        self.key = nn.Linear(shape.embedding, self.key_size)
        self.peak = nn.Linear(shape.embedding, shape.hidden)
        self.own = nn.Linear(shape.embedding, shape.embedding)
        self.others = nn.Linear(shape.embedding, shape.embedding)
        self.heads = nn.Linear(shape.embedding, 3)

    def encode(self, features: Tensor) -> Encoded:
        present = features[..., -1:]
        if features.shape[-1] > self.first.in_features:  # the rest are for the outlook
            features = features[..., : self.first.in_features]
        tokens = self.second(self.first(features).relu()).relu() * present
        peak = tokens.max(-2, keepdim=True).values
        keys = self.key(tokens).transpose(-1, -2)
        return Encoded(tokens, keys, _share(present), peak, self.peak(peak))

    def pooled(self, encoded: Encoded) -> Tensor:
        return encoded.tokens * encoded.share

    def decode(self, encoded: Encoded, state: Tensor, context: Tensor) -> Tensor:
        # With both biases on one side, ONNX Runtime fuses the other product, its sum and its ReLU.
        shared = linear(context, self.others.weight, self.others.bias + self.own.bias)
        return self.heads((linear(encoded.tokens, self.own.weight) + shared).relu())


class SlotEmbedding(nn.Module):
    """The paper's. All is linear, so the drive is B(α ⊙ x) + b and the forecast is W_o h + c."""

    key_size = MAX_CHANNELS

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.width = shape.width
        self.embed = nn.Linear(MAX_CHANNELS, shape.embedding, bias=False)
        self.bias = nn.Linear(1, shape.hidden, bias=False)
        self.forecast = nn.Linear(shape.hidden, MAX_CHANNELS)
        self.log_spread = nn.Parameter(torch.zeros(MAX_CHANNELS, 1))

    def encode(self, features: Tensor) -> Encoded:
        slots = features[..., ZScoreFeatures.SLOTS]
        tokens = self.embed(slots * features[..., :1])
        summary = tokens.sum(-2, keepdim=True)
        bias = self.bias(summary[..., :1] * 0 + 1)
        return Encoded(tokens, slots.transpose(-1, -2), _share(features[..., -1:]), summary, bias)

    def pooled(self, encoded: Encoded) -> Tensor:
        return encoded.tokens

    def decode(self, encoded: Encoded, state: Tensor, context: Tensor) -> Tensor:
        slots = encoded.keys.transpose(-1, -2)
        forecast = slots @ self.forecast(state).transpose(-1, -2)
        attribution = forecast * 0  # the detector takes it from the residuals
        return torch.cat([forecast, slots @ self.log_spread, attribution], -1)


CHANNEL_LAYERS: dict[str, type[SharedEncoder] | type[SlotEmbedding]] = {
    "shared": SharedEncoder,
    "slots": SlotEmbedding,
}
