"""Runs a TensorRT engine, through the name-based API that 8.5 and later share."""

from __future__ import annotations

import math
import threading
import weakref
from functools import lru_cache
from typing import Any

import numpy as np
from polygraphy.cuda import MemcpyKind

from aglnn_edge.channels import MAX_CHANNELS
from aglnn_edge.errors import AglnnError
from aglnn_edge.model.backend import Outputs, head_count, output_shapes
from aglnn_edge.model.manifest import WINDOW, Manifest

ALIGNMENT = 256  # bytes; TensorRT demands it of every tensor's address
STEPS_PER_TRIP = 256  # to the GPU and back; it sets the size of the buffer there


@lru_cache
def frame_layout(channels: int, width: int, heads: int) -> np.dtype:
    """One step's inputs and outputs side by side, so that many steps cross the bus in one copy."""
    shapes = {"features": (channels, width), "delta": (1, 1), **output_shapes(channels, heads)}
    formats = [np.dtype((np.float32, shape)) for shape in shapes.values()]
    padded_sizes = [math.ceil(each.itemsize / ALIGNMENT) * ALIGNMENT for each in formats]
    *offsets, size = np.cumsum([0, *padded_sizes]).tolist()
    return np.dtype(
        {"names": list(shapes), "formats": formats, "offsets": offsets, "itemsize": size}
    )


class TensorRtBackend:
    """All stations take turns on one context and its buffers. Their states stay in host memory."""

    name = "tensorrt"

    def __init__(self, context: Any, cuda: Any, manifest: Manifest, owners: tuple = ()) -> None:
        self.reason = "asked for"
        self._context = context
        self._cuda = cuda
        self._owners = owners  # the engine and the runtime, which must outlive the context
        self._zero_state = np.zeros((WINDOW, manifest.hidden), np.float32)
        self._lock = threading.Lock()
        self._stream = cuda.create_stream()
        weakref.finalize(self, cuda.destroy_stream, self._stream)
        self._heads = head_count(manifest.features)
        largest = frame_layout(MAX_CHANNELS, manifest.features.width, self._heads)
        self._frames = self._allocate(STEPS_PER_TRIP * largest.itemsize)
        self._state = self._allocate(self._zero_state.nbytes)
        self._next_state = self._allocate(self._zero_state.nbytes)
        _check(context.set_tensor_address("state", self._state), "bind the state")
        _check(context.set_tensor_address("next_state", self._next_state), "bind the next state")

    def open(self) -> TensorRtWindows:
        return TensorRtWindows(self, self._zero_state.copy(), self._heads)

    def run(self, frames: np.ndarray, state: np.ndarray) -> None:
        """Fill in the outputs of up to STEPS_PER_TRIP frames, and advance `state` in place."""
        context = self._context
        row_bytes = state[0].nbytes
        offsets = [(name, field[1]) for name, field in (frames.dtype.fields or {}).items()]
        features_shape = frames["features"].shape[1:]
        with self._lock:
            _check(context.set_input_shape("features", features_shape), "take this many channels")
            self._copy(self._frames, frames.ctypes.data, frames.nbytes, MemcpyKind.HostToDevice)
            self._copy(self._state, state.ctypes.data, state.nbytes, MemcpyKind.HostToDevice)
            for frame in range(self._frames, self._frames + frames.nbytes, frames.itemsize):
                for name, offset in offsets:
                    _check(context.set_tensor_address(name, frame + offset), "bind a tensor")
                _check(context.execute_async_v3(self._stream), "run a step")
                # Drop the oldest window. The last row is never written, so the newest starts at 0.
                kept = self._next_state + row_bytes
                self._copy(self._state, kept, state.nbytes - row_bytes, MemcpyKind.DeviceToDevice)
            self._copy(frames.ctypes.data, self._frames, frames.nbytes, MemcpyKind.DeviceToHost)
            self._copy(state.ctypes.data, self._state, state.nbytes, MemcpyKind.DeviceToHost)
            self._cuda.stream_synchronize(self._stream)

    def _allocate(self, size: int) -> int:
        address = self._cuda.malloc(size)
        weakref.finalize(self, self._cuda.free, address)
        return address

    def _copy(self, target: int, source: int, size: int, kind: object) -> None:
        self._cuda.memcpy(target, source, size, kind, self._stream)


class TensorRtWindows:
    def __init__(self, backend: TensorRtBackend, state: np.ndarray, heads: int) -> None:
        self._backend = backend
        self._heads = heads
        self._state = state

    def advance(self, features: np.ndarray, delta: np.ndarray) -> Outputs:
        steps, channels, width = features.shape
        outputs = Outputs.empty(steps, channels, self._heads)
        names = output_shapes(channels, self._heads)
        for start in range(0, steps, STEPS_PER_TRIP):
            trip = slice(start, start + STEPS_PER_TRIP)
            frames = np.zeros(len(delta[trip]), frame_layout(channels, width, self._heads))
            frames["features"] = features[trip]
            frames["delta"] = delta[trip, None, None]
            self._backend.run(frames, self._state)
            parts = [frames[name].reshape(len(frames), -1) for name in names]
            outputs.table[trip] = np.hstack(parts)
        return outputs


def _check(succeeded: bool, action: str) -> None:
    if not succeeded:
        raise AglnnError(f"TensorRT could not {action}")
