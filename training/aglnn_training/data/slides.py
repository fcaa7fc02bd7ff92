"""Slides: steady falls and rises that go on for hours, as when an aerator stops or a dose fails.

They are what a warning is most wanted for, and real series hold almost none. From those alone, the
outlook learns that every unusual fall soon stops. Jumps are added too, or it would take any large
jump for the start of a slide.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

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
from aglnn_training.data.synthesis import Range


class Kind(NamedTuple):
    hours: tuple[Range, Range, Range]  # to move away, to stay and to recover
    swings: Range  # of a channel's usual swing


SLIDE = Kind(hours=((3, 48), (1, 24), (0.5, 24)), swings=(10, 150))
JUMP = Kind(hours=((0.001, 0.01), (0.2, 24), (0.01, 3)), swings=(2, 100))
SLIDE_SHARE = 1 / 3  # more slides give longer notice, but more idle warnings
SPACING_S = 6 * DAY_S  # on average
BEND = (0.8, 1.4)  # a power of the time gone; 1 is a straight line


def with_slides(readings: Readings, rng: np.random.Generator) -> Readings:
    """A copy in which, now and then, a few channels slide or jump away, stay and recover."""
    times_s = readings.times_s
    values = readings.values.copy()
    start_s = times_s[0] + rng.exponential(SPACING_S)
    while start_s < times_s[-1]:
        kind = SLIDE if rng.random() < SLIDE_SHARE else JUMP
        hours = [log_uniform(rng, *each) for each in kind.hours]
        corners_s = start_s + HOUR_S * np.cumsum([0, *hours])
        first, stop = times_s.searchsorted(corners_s[[0, -1]])
        envelope = np.interp(times_s[first:stop], corners_s, [0, 1, 1, 0]) ** rng.uniform(*BEND)
        swings = draw_directions(rng, readings.channels) * log_uniform(rng, *kind.swings)
        sizes = np.nan_to_num(swings * usual_swing(readings, first))
        apply_change(values, readings.channels, Change(first, envelope, sizes))
        start_s = corners_s[-1] + rng.exponential(SPACING_S)
    return replace(readings, values=values.round(4))
