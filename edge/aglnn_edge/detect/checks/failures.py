"""The ways in which a sensor fails, and the values that a working probe in water does not give."""

from __future__ import annotations

from typing import NamedTuple

OUT_OF_RANGE = "range"  # no water could give the value
OFF_SCALE = "off scale"  # past the sensor's scale, where the water may really be
RAIL = "rail"  # it jumped to the end of its scale
STUCK = "stuck"
DRY = "dry"
SILENT = "silent"
BROKEN = (DRY, OUT_OF_RANGE)  # after these, the reading says nothing of the water

DRY_US_CM = 30.0  # air conducts nothing, so a dry cell reads under this
DRY_SHARE = 0.1  # and under this share of its usual value, which spares very soft water
PUREST_US_CM = 0.01  # even pure water conducts more
OVERFLOWS = frozenset((6999, 7999, 32767, 65535))  # loggers' sentinels that may be true readings
OVERFLOW_TIMES = 10  # but not at this many times the usual value
RAIL_JUMP = 2.0  # in pH or mg/L; water reaches the end of the scale in smaller steps
RAIL_NOISE = 0.05  # a broken probe wavers by this much at its rail


class Failure(NamedTuple):
    reason: str
    value: float  # the newest reading
    age_s: float  # how long ago it began


def is_dry(conductivity: float, usual: float) -> bool:
    """Whether a conductivity cell is out of the water."""
    size = abs(conductivity)
    return size < PUREST_US_CM or (size < DRY_US_CM and size < DRY_SHARE * usual)


def is_jump_to_rail(value: float, last: float, usual: float) -> bool:
    """Whether a probe at its rail came at least half the way from its usual value in one step."""
    return abs(value - last) >= max(RAIL_JUMP, abs(value - usual) / 2)
