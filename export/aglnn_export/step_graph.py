"""The rolling step as one loop-free ONNX graph. `aglnn_edge.model.backend` describes its inputs and outputs."""

from __future__ import annotations

import io
import warnings

import torch
from torch import Tensor, nn

from aglnn_edge.model.backend import INPUT_NAMES, OUTPUT_NAMES
from aglnn_edge.model.manifest import WINDOW
from aglnn_training.model.cell import LAMBDA_BOUNDS
from aglnn_training.model.network import AGLNN

OPSET, IR_VERSION = 17, 8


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


def export_graph(module: nn.Module, example: tuple[Tensor, ...], **options: object) -> bytes:
    """The TorchScript exporter, because the newer one cannot be relied on for opset 17 in one file."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter(
            "ignore"
        )  # that it is deprecated, and that it fixes the number of windows
        torch.onnx.export(
            module.eval(), example, buffer, dynamo=False, opset_version=OPSET, **options
        )  # type: ignore
    return buffer.getvalue()
