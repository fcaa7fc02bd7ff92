"""Checks that every board can run a step graph, and that it is the trained network."""

from __future__ import annotations

import numpy as np
import onnx
import torch

from aglnn_edge.errors import AglnnError
from aglnn_edge.model.backend import INPUT_NAMES, OUTPUT_NAMES, Backend
from aglnn_edge.model.manifest import WINDOW, FeatureSpec
from aglnn_edge.model.reference import TOLERANCE
from aglnn_edge.readings import Readings
from aglnn_export.step_graph import IR_VERSION, OPSET
from aglnn_training.data.batches import features_of
from aglnn_training.model.cell import LAMBDA_BOUNDS
from aglnn_training.model.network import AGLNN

# From docs/operators.md of onnx-tensorrt 8.5-GA. JetPack 5 has no later parser.
TENSORRT_8_5_OPERATORS = {
    "Abs", "Add", "Cast", "Clip", "Concat", "Constant", "Div", "Exp", "Expand", "Gather", "Gemm",
    "Identity", "Log", "MatMul", "Max", "Min", "Mul", "Neg", "ReduceMax", "ReduceMean", "ReduceSum",
    "Relu", "Reshape", "Shape", "Sigmoid", "Slice", "Split", "Sqrt", "Sub", "Tanh", "Transpose",
    "Unsqueeze", "Where",
}  # fmt: skip
CHECKED_ROWS = 6 * WINDOW
# Gaps that are cut into those rows, a window apart, in case they have none of their own.
LOST_ROW = 2 * WINDOW
OUTAGE_ROWS = range(3 * WINDOW, 3 * WINDOW + 20)
DEAD_CHANNEL_ROWS = slice(4 * WINDOW, 4 * WINDOW + 30)


def check_portable(graph: bytes) -> None:
    """Raise if some board or back end could not run the graph."""
    model = onnx.load_from_string(graph)
    onnx.checker.check_model(model, full_check=True)
    if fault := _portability_fault(model):
        raise AglnnError(f"the exported graph was not written: {fault}")


@torch.no_grad()
def check_against_torch(
    backend: Backend, network: AGLNN, spec: FeatureSpec, readings: Readings
) -> float:
    """Raise unless the graph, step by step, gives what the network gives for each whole window.

    Returns the largest difference.
    """
    _, inputs, delta = features_of(with_gaps(readings), spec)
    rolled = backend.open().advance(inputs, delta).table[WINDOW - 1 :]
    features = _windows(inputs)
    event, heads, attention, raw_lambda, context = network(features, _windows(delta), scored=1)
    heads = network.with_outlook(heads, features[:, -1:], context)
    parts = [event, raw_lambda[:, -1:].clamp(*LAMBDA_BOUNDS), attention[:, -1], heads.flatten(1)]
    unrolled = torch.cat(parts, 1).numpy()
    difference = float((np.abs(rolled - unrolled) / np.maximum(np.abs(unrolled), 1)).max())
    if not difference <= TOLERANCE:  # NaN fails too
        raise AglnnError(
            f"the exported graph was not written: it differs from the network by {difference:.2g}"
        )
    return difference


def with_gaps(readings: Readings) -> Readings:
    """The newest rows that hold values, less one reading, an outage and some of one channel."""
    rows = np.flatnonzero(np.isfinite(readings.values).any(axis=1))[-CHECKED_ROWS:]
    readings = readings[np.delete(rows, [LOST_ROW, *OUTAGE_ROWS])]
    readings.values[DEAD_CHANNEL_ROWS, 0] = np.nan
    return readings


def _portability_fault(model: onnx.ModelProto) -> str | None:
    graph = model.graph
    if foreign := {node.op_type for node in graph.node} - TENSORRT_8_5_OPERATORS:
        return f"TensorRT 8.5 is not known to run {', '.join(sorted(foreign))}"
    if [(entry.domain, entry.version) for entry in model.opset_import] != [("", OPSET)]:
        return f"it is not opset {OPSET}"
    if model.ir_version != IR_VERSION:
        return f"it is not IR version {IR_VERSION}"
    attributes = (attribute for node in graph.node for attribute in node.attribute)
    constants = [attribute.t for attribute in attributes if attribute.HasField("t")]
    tensors = [*graph.initializer, *constants]
    if any(tensor.external_data for tensor in tensors):
        return "it has weights in another file"
    if any(tensor.data_type == onnx.TensorProto.DOUBLE for tensor in tensors):
        return "it has 64-bit floats"
    names = tuple(value.name for value in (*graph.input, *graph.output))
    if names != INPUT_NAMES + OUTPUT_NAMES:
        return f"its inputs and outputs are {', '.join(names)}"
    return None


def _windows(rows: np.ndarray) -> torch.Tensor:
    """Every window of [rows, ...], as [windows, steps, ...]."""
    return torch.from_numpy(rows).float().unfold(0, WINDOW, 1).movedim(-1, 1)
