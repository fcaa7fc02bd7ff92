"""The CPU back end. Inputs, outputs and state live in buffers that are bound once."""

from __future__ import annotations

import math

import numpy as np
import onnxruntime

from aglnn_edge.model.backend import Outputs, head_count, output_shapes
from aglnn_edge.model.bundle import Bundle
from aglnn_edge.model.manifest import WINDOW

CACHE_LINE = 64  # bytes; vector loads that straddle two are slower

# All models share one arena. With none, each step's aligned buffers leave holes that glibc does not
# use again.
onnxruntime.create_and_register_allocator(
    onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    ),
    onnxruntime.OrtArenaCfg({}),
)


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # A pool of threads is slower at this size, spins while idle, and fails where a Jetson's power
    # mode takes cores offline.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # errors reach us as exceptions
    # A model's memory would double with an arena of its own, and with the copy of its graph that
    # the session keeps for a change of provider.
    options.add_session_config_entry("session.use_env_allocators", "1")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    session._model_bytes = None
    return session


class CpuBackend:
    name = "cpu"

    def __init__(self, bundle: Bundle, reason: str = "asked for") -> None:
        self.reason = reason
        self._session = open_session(bundle.graph)
        self._hidden = bundle.manifest.hidden
        self._heads = head_count(bundle.manifest.features)

    def open(self) -> CpuWindows:
        return CpuWindows(self._session, self._hidden, self._heads)


class CpuWindows:
    """The state lives in one buffer, and is never copied.

    It has a 97th row that stays zero. A step reads rows 1 to 96 and writes rows 0 to 95, which
    drops the oldest window and starts a new one for free. The two may overlap, since the graph has
    read all of the state before it writes any.
    """

    def __init__(self, session: onnxruntime.InferenceSession, hidden: int, heads: int) -> None:
        self._session = session
        self._heads = heads
        self._state = _aligned_zeros(WINDOW + 1, hidden)
        self._delta = np.zeros(1, np.float32)
        self._features = np.zeros((0, 0), np.float32)

    def advance(self, features: np.ndarray, delta: np.ndarray) -> Outputs:
        if self._features.shape != features.shape[1:]:
            self._bind(*features.shape[1:])
        run = self._session.run_with_iobinding
        table = np.empty((len(delta), len(self._row)), np.float32)
        for step in range(len(delta)):
            self._features[...] = features[step]
            self._delta[0] = delta[step]
            run(self._binding)
            table[step] = self._row
        return Outputs(table, self._heads)

    def _bind(self, channels: int, width: int) -> None:
        """Make buffers for this many channels. The outputs are written straight into one row."""
        self._features = np.zeros((channels, width), np.float32)
        self._row = Outputs.empty(1, channels, self._heads).table[0]
        inputs = {"features": self._features, "delta": self._delta[None], "state": self._state[1:]}
        outputs = {}
        start = 0
        for name, shape in output_shapes(channels, self._heads).items():
            end = start + math.prod(shape)
            outputs[name] = self._row[start:end].reshape(shape)
            start = end
        outputs["next_state"] = self._state[:-1]

        self._binding = self._session.io_binding()
        for name, array in inputs.items():
            self._binding.bind_input(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
        for name, array in outputs.items():
            self._binding.bind_output(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)


def _aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """A float32 table that starts on a cache line."""
    size = rows * columns * np.dtype(np.float32).itemsize
    room = np.zeros(size + CACHE_LINE, np.uint8)
    start = -room.ctypes.data % CACHE_LINE
    return room[start : start + size].view(np.float32).reshape(rows, columns)
