"""The rolling step as one ONNX graph with no loop. `aglnn_edge.model.backend` describes it."""

from __future__ import annotations

import io
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from aglnn_edge.model.backend import INPUT_NAMES, OUTPUT_NAMES
from aglnn_edge.model.manifest import WINDOW
from aglnn_training.model.cell import LAMBDA_BOUNDS
from aglnn_training.model.network import AGLNN

# The newest that TensorRT 8.5 reads.
OPSET = 17
IR_VERSION = 8


class RollingStep(nn.Module):
    def __init__(self, network: AGLNN) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor, delta: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        network = self.network
        encoded = network.channels.encode(features)
        state, attention, raw_lambda = network.cell(state, network.step_input(encoded, delta))
        event, heads, context = network.read(encoded, state[:1])
        heads = network.with_outlook(heads, features, context)
        return event, raw_lambda.clamp(*LAMBDA_BOUNDS)[:1], attention[:1], heads, state


def step_graph(network: AGLNN) -> bytes:
    shape = network.shape
    example = (torch.ones(7, shape.width), torch.ones(1, 1), torch.zeros(WINDOW, shape.hidden))
    axes = {"features": {0: "channels"}, "attention": {1: "channels"}, "heads": {0: "channels"}}
    return export_graph(
        RollingStep(network),
        example,
        input_names=INPUT_NAMES,
        output_names=OUTPUT_NAMES,
        dynamic_axes=axes,
    )


def export_graph(module: nn.Module, example: tuple[Tensor, ...], **options: Any) -> bytes:
    """Export by TorchScript. The newer exporter cannot be relied on for opset 17 in one file."""
    file: Any = io.BytesIO()  # this exporter takes one, though its annotations do not say so
    with warnings.catch_warnings():
        # It warns that it is deprecated, and that it fixes the number of windows.
        warnings.simplefilter("ignore")
        module.eval()
        torch.onnx.export(module, example, file, dynamo=False, opset_version=OPSET, **options)
    return file.getvalue()
