"""The one training loop, for both recipes, the starter model and fine-tuning at export."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from aglnn_edge.errors import AglnnError
from aglnn_training.cuda_graphs import Replayed
from aglnn_training.data.batches import Batch, batches, by_channel_count, spans
from aglnn_training.data.datasets import Dataset
from aglnn_training.evaluate import evaluate
from aglnn_training.losses import loss_terms
from aglnn_training.model.network import AGLNN, NestedLight
from aglnn_training.muon import Muon
from aglnn_training.recipes import Recipe

Record = dict[str, float | None]
Report = Callable[[Record, int], None]  # takes each epoch's record, and the epochs planned
MAX_VALIDATIONS = 12  # without early stopping, short epochs are evaluated only now and then
MUON_MIN_SIZE = 16  # heads and gate projections are narrower
RAMP_UPDATES = 20  # Adam's first steps are blind, and would shake good starting weights


@dataclass
class Fit:
    curve: list[Record] = field(default_factory=list)  # a record per epoch
    best_epoch: int = 0  # counted from 1; 0 means the starting weights
    interrupted: bool = False


def prepare_torch(seed: int) -> torch.device:
    """Seed torch, and choose its device.

    It gets one thread. The matrices gain nothing from more, and any core count gives one model.
    """
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit(
    network: AGLNN, dataset: Dataset, recipe: Recipe, seed: int, report: Report = lambda *_: None
) -> Fit:
    """Train in place. Early stopping and Ctrl-C leave the weights of the best validation epoch.

    A schedule that runs to its end leaves its last. One long fault in a short validation part can
    make an early epoch look best, when it is far worse on later water.
    """
    result = Fit()
    trainer = _Trainer(network, dataset, recipe, seed)
    epochs = recipe.epochs(dataset.rows)
    stride = 1 if recipe.patience else math.ceil(epochs / MAX_VALIDATIONS)
    best_rank = -math.inf
    best_weights = _snapshot(network)
    try:
        for epoch in range(1, epochs + 1):
            record: Record = {"epoch": epoch, **trainer.run_epoch(epoch - 1, epochs)}
            if (epochs - epoch) % stride == 0:
                metrics = evaluate(network, dataset.validation, recipe)
                record |= {f"validation_{name}": value for name, value in metrics.items()}
                # While attention is held, this is not yet the network that will run, so the next
                # epoch replaces it whatever its rank.
                held = recipe.hold_at(epoch - 1) > 0
                completed = epoch == epochs and not recipe.patience
                if _rank(metrics) >= best_rank or held or completed:
                    best_rank = -math.inf if held else _rank(metrics)
                    best_weights = _snapshot(network)
                    result.best_epoch = epoch
            result.curve.append(record)
            report(record, epochs)
            if recipe.patience and epoch - result.best_epoch >= recipe.patience:
                break
    except KeyboardInterrupt:
        result.interrupted = True
    network.load_state_dict(best_weights)
    return result


class _Trainer:
    def __init__(self, network: AGLNN, dataset: Dataset, recipe: Recipe, seed: int) -> None:
        self._network = network
        self._dataset = dataset
        self._recipe = recipe
        self._device = next(network.parameters()).device
        self._full = self._for_device(network)
        self._light = self._for_device(NestedLight(network)) if recipe.light_share else self._full
        self._rng = np.random.default_rng(seed)
        self._updates = 0
        self._optimisers = make_optimisers(network, recipe.optimiser, recipe.weight_decay)

    def run_epoch(self, epoch: int, epochs: int) -> Record:
        recipe = self._recipe
        history: dict[str, list[Tensor]] = defaultdict(list)
        rows = 0
        for batch in self._batches():
            rate = self._rate(epoch + min(rows / self._dataset.rows, 1), epochs)
            rows += batch.target.numel()
            network = self._light if self._rng.random() < recipe.light_share else self._full
            prediction = network(batch.inputs, batch.delta, recipe.scored, recipe.hold_at(epoch))
            terms = loss_terms(prediction, batch, recipe)
            self._update(torch.stack(list(terms.values())).sum(), rate)
            for name, term in terms.items():
                history[name].append(term.detach())
        means = {name: torch.stack(terms).mean().item() for name, terms in history.items()}
        return {"learning_rate": self._rate(epoch, epochs), "loss": sum(means.values()), **means}

    def _for_device(self, network: nn.Module) -> nn.Module:
        if self._device.type == "cuda":
            return Replayed(network, self._recipe, self._network.channels.width)
        return network

    def _batches(self) -> Iterator[Batch]:
        recipe = self._recipe
        for examples in self._dataset.epoch(self._rng):
            shuffled = spans(examples, recipe.scored, self._rng)
            order = by_channel_count(examples, shuffled, recipe.batch, self._rng)
            yield from batches(examples, order, recipe, self._device)

    def _rate(self, epoch: float, epochs: int) -> float:
        recipe = self._recipe
        progress = min(epoch / (recipe.cosine_epochs or epochs), 1)
        left = (1 + math.cos(math.pi * progress)) / 2
        final = recipe.final_learning_rate
        return final + (recipe.learning_rate - final) * left

    def _update(self, loss: Tensor, rate: float) -> None:
        if not loss.isfinite():
            raise AglnnError("training diverged: the loss is not a number")
        self._updates += 1
        self._network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * min(1, self._updates / RAMP_UPDATES)
            optimiser.step()
        if limits := self._recipe.gate_limits:
            self._network.limit_gate(limits.lambda_base, limits.least_beta)


def make_optimisers(
    network: nn.Module, kind: str, weight_decay: float
) -> list[torch.optim.Optimizer]:
    """Muon, if it is asked for, takes the inner matrices. AdamW with no decay is plain Adam."""
    inner, matrices, others = [], [], []
    for weights in network.parameters():
        if weights.ndim < 2:
            others.append(weights)
        elif kind == "muon" and min(weights.shape) > MUON_MIN_SIZE:
            inner.append(weights)
        else:
            matrices.append(weights)
    groups = [
        {"params": matrices, "weight_decay": weight_decay},
        {"params": others, "weight_decay": 0.0},
    ]
    adam = torch.optim.AdamW(groups, betas=(0.9, 0.999), eps=1e-8)
    return [adam, Muon(inner, weight_decay)] if inner else [adam]


def _rank(metrics: Record) -> float:
    """PR-AUC, or, where the validation rows hold no event, the forecast's accuracy."""
    if metrics["pr_auc"] is not None:
        return metrics["pr_auc"]
    return -(metrics["forecast_error"] or 0.0)


def _snapshot(network: nn.Module) -> dict[str, Tensor]:
    return {name: weights.detach().clone() for name, weights in network.state_dict().items()}
