"""The columns of the network's input: what each one holds, and where it lies.

In every feature set, the first column is what the network forecasts for the next step. The last
two say whether the channel has a new reading, and whether it counts at all.

The relative set has grown by versions, and a model reads only the columns of its own version.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aglnn_edge.detect.features import course
from aglnn_edge.detect.features.deviations import DEVIATIONS, FROM_MEDIANS, RECENT
from aglnn_edge.detect.features.layout import Layout
from aglnn_edge.detect.features.past_weeks import DISTANCES, WEEKS_CONTEXT
from aglnn_edge.detect.features.scales import CONTEXT, QUIET
from aglnn_edge.model.manifest import FEATURE_VERSIONS, WINDOW, FeatureSpec
from aglnn_edge.times import HOUR_S

TARGET, FRESH, PRESENT = 0, -2, -1
PAPER_INTERVAL_S = 900.0
NUTRIENTS = ("tp", "tn", "codmn", "nitrate", "ammonia")
KINDS = (("ph",), ("do",), ("turbidity",), ("conductivity",), ("temperature",), NUTRIENTS)


class Indicator(NamedTuple):
    """A figure with a fixed scale: it is capped, less its origin, over its unit."""

    cap: float = np.inf
    origin: float = 0
    unit: float = 1


INDICATORS = {
    "steps since the sharpest jump": Indicator(cap=RECENT, unit=RECENT / 8),
    "steps since a new reading": Indicator(cap=WINDOW),
    # A correction upsets the daily cycle for days. This falls from 2 to 0 over those days.
    "steps since an offset correction": Indicator(4 * WINDOW, 4 * WINDOW, -2 * WINDOW),
    "delta": Indicator(cap=WINDOW, origin=1),
    "interval": Indicator(4 * HOUR_S, PAPER_INTERVAL_S, PAPER_INTERVAL_S),
    "value over the top of its range": Indicator(unit=0.1),
    "departure over the value": Indicator(),
}

RELATIVE = Layout()

# Version 1.
SCALED = RELATIVE.rows(*DEVIATIONS.names, "adjusted value")
INDICATED = RELATIVE.rows(*INDICATORS)
JUMP_AGE, READING_AGE, SETTLED_AGE, DELTA, INTERVAL, OF_RANGE, OF_VALUE = RELATIVE.find(*INDICATORS)
RESTLESSNESS = RELATIVE.rows(*CONTEXT)
IS_KIND = RELATIVE.rows(*(f"is {' or '.join(kind)}" for kind in KINDS))

# Version 2, which is all that the score reads.
WEEKS = RELATIVE.rows(*WEEKS_CONTEXT)
FROM_WEEKS = RELATIVE.rows(*DISTANCES)
OVER_QUIET = RELATIVE.rows(*(f"{name}, over its quiet peak" for name in QUIET))
FAILED_SHARE = RELATIVE.row("share of the station's probes that have failed")
DRY = RELATIVE.row("conductivity has failed")  # as it does when the sonde is out of the water
SCORE_FLAGS = RELATIVE.rows("fresh", "present")
SCORE_SPEC = FeatureSpec("relative", 2, len(RELATIVE.names))

# Version 3 adds what the forecast reads.
MEDIANS = RELATIVE.rows(
    *(f"{name}, in the forecast's unit" for name in DEVIATIONS.names[FROM_MEDIANS])
)
COURSE = RELATIVE.rows(*course.COURSE.names)
LEVELS = slice(COURSE.start + course.LEVELS.start, COURSE.start + course.LEVELS.stop)
RHYTHM = slice(COURSE.start + course.RHYTHM.start, COURSE.start + course.RHYTHM.stop)
IN_FORECAST_UNIT = slice(MEDIANS.start, LEVELS.stop)
RELATIVE.rows("fresh", "present")
NEWEST_SPEC = FeatureSpec("relative", FEATURE_VERSIONS["relative"], len(RELATIVE.names))
