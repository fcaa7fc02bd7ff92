"""Which values a sensor can give, and which mean that it is broken. Nothing here is learnt."""

from __future__ import annotations

import math

import msgspec

from aglnn_edge.channels import SATURATION, SENTINELS, SENTINELS_OUT_OF_RANGE, describe, quantity_of
from aglnn_edge.config.station import Sensor

LARGEST_VALUE = 1e12  # for a channel with no range, so that the features cannot overflow
# This near zero a sensor may rest for days: anoxia, ice, or a detection limit.
# It may also read as far under zero.
FLOORS = {
    "do": 0.3,
    SATURATION: 3.0,
    "temperature": 0.5,
    "turbidity": 0.5,
    "chlorine": 0.03,
    "chlorophyll": 0.1,
    "tp": 0.01,
    "tn": 0.05,
    "codmn": 0.5,
    "nitrate": 0.05,
    "ammonia": 0.05,
}
# A spill can take these over the top of the sensor's scale, though not by more than `OVER_SCALE`.
OPEN_ENDED = {*FLOORS, "conductivity"} - {"do", SATURATION, "temperature"}
OVER_SCALE = 10  # times
# A reading of these that is under the sensor's scale is still judged.
HARMFUL_WHEN_LOW = ("ph", "do", SATURATION, "chlorine")
# A broken probe jumps to one of these ends of its scale, and stays there.
RAILS = {"ph": (0.0, 14.0), "do": (0.0, math.inf)}


class Span(msgspec.Struct, frozen=True):
    low: float  # the ends of the sensor's scale
    high: float
    floor: float
    resolution: float
    stated_resolution: bool  # by the config, so it is not learnt
    lowest_true: float  # a reading that is off the scale, but within these, may be the water's
    highest_true: float
    sentinels: frozenset[float]
    rails: tuple[float, ...]  # the lower and the upper, or none

    @classmethod
    def of(cls, name: str, sensor: Sensor | None) -> Span:
        """The span of this channel, with what the config says of its sensor."""
        quantity = quantity_of(name) or name  # a second probe has the range of the first
        channel = describe(quantity)
        sensor = sensor or Sensor()
        floor = FLOORS.get(quantity, 0.0)
        low = min(channel.low, -floor) if sensor.min is None else sensor.min
        high = channel.high if sensor.max is None else sensor.max
        low = max(low, -LARGEST_VALUE)
        high = min(high, LARGEST_VALUE)

        lowest_true = low
        highest_true = high
        if quantity in HARMFUL_WHEN_LOW:
            lowest_true = min(low, channel.low)
        if quantity in RAILS:
            highest_true = max(high, channel.high)
        elif quantity in OPEN_ENDED:
            highest_true = max(high, OVER_SCALE * channel.high)

        out_of_range = [number for number in SENTINELS_OUT_OF_RANGE if not low <= number <= high]
        return cls(
            low=low,
            high=high,
            floor=floor,
            resolution=sensor.resolution or describe(name).resolution,
            stated_resolution=bool(sensor.resolution),
            lowest_true=lowest_true,
            highest_true=highest_true,
            sentinels=frozenset((*SENTINELS, *out_of_range)),
            rails=RAILS.get(quantity, ()),
        )
