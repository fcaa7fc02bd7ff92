"""Two stages of AG-LNN-light: halving every layer, and merging the gates' projections."""

from __future__ import annotations

import copy
from typing import NamedTuple

import torch
import torch_pruning
from torch import nn

from aglnn_training.model.network import AGLNN


class Units(NamedTuple):
    """Units that go together: the rows of their writers, and the columns of their readers.

    They are listed, not traced. A trace misses that the state feeds back, and prunes wrongly.
    """

    writers: tuple[str, ...]
    readers: tuple[str, ...]


HIDDEN = Units(
    ("cell.drive", "cell.recurrent", "channels.peak", "channels.bias"),
    ("cell.gates_from_state", "context_from_state", "channels.forecast"),
)
RANK = Units(("cell.narrow",), ("cell.recurrent",))
EMBEDDINGS = (
    Units(("channels.first",), ("channels.second",)),
    Units(
        ("channels.second", "channels.embed"),
        (
            "channels.key",
            "channels.peak",
            "channels.own",
            "cell.drive",
            "cell.gates_from_input",
            "context_from_input",
        ),
    ),
    Units(
        ("context_from_state", "context_from_input", "readout"),
        ("readout", "event", "channels.others", "outlook.others"),
    ),
    Units(("channels.own", "channels.others"), ("channels.heads",)),
    Units(("outlook.own", "outlook.others"), ("outlook.second",)),
    Units(("outlook.second",), ("outlook.heads",)),
)


def hidden_units(network: AGLNN) -> Units:
    """The state feeds back through the first of the recurrent matrix's factors, if it has two."""
    feedback = "cell.narrow" if network.shape.rank else "cell.recurrent"
    return HIDDEN._replace(readers=(feedback, *HIDDEN.readers))


def choose_dropped(network: AGLNN, nested: bool) -> dict[Units, list[int]]:
    """The half with the least weight, or the trailing half if the leading one can stand alone."""
    dropped = {}
    for units in (hidden_units(network), RANK, *EMBEDDINGS):
        writers = layers(network, units.writers)
        if not writers:
            continue
        written = sum(layer.weight.square().sum(1) for layer in writers)
        read = sum(layer.weight.square().sum(0) for layer in layers(network, units.readers))
        strength = torch.as_tensor(written * read)
        order = torch.arange(len(strength))
        if not nested:
            order = strength.argsort(descending=True, stable=True)
        dropped[units] = sorted(order[len(order) // 2 :].tolist())
    return dropped


def halve(full: AGLNN, nested: bool) -> AGLNN:
    pruned = copy.deepcopy(full)
    dropped = choose_dropped(full, nested)
    for units, indices in dropped.items():
        for layer in layers(pruned, units.writers):
            torch_pruning.prune_linear_out_channels(layer, indices)
        for layer in layers(pruned, units.readers):
            torch_pruning.prune_linear_in_channels(layer, indices)
    kept = [unit for unit in range(full.shape.hidden) if unit not in dropped[hidden_units(full)]]
    pruned.cell.base_rate = full.cell.base_rate[:, kept]
    pruned.shape = full.shape.halved()
    return pruned


def merge_gates(network: AGLNN) -> AGLNN:
    """Let both gates read the input gate's projection. Attention stays as it is; only λ changes."""
    merged = copy.deepcopy(network)
    cell = merged.cell
    time_gate_rows = list(range(cell.key_size, 2 * cell.key_size))
    for layer in (cell.gates_from_state, cell.gates_from_input):
        torch_pruning.prune_linear_out_channels(layer, time_gate_rows)
    cell.merged_gates = True
    merged.shape = network.shape.merged()
    return merged


def layers(network: AGLNN, names: tuple[str, ...]) -> list[nn.Linear]:
    """Those of the names that this recipe's network has."""
    return [
        layer
        for name, layer in network.named_modules()
        if name in names and isinstance(layer, nn.Linear)
    ]
