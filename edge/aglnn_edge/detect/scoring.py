"""From the network's outputs to a score, by the method that the manifest names."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aglnn_edge.detect.features.sets import FRESH, RELATIVE, TARGET
from aglnn_edge.detect.forecast import Outlooks
from aglnn_edge.model.backend import ATTRIBUTION, FORECAST, Outputs
from aglnn_edge.model.manifest import Manifest

NO_ATTRIBUTION = -30.0
DISTANCES = np.array(RELATIVE.find("from median of 99, over its quiet peak", "change over 1"))
DISTANCE_WEIGHTS = np.array([1.0, 0.6])
LARGEST_DISTANCE = np.float32(
    3
)  # about ten times the usual peak; past it, every storm would outrank the spills
USUAL_DISTANCES = (
    2.6  # taken off their sum, so that the same threshold raises about as many false alarms
)


class Verdict(NamedTuple):
    score: np.ndarray  # [step]
    evidence: np.ndarray  # [step]: what is held against the threshold
    attribution: np.ndarray  # [step, channel]: log odds that the channel takes part


def residuals(inputs: np.ndarray, heads_before: np.ndarray) -> np.ndarray:
    """The size of each forecast's error, where there is both a forecast and a new reading; 0 elsewhere."""
    return np.nan_to_num(
        np.abs(inputs[..., TARGET] - heads_before[..., FORECAST]) * inputs[..., FRESH]
    )


def with_distances(event: np.ndarray, inputs: np.ndarray, gain: float) -> np.ndarray:
    """The network's log odds, plus how far any channel is from its recent median and from its last reading.

    Real faults come in shapes that no simulated one has, and plain distances rank them whatever the shape.
    """
    if not gain:
        return event.astype(float)
    furthest = np.maximum.reduce(np.abs(inputs.take(DISTANCES, 2)), axis=1, initial=0)
    return event + gain * (
        np.minimum(furthest, LARGEST_DISTANCE) @ DISTANCE_WEIGHTS - USUAL_DISTANCES
    )


def judge(
    manifest: Manifest,
    inputs: np.ndarray,
    outputs: Outputs,
    outlooks: Outlooks,
    before: Outlooks | None,
) -> Verdict:
    """`before` has the forecasts of the step before the first."""
    if manifest.score == "event":
        score = with_distances(outputs.event, inputs, manifest.distance_gain)
        return Verdict(
            score,
            score,
            np.where(outlooks.present, outlooks.heads[..., ATTRIBUTION], NO_ATTRIBUTION),
        )
    errors = residuals(inputs, outlooks.next_readings(before).heads).astype(float)
    shares = errors / [
        manifest.thresholds.residuals.get(name, np.inf) for name in outlooks.channels
    ]
    return Verdict(
        np.linalg.norm(errors, axis=1), shares.max(axis=1, initial=0), 4 * np.log(shares + 1e-3)
    )
