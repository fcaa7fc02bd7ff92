"""Zeroes small weights, and fine-tunes the rest with those held at zero."""

from __future__ import annotations

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from aglnn_training.data.datasets import Dataset
from aglnn_training.fit import Report, fit, prepare_torch
from aglnn_training.model.network import AGLNN
from aglnn_training.outlook import fit_outlook
from aglnn_training.recipes import Recipe

SMALLEST_WEIGHT = 0.02  # of the largest in its matrix
FINE_TUNING_EPOCHS = 5


@torch.no_grad()
def zero_small_weights(network: AGLNN) -> None:
    for layer in _matrices(network):
        sizes = layer.weight.abs()
        layer.weight[sizes < SMALLEST_WEIGHT * sizes.max()] = 0


def fine_tune(network: AGLNN, dataset: Dataset, recipe: Recipe, seed: int, report: Report) -> None:
    """Train in place, with each weight that is zero held there. Ctrl-C leaves no result."""
    recipe = msgspec.structs.replace(
        recipe,
        learning_rate=recipe.fine_tuning_rate,
        max_epochs=FINE_TUNING_EPOCHS,
        row_budget=None,
        cosine_epochs=None,
        patience=None,
        hold=0.0,
        light_share=0.0,
    )
    network.to(prepare_torch(seed))
    for layer in _matrices(network):
        parametrize.register_parametrization(layer, "weight", _Masked(layer.weight != 0))
    seed += 1  # so that it meets other synthetic events than training did
    result = fit(network, dataset, recipe, seed, report)
    if network.outlook and not result.interrupted:
        futures = dataset.futures(np.random.default_rng(seed))
        fit_outlook(network, futures, recipe.outlook_fine_tuning, 0, seed)
    for layer in _matrices(network):
        parametrize.remove_parametrizations(layer, "weight")
    network.cpu()
    if result.interrupted:
        raise KeyboardInterrupt


class _Masked(nn.Module):
    def __init__(self, kept: Tensor) -> None:
        super().__init__()
        self.kept = kept

    def forward(self, weights: Tensor) -> Tensor:
        return weights * self.kept


def _matrices(network: AGLNN) -> list[nn.Linear]:
    return [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
