"""Whole columns of the channels that are worked out from others, as un-ionised ammonia is."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping, Sequence

import numpy as np

from aglnn_edge.detect.ammonia import UnionisedAmmonia
from aglnn_edge.detect.checks.sensor import FAIL, MISSING, NOT_EVALUATED
from aglnn_edge.detect.levels import worked_out
from aglnn_edge.detect.results import CHANNEL_FIELDS
from aglnn_edge.messages import FixedLevel
from aglnn_edge.store.codec import StoredSteps


def worked_out_column(name: str, columns: Mapping[str, Any]) -> np.ndarray:
    """NaN in each row that lacks an input."""
    with np.errstate(all="ignore"):
        return np.asarray(UnionisedAmmonia(name, list(columns)).work_out(columns))


def with_worked_out(steps: StoredSteps, levels: Sequence[FixedLevel]) -> StoredSteps:
    """Add the values of each such channel that has a level, so that its events have a chart."""
    with_levels = {level.channel for level in levels}
    names = [name for name in worked_out(steps.channels) if name in with_levels]
    if not names:
        return steps
    good = dict(zip(steps.channels, np.where(steps.flags < FAIL, steps.values, np.nan).T))
    values = np.column_stack([worked_out_column(name, good) for name in names])
    added = dict.fromkeys(CHANNEL_FIELDS, np.full_like(values, np.nan))
    added.update(values=values, flags=np.where(np.isnan(values), MISSING, NOT_EVALUATED))
    fields: dict[str, Any] = {
        field: np.hstack([getattr(steps, field), more]) for field, more in added.items()
    }
    return replace(steps, channels=(*steps.channels, *names), **fields)
