"""From the network's outputs to a score, by the method that the manifest names."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aglnn_edge.detect.features.columns import FRESH, RELATIVE, TARGET
from aglnn_edge.detect.forecast import Outlooks
from aglnn_edge.model.backend import ATTRIBUTION, FORECAST, Outputs
from aglnn_edge.model.manifest import Manifest

NO_ATTRIBUTION = -30.0  # the log odds of a channel that is masked
DISTANCES = np.array(RELATIVE.find("from median of 99, over its quiet peak", "change over 1"))
DISTANCE_WEIGHTS = np.array([1.0, 0.6])
# About ten times the usual peak. Without this cap, every storm would outrank the spills.
LARGEST_DISTANCE = np.float32(3)
# Taken off their sum, so that the same threshold raises about as many false alarms.
USUAL_DISTANCES = 2.6
# The paper's score has no attribution. A channel's is this times the log of its error over its
# threshold, so it has even odds at the threshold.
RESIDUAL_STEEPNESS = 4
LEAST_SHARE = 1e-3  # keeps that logarithm finite


class Verdict(NamedTuple):
    score: np.ndarray  # [step]
    evidence: np.ndarray  # [step]: what is held against the threshold
    attribution: np.ndarray  # [step, channel]: log odds that the channel takes part


def residuals(inputs: np.ndarray, heads_before: np.ndarray) -> np.ndarray:
    """The size of each forecast's error; 0 where there is no forecast, or no new reading."""
    errors = np.abs(inputs[..., TARGET] - heads_before[..., FORECAST])
    return np.nan_to_num(errors * inputs[..., FRESH])


def with_distances(event: np.ndarray, inputs: np.ndarray, gain: float) -> np.ndarray:
    """The network's log odds, plus how far any channel is from its median and its last reading.

    Real faults come in shapes that no simulated one has, and plain distances rank any shape.
    """
    if not gain:
        return event.astype(float)
    furthest = np.maximum.reduce(np.abs(inputs.take(DISTANCES, 2)), axis=1, initial=0)
    distance = np.minimum(furthest, LARGEST_DISTANCE) @ DISTANCE_WEIGHTS
    return event + gain * (distance - USUAL_DISTANCES)


def judge(
    manifest: Manifest,
    inputs: np.ndarray,
    outputs: Outputs,
    outlooks: Outlooks,
    before: Outlooks | None,
) -> Verdict:
    """Score a block of steps. `before` has the forecasts of the step before the first."""
    if manifest.score == "event":
        score = with_distances(outputs.event, inputs, manifest.distance_gain)
        attribution = np.where(outlooks.present, outlooks.heads[..., ATTRIBUTION], NO_ATTRIBUTION)
        return Verdict(score, score, attribution)
    errors = residuals(inputs, outlooks.next_readings(before).heads).astype(float)
    limits = [manifest.thresholds.residuals.get(name, np.inf) for name in outlooks.channels]
    shares = errors / limits
    return Verdict(
        score=np.linalg.norm(errors, axis=1),
        evidence=shares.max(axis=1, initial=0),
        attribution=RESIDUAL_STEEPNESS * np.log(shares + LEAST_SHARE),
    )
