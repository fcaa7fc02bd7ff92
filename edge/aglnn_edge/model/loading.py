"""From a path to a model that has shown it gives the right scores."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.model import reference
from aglnn_edge.model.backend import Backend
from aglnn_edge.model.bundle import Bundle, read_bundle
from aglnn_edge.model.manifest import Manifest

BACKENDS = ("auto", "cpu", "tensorrt")
STARTER_PATH = Path(__file__).with_name("starter.aglnn")
_NO_ENGINE = "this model has no TensorRT engine; `aglnn-edge engine build` makes one"
_OLD_ENGINE = "TensorRT or the GPU has changed; run `aglnn-edge engine build` again"


class Model(NamedTuple):
    id: str
    manifest: Manifest
    backend: Backend


def load_model(path: Path | str | None = None, backend: str = "auto") -> Model:
    """The bundle at `path`, or the starter model. Any number of detectors can share one.

    `auto` never builds an engine and never fails for want of a GPU. `tensorrt` does both.
    """
    if backend not in BACKENDS:
        raise InputError(f"unknown back end {backend!r}; choose from {', '.join(BACKENDS)}")
    path = Path(path or STARTER_PATH)
    bundle = read_bundle(path)
    chosen: Backend = _checked_cpu(bundle, path)
    if backend == "tensorrt":
        from aglnn_edge.model import tensorrt

        chosen = tensorrt.open_backend(bundle)
    elif backend == "auto":
        chosen = _faster(bundle, chosen)
    return Model(bundle.id, bundle.manifest, chosen)


def _faster(bundle: Bundle, cpu: Backend) -> Backend:
    """The back end that won the race in `engine build`, or else the CPU.

    CUDA takes memory and time to start, so it is not touched unless some engine has won.
    """
    if find_spec("tensorrt") is None:
        return _because(cpu, "TensorRT is not installed")
    from aglnn_edge.model import engines, tensorrt

    races = engines.races(bundle)
    if not races:
        return _because(cpu, _NO_ENGINE)
    if not any(race.tensorrt_wins for race in races.values()):
        *_, newest = races.values()
        return _because(cpu, f"faster: {newest}")
    try:
        path = tensorrt.engine_path(bundle)
        if path not in races:
            return _because(cpu, _OLD_ENGINE)
        winner = tensorrt.open_cached(bundle, path) if races[path].tensorrt_wins else cpu
    except AglnnError as error:
        return _because(cpu, str(error))
    return _because(winner, f"faster: {races[path]}")


def _because(backend: Backend, reason: str) -> Backend:
    backend.reason = reason
    return backend


def _checked_cpu(bundle: Bundle, path: Path) -> Backend:
    # Imported late: a runtime that does not suit the board kills whatever imports it, and `doctor`
    # must outlive that.
    from aglnn_edge.model.onnx_runtime import CpuBackend

    try:
        cpu = CpuBackend(bundle)
        correct = reference.matches(cpu, bundle.manifest)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: its graph does not run: {cause}") from None
    if not correct:
        raise InputError(f"{path}: its graph does not give the reference scores in its manifest")
    return cpu
