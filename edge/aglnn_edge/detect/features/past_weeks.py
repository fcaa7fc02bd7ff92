"""Where the real value lies against the station's past weeks. It has no offset correction, so it sees across breaks."""

from __future__ import annotations

import numpy as np

# Each is the value less an origin, over a unit. `past_weeks` gives those two, and then the context.
DISTANCES = (
    "from the middle",
    "from the high",
    "from the low",
    "over the middle",
    "from the last days",
)
WEEKS_CONTEXT = ("last day's high", "last day's low", "last day", "last days", "spread", "extremes")
DAY_BLOCKS = 4


def past_weeks(
    quantiles: np.ndarray,
    recent: np.ndarray,
    blocks: np.ndarray,
    floor: np.ndarray,
    swing: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the blocks' peaks, [..., the value and its negative, channel], and their median and upper quantiles."""
    (high, low), (wide_high, wide_low), (rare_high, rare_low), extremes = quantiles
    middle = (high - low) / 2
    lately = (recent[0] - recent[1]) / 2
    spread = np.abs(wide_high + wide_low) / 2 + floor
    origins = np.array([middle, rare_high, -rare_low, middle, lately])
    units = np.array(
        [spread, spread, spread, np.abs(middle) / 10 + floor, np.abs(high + low) + floor]
    )
    day = blocks[-DAY_BLOCKS:]
    top, bottom = np.fmax.reduce(day)
    least_top, least_bottom = np.fmin.reduce(day)
    past = np.arcsinh(
        (np.array([top, -bottom, (least_top - least_bottom) / 2, lately]) - middle) / spread
    )
    widths = np.log([spread / swing, np.abs(extremes[0] + extremes[1]) / spread + 1]) / 2
    return origins, units, np.concatenate([np.where(past == past, past, 0), widths])
