"""The neural baselines and the gate ablations.

Each has AG-LNN's encoder and heads, so only the core differs.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
from ncps.torch import CfC
from torch import Tensor, nn
from torch.nn.functional import pad

from aglnn_edge.model.manifest import WINDOW
from aglnn_training.model.architecture import Architecture
from aglnn_training.model.channel_layers import Encoded
from aglnn_training.model.network import AGLNN, Prediction

# Builds a module that turns `Encoded` and Δ into states, as [sequences, steps, hidden].
Core = Callable[[Architecture], nn.Module]


class Gated(AGLNN):
    """AG-LNN with a gate taken out, or with λ_base and β `fixed` at their starting values."""

    def __init__(self, shape: Architecture, input_gate: bool = True, fixed: bool = False) -> None:
        super().__init__(shape)
        self._input_gate = input_gate
        self.cell.beta.requires_grad_(not fixed and shape.beta != 0)
        self.cell.lambda_base.requires_grad_(not fixed)

    def limit_gate(self, lambda_base: tuple[float, float], least_beta: float) -> None:
        if self.cell.beta.requires_grad:
            super().limit_gate(lambda_base, least_beta)

    def forward(
        self, features: Tensor, delta: Tensor, scored: int, hold: float = 0.0
    ) -> Prediction:
        return super().forward(features, delta, scored, hold if self._input_gate else 1.0)


class Baseline(AGLNN):
    """AG-LNN with another core in place of its liquid cell."""

    def __init__(self, shape: Architecture, core: Core) -> None:
        super().__init__(shape)
        del self.cell
        self.core = core(shape)

    def limit_gate(self, lambda_base: tuple[float, float], least_beta: float) -> None:
        """It has none."""

    def forward(
        self, features: Tensor, delta: Tensor, scored: int, hold: float = 0.0
    ) -> Prediction:
        encoded = self.channels.encode(features)
        states = self.core(encoded, delta)[:, -scored:, None]
        event, heads, context = self.read(Encoded(*(part[:, -scored:] for part in encoded)), states)
        return without_gates(event, heads, context, features)


def without_gates(event: Tensor, heads: Tensor, context: Tensor, features: Tensor) -> Prediction:
    """The prediction of a network that has no gates. Constants stand in for α and λ."""
    attention = torch.zeros_like(features[..., 0])
    raw_lambda = torch.ones_like(features[..., 0, 0])
    return Prediction(event[..., 0, 0], heads, attention, raw_lambda, context)


def pooled(tokens: Tensor, share: Tensor) -> Tensor:
    """The mean and the maximum over channels, as the liquid cell gets them."""
    return torch.cat([(tokens * share).sum(-2), (tokens * (share > 0)).amax(-2)], -1)


def _earlier(steps: Tensor, lag: int) -> Tensor:
    """[sequences, steps, ...], delayed by `lag` steps. Zeros fill the start."""
    return pad(steps.movedim(1, -1), (lag, 0))[..., : steps.shape[1]].movedim(-1, 1)


class Lstm(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.layer = nn.LSTM(2 * shape.embedding, shape.hidden, batch_first=True)

    def forward(self, encoded: Encoded, delta: Tensor) -> Tensor:
        return self.layer(pooled(encoded.tokens, encoded.share))[0]


class BiGru(nn.Module):
    """Its backward half runs from each step into the past, so that it never looks ahead."""

    BACKWARD_STEPS = 8

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.onward = nn.GRU(2 * shape.embedding, shape.hidden // 2, batch_first=True)
        self.backward = nn.GRU(2 * shape.embedding, shape.hidden // 2)

    def forward(self, encoded: Encoded, delta: Tensor) -> Tensor:
        steps = pooled(encoded.tokens, encoded.share)
        past = [_earlier(steps, lag).flatten(0, 1) for lag in range(self.BACKWARD_STEPS)]
        onward, _ = self.onward(steps)
        _, (backward,) = self.backward(torch.stack(past))
        return torch.cat([onward, backward.unflatten(0, steps.shape[:2])], -1)


class Tcn(nn.Module):
    """Residual causal convolutions of two taps, which reach 64 steps back."""

    LAYERS = 6

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.enter = nn.Linear(2 * shape.embedding, shape.hidden)
        self.layers = nn.ModuleList(
            nn.Linear(2 * shape.hidden, shape.hidden) for _ in range(self.LAYERS)
        )

    def forward(self, encoded: Encoded, delta: Tensor) -> Tensor:
        steps = self.enter(pooled(encoded.tokens, encoded.share))
        for depth, layer in enumerate(self.layers):
            steps = steps + layer(torch.cat([steps, _earlier(steps, 2**depth)], -1)).relu()
        return steps


class Transformer(nn.Module):
    """It sees one window back. A penalty on distance stands in for positions, as in ALiBi."""

    LAYERS = 2
    HEADS = 4
    FADING_STEPS = 16  # the penalty makes attention e times weaker over so many

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.enter = nn.Linear(2 * shape.embedding, shape.hidden)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                shape.hidden, self.HEADS, shape.hidden, dropout=0, batch_first=True, norm_first=True
            )
            for _ in range(self.LAYERS)
        )

    def forward(self, encoded: Encoded, delta: Tensor) -> Tensor:
        steps = self.enter(pooled(encoded.tokens, encoded.share))
        rows = torch.arange(delta.shape[1])
        age = (rows[:, None] - rows).to(delta)
        mask = (-age / self.FADING_STEPS).masked_fill((age < 0) | (age >= WINDOW), -torch.inf)
        for layer in self.layers:
            steps = layer(steps, mask)
        return steps


class PlainLiquid(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.layer = CfC(2 * shape.embedding, shape.hidden)

    def forward(self, encoded: Encoded, delta: Tensor) -> Tensor:
        return self.layer(pooled(encoded.tokens, encoded.share))[0]


class Gdn(nn.Module):
    """Each channel attends to the three whose embeddings are most like its own, over five steps.

    The embeddings come from the channel's features, since the stations have different sensors.
    """

    STEPS = 5
    NEIGHBOURS = 3
    ABSENT_PENALTY = 9.0  # puts an absent channel under any cosine

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.window = nn.Linear(self.STEPS * shape.embedding, shape.embedding)
        self.embed = nn.Linear(shape.embedding, shape.embedding)
        self.attend = nn.Linear(2 * shape.embedding, 2)
        self.leave = nn.Linear(2 * shape.embedding, shape.hidden)

    def forward(self, encoded: Encoded, delta: Tensor) -> Tensor:
        recent = [_earlier(encoded.tokens, lag) for lag in range(self.STEPS)]
        nodes = self.window(torch.cat(recent, -1))
        embeddings = self.embed(encoded.tokens)
        directions = nn.functional.normalize(embeddings, dim=-1)
        likeness = directions @ directions.mT - self.ABSENT_PENALTY * (encoded.share == 0).mT
        count = min(self.NEIGHBOURS + 1, likeness.shape[-1])  # a channel is its own nearest
        too_unlike = likeness < likeness.topk(count).values[..., -1:]
        own, other = self.attend(torch.cat([nodes, embeddings], -1)).split(1, -1)
        affinity = nn.functional.leaky_relu(own + other.mT)
        weights = affinity.masked_fill(too_unlike, -torch.inf).softmax(-1)
        return self.leave(pooled((weights @ nodes).relu() * embeddings, encoded.share))


class StGnn(nn.Module):
    """Gated causal convolutions in time, each followed by one over a learnt graph of channels."""

    LAGS = (1, 4, 16)  # a layer for each
    ABSENT_PENALTY = 1e4  # leaves an absent channel nothing of the softmax

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        size = shape.embedding
        self.temporal = nn.ModuleList(nn.Linear(2 * size, 2 * size) for _ in self.LAGS)
        self.spatial = nn.ModuleList(nn.Linear(2 * size, size) for _ in self.LAGS)
        self.leave = nn.Linear(2 * shape.embedding, shape.hidden)

    def forward(self, encoded: Encoded, delta: Tensor) -> Tensor:
        nodes = encoded.tokens
        absent = (encoded.share == 0).mT
        graph = (encoded.keys.mT @ encoded.keys - self.ABSENT_PENALTY * absent).softmax(-1)
        for lag, temporal, spatial in zip(self.LAGS, self.temporal, self.spatial, strict=True):
            gated = nn.functional.glu(temporal(torch.cat([nodes, _earlier(nodes, lag)], -1)))
            nodes = nodes + spatial(torch.cat([gated, graph @ gated], -1)).relu()
        return self.leave(pooled(nodes, encoded.share))
