"""Slides: steady falls and rises that go on for hours, as when an aerator stops or a dose fails.

They are what a warning is most wanted for, and real series hold almost none. From those alone, the
outlook learns that every unusual fall soon stops.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from aglnn_edge.readings import Readings
from aglnn_edge.simulate.events import (
    Change,
    apply_change,
    draw_directions,
    log_uniform,
    usual_swing,
)
from aglnn_edge.times import DAY_S, HOUR_S

SPACING_S = 20 * DAY_S  # on average; more slides give longer notice, but more idle warnings
SLIDE_HOURS = (3, 48)
STAY_HOURS = (1, 24)
RECOVERY_HOURS = (0.5, 24)
SWINGS = (10, 150)  # of a channel's usual swing
BEND = (0.8, 1.4)  # a power of the time gone; 1 is a straight line


def with_slides(readings: Readings, rng: np.random.Generator) -> Readings:
    """A copy in which, now and then, a few channels slide away, stay and recover."""
    times_s = readings.times_s
    values = readings.values.copy()
    start_s = times_s[0] + rng.exponential(SPACING_S)
    while start_s < times_s[-1]:
        hours = [log_uniform(rng, *each) for each in (SLIDE_HOURS, STAY_HOURS, RECOVERY_HOURS)]
        corners_s = start_s + HOUR_S * np.cumsum([0, *hours])
        first, stop = times_s.searchsorted(corners_s[[0, -1]])
        envelope = np.interp(times_s[first:stop], corners_s, [0, 1, 1, 0]) ** rng.uniform(*BEND)
        swings = draw_directions(rng, readings.channels) * log_uniform(rng, *SWINGS)
        sizes = np.nan_to_num(swings * usual_swing(readings, first))
        apply_change(values, readings.channels, Change(first, envelope, sizes))
        start_s = corners_s[-1] + rng.exponential(SPACING_S)
    return replace(readings, values=values.round(4))
