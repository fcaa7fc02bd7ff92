"""Worse labels than the histories really have, for the training rows only."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from aglnn_edge.config import StationConfig
from aglnn_edge.evaluation.measures import BLOCK_ROWS
from aglnn_edge.readings import Readings
from aglnn_training.data.series import LabelledSeries, unknown_attribution
from aglnn_training.data.weak_labels import label
from aglnn_training.recipes import Recipe


def with_expert_share(
    readings: Readings, recipe: Recipe, config: StationConfig, share: float
) -> LabelledSeries:
    """Expert labels are kept in that share of the blocks. Weak labels take over in the others."""
    if readings.labels is not None:
        kept = _random_blocks(len(readings), share)
        readings = replace(readings, labels=np.where(kept, readings.labels, np.nan))
    return label(readings, recipe, config)


def with_weak_accuracy(
    readings: Readings, recipe: Recipe, config: StationConfig, accuracy: float
) -> LabelledSeries:
    """All labels count as weak, and are right in only that share of the blocks."""
    series = label(readings, recipe, config)
    right = _random_blocks(len(series), accuracy)
    target = np.where(right, series.target, 1 - series.target)
    return replace(
        series,
        target=target,
        attribution=unknown_attribution(target, readings),
        weight=np.minimum(series.weight, recipe.weak_weight),
    )


def _random_blocks(rows: int, share: float) -> np.ndarray:
    """True in about that share of the blocks. The same rows always get the same blocks."""
    chosen = np.random.default_rng(rows).random(rows // BLOCK_ROWS + 1) < share
    return chosen.repeat(BLOCK_ROWS)[:rows]
