"""What is known of a sensor before its first reading: which values it can give, and which mean that it is broken."""

from __future__ import annotations

import math
from typing import NamedTuple

from aglnn_edge.channels import SATURATION, SENTINELS, SENTINELS_OUT_OF_RANGE, describe, quantity_of
from aglnn_edge.config.station import Sensor

LARGEST_VALUE = 1e12  # for a channel with no range, so that the features cannot overflow
# This near zero a sensor may rest for days: anoxia, ice, or a detection limit. It may also read a little under zero.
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
OPEN_ENDED = {*FLOORS, "conductivity"} - {
    "do",
    SATURATION,
    "temperature",
}  # a spill can pass these sensors' top
OVER_SCALE = 10  # though not by more than this many times
HARMFUL_WHEN_LOW = (
    "ph",
    "do",
    SATURATION,
    "chlorine",
)  # so a reading under the sensor's scale is still judged
RAILS = {
    "ph": (0.0, 14.0),
    "do": (0.0, math.inf),
}  # a broken probe jumps to one of these, and stays there


class Span(NamedTuple):
    low: float
    high: float
    floor: float
    resolution: float
    stated_resolution: bool  # by the config, so it is not learnt
    lowest_true: (
        float  # between these and `low` or `high`, the water may really be off the sensor's scale
    )
    highest_true: float
    sentinels: frozenset[float]
    rails: tuple[float, ...]

    @classmethod
    def of(cls, name: str, sensor: Sensor | None) -> Span:
        """The span of this channel, with what the config says of its sensor."""
        quantity = quantity_of(name) or name  # a second probe has the range of the first
        channel = describe(quantity)
        sensor = sensor or Sensor()
        floor = FLOORS.get(quantity, 0.0)
        low = max(min(channel.low, -floor) if sensor.min is None else sensor.min, -LARGEST_VALUE)
        high = min(channel.high if sensor.max is None else sensor.max, LARGEST_VALUE)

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
