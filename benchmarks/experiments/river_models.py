"""ST-GPINN beside AG-LNN, ST-GNN and GDN: `python benchmarks/experiments/river_models.py SERIES`.

See docs/research/river.md.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pandas as pd
import torch
from cases import SEEDS
from learning import SMALL
from measures import Scored, mean_and_spread
from networks import Baseline, Gdn, StGnn
from rivers import STEP_S, Reach, add_plumes, read_rivers
from st_gpinn import StGpinn
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from aglnn_edge.detect.features.columns import SCORE_SPEC
from aglnn_edge.model.manifest import WINDOW
from aglnn_training.data.batches import features_of
from aglnn_training.fit import prepare_torch
from aglnn_training.model.architecture import Architecture
from aglnn_training.model.network import AGLNN

TRAINING_ROWS = 5000  # of each river, at most
TEST_ROWS = 7000  # which come after those
TRAINING_SPACING = 2 * WINDOW  # rows between plumes
TEST_SPACING = 3 * WINDOW
CONTEXT = 48  # steps of a sequence that only build up the state
SCORED = 96  # the steps after those
BATCH = 3  # sequences of a whole river
STRENGTHS = (1.0, 8.0)  # faint, since any network finds a strong plume
LOCAL_SHARE = 0.25
LEARNING_RATE = 5e-3
LARGEST_DEPARTURE = 20  # usual ones, so that a wild reading does not swamp the loss
HEADINGS = {
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
    "below": "PR-AUC below the top station",
    "caught": "caught",
}


class Variant(NamedTuple):
    build: Callable[[Architecture], AGLNN]
    weights: dict[str, float]  # of the network's own terms in the loss


VARIANTS = {
    "AG-LNN": Variant(AGLNN, {}),
    "GDN": Variant(partial(Baseline, core=Gdn), {}),
    "ST-GNN": Variant(partial(Baseline, core=StGnn), {}),
    "ST-GPINN": Variant(StGpinn, {"concentration": 0.3, "transport": 0.3}),
    "ST-GPINN without its residual": Variant(StGpinn, {"concentration": 0.3}),
}


class RiverExample(NamedTuple):
    """A river as the networks see it. All but `travel_steps` start with [stations, rows]."""

    features: Tensor
    delta: Tensor
    measured: Tensor
    labels: Tensor
    travel_steps: Tensor

    @classmethod
    def of(cls, reach: Reach, scale: pd.Series) -> RiverExample:
        """`scale` is each channel's usual departure, in which `measured` is given."""
        parts = []
        for readings in reach.stations:
            channels, features, delta = features_of(readings, SCORE_SPEC)
            measured = (_departures(readings.values, readings.channels) / scale)[list(channels)]
            measured = measured.clip(-LARGEST_DEPARTURE, LARGEST_DEPARTURE)
            parts.append((features, delta, measured, readings.labels))
        arrays = [np.stack(by_station) for by_station in zip(*parts, strict=True)]
        arrays.append(np.array(reach.travel_s) / STEP_S)
        return cls(*(torch.tensor(array, dtype=torch.float32) for array in arrays))

    def predict(
        self, network: AGLNN, starts: Sequence[int]
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """Log odds and labels as [starts × stations, steps], and the network's own loss terms."""
        features, delta, measured, labels = (
            torch.cat([part[:, start - CONTEXT : start + SCORED] for start in starts])
            for part in (self.features, self.delta, self.measured, self.labels)
        )
        if isinstance(network, StGpinn):
            travel_steps = self.travel_steps.expand(len(starts), -1)
            prediction, terms = network(features, measured, travel_steps, SCORED)
        else:
            prediction, terms = network(features, delta, SCORED), {}
        return prediction.event, labels[:, CONTEXT:], terms

    def starts(self, offset: int = 0) -> np.ndarray:
        """The first scored row of each sequence."""
        return np.arange(WINDOW + offset, self.labels.shape[1] - SCORED, SCORED)


def _departures(values: np.ndarray, channels: Sequence[str]) -> pd.DataFrame:
    """Each value less the median of the past three days."""
    frame = pd.DataFrame(values, columns=list(channels))
    return frame - frame.rolling(3 * WINDOW, min_periods=1).median()


def draw(
    rivers: Sequence[Reach], seed: int, epochs: int
) -> tuple[list[list[RiverExample]], list[RiverExample]]:
    """Each epoch's rivers, with new plumes, and the test rivers. Every variant gets the same."""
    rng = np.random.default_rng(seed)
    training, test = [[] for _ in range(epochs)], []
    for reach in rivers:
        cut = min(TRAINING_ROWS, len(reach) // 2)
        early, late = reach[:cut], reach[cut : cut + TEST_ROWS]
        departures = pd.concat(_departures(each.values, each.channels) for each in early.stations)
        scale = departures.abs().quantile(0.9)
        for epoch in training:
            polluted, _ = add_plumes(early, rng, TRAINING_SPACING, STRENGTHS, LOCAL_SHARE)
            epoch.append(RiverExample.of(polluted, scale))
        polluted, _ = add_plumes(late, rng, TEST_SPACING, STRENGTHS, LOCAL_SHARE)
        test.append(RiverExample.of(polluted, scale))
    return training, test


def shuffled_batches(
    examples: Sequence[RiverExample], rng: np.random.Generator
) -> list[tuple[RiverExample, np.ndarray]]:
    """One epoch's batches. Each is a river, and the starts of some of its sequences."""
    batches = []
    for example in examples:
        starts = rng.permutation(example.starts(offset=int(rng.integers(SCORED))))
        batches += [(example, part) for part in np.array_split(starts, len(starts) // BATCH)]
    return [batches[index] for index in rng.permutation(len(batches))]


def train(
    variant: Variant, epochs: Sequence[Sequence[RiverExample]], seed: int
) -> tuple[AGLNN, int]:
    """The network, and its number of updates.

    The product's loop is not used, since it batches single stations.
    """
    prepare_torch(seed)
    network = variant.build(SMALL.architecture(SCORE_SPEC.width))
    rng = np.random.default_rng(seed)
    batches = [batch for examples in epochs for batch in shuffled_batches(examples, rng)]
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, len(batches), pct_start=0.1
    )
    for example, starts in batches:
        event, labels, terms = example.predict(network, starts)
        own_loss = sum(weight * terms[name] for name, weight in variant.weights.items())
        loss = cross_entropy(event, labels) + own_loss
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return network, len(batches)


@torch.no_grad()
def measure(network: AGLNN, reach: Reach, example: RiverExample) -> Iterator[dict[str, object]]:
    """The figures of each station. `below` is its PR-AUC, unless it is the top one."""
    event, labels, _ = example.predict(network, example.starts())
    for number, readings in enumerate(reach.stations):
        own = slice(number, None, len(reach.stations))
        score, truth = event[own].flatten().numpy(), labels[own].flatten().numpy()
        if found := Scored(readings.station, score, truth).measure():
            yield {**found, "below": found["pr_auc"] if number else np.nan}


@click.command()
@click.argument(
    "series", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--epochs", default=8, show_default=True, type=click.IntRange(min=1))
@click.option("--seeds", default=2, show_default=True, type=click.IntRange(1, len(SEEDS)))
def main(series: Path | None, epochs: int, seeds: int) -> None:
    """SERIES holds the files that rivers.py names. Without it, a tiny simulated river is used."""
    rivers = read_rivers(series)
    rows = []
    for seed in SEEDS[:seeds]:
        training, test = draw(rivers, seed, epochs)
        for name, variant in VARIANTS.items():
            start_s = time.process_time()
            network, updates = train(variant, training, seed)
            for reach, example in zip(rivers, test, strict=True):
                for row in measure(network, reach, example):
                    rows.append({"variant": name, "seed": seed, **row})
            cpu_s = time.process_time() - start_s
            click.echo(f"{name}, seed {seed}: {updates} updates, {cpu_s:.0f} s", err=True)
    by_seed = pd.DataFrame(rows).groupby(["variant", "seed"])[list(HEADINGS)].mean()
    click.echo(f"| variant | {' | '.join(HEADINGS.values())} |")
    click.echo("| --- |" + " ---: |" * len(HEADINGS))
    for name in VARIANTS:
        cells = [mean_and_spread(by_seed.loc[name, column]) for column in HEADINGS]
        click.echo(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
