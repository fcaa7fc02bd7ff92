"""Trains and measures the outlook. The rest of the network is held still, so no score changes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from aglnn_edge.detect.features.columns import SCORE_SPEC
from aglnn_edge.evaluation.measures import forecast_error
from aglnn_edge.model.backend import OUTLOOK_HEADS, OUTLOOK_HOURS, OUTLOOK_QUANTILES, RANGES
from aglnn_edge.model.manifest import WINDOW
from aglnn_training.data.futures import QUANTILES, Futures
from aglnn_training.fit import RAMP_UPDATES, make_optimisers
from aglnn_training.model.network import AGLNN, NestedLight
from aglnn_training.recipes import OutlookRecipe

BATCH = 1024
MEDIAN_3H = OUTLOOK_HOURS.index(3) * len(OUTLOOK_QUANTILES) + OUTLOOK_QUANTILES.index(0.5)
# The medians matter most. That of six hours has the largest errors, so it needs the least weight.
MEDIAN_WEIGHTS = {1: 5.0, 3: 6.0, 6: 2.0}
HEAD_WEIGHTS = [
    *(
        MEDIAN_WEIGHTS[hours] if quantile == 0.5 else 1.0
        for hours in OUTLOOK_HOURS
        for quantile in OUTLOOK_QUANTILES
    ),
    *[1.0] * (OUTLOOK_HEADS - RANGES.stop),
]
# Each context has between half a window and one and a half behind it, as in `read_out`.
LEAD_STEPS = WINDOW // 2


class Samples(NamedTuple):
    """A row for each channel of each step, in half precision: the starter learns from millions."""

    features: Tensor
    targets: Tensor
    steps: Tensor  # rows of the contexts
    contexts: list[Tensor]  # one for each network


def fit_outlook(
    network: AGLNN, futures: Iterable[Futures], recipe: OutlookRecipe, light_share: float, seed: int
) -> None:
    """Train in place. `light_share` of the updates are for the nested light network."""
    head = network.get_submodule("outlook")
    light = NestedLight(network) if light_share else None
    heads: list[Callable[[Tensor, Tensor], Tensor]] = [head, light.outlook] if light else [head]
    samples = _gather([network, light] if light else [network], islice(futures, recipe.max_series))
    if samples is None:
        return
    rng = np.random.default_rng(seed)
    quantiles = torch.tensor(QUANTILES, device=samples.features.device)
    weights = torch.tensor(HEAD_WEIGHTS, device=samples.features.device)
    optimisers = make_optimisers(head, recipe.optimiser, recipe.weight_decay)
    updates = min(recipe.max_updates, round(recipe.passes * len(samples.targets) / BATCH))
    for update in range(updates):
        chosen = torch.from_numpy(rng.integers(len(samples.targets), size=BATCH))
        which = int(rng.random() < light_share)
        context = samples.contexts[which][samples.steps[chosen]].float()
        said = heads[which](samples.features[chosen].float(), context)
        errors = samples.targets[chosen].float() - said
        errors = errors.masked_fill(errors.isnan(), 0)
        pinball = torch.maximum(quantiles * errors, (quantiles - 1) * errors)
        head.zero_grad()
        (pinball * weights).mean().backward()
        rate = recipe.learning_rate * min((update + 1) / RAMP_UPDATES, 1 - update / updates)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate
            optimiser.step()


@torch.no_grad()
def outlook_error(network: AGLNN, futures: Sequence[Futures]) -> float | None:
    """The 3-hour median's error over that of "no change", as a geometric mean over the series."""
    head = network.get_submodule("outlook")
    errors = []
    for each in futures:
        context = contexts(network, each)
        features = torch.from_numpy(each.inputs[each.rows]).to(context.device)
        said = head(features, context[:, None])[..., MEDIAN_3H].sinh().cpu().numpy()
        truth = each.changes[..., MEDIAN_3H] * each.unit
        if error := forecast_error(np.zeros_like(truth), said * each.unit, truth):
            errors.append(error)
    return float(np.exp(np.log(errors).mean())) if errors else None


@torch.no_grad()
def contexts(network: nn.Module, futures: Futures) -> Tensor:
    """What the cell makes of the station at each chosen row."""
    device = next(network.parameters()).device
    spare = -len(futures.delta) % WINDOW
    inputs = torch.from_numpy(futures.inputs[..., : SCORE_SPEC.width])
    inputs = pad(inputs, (0, 0, 0, 0, LEAD_STEPS, spare))
    delta = pad(torch.from_numpy(futures.delta).float(), (LEAD_STEPS, spare), value=1)
    windows = (
        part.to(device).unfold(0, LEAD_STEPS + WINDOW, WINDOW).movedim(-1, 1)
        for part in (inputs, delta)
    )
    return network(*windows, WINDOW).context.flatten(0, 2)[futures.rows]


def _gather(networks: Sequence[nn.Module], futures: Iterable[Futures]) -> Samples | None:
    """None if no row has a known future, as at a station that is read once a day."""
    features, targets, steps, read = [], [], [], []
    count = 0
    for each in futures:
        step, channel = np.isfinite(each.changes).any(axis=-1).nonzero()
        if len(step):
            features.append(each.inputs[each.rows[step], channel].astype(np.float16))
            targets.append(np.arcsinh(each.changes[step, channel]).astype(np.float16))
            steps.append(count + step)
            read.append([contexts(network, each).half() for network in networks])
            count += len(each.rows)
    if not count:
        return None
    joined = [torch.cat(parts) for parts in zip(*read, strict=True)]

    def tensor(parts: list[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.concatenate(parts)).to(joined[0].device)

    return Samples(tensor(features), tensor(targets), tensor(steps), joined)
