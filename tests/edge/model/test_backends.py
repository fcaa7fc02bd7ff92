"""One contract for every back end."""

import ctypes

import numpy as np
import pytest

from aglnn_edge.channels import MAX_CHANNELS
from aglnn_edge.errors import AglnnError
from aglnn_edge.model import STARTER_PATH, load_model, reference, tensorrt
from aglnn_edge.model.backend import INPUT_NAMES, OUTPUT_NAMES
from aglnn_edge.model.bundle import read_bundle
from aglnn_edge.model.manifest import WINDOW
from aglnn_edge.model.onnx_runtime import CpuBackend, open_session


class HostDevice:
    """Stands in for CUDA and an engine with host memory and ONNX Runtime.

    It checks our addresses, copies and state handling. It is no proof that TensorRT runs.
    """

    def __init__(self, bundle):
        self.session = open_session(bundle.graph)
        self.shapes = {"delta": (1, 1), "state": (WINDOW, bundle.manifest.hidden)}
        self.addresses, self.blocks = {}, {}

    def malloc(self, size):
        block = np.full(size + 256, 0xFF, np.uint8)  # NaN, wherever it is read before it is written
        address = block.ctypes.data + -block.ctypes.data % 256
        self.blocks[address] = block
        return address

    def free(self, address):
        del self.blocks[address]

    def memcpy(self, target, source, size, _kind, _stream):
        ctypes.memmove(target, source, size)

    def create_stream(self, _stream=None):
        return 1

    destroy_stream = stream_synchronize = create_stream

    def set_input_shape(self, name, shape):
        self.shapes[name] = shape
        return 1 <= shape[0] <= MAX_CHANNELS

    def set_tensor_address(self, name, address):
        self.addresses[name] = address
        return address % 256 == 0

    def execute_async_v3(self, _stream):
        feed = {name: self._view(name, self.shapes[name]) for name in INPUT_NAMES}
        for name, output in zip(OUTPUT_NAMES, self.session.run(OUTPUT_NAMES, feed)):
            self._view(name, output.shape)[...] = output
        return True

    def _view(self, name, shape):
        return np.ctypeslib.as_array(ctypes.cast(self.addresses[name], ctypes.POINTER(ctypes.c_float)), shape)


class RealMemory(HostDevice):
    """Stands in for the engine alone. The memory, the stream and the copies are CUDA's own."""

    def __init__(self, bundle, cuda):
        super().__init__(bundle)
        self.cuda = cuda

    def execute_async_v3(self, stream):
        from polygraphy.cuda import MemcpyKind

        feed = {name: np.empty(self.shapes[name], np.float32) for name in INPUT_NAMES}
        for name, array in feed.items():
            self.cuda.memcpy(array.ctypes.data, self.addresses[name], array.nbytes, MemcpyKind.DeviceToHost, stream)
        self.cuda.stream_synchronize(stream)
        for name, array in zip(OUTPUT_NAMES, self.session.run(OUTPUT_NAMES, feed)):
            self.cuda.memcpy(self.addresses[name], array.ctypes.data, array.nbytes, MemcpyKind.HostToDevice, stream)
            self.cuda.stream_synchronize(stream)
        return True


@pytest.fixture(scope="module")
def bundle():
    return read_bundle(STARTER_PATH)


@pytest.fixture(
    scope="module", params=["cpu", "tensorrt", "tensorrt buffers on a GPU", "tensorrt buffers in host memory"]
)
def backend(request, bundle, tmp_path_factory):
    if request.param == "cpu":
        return CpuBackend(bundle)
    if request.param == "tensorrt":
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
            try:
                tensorrt.engine_path(bundle)
            except AglnnError as error:
                pytest.skip(f"the contract was not run on a GPU: {error}")
            return load_model(backend="tensorrt").backend
    pytest.importorskip("polygraphy")
    from aglnn_edge.model.tensorrt_runtime import TensorRtBackend

    if request.param == "tensorrt buffers on a GPU":
        try:
            tensorrt.gpu_name()
        except AglnnError as error:
            pytest.skip(f"the buffers were not tried on a GPU: {error}")
        from polygraphy import cuda

        return TensorRtBackend(RealMemory(bundle, cuda.wrapper()), cuda.wrapper(), bundle.manifest)
    device = HostDevice(bundle)
    return TensorRtBackend(device, device, bundle.manifest)


@pytest.fixture
def steps(bundle):
    return lambda count, channels=7: reference.inputs(bundle.manifest.features.width, count, channels)


def assert_close(found, expected):
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


def test_back_end_gives_the_reference_scores_in_the_bundle(backend, bundle):
    assert reference.matches(backend, bundle.manifest)


def test_back_end_agrees_with_the_plain_graph_while_the_channels_change(backend, bundle, steps):
    session, windows = open_session(bundle.graph), backend.open()
    state = np.zeros((WINDOW, bundle.manifest.hidden), np.float32)
    for channels in (7, 1, MAX_CHANNELS, 2, 7):
        features, delta = steps(25, channels)
        expected = []
        for step in range(len(delta)):
            feed = {"features": features[step], "delta": delta[step].reshape(1, 1), "state": state}
            *outputs, state = session.run(OUTPUT_NAMES, feed)
            state = np.vstack([state[1:], np.zeros_like(state[:1])])
            expected.append(np.concatenate([output.ravel() for output in outputs]))

        assert_close(windows.advance(features, delta).table, expected)


def test_scores_do_not_depend_on_how_steps_are_cut_into_calls(backend, steps):
    features, delta = steps(600)
    windows = backend.open()

    parts = [windows.advance(features[cut], delta[cut]).table for cut in np.s_[:1, 1:1, 1:290, 290:]]

    assert_close(np.vstack(parts), backend.open().advance(features, delta).table)


def test_stations_that_share_a_back_end_do_not_disturb_each_other(backend, steps):
    features, delta = steps(40)
    one, other = backend.open(), backend.open()

    first = one.advance(features[:20], delta[:20])
    other.advance(*steps(30, channels=3))
    second = one.advance(features[20:], delta[20:])

    assert_close(np.vstack([first.table, second.table]), backend.open().advance(features, delta).table)


def test_score_forgets_everything_before_its_window(backend, steps):
    features, delta = steps(WINDOW + 30)

    long, short = (backend.open().advance(features[start:], delta[start:]).table for start in (0, 30))

    assert_close(long[-1], short[-1])
