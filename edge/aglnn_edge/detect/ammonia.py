"""Works out un-ionised ammonia from total ammonia, and the pH and temperature beside it."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any, Mapping, Sequence

import numpy as np

from aglnn_edge.channels import quantity_of
from aglnn_edge.channels.meanings import interpret
from aglnn_edge.detect.chemistry import unionised_ammonia
from aglnn_edge.detect.levels import measured_channel


class UnionisedAmmonia:
    """One of `levels.worked_out(channels)`, with the channels that it follows from."""

    def __init__(self, name: str, channels: Sequence[str]) -> None:
        self.name = name
        self.total = measured_channel(name)
        self._ph = _ProbesBeside(self.total, "ph", channels)
        self._temperature = _ProbesBeside(self.total, "temperature", channels)

    def work_out(self, values: Mapping[str, Any]) -> Any:
        """Its value, or NaN where an input is missing. `values` may hold numbers or arrays."""
        total = values.get(self.total, math.nan)
        return unionised_ammonia(total, self._ph.read(values), self._temperature.read(values))


class _ProbesBeside:
    """A station's probes of one quantity, and which of them is at the same place as a channel."""

    def __init__(self, channel: str, quantity: str, channels: Sequence[str]) -> None:
        place = interpret(channel).probe
        self._all = [name for name in channels if quantity_of(name) == quantity]
        self._own = next((name for name in self._all if interpret(name).probe == place), "")

    def read(self, values: Mapping[str, Any]) -> Any:
        """The reading at that place, or else the highest, which frees the most ammonia."""
        own = values.get(self._own, math.nan)
        highest = reduce(np.fmax, [values.get(name, math.nan) for name in self._all])
        return np.where(np.isnan(own), highest, own)
