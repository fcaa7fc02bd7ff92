"""A fixed run of made-up inputs. A bundle records its outputs, so any back end can be checked.

Bundles that users hold depend on every number here but the tolerance.
"""

from __future__ import annotations

import numpy as np

from aglnn_edge.model.backend import Backend
from aglnn_edge.model.manifest import WINDOW, Manifest

KEPT = 4  # the last steps, whose outputs are recorded
STEPS = WINDOW + KEPT  # so that those have a full window
CHANNELS = 3
TOLERANCE = 1e-4


def inputs(
    width: int, steps: int = STEPS, channels: int = CHANNELS
) -> tuple[np.ndarray, np.ndarray]:
    """Features and deltas from a formula, as NumPy's random numbers may change with its version."""
    index = np.arange(steps * channels * width).reshape(steps, channels, width)
    features = (0.5 * np.sin(0.7 * index)).astype(np.float32)
    features[..., -1] = 1  # every channel is present
    delta = np.ones(steps, np.float32)
    delta[::17] = 3  # a gap now and then
    return features, delta


def outputs(backend: Backend, width: int) -> np.ndarray:
    return backend.open().advance(*inputs(width)).table[-KEPT:].ravel()


def matches(backend: Backend, manifest: Manifest) -> bool:
    found = outputs(backend, manifest.features.width)
    if len(found) != len(manifest.reference):
        return False
    return np.allclose(found, manifest.reference, rtol=TOLERANCE, atol=TOLERANCE)
