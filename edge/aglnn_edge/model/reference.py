"""A fixed run of made-up inputs whose outputs a bundle records, so that any back end can prove itself."""

from __future__ import annotations

import numpy as np

from aglnn_edge.model.backend import Backend
from aglnn_edge.model.manifest import WINDOW, Manifest

STEPS, CHANNELS, KEPT = WINDOW + 4, 3, 4
TOLERANCE = 1e-4


def inputs(
    width: int, steps: int = STEPS, channels: int = CHANNELS
) -> tuple[np.ndarray, np.ndarray]:
    """A formula, because NumPy does not promise the same random numbers in every version."""
    index = np.arange(steps * channels * width).reshape(steps, channels, width)
    features = (0.5 * np.sin(0.7 * index)).astype(np.float32)
    features[..., -1] = 1  # every channel is present
    return features, np.where(np.arange(steps) % 17 == 0, 3, 1).astype(np.float32)


def outputs(backend: Backend, width: int) -> np.ndarray:
    return backend.open().advance(*inputs(width)).table[-KEPT:].ravel()


def matches(backend: Backend, manifest: Manifest) -> bool:
    found = outputs(backend, manifest.features.width)
    return len(found) == len(manifest.reference) and np.allclose(
        found, manifest.reference, TOLERANCE, TOLERANCE
    )
