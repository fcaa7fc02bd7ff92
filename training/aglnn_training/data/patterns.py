"""The shapes of the brief events that people marked false, such as a backwash.

A few marked rows weigh nothing among months of others, so injection replays each shape all through
the history.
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
    """The rows of each event that was marked real (`label` 1) or false (0).

    A run of zeros is a mark only if the rows on both sides are unlabelled. In a file that is
    labelled throughout, zeros are just ordinary water.
    """
    if readings.labels is None:
        return []
    edges = np.flatnonzero(np.diff(readings.labels == label, prepend=False, append=False))
    runs = [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
    if label:
        return runs
    unlabelled = np.isnan(readings.labels)
    inner = (run for run in runs if run.start > 0 and run.stop < len(readings))
    return [run for run in inner if unlabelled[run.start - 1] and unlabelled[run.stop]]


def harmless_patterns(readings: Readings) -> list[np.ndarray]:
    """The shape of each event that was marked false, as [rows, channels].

    A shape is the values less a straight line from before the event to after it.
    """
    values = pd.DataFrame(readings.values).ffill().to_numpy()
    patterns = []
    for marked in marked_rows(readings, 0):
        before = max(0, marked.start - LEAD_ROWS - 1)
        after = min(marked.stop + LEAD_ROWS, len(values) - 1)
        if after - before > LONGEST_ROWS:
            continue
        line = np.linspace(values[before], values[after], after + 1 - before)
        moved = np.nan_to_num(values[before : after + 1] - line)
        swings = np.nan_to_num(np.abs(moved) / usual_swing(readings, before))
        took_part = swings.max(axis=0) > LEAST_SWINGS
        if took_part.any():
            visible = np.flatnonzero(swings.max(axis=1) > VISIBLE * swings.max())
            patterns.append(moved[visible[0] : visible[-1] + 1] * took_part)
    return patterns
