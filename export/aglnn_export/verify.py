"""Checks a step graph before it may leave: that every board can run it, and that it is the trained network."""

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
    "Abs", "Add", "Cast", "Clip", "Concat", "Constant", "Div", "Exp", "Expand", "Gather", "Gemm", "Identity", "Log",
    "MatMul", "Max", "Min", "Mul", "Neg", "ReduceMax", "ReduceMean", "ReduceSum", "Relu", "Reshape", "Shape",
    "Sigmoid", "Slice", "Split", "Sqrt", "Sub", "Tanh", "Transpose", "Unsqueeze", "Where",
}  # fmt: skip
CHECKED_ROWS = 6 * WINDOW


def check_portable(graph: bytes) -> None:
    model = onnx.load_from_string(graph)
    onnx.checker.check_model(model, full_check=True)
    tensors = [
        *model.graph.initializer,
        *(a.t for node in model.graph.node for a in node.attribute if a.HasField("t")),
    ]
    foreign = {node.op_type for node in model.graph.node} - TENSORRT_8_5_OPERATORS
    names = tuple(value.name for value in (*model.graph.input, *model.graph.output))
    faults = {
        f"TensorRT 8.5 is not known to run {', '.join(sorted(foreign))}": bool(foreign),
        f"it is not opset {OPSET}": [(entry.domain, entry.version) for entry in model.opset_import]
        != [("", OPSET)],
        f"it is not IR version {IR_VERSION}": model.ir_version != IR_VERSION,
        "it has weights in another file": any(tensor.external_data for tensor in tensors),
        "it has 64-bit floats": any(
            tensor.data_type == onnx.TensorProto.DOUBLE for tensor in tensors
        ),
        f"its inputs and outputs are {', '.join(names)}": names != INPUT_NAMES + OUTPUT_NAMES,
    }
    for fault, found in faults.items():
        if found:
            raise AglnnError(f"the exported graph was not written: {fault}")


@torch.no_grad()
def check_against_torch(
    backend: Backend, network: AGLNN, spec: FeatureSpec, readings: Readings
) -> float:
    """Hold the rolling step against each window unrolled from zero. Returns the largest difference."""
    _, inputs, delta = features_of(with_gaps(readings), spec)
    rolled = backend.open().advance(inputs, delta).table[WINDOW - 1 :]
    features, gaps = (
        torch.from_numpy(part).float().unfold(0, WINDOW, 1).movedim(-1, 1)
        for part in (inputs, delta)
    )
    event, heads, attention, raw_lambda, context = network(features, gaps, scored=1)
    heads = network.with_outlook(heads, features[:, -1:], context)
    parts = [event, raw_lambda[:, -1:].clamp(*LAMBDA_BOUNDS), attention[:, -1], heads.flatten(1)]
    unrolled = torch.cat(parts, 1).numpy()
    difference = float((np.abs(rolled - unrolled) / np.maximum(np.abs(unrolled), 1)).max())
    if not difference <= TOLERANCE:
        raise AglnnError(
            f"the exported graph was not written: it differs from the network by {difference:.2g}"
        )
    return difference


def with_gaps(readings: Readings) -> Readings:
    """The newest real rows, less a reading, an outage and a stretch of one channel, in case they have no gaps."""
    rows = np.flatnonzero(np.isfinite(readings.values).any(axis=1))[-CHECKED_ROWS:]
    readings = readings[np.delete(rows, [2 * WINDOW, *range(3 * WINDOW, 3 * WINDOW + 20)])]
    readings.values[4 * WINDOW : 4 * WINDOW + 30, 0] = np.nan
    return readings
