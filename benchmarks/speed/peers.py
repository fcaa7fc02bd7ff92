"""Other ways to score one window, with the starter's own weights wherever they can take them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from aglnn_edge.model import STARTER_PATH, reference
from aglnn_edge.model.bundle import Bundle, read_bundle
from aglnn_edge.model.manifest import WINDOW
from aglnn_edge.model.onnx_runtime import CpuBackend, open_session
from aglnn_edge.readings import Readings
from aglnn_export.shrink import halve, merge_gates
from aglnn_export.step_graph import export_graph, step_graph
from aglnn_training.data.batches import features_of
from aglnn_training.fit import prepare_torch
from aglnn_training.model.network import AGLNN
from aglnn_training.recipes import FIELD
from aglnn_training.train import STARTER_WEIGHTS


class Unrolled(nn.Module):
    def __init__(self, network: AGLNN) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor, delta: Tensor) -> tuple[Tensor, Tensor]:
        prediction = self.network(features, delta, scored=1)
        heads = self.network.with_outlook(prediction.heads, features[:, -1:], prediction.context)
        return prediction.event, heads


class Products(nn.Module):
    """The products that touch all 96 windows, with none of the element-wise work between them."""

    def __init__(self, network: AGLNN) -> None:
        super().__init__()
        self.cell = network.cell

    def forward(self, state: Tensor, attention: Tensor, drives: Tensor) -> tuple[Tensor, ...]:
        return (
            self.cell.recurrent(self.cell.narrow(state)),
            self.cell.gates_from_state(state),
            attention @ drives,
        )


class Peers:
    def __init__(self, readings: Readings) -> None:
        prepare_torch(0)
        torch.set_grad_enabled(False)
        starter = read_bundle(STARTER_PATH).manifest
        full = AGLNN(FIELD.architecture(starter.features.width))
        full.load_state_dict(load_file(STARTER_WEIGHTS))
        light = merge_gates(halve(full, nested=True))
        self.backend = CpuBackend(Bundle(starter, step_graph(light)))

        channels, inputs, delta = features_of(readings, starter.features)
        inputs = inputs[-WINDOW:]
        delta = delta[-WINDOW:].astype(np.float32)
        self.steps = [(inputs[row : row + 1], delta[row : row + 1]) for row in range(WINDOW)]
        window = torch.from_numpy(inputs)[None], torch.from_numpy(delta)[None]
        hidden = light.shape.hidden
        self.eager = lambda: light(*window, scored=1)
        self.stock = _exported(Unrolled(light), *window)
        self.gru = _exported(nn.GRU(len(channels), hidden), torch.randn(WINDOW, 1, len(channels)))
        sizes = ((WINDOW, hidden), (WINDOW, len(channels)), (len(channels), hidden))
        self.products = _exported(Products(light), *map(torch.randn, sizes))

        scores = [
            self.eager().event.item(),
            self.stock()[0].item(),
            self.backend.open().advance(inputs, delta).event[-1],
        ]
        self.difference = float(np.ptp(scores))
        if self.difference > reference.TOLERANCE:
            raise SystemExit(f"the peers disagree, so their times mean nothing: {scores}")


def _exported(module: nn.Module, *example: Tensor) -> Callable[[], list[np.ndarray]]:
    """Through `torch.onnx.export`, into a session with the same settings as ours."""
    session = open_session(export_graph(module, example))
    feed = {
        slot.name: tensor.numpy()
        for slot, tensor in zip(session.get_inputs(), example, strict=True)
    }
    return lambda: session.run(None, feed)
