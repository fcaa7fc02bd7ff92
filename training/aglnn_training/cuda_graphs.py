"""Training passes that are recorded once as CUDA graphs, and then replayed.

A pass over a sequence is thousands of tiny kernels. Launching them one by one from Python takes
several times as long as running them.
"""

from __future__ import annotations

import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from aglnn_edge.channels import MAX_CHANNELS
from aglnn_training.model.network import Prediction
from aglnn_training.recipes import Recipe


class Replayed(nn.Module):
    """Gives the network's own predictions and gradients, for the batches of one recipe."""

    def __init__(self, network: nn.Module, recipe: Recipe, width: int) -> None:
        super().__init__()
        self._network = network
        self._batch = recipe.batch
        device = next(network.parameters()).device
        steps = recipe.context + recipe.scored
        features = torch.zeros(recipe.batch, steps, MAX_CHANNELS, width, device=device)
        delta = torch.ones(recipe.batch, steps, device=device)
        recorded = _TensorsOnly(network, recipe.scored)
        # It records on a stream of its own, and then warns that this is not the default one.
        warnings.filterwarnings("ignore", "The AccumulateGrad node's stream")
        self._replay: Any = torch.cuda.make_graphed_callables(
            recorded, (features, delta), allow_unused_input=True
        )

    def forward(self, features: Tensor, delta: Tensor, scored: int, hold: float) -> Prediction:
        if hold:  # it changes from epoch to epoch, and a graph's constants cannot
            return self._network(features, delta, scored, hold)
        # A graph has one shape, so the batch is filled up with sequences and absent channels.
        sequences, _, channels, _ = features.shape
        spare = self._batch - sequences
        features = pad(features, (0, 0, 0, MAX_CHANNELS - channels, 0, 0, 0, spare))
        delta = pad(delta, (0, 0, 0, spare), value=1)
        filled = Prediction(*(part[:sequences] for part in self._replay(features, delta)))
        return filled._replace(
            heads=filled.heads[:, :, :channels], attention=filled.attention[:, :, :channels]
        )


class _TensorsOnly(nn.Module):
    def __init__(self, network: nn.Module, scored: int) -> None:
        super().__init__()
        self.network = network
        self._scored = scored

    def forward(self, features: Tensor, delta: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network(features, delta, self._scored))
