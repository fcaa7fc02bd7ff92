"""How large a change must be to matter, by quantity. They are our own choice, from no standard."""

import math
from typing import NamedTuple

from aglnn_edge.channels import quantity_of
from aglnn_edge.config import StationConfig


class Size(NamedTuple):
    """An amount in the channel's unit, or a share of its usual value, whichever is more."""

    amount: float = math.inf
    share: float = 0.0

    def at(self, middle: float) -> float:
        return max(self.amount, self.share * abs(middle))


class Way(NamedTuple):
    """The least change in one direction that is orange, and the least that is red."""

    orange: Size = Size()
    red: Size = Size()
    benign: bool = False  # it only dilutes, cools, clears or aerates the water


class Sizes(NamedTuple):
    tolerance: Size = Size()  # what calibration leaves uncertain
    fall: Way = Way()
    rise: Way = Way()


_DILUTION = Way(benign=True)
_PH = Way(Size(0.9), Size(1.8))
_ORP = Way(Size(200), Size(350))
SIZES = {
    "do": Sizes(Size(0.5), fall=Way(Size(3), Size(5, 0.6)), rise=Way(Size(8), benign=True)),
    "ph": Sizes(Size(0.2), fall=_PH, rise=_PH),
    "conductivity": Sizes(
        Size(5, 0.05),
        fall=Way(Size(10, 0.7), benign=True),
        rise=Way(Size(10, 0.4), Size(20, 1.1)),
    ),
    "turbidity": Sizes(Size(5, 0.05), fall=_DILUTION, rise=Way(Size(100, 10), Size(1500, 20))),
    "temperature": Sizes(Size(1), fall=Way(Size(10), benign=True), rise=Way(Size(10), Size(15))),
    "tp": Sizes(Size(0.02, 0.1), fall=_DILUTION, rise=Way(Size(0.02, 1.5), Size(0.04, 4))),
    "tn": Sizes(Size(0.2, 0.1), fall=_DILUTION, rise=Way(Size(1, 1), Size(3, 3))),
    "codmn": Sizes(Size(0.5, 0.1), fall=_DILUTION, rise=Way(Size(3, 0.5), Size(6, 3))),
    "nitrate": Sizes(Size(0.3, 0.1), fall=_DILUTION, rise=Way(Size(3, 1), Size(8, 3))),
    "ammonia": Sizes(Size(0.1, 0.1), fall=_DILUTION, rise=Way(Size(0.5, 2), Size(1.5, 4))),
    "chlorine": Sizes(
        Size(0.05, 0.05),
        fall=Way(Size(0.1, 0.5), Size(0.2, 0.8)),
        rise=Way(Size(0.3, 1), Size(1, 3)),
    ),
    "chlorophyll": Sizes(fall=_DILUTION),
    "orp": Sizes(Size(20), fall=_ORP, rise=_ORP),
}


def sizes_of(name: str, config: StationConfig) -> Sizes:
    """The channel's sizes. A direction that the station ignores is benign, however far it goes."""
    sizes = SIZES.get(quantity_of(name) or name, Sizes())
    ignored = config.ignore.get(name)
    if ignored in ("rises", "both"):
        sizes = sizes._replace(rise=Way(benign=True))
    if ignored in ("falls", "both"):
        sizes = sizes._replace(fall=Way(benign=True))
    return sizes
