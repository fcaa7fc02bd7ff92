"""Builds, checks and loads TensorRT engines. It imports TensorRT only once a GPU is found."""

from __future__ import annotations

import ctypes
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Iterator

import numpy as np

from aglnn_edge.channels import MAX_CHANNELS
from aglnn_edge.errors import AglnnError
from aglnn_edge.model import engines, reference
from aglnn_edge.model.backend import Backend
from aglnn_edge.model.bundle import Bundle
from aglnn_edge.model.onnx_runtime import CpuBackend

USUAL_CHANNELS = 7  # the count that an engine is tuned and timed for
WORKSPACE_BYTES = 256 << 20  # the default is all of the GPU's memory, which a Jetson's CPU shares
RACE_STEPS = 300


def build_engine(bundle: Bundle, *, force: bool = False) -> Path:
    """The path of a bundle's engine for this GPU. It is built if none works, or if `force`."""
    return _ensure(bundle, force)[0]


def open_backend(bundle: Bundle) -> Backend:
    """The back end, building its engine if need be."""
    return _ensure(bundle, force=False)[1]


def open_cached(bundle: Bundle, path: Path) -> Backend:
    with _plain_errors():
        return _load(bundle, path.read_bytes())


def engine_path(bundle: Bundle) -> Path:
    """Where this machine's engine belongs. If it can run none, the error says what it lacks."""
    if find_spec("tensorrt") is None:
        raise AglnnError(
            "TensorRT is not installed; on a Jetson: sudo apt install python3-libnvinfer"
        )
    if find_spec("polygraphy") is None:
        raise AglnnError(
            "TensorRT needs polygraphy; in the source folder, run: pip install '.[tensorrt]'"
        )
    gpu = gpu_name()
    with _plain_errors():
        import tensorrt

        if not hasattr(tensorrt.IExecutionContext, "execute_async_v3"):
            raise AglnnError(
                f"TensorRT {tensorrt.__version__} is too old; 8.5 (JetPack 5.1) or later is needed"
            )
        return engines.engine_path(bundle, tensorrt.__version__, gpu)


def compile_graph(bundle: Bundle) -> bytes:
    """A serialised float32 engine for 1 to MAX_CHANNELS channels."""
    import tensorrt
    from polygraphy.backend.trt import (
        CreateConfig,
        NetworkFromOnnxBytes,
        Profile,
        engine_bytes_from_network,
    )

    width = bundle.manifest.features.width
    profile = Profile().add("features", (1, width), (USUAL_CHANNELS, width), (MAX_CHANNELS, width))
    config = CreateConfig(
        # TF32, the default from Ampere on, keeps 10 bits of mantissa: too few to match the CPU.
        tf32=False,
        profiles=[profile],
        memory_pool_limits={tensorrt.MemoryPoolType.WORKSPACE: WORKSPACE_BYTES},
        # With none, 8.5 loads neither cuDNN nor cuBLAS: hundreds of MB that it can do without.
        tactic_sources=[],
    )
    return bytes(engine_bytes_from_network(NetworkFromOnnxBytes(bundle.graph), config))


def _ensure(bundle: Bundle, force: bool) -> tuple[Path, Backend]:
    """Open the cached engine, or else build one, check it, race it against the CPU and cache it."""
    path = engine_path(bundle)
    if not force and path in engines.races(bundle):
        # A damaged engine, or one that a driver update spoiled, is built again.
        with suppress(AglnnError):
            return path, open_cached(bundle, path)
    with _plain_errors():
        plan = compile_graph(bundle)
        gpu = _load(bundle, plan)
        cpu = CpuBackend(bundle)
        width = bundle.manifest.features.width
        _compare(gpu, cpu, width)
        race = engines.Race(format=1, cpu_us=_step_us(cpu, width), tensorrt_us=_step_us(gpu, width))
        engines.save_engine(path, plan, race)
    return path, gpu


def _load(bundle: Bundle, plan: bytes) -> Backend:
    backend = _deserialise(bundle, plan)
    if not reference.matches(backend, bundle.manifest):
        raise AglnnError("the TensorRT engine does not give the bundle's reference scores")
    return backend


def _deserialise(bundle: Bundle, plan: bytes) -> Backend:
    import tensorrt
    from polygraphy import cuda
    from polygraphy.backend.trt import engine_from_bytes, get_trt_logger

    from aglnn_edge.model.tensorrt_runtime import TensorRtBackend

    runtime = tensorrt.Runtime(get_trt_logger())
    engine = engine_from_bytes(plan, runtime)
    context = engine.create_execution_context()
    if context is None:
        raise AglnnError("TensorRT could not make a context; the GPU may be out of memory")
    return TensorRtBackend(context, cuda.wrapper(), bundle.manifest, owners=(engine, runtime))


def _compare(gpu: Backend, cpu: Backend, width: int) -> None:
    """Check the engine against the CPU at other channel counts, for which it has other kernels."""
    for channels in (1, USUAL_CHANNELS, MAX_CHANNELS):
        inputs = reference.inputs(width, channels=channels)
        found = gpu.open().advance(*inputs).table
        expected = cpu.open().advance(*inputs).table
        if not np.allclose(found, expected, reference.TOLERANCE, reference.TOLERANCE):
            raise AglnnError(f"the TensorRT engine differs from the CPU on {channels} channels")


def _step_us(backend: Backend, width: int) -> float:
    """The median time of a step, with one reading a call, as the service runs it."""
    features, delta = reference.inputs(width, RACE_STEPS, USUAL_CHANNELS)
    windows = backend.open()
    ends_s = []
    for step in range(RACE_STEPS):
        windows.advance(features[step : step + 1], delta[step : step + 1])
        ends_s.append(time.perf_counter())
    return float(np.median(np.diff(ends_s))) * 1e6


def gpu_name() -> str:
    """Asks the driver, because without a GPU TensorRT fails in ways that name no cause."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise AglnnError(
            "TensorRT needs an NVIDIA GPU, and there is no driver for one (libcuda.so.1)"
        ) from None
    device = ctypes.c_int()
    name = ctypes.create_string_buffer(256)
    status = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetName(name, len(name), device)
    )
    if status:
        raise AglnnError(
            f"no usable NVIDIA GPU (CUDA error {status}); on a Jetson, join the group `video`"
        )
    return name.value.decode()


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Keep TensorRT quiet, and turn whatever it raises into an error of one line."""
    from polygraphy.logger import G_LOGGER

    G_LOGGER.use_python_logging_system = True  # or it prints to stdout, where results go
    G_LOGGER.module_severity = G_LOGGER.ERROR
    try:
        yield
    except AglnnError:
        raise
    except Exception as error:  # TensorRT raises TypeError, ImportError and more
        raise AglnnError(f"TensorRT failed: {' '.join(str(error).split())}") from error
