"""The demo's stations.

In one night a probe fails, a spill comes down a river, and a fish pond runs out of oxygen.
"""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import Sequence

import numpy as np

from aglnn_edge.channels import PAPER_CHANNELS
from aglnn_edge.config import SiteConfig
from aglnn_edge.config.station import Duration, StationConfig
from aglnn_edge.readings import Readings
from aglnn_edge.simulate import add_spill, simulate_station
from aglnn_edge.simulate.station import DAY_ROWS, INTERVAL_S, START_S
from aglnn_edge.times import HOUR_S, find_zone

WEIR, INTAKE, RESERVOIR, POND = "river-weir", "river-intake", "reservoir", "fish-pond"
PAST_DAYS = 7
FUTURE_DAYS = 120
FIRST_HOUR = 15  # on the stations' clocks, of the first live reading
ZONES = (  # about three hours apart
    *("Pacific/Honolulu", "America/Denver", "America/Halifax", "UTC"),
    *("Africa/Nairobi", "Asia/Kolkata", "Asia/Tokyo", "Pacific/Auckland"),
)
HOUR_ROWS = round(HOUR_S / INTERVAL_S)
PAST_ROWS = PAST_DAYS * DAY_ROWS

FAULT_ROWS = slice(PAST_ROWS + HOUR_ROWS, PAST_ROWS + 5 * HOUR_ROWS)
ERROR_CODE = -9999  # what the failed probe's logger sends
SPILL_ROW = PAST_ROWS + 3 * HOUR_ROWS
SPILL_ROWS = 6 * HOUR_ROWS
TRAVEL_ROWS = 3 * HOUR_ROWS
REPEAT_ROWS = 3 * DAY_ROWS  # the spill and the bad night come again, for whoever keeps watching

POND_OXYGEN_MG_L = 9.4
POND_SWING_MG_L = 3.4  # up by day, as the algae make it, and down by night
POND_SKEW = 0.2  # so that the oxygen falls more slowly than it rises
POND_PH_PER_MG_L = 0.08  # the same algae take up carbon dioxide
BAD_NIGHT = {0: 0.0, 15: -4.6, 19: -3.4, 26: 0.0}  # mg/L, by the hours since the first live reading


def site_at(now_s: float) -> SiteConfig:
    """The demo's config, in a zone where it is now afternoon, so that the night is still ahead."""

    def hours_off(name: str) -> int:
        return abs(datetime.fromtimestamp(now_s, find_zone(name)).hour - FIRST_HOUR)

    zone = min(ZONES, key=hours_off)
    plain = StationConfig(timezone=zone)
    intake = StationConfig(timezone=zone, upstream=WEIR, travel=Duration(TRAVEL_ROWS * INTERVAL_S))
    pond = StationConfig(timezone=zone, use="pond")
    return SiteConfig(
        device="demo", defaults=plain, stations={WEIR: plain, INTAKE: intake, POND: pond}
    )


def stations_at(now_s: float) -> list[Readings]:
    """Each station's readings, dated so that the past ends now. The values never differ."""
    weir = _station(WEIR, "river", seed=3)
    intake = _station(INTAKE, "river", seed=0)
    for row in range(SPILL_ROW, len(weir) - DAY_ROWS, REPEAT_ROWS):
        weir = add_spill(weir, row, SPILL_ROWS)
        intake = add_spill(intake, row + TRAVEL_ROWS, SPILL_ROWS + HOUR_ROWS)
    reservoir = _station(RESERVOIR, "lake", seed=1)
    reservoir.column("ph")[FAULT_ROWS] = ERROR_CODE
    first_live_s = now_s // INTERVAL_S * INTERVAL_S
    times_s = first_live_s + (np.arange(len(weir)) - PAST_ROWS) * INTERVAL_S
    return [replace(readings, times_s=times_s) for readings in (weir, intake, reservoir, _pond())]


def _station(
    name: str, water: str, seed: int, channels: Sequence[str] = PAPER_CHANNELS
) -> Readings:
    start_s = START_S + FIRST_HOUR * HOUR_S
    days = PAST_DAYS + FUTURE_DAYS
    return simulate_station(
        days, seed=seed, station=name, start_s=start_s, water=water, channels=channels
    )


def _pond() -> Readings:
    """A lake's weather and noise, under a daily cycle as large as that of rich water."""
    pond = _station(POND, "lake", seed=5, channels=("ph", "do", "temperature"))
    hours = (np.arange(len(pond)) - PAST_ROWS) / HOUR_ROWS
    phase = 2 * np.pi * hours / 24
    cycle = POND_SWING_MG_L * (np.cos(phase) - POND_SKEW * np.sin(2 * phase))
    hours_into_repeat = hours.clip(0) % (REPEAT_ROWS / HOUR_ROWS)
    loss = np.interp(hours_into_repeat, list(BAD_NIGHT), list(BAD_NIGHT.values()))
    oxygen = pond.column("do")
    oxygen *= (POND_OXYGEN_MG_L + cycle + loss) / np.median(oxygen)
    pond.column("ph")[:] += POND_PH_PER_MG_L * cycle
    return replace(pond, values=pond.values.round(2))
