"""The shapes of the brief events that people marked false, such as a backwash or an analyser's standard.

A few marked rows weigh nothing among months of others, so injection replays each shape all through the history.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from aglnn_edge.readings import Readings
from aglnn_edge.simulate.events import VISIBLE, usual_swing

LONGEST_ROWS = 96  # a longer event holds a daily cycle, which cannot be moved to another hour
LEAD_ROWS = 2  # an event may open a little after the change began
LEAST_SWINGS = 0.5  # a channel that moved less took no part


def marked_rows(readings: Readings, label: int) -> list[slice]:
    """Each run of this label. Zeros count only between unknown rows: a file labelled throughout marks nothing false."""
    labels = np.full(len(readings), np.nan) if readings.labels is None else readings.labels
    runs = (
        np.flatnonzero(np.diff(labels == label, prepend=False, append=False))
        .reshape(-1, 2)
        .tolist()
    )
    unknown = np.concatenate([[False], np.isnan(labels), [False]])
    return [
        slice(start, stop)
        for start, stop in runs
        if label or (unknown[start] and unknown[stop + 1])
    ]


def harmless_patterns(readings: Readings) -> list[np.ndarray]:
    """Each as [rows, channels]: the values less a straight line from before the event to after it."""
    patterns, values = [], pd.DataFrame(readings.values).ffill().to_numpy()
    for marked in marked_rows(readings, 0):
        before, after = (
            max(0, marked.start - LEAD_ROWS - 1),
            min(marked.stop + LEAD_ROWS, len(values) - 1),
        )
        if after - before > LONGEST_ROWS:
            continue
        moved = np.nan_to_num(
            values[before : after + 1]
            - np.linspace(values[before], values[after], after + 1 - before)
        )
        swings = np.nan_to_num(np.abs(moved) / usual_swing(readings, before))
        rows = np.flatnonzero(swings.max(axis=1) > VISIBLE * swings.max())
        if swings.max() > LEAST_SWINGS:
            patterns.append(moved[rows[0] : rows[-1] + 1] * (swings.max(axis=0) > LEAST_SWINGS))
    return patterns
