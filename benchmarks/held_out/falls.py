"""How well a steady fall of oxygen is warned of, at a station that has not had one."""

from __future__ import annotations

import numpy as np

from aglnn_edge import Detector, Readings
from aglnn_edge.model import Model
from aglnn_edge.times import DAY_S, HOUR_S, seconds_of

RATES_MG_L_AN_HOUR = (0.15, 0.3, 0.5, 0.8, 1.2)
HARMFUL_DO = 3.0
HEALTHY_DO = 5.5  # the real water stays over this, so that only the added fall is harmful
LOWEST_DO = 0.8
PAST_S, AFTER_S = 5 * DAY_S, 3 * DAY_S
STARTS = 60  # are tried, to find one healthy stretch for each rate
SLOWEST_INTERVAL_S = HOUR_S


def fall_counts(model: Model | None, readings: Readings) -> dict[str, int]:
    """Count the falls, and those that were warned of an hour or more before they became harmful."""
    notices_s = []
    if "do" in readings.channels:
        starts_s = np.random.default_rng(0).choice(readings.times_s, STARTS)
        healthy_s = (start_s for start_s in starts_s if _is_healthy(readings, start_s))
        for start_s, rate in zip(healthy_s, RATES_MG_L_AN_HOUR):
            notices_s += _notice_s(model, _around(readings, start_s), start_s, rate)
    return {"falls": len(notices_s), "falls warned": sum(each >= HOUR_S for each in notices_s)}


def _around(readings: Readings, start_s: float) -> Readings:
    since_s = readings.times_s - start_s
    return readings[(since_s >= -PAST_S) & (since_s < AFTER_S)]


def _is_healthy(readings: Readings, start_s: float) -> bool:
    """Whether DO is high, and is read at least hourly, all around this time."""
    stretch = _around(readings, start_s)
    do = stretch.column("do")
    read_s = [start_s - PAST_S, *stretch.times_s[np.isfinite(do)], start_s + AFTER_S]
    return np.diff(read_s).max() <= SLOWEST_INTERVAL_S and np.nanmin(do) > HEALTHY_DO


def _notice_s(model: Model | None, stretch: Readings, start_s: float, rate: float) -> list[float]:
    """Add a fall to `stretch`. The list has its notice, or nothing if it never becomes harmful."""
    do = stretch.column("do")
    hours = np.maximum(stretch.times_s - start_s, 0) / HOUR_S
    do[:] = np.maximum(do - rate * hours, LOWEST_DO).round(2)
    harmful_s = stretch.times_s[do < HARMFUL_DO]
    if not len(harmful_s):
        return []
    events = Detector(model).push(stretch).events
    warnings = [event for event in events if event.forecast and event.forecast.channel == "do"]
    warned_s = [seconds_of(event.timestamp) for event in warnings]
    return [harmful_s[0] - min((each for each in warned_s if each >= start_s), default=np.inf)]
