"""From histories to a trained run."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from safetensors.torch import load_file
from torch import nn

from aglnn_edge import __version__
from aglnn_edge.config import SiteConfig, StationConfig
from aglnn_edge.detect.checks.resample import Resampler, ResamplerState
from aglnn_edge.detect.checks.steps import realign
from aglnn_edge.readings import Readings
from aglnn_edge.times import format_time
from aglnn_training.curves import write_curves
from aglnn_training.data.datasets import Dataset, Part
from aglnn_training.data.patterns import harmless_patterns
from aglnn_training.evaluate import evaluate
from aglnn_training.fit import Fit, Record, Report, fit, prepare_torch
from aglnn_training.model.network import AGLNN
from aglnn_training.outlook import fit_outlook, outlook_error
from aglnn_training.recipes import (
    FIELD,
    FROM_STARTER_LEARNING_RATE,
    MARKED_LEARNING_RATE,
    MARKED_STARTER_SHARE,
    OUTLOOK_STARTER_SHARE,
    SITE_OUTLOOK,
    STARTER_SHARE,
    Recipe,
)
from aglnn_training.run import Run, RunSettings, open_dataset, write_json

STARTER_WEIGHTS = Path(__file__).with_name("starter.safetensors")


class Trained(NamedTuple):
    run: Run
    fit: Fit
    metrics: dict[str, Record]  # of the validation and the test part

    def save(self, folder: Path) -> None:
        progress = {
            "epochs": len(self.fit.curve),
            "best_epoch": self.fit.best_epoch,
            "interrupted": self.fit.interrupted,
        }
        self.run.save(folder)
        write_json({**self.metrics, **progress}, folder / "metrics.json")
        if self.fit.curve:
            write_curves(self.fit, folder)


def train(
    histories: Sequence[Readings],
    recipe: Recipe = FIELD,
    *,
    seed: int = 0,
    from_scratch: bool = False,
    initial: Path | None = None,
    pooled: bool = False,
    site: SiteConfig | None = None,
    report: Report = lambda *_: None,
) -> Trained:
    """Fit a network. The field recipe starts from the starter's weights, unless `from_scratch`.

    `initial` holds other weights to begin with, such as an earlier stage's or another starter's.
    `pooled` makes a general model of many stations, as the starter is.
    """
    device = prepare_torch(seed)
    site = site or SiteConfig()
    configs = {readings.station: site.station(readings.station) for readings in histories}
    stations = [as_steps(readings, configs[readings.station]) for readings in histories]
    from_starter = recipe.name == FIELD.name and not from_scratch
    marked = any(harmless_patterns(readings) for readings in stations)
    if from_starter:
        rate = MARKED_LEARNING_RATE if marked else FROM_STARTER_LEARNING_RATE
        recipe = msgspec.structs.replace(
            recipe, optimiser="adam", learning_rate=rate, outlook=SITE_OUTLOOK
        )
    dataset = open_dataset(stations, recipe, pooled, configs)
    network = AGLNN(recipe.architecture(dataset.spec.width))
    if weights_path := initial or (STARTER_WEIGHTS if from_starter else None):
        # An earlier stage has no outlook, so the new network's own weights fill that in.
        network.load_state_dict(network.state_dict() | load_file(weights_path))
    starter = copy.deepcopy(network.to(device))

    result = fit(network, dataset, recipe, seed, report)
    if from_starter:
        _average(network, starter, MARKED_STARTER_SHARE if marked else STARTER_SHARE)
    if recipe.outlook:
        futures = dataset.futures(np.random.default_rng(seed))
        fit_outlook(network, futures, recipe.outlook, recipe.light_share, seed)
    if from_starter:
        outlook = network.get_submodule("outlook")
        _average(outlook, starter.get_submodule("outlook"), OUTLOOK_STARTER_SHARE)

    metrics = {part: measure(network, dataset, part, recipe) for part in ("validation", "test")}
    origin = {
        "aglnn_edge": __version__,
        "seed": seed,
        "started_from": _starting_point(from_starter, initial),
        "best_epoch": result.best_epoch,
        "stations": [_describe(readings) for readings in stations],
    }
    settings = RunSettings(recipe, network.shape, dataset.spec, seed, pooled, origin, configs)
    run = Run(settings, network.cpu(), stations)
    run.dataset = dataset  # so that export need not make it again
    return Trained(run, result, metrics)


def measure(network: AGLNN, dataset: Dataset, part: Part, recipe: Recipe) -> Record:
    """The metrics of the score and of the outlook, on rows that were held back."""
    examples = dataset.validation if part == "validation" else dataset.test
    error = outlook_error(network, dataset.held_back_futures(part)) if network.outlook else None
    return {**evaluate(network, examples, recipe), "error_3h": error}


def as_steps(readings: Readings, config: StationConfig) -> Readings:
    """The steps that the live detector would make of these rows."""
    interval_s = float(config.interval) if config.interval else None
    resampler = Resampler(readings.station, interval_s, ResamplerState())
    parts = [resampler.push(readings), resampler.close()]
    if parts[0] is readings:  # each row is a step already
        return readings
    times_s = np.concatenate([part.times_s for part in parts])
    values = [realign(part.values, part.channels, readings.channels, np.nan) for part in parts]
    maintenance = [
        np.zeros(len(part), bool) if part.maintenance is None else part.maintenance
        for part in parts
    ]
    return replace(
        readings,
        times_s=times_s,
        values=np.vstack(values),
        maintenance=np.concatenate(maintenance),
        labels=readings.labels_of_steps(times_s),
    )


def _average(trained: nn.Module, starter: nn.Module, starter_share: float) -> None:
    """Move the trained weights, in place, that share of the way back to the starter's."""
    starting = starter.state_dict()
    for name, weights in trained.state_dict().items():
        weights.lerp_(starting[name], starter_share)


def _starting_point(from_starter: bool, initial: Path | None) -> str:
    if initial:
        return f"weights {_hash(initial.read_bytes())}"
    return "starter" if from_starter else "scratch"


def _describe(readings: Readings) -> dict[str, object]:
    return {
        "station": readings.station,
        "channels": readings.channels,
        "rows": len(readings),
        "from": format_time(readings.times_s[0]),
        "to": format_time(readings.times_s[-1]),
        "sha256": _hash(readings.times_s.tobytes() + readings.values.tobytes()),
    }


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
