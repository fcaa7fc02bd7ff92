"""Where the real value lies against the station's past weeks, as the network is shown it.

No offset is taken out of that value, so these features see across a break.
`checks/usual.py` says why the usual range is not worked out from the same past.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

DISTANCES = (
    "from the middle",
    "from the high",
    "from the low",
    "over the middle",
    "from the last days",
)
WEEKS_CONTEXT = ("last day's high", "last day's low", "last day", "last days", "spread", "extremes")
DAY_BLOCKS = 4  # at 15 minutes a step


class Weeks(NamedTuple):
    """Each of `DISTANCES` is the value less its origin, over its unit."""

    origins: np.ndarray  # [distance, channel]
    units: np.ndarray
    context: np.ndarray  # [each of `WEEKS_CONTEXT`, channel]


def past_weeks(
    quantiles: np.ndarray,
    recent: np.ndarray,
    blocks: np.ndarray,
    floor: np.ndarray,
    swing: np.ndarray,
) -> Weeks:
    """Sum up the `blocks` from their median and upper `quantiles`, and their `recent` median.

    Those three end in the axes [high and low, channel]. A low is negated, so that it is a peak too.
    `floor` is each channel's least unit, and `swing` its usual departure from a day's median.
    """
    usual, wide, rare, extreme = quantiles
    middle = _middle(usual)
    lately = _middle(recent)
    spread = _width(wide) / 2 + floor
    rare_high, negated_low = rare
    origins = np.array([middle, rare_high, -negated_low, middle, lately])
    tenth_of_middle = np.abs(middle) / 10 + floor
    units = np.array([spread, spread, spread, tenth_of_middle, _width(usual) + floor])

    day = blocks[-DAY_BLOCKS:]
    top, negated_bottom = np.fmax.reduce(day)
    places = np.array([top, -negated_bottom, _middle(np.fmin.reduce(day)), lately])
    distances = np.arcsinh((places - middle) / spread)
    distances[np.isnan(distances)] = 0  # the channel was masked all day
    widths = np.log([spread / swing, _width(extreme) / spread + 1]) / 2
    return Weeks(origins, units, np.concatenate([distances, widths]))


def _middle(peaks: np.ndarray) -> np.ndarray:
    return (peaks[0] - peaks[1]) / 2


def _width(peaks: np.ndarray) -> np.ndarray:
    return np.abs(peaks[0] + peaks[1])
