"""Worse labels than the histories really have. They change the training rows, never the test rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from aglnn_edge.config import StationConfig
from aglnn_edge.evaluation.measures import BLOCK_ROWS
from aglnn_edge.readings import Readings
from aglnn_training.data.series import LabelledSeries
from aglnn_training.data.weak_labels import label
from aglnn_training.recipes import Recipe


def with_expert_share(
    readings: Readings, recipe: Recipe, config: StationConfig, share: float
) -> LabelledSeries:
    """Weak labels take over in the other blocks."""
    if readings.labels is not None:
        readings = replace(
            readings, labels=np.where(_blocks(len(readings), share), readings.labels, np.nan)
        )
    return label(readings, recipe, config)


def with_weak_accuracy(
    readings: Readings, recipe: Recipe, config: StationConfig, accuracy: float
) -> LabelledSeries:
    """All labels count as weak, and whole blocks of them are turned over."""
    series = label(readings, recipe, config)
    target = np.where(_blocks(len(series), accuracy), series.target, 1 - series.target)
    attribution = np.where(target[:, None] > 0, np.nan, np.zeros_like(series.attribution))
    return replace(
        series,
        target=target,
        attribution=attribution,
        weight=np.minimum(series.weight, recipe.weak_weight),
    )


def _blocks(rows: int, share: float) -> np.ndarray:
    return (np.random.default_rng(rows).random(rows // BLOCK_ROWS + 1) < share).repeat(BLOCK_ROWS)[
        :rows
    ]
