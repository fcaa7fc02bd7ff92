"""A training run and its folder: a network, with all that export needs to carry on from it."""

from __future__ import annotations

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from aglnn_edge.config import SiteConfig, StationConfig
from aglnn_edge.detect.features.sets import RelativeFeatures
from aglnn_edge.errors import InputError
from aglnn_edge.host.disk import replacing
from aglnn_edge.model.manifest import FeatureSpec
from aglnn_edge.readings import Readings
from aglnn_training.data.datasets import Dataset, SiteDataset
from aglnn_training.data.pretraining import PretrainingSet
from aglnn_training.model.architecture import Architecture
from aglnn_training.model.network import AGLNN
from aglnn_training.recipes import Recipe

RUN_VERSION = 2
SETTINGS = "settings.json"
WEIGHTS = "weights.safetensors"
HISTORY = "history.npz"
_ARRAYS = ("times_s", "values", "maintenance", "labels")  # of each station in the history
# What the readers of those three files raise if one is damaged.
_DAMAGE = (
    OSError,
    ValueError,
    KeyError,
    TypeError,
    EOFError,
    RuntimeError,
    SafetensorError,
    zipfile.BadZipFile,
)
# What version 1 left unsaid, so that export fine-tunes such a run as it was trained.
_VERSION_1_RECIPE = {
    "gate_limits": None,
    "injection": {
        "weights": {"excursion": 0, "calibration": 0},
        "severity_gain": 0,
        "stale_severity": 0,
        "stale_gain": 0,
        "unseen_weight": 0,
        "spike_severity": 0,
    },
}


class RunSettings(msgspec.Struct, frozen=True):
    recipe: Recipe
    architecture: Architecture
    features: FeatureSpec
    seed: int
    pooled: bool  # a general model of many stations, as the starter is
    origin: dict[str, Any]
    configs: dict[str, StationConfig]  # by station
    version: int = RUN_VERSION

    def config(self, station: str) -> StationConfig:
        return self.configs.get(station, StationConfig())


def _migrate(saved: dict[str, Any]) -> None:
    """Bring the settings of version 1 up to date, in place.

    It gets no station configs: its histories already lack the values outside a configured span.
    """
    recipe = saved["recipe"]
    recipe.update(attribution_weight=recipe.pop("blame_weight"), **_VERSION_1_RECIPE)
    saved.update(configs={}, version=RUN_VERSION)


def _read_settings(path: Path) -> RunSettings:
    saved = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
    if saved["version"] == 1:
        _migrate(saved)
    if saved["version"] != RUN_VERSION:
        raise ValueError("another release made it")
    settings = msgspec.convert(saved, RunSettings, dec_hook=lambda kind, seconds: kind(seconds))
    if not settings.features.known:
        raise ValueError("another release made it")
    return settings


def open_dataset(
    stations: Sequence[Readings],
    recipe: Recipe,
    pooled: bool,
    configs: dict[str, StationConfig],
    relative: FeatureSpec = RelativeFeatures.spec,
) -> Dataset:
    if pooled:
        return PretrainingSet(stations, recipe, relative)
    return SiteDataset(stations, recipe, SiteConfig(stations=configs), relative=relative)


@dataclass
class Run:
    settings: RunSettings
    network: AGLNN
    stations: Sequence[Readings]

    @cached_property
    def dataset(self) -> Dataset:
        settings = self.settings
        return open_dataset(
            self.stations, settings.recipe, settings.pooled, settings.configs, settings.features
        )

    def save(self, folder: Path) -> None:
        """Write the run folder. The settings go last, so a folder that has them is whole."""
        (folder / SETTINGS).unlink(missing_ok=True)
        save_weights(self.network, folder / WEIGHTS)
        _save_history(self.stations, folder / HISTORY)
        write_json(self.settings, folder / SETTINGS)

    @classmethod
    def load(cls, folder: Path) -> Run:
        if not (folder / SETTINGS).is_file():
            raise InputError(
                f"{folder} is not a training run: it has no {SETTINGS}; "
                "`aglnn-edge train --out` makes one"
            )
        try:
            settings = _read_settings(folder / SETTINGS)
            network = AGLNN(settings.architecture)
            network.load_state_dict(load_file(folder / WEIGHTS))
            stations = _load_history(folder / HISTORY)
        except _DAMAGE as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"cannot use the run {folder}: {reason}; train again") from None
        return cls(settings, network, stations)


def _save_history(stations: Sequence[Readings], path: Path) -> None:
    arrays: dict[str, Any] = {"stations": [readings.station for readings in stations]}
    for index, readings in enumerate(stations):
        for name in ("channels", *_ARRAYS):
            if (array := getattr(readings, name)) is not None:
                arrays[f"{index}/{name}"] = array
    with replacing(path) as draft:
        np.savez_compressed(draft, allow_pickle=False, **arrays)


def _load_history(path: Path) -> list[Readings]:
    stations = []
    with np.load(path) as saved:
        for index, station in enumerate(saved["stations"].tolist()):
            channels = tuple(saved[f"{index}/channels"].tolist())
            arrays = {name: saved.get(f"{index}/{name}") for name in _ARRAYS}
            stations.append(Readings(station, channels, **arrays))
    return stations


def save_weights(network: AGLNN, path: Path) -> None:
    tensors = {name: weights.contiguous() for name, weights in network.state_dict().items()}
    with replacing(path) as draft:
        save_file(tensors, draft)
        draft.chmod(0o644)  # safetensors makes it private


def write_json(value: object, path: Path) -> None:
    encoded = msgspec.json.encode(value, enc_hook=float)  # a `Duration` is saved as its seconds
    with replacing(path) as draft:
        draft.write_bytes(msgspec.json.format(encoded) + b"\n")
