"""From a training run to a checked bundle."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import msgspec
import torch
from torch.utils.flop_counter import FlopCounterMode

from aglnn_edge.channels import PAPER_CHANNELS
from aglnn_edge.model import reference
from aglnn_edge.model.bundle import Bundle
from aglnn_edge.model.manifest import FORMAT_VERSION, WINDOW, Manifest
from aglnn_edge.model.onnx_runtime import CpuBackend
from aglnn_export.shrink import halve, merge_gates
from aglnn_export.sparsify import fine_tune, zero_small_weights
from aglnn_export.step_graph import step_graph
from aglnn_export.verify import check_against_torch, check_portable
from aglnn_training.data.datasets import Dataset
from aglnn_training.evaluate import calibrate
from aglnn_training.fit import Record, Report, prepare_torch
from aglnn_training.model.network import AGLNN
from aglnn_training.recipes import Recipe
from aglnn_training.run import Run
from aglnn_training.train import measure

Variant = Literal["light", "full"]


class Stage(NamedTuple):
    name: str
    size: dict[str, int]
    validation: Record


def export(
    run: Run,
    variant: Variant = "light",
    on_stage: Callable[[Stage], None] = lambda _: None,
    report: Report = lambda *_: None,
) -> Bundle:
    """The run's network as a bundle. Raises `AglnnError` if its graph fails any check."""
    settings, recipe = run.settings, run.settings.recipe
    prepare_torch(settings.seed)
    for name, network in lighten(run.network, run.dataset, recipe, settings.seed, report):
        validation = measure(network, run.dataset, "validation", recipe)
        stage = Stage(name, measure_size(network), validation)
        on_stage(stage)
        if variant == "full":
            break

    graph = step_graph(network)
    check_portable(graph)
    test = measure(network, run.dataset, "test", recipe)
    metrics = {f"validation_{name}": value for name, value in stage.validation.items()}
    metrics |= {f"test_{name}": value for name, value in test.items()}
    shape = network.shape
    manifest = Manifest(
        format=FORMAT_VERSION,
        recipe=recipe.name,
        variant=variant,
        features=settings.features,
        input_layer=shape.input_layer,
        solver=shape.solver,
        score=recipe.score,
        hidden=shape.hidden,
        thresholds=calibrate(network, run.dataset.as_recorded(), recipe),
        graph_sha256=hashlib.sha256(graph).hexdigest(),
        reference=[],  # filled in below, since only a bundle can be run
        size=stage.size,
        metrics=metrics,
        origin=settings.origin,
        distance_gain=recipe.distance_gain,
    )
    backend = CpuBackend(Bundle(manifest, graph))
    check_against_torch(backend, network, settings.features, max(run.stations, key=len))
    outputs = reference.outputs(backend, shape.width).tolist()
    return Bundle(msgspec.structs.replace(manifest, reference=outputs), graph)


def lighten(
    full: AGLNN, dataset: Dataset, recipe: Recipe, seed: int, report: Report = lambda *_: None
) -> Iterator[tuple[str, AGLNN]]:
    """The name and the network of each stage on the way to AG-LNN-light.

    `full` stays as it is. The last three stages are one object, so use each before the next.
    """
    yield "full", full
    halved = halve(full, nested=recipe.light_share > 0)
    yield "halved", halved
    light = merge_gates(halved)
    yield "gates merged", light
    zero_small_weights(light)
    yield "pruned", light
    fine_tune(light, dataset, recipe, seed, report)
    yield "fine-tuned", light


def measure_size(network: AGLNN) -> dict[str, int]:
    """Its weights, and the FLOPs of its matrix products in one window of seven channels."""
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        features = torch.ones(1, WINDOW, len(PAPER_CHANNELS), network.shape.width)
        prediction = network(features, torch.ones(1, WINDOW), scored=1)
        network.with_outlook(prediction.heads, features[:, -1:], prediction.context)
    return {
        "parameters": sum(weights.numel() for weights in network.parameters()),
        "non_zero": sum(int(weights.count_nonzero()) for weights in network.parameters()),
        "flops": counter.get_total_flops(),
    }
