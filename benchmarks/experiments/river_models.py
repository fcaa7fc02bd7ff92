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
from measures import Scored
from networks import Baseline, Gdn, StGnn
from rivers import STEP_S, Reach, add_plumes, read_rivers
from st_gpinn import StGpinn
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from aglnn_edge.detect.features.sets import SCORE_SPEC
from aglnn_edge.model.manifest import WINDOW
from aglnn_training.data.batches import features_of
from aglnn_training.fit import prepare_torch
from aglnn_training.model.architecture import Architecture
from aglnn_training.model.network import AGLNN

TRAINING_ROWS, TEST_ROWS = 5000, 7000  # of each river at most, and the test rows come later
CONTEXT, SCORED = 48, 96  # steps of a sequence
BATCH = 3  # sequences of a whole river
STRENGTHS = (1.0, 8.0)  # faint, since any network finds a strong plume
LOCAL_SHARE = 0.25
LEARNING_RATE = 5e-3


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
    """Each starts with [stations, rows], but for the travel times."""

    features: Tensor
    delta: Tensor
    measured: Tensor
    labels: Tensor
    travel_steps: Tensor

    @classmethod
    def of(cls, reach: Reach, scale: pd.Series) -> RiverExample:
        parts = []
        for readings in reach.stations:
            channels, features, delta = features_of(readings, SCORE_SPEC)
            measured = (_departures(readings.values, readings.channels) / scale)[list(channels)]
            parts.append((features, delta, measured.clip(-20, 20), readings.labels))
        arrays = (*map(np.stack, zip(*parts, strict=True)), np.array(reach.travel_s) / STEP_S)
        return cls(*(torch.tensor(array, dtype=torch.float32) for array in arrays))

    def predict(
        self, network: AGLNN, starts: Sequence[int]
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """Log odds and labels as [starts × stations, steps], and the network's own terms of the loss."""
        features, delta, measured, labels = (
            torch.cat([part[:, start - CONTEXT : start + SCORED] for start in starts])
            for part in self[:4]
        )
        if isinstance(network, StGpinn):
            prediction, terms = network(
                features, measured, self.travel_steps.expand(len(starts), -1), SCORED
            )
        else:
            prediction, terms = network(features, delta, SCORED), {}
        return prediction.event, labels[:, CONTEXT:], terms

    def starts(self, offset: int = 0) -> np.ndarray:
        return np.arange(WINDOW + offset, self.labels.shape[1] - SCORED, SCORED)


def _departures(values: np.ndarray, channels: Sequence[str]) -> pd.DataFrame:
    """From the median of the past three days."""
    frame = pd.DataFrame(values, columns=list(channels))
    return frame - frame.rolling(3 * WINDOW, min_periods=1).median()


def draw(
    rivers: Sequence[Reach], seed: int, epochs: int
) -> tuple[list[list[RiverExample]], list[RiverExample]]:
    """New plumes on the training rows for each epoch, and on the test rows. Every variant gets the same."""
    rng, training, test = np.random.default_rng(seed), [], []
    for reach in rivers:
        cut = min(TRAINING_ROWS, len(reach) // 2)
        early, late = reach[:cut], reach[cut : cut + TEST_ROWS]
        scale = (
            pd.concat(_departures(each.values, each.channels) for each in early.stations)
            .abs()
            .quantile(0.9)
        )
        draws = [
            add_plumes(early, rng, 2 * WINDOW, STRENGTHS, LOCAL_SHARE)[0] for _ in range(epochs)
        ]
        training.append([RiverExample.of(each, scale) for each in draws])
        test.append(
            RiverExample.of(add_plumes(late, rng, 3 * WINDOW, STRENGTHS, LOCAL_SHARE)[0], scale)
        )
    return [list(epoch) for epoch in zip(*training, strict=True)], test


def train(
    variant: Variant, epochs: Sequence[Sequence[RiverExample]], seed: int
) -> tuple[AGLNN, int]:
    """The network, and its number of updates. The product's loop is not used, since it batches single stations."""
    prepare_torch(seed)
    rng, network = np.random.default_rng(seed), variant.build(SMALL.architecture(SCORE_SPEC.width))
    batches = []
    for examples in epochs:
        groups = []
        for example in examples:
            starts = rng.permutation(example.starts(int(rng.integers(SCORED))))
            groups += [(example, part) for part in np.array_split(starts, len(starts) // BATCH)]
        batches += [groups[index] for index in rng.permutation(len(groups))]
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, len(batches), pct_start=0.1
    )
    for example, starts in batches:
        event, labels, terms = example.predict(network, starts)
        loss = cross_entropy(event, labels) + sum(
            weight * terms[name] for name, weight in variant.weights.items()
        )
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return network, len(batches)


@torch.no_grad()
def measure(network: AGLNN, reach: Reach, example: RiverExample) -> Iterator[dict[str, object]]:
    event, labels, _ = example.predict(network, example.starts())
    count = len(reach.stations)
    for number, readings in enumerate(reach.stations):
        scored = Scored(
            readings.station, *(part[number::count].flatten().numpy() for part in (event, labels))
        )
        if found := scored.measure():
            yield {**found, "below": found["pr_auc"] if number else np.nan}


@click.command()
@click.argument(
    "series", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--epochs", default=8, show_default=True, type=click.IntRange(min=1))
@click.option("--seeds", default=2, show_default=True, type=click.IntRange(1, len(SEEDS)))
def main(series: Path | None, epochs: int, seeds: int) -> None:
    """SERIES holds the files that rivers.py names. With no SERIES, a tiny run on a simulated river."""
    rivers, rows = read_rivers(series), []
    for seed in SEEDS[:seeds]:
        training, test = draw(rivers, seed, epochs)
        for name, variant in VARIANTS.items():
            start_s = time.process_time()
            network, updates = train(variant, training, seed)
            for reach, example in zip(rivers, test, strict=True):
                rows += [
                    {"variant": name, "seed": seed, **row}
                    for row in measure(network, reach, example)
                ]
            click.echo(
                f"{name}, seed {seed}: {updates} updates, {time.process_time() - start_s:.0f} s",
                err=True,
            )
    by_seed = (
        pd.DataFrame(rows)
        .groupby(["variant", "seed"])[["roc_auc", "pr_auc", "below", "caught"]]
        .mean()
    )
    click.echo(
        "| variant | ROC-AUC | PR-AUC | PR-AUC below the top station | caught |\n| --- |"
        + " ---: |" * 4
    )
    for name in VARIANTS:
        cells = (
            f"{column.mean():.3f} ± {column.std():.3f}" for _, column in by_seed.loc[name].items()
        )
        click.echo(f"| {' | '.join([name, *cells])} |".replace(" ± nan", ""))


if __name__ == "__main__":
    main()
