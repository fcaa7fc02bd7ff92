"""The structural half of AG-LNN-light: halving every layer, and merging the gates' projections."""

from __future__ import annotations

import copy
from typing import NamedTuple

import torch
import torch_pruning
from torch import nn

from aglnn_training.model.network import AGLNN


class Units(NamedTuple):
    """Units that must go together: the rows of the layers that write them, and the columns of those that read them.

    They are listed, not traced, because a trace misses that the state feeds back and then prunes wrongly in silence.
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
    return HIDDEN._replace(
        readers=("cell.narrow" if network.shape.rank else "cell.recurrent", *HIDDEN.readers)
    )


def choose_dropped(network: AGLNN, nested: bool) -> dict[Units, list[int]]:
    """The trailing half where the leading half was trained to stand alone; else the half with the least weight."""
    dropped = {}
    for units in (hidden_units(network), RANK, *EMBEDDINGS):
        writers, readers = layers(network, units.writers), layers(network, units.readers)
        if writers:
            written = sum(layer.weight.square().sum(1) for layer in writers)
            strength = torch.as_tensor(
                written * sum(layer.weight.square().sum(0) for layer in readers)
            )
            order = (
                torch.arange(len(strength))
                if nested
                else strength.argsort(descending=True, stable=True)
            )
            dropped[units] = sorted(order[len(order) // 2 :].tolist())
    return dropped


def halve(full: AGLNN, nested: bool) -> AGLNN:
    pruned, dropped = copy.deepcopy(full), choose_dropped(full, nested)
    for units, indices in dropped.items():
        for layer in layers(pruned, units.writers):
            torch_pruning.prune_linear_out_channels(layer, indices)
        for layer in layers(pruned, units.readers):
            torch_pruning.prune_linear_in_channels(layer, indices)
    kept = [unit for unit in range(full.shape.hidden) if unit not in dropped[hidden_units(full)]]
    pruned.cell.base_rate, pruned.shape = full.cell.base_rate[:, kept], full.shape.halved()
    return pruned


def merge_gates(network: AGLNN) -> AGLNN:
    """Both gates read the input gate's projection, so attention is unchanged and fine-tuning refits only λ."""
    merged = copy.deepcopy(network)
    cell = merged.cell
    for layer in (cell.gates_from_state, cell.gates_from_input):
        torch_pruning.prune_linear_out_channels(
            layer, list(range(cell.key_size, 2 * cell.key_size))
        )
    cell.merged_gates, merged.shape = True, network.shape.merged()
    return merged


def layers(network: AGLNN, names: tuple[str, ...]) -> list[nn.Linear]:
    """Those of the names that this recipe's network has."""
    return [
        layer
        for name, layer in network.named_modules()
        if name in names and isinstance(layer, nn.Linear)
    ]
