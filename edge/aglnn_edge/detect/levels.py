"""Which fixed levels apply to a station. They follow from its config and its channels' names."""

from __future__ import annotations

from typing import Dict, Optional, Sequence, Tuple

import msgspec
from msgspec.structs import replace

from aglnn_edge.channels import SATURATION, describe, quantity_of
from aglnn_edge.config.station import Bounds, Range, StationConfig, Use
from aglnn_edge.detect.chemistry import oxygen_solubility
from aglnn_edge.messages import Direction, FixedLevel, Reason
from aglnn_edge.times import MINUTE_S

FALL, RISE = -1, 1  # the two sides of a channel, as the sign of a move towards each
DIRECTIONS: dict[int, Direction] = {FALL: "fall", RISE: "rise"}
BUILT_IN_WAIT_S = 15 * MINUTE_S  # so that a bubble or a leaf wakes nobody
UNIONISED = "unionised_"  # with an ammonia channel's name, the channel that is worked out from it
PLAIN_CELSIUS = 20.0  # levels in % saturation are stated for this, and use it where none is read
HARMFUL_PH = {FALL: 5.5, RISE: 10.5}

# The warning level and the harmful level, by quantity and side. docs/levels.md has them as a table.
_Levels = Dict[Tuple[str, int], Tuple[Optional[float], Optional[float]]]
_RIVER: _Levels = {
    ("do", FALL): (4, 3),
    ("ph", FALL): (6, HARMFUL_PH[FALL]),
    ("ph", RISE): (9.5, HARMFUL_PH[RISE]),
    ("nitrate", RISE): (10, None),
    ("unionised_ammonia", RISE): (0.05, 0.2),
}
_INTAKE = {**_RIVER, ("nitrate", RISE): (8, 10), ("ammonia", RISE): (1, None)}
BUILT_IN: dict[str, _Levels] = {
    "river": _RIVER,
    "intake": _INTAKE,
    "pond": {**_RIVER, ("do", FALL): (5, 3)},
    "trout": {
        ("do", FALL): (6, 4),
        ("ph", FALL): (6, 5.5),
        ("ph", RISE): (9, 10),
        ("temperature", RISE): (21.5, 25),
        ("unionised_ammonia", RISE): (0.025, 0.1),
    },
    "drinking": {
        **_INTAKE,
        ("chlorine", FALL): (0.2, 0.05),
        ("chlorine", RISE): (None, 4),
        ("turbidity", RISE): (1, 5),
        ("ph", FALL): (6.5, 5.5),
    },
    "none": {},
}

# The bounds of GB 3838-2002, for classes I to V.
_CLASSES = ("I", "II", "III", "IV", "V")
_GB_ANYWHERE = {
    ("ph", FALL): (6,) * 5,
    ("ph", RISE): (9,) * 5,
    ("do", FALL): (7.5, 6, 5, 3, 2),
    ("codmn", RISE): (2, 4, 6, 10, 15),
    ("ammonia", RISE): (0.15, 0.5, 1.0, 1.5, 2.0),
}
_GB3838 = {
    "river": {**_GB_ANYWHERE, ("tp", RISE): (0.02, 0.1, 0.2, 0.3, 0.4)},
    "lake": {
        **_GB_ANYWHERE,
        ("tp", RISE): (0.01, 0.025, 0.05, 0.1, 0.2),
        ("tn", RISE): (0.2, 0.5, 1.0, 1.5, 2.0),
    },
}


class SetPoint(msgspec.Struct, frozen=True):
    """A fixed level, with all that is needed to watch it."""

    channel: str
    side: int
    bound: float
    reason: Reason
    wait_s: float = BUILT_IN_WAIT_S
    source: str = ""  # who set a limit
    converted: bool = False  # from mg/L to % saturation, so it moves with the temperature

    def bound_at(self, celsius: float | None) -> float:
        """The bound in water of this temperature."""
        if not self.converted or celsius is None:
            return self.bound
        return self.bound * oxygen_solubility(PLAIN_CELSIUS) / oxygen_solubility(celsius)

    def as_told(self, bound: float) -> float:
        """A result of `bound_at`, as an event gives it."""
        return round(bound, 1) if self.converted else bound

    def is_looser_than(self, bound: float | None) -> bool:
        """Whether the config has moved it out from an earlier bound."""
        if bound is None or self.converted:  # a converted bound moves by itself
            return False
        return self.side * (self.bound - bound) > 0

    @property
    def level(self) -> FixedLevel:
        bound = round(self.bound) if self.converted else self.bound
        return FixedLevel(self.channel, DIRECTIONS[self.side], float(bound), self.reason)


def choose_use(config: StationConfig, channels: Sequence[str]) -> Use:
    """The config's `use`, or else a guess: water with chlorine and no DO probe is for drinking."""
    if config.use:
        return config.use
    quantities = set(map(quantity_of, channels))
    treated = "chlorine" in quantities and quantities.isdisjoint(("do", SATURATION))
    return "drinking" if treated else "river"


def set_points(config: StationConfig, use: str, channels: Sequence[str]) -> list[SetPoint]:
    """Every level of these channels, and of those that are worked out from them."""
    points = []
    for name in (*channels, *worked_out(channels)):
        for side in (FALL, RISE):
            points += _water_levels(config, use, name, side)
            points += _limits(config, name, side)
    return points


def levels_of(config: StationConfig, use: str, channels: Sequence[str]) -> list[FixedLevel]:
    return [point.level for point in set_points(config, use, channels)]


def level_notes(config: StationConfig, use: str, channels: Sequence[str]) -> list[str]:
    """A sentence for each thing that the levels do not watch."""
    points = set_points(config, use, channels)
    watched = {measured_channel(point.channel) for point in points}
    notes = []
    if bare := ", ".join(describe(name).label for name in channels if name not in watched):
        notes.append(f"No level is set for {bare}, so only changes are watched there.")
    if absent := ", ".join(_set_but_absent(config, channels)):
        notes.append(
            f"A level is set for {absent}, but no reading has had it, so it is not checked."
        )
    if "ammonia" in map(_quantity, channels) and BUILT_IN[use] and not worked_out(channels):
        notes.append(
            "Un-ionised ammonia is not checked, because that needs pH and temperature too."
        )
    if probe_of("temperature", channels) and any(point.converted for point in points):
        notes.append(
            f"Levels in % saturation are given for {PLAIN_CELSIUS:g} °C. "
            "They are higher in warmer water."
        )
    return notes


def _set_but_absent(config: StationConfig, channels: Sequence[str]) -> list[str]:
    """The names with a level in the config that none of these channels answers to."""
    read = {*channels, *worked_out(channels)}
    quantities = set(map(_quantity, read))
    harmful = [name for name in config.harmful if name not in quantities]
    return [name for name in dict.fromkeys([*harmful, *config.limits]) if name not in read]


def probe_of(quantity: str, channels: Sequence[str]) -> str | None:
    """The channel that stands for a quantity: the one of that name, or else its first probe."""
    if quantity in channels:
        return quantity
    return next((name for name in channels if quantity_of(name) == quantity), None)


def worked_out(channels: Sequence[str]) -> list[str]:
    """The channels that are not measured, but follow from these."""
    if not (probe_of("ph", channels) and probe_of("temperature", channels)):
        return []
    names = [UNIONISED + name for name in channels if quantity_of(name) == "ammonia"]
    return [name for name in names if name not in channels]


def measured_channel(name: str) -> str:
    """The channel that this one is worked out from, or else itself."""
    return name[len(UNIONISED) :] if name.startswith(UNIONISED) else name


def _quantity(name: str) -> str:
    """The quantity whose levels a channel has."""
    if name.startswith(UNIONISED):
        return "unionised_ammonia"
    quantity = quantity_of(name) or name
    return "do" if quantity == SATURATION else quantity


def _water_levels(config: StationConfig, use: str, name: str, side: int) -> list[SetPoint]:
    """The warning level and the harmful level, as the station's own settings leave them.

    There is no warning on a side that has a limit, or whose harmful level was loosened.
    """
    warning, harmful = BUILT_IN[use].get((_quantity(name), side), (None, None))
    built_in = None if harmful is None else _point(name, side, harmful, "harmful")
    own = _own_harmful(config, name, side)
    loosened = own and built_in and side * own.bound > side * built_in.bound
    limited = _on_side(config.limits.get(name), side) is not None
    points = []
    if warning is not None and not loosened and not limited:
        points.append(_point(name, side, warning, "warning"))
    if harm := own or built_in:
        points.append(harm)
    return points


def _own_harmful(config: StationConfig, name: str, side: int) -> SetPoint | None:
    """The harmful level that the config sets for the channel, or else for its quantity."""
    bound = _on_side(config.harmful.get(name), side)
    if bound is not None:
        return SetPoint(name, side, bound, "harmful")
    bound = _on_side(config.harmful.get(_quantity(name)), side)
    return None if bound is None else _point(name, side, bound, "harmful")


def _point(name: str, side: int, bound: float, reason: Reason) -> SetPoint:
    """A level of the channel's quantity, in the channel's own unit."""
    if quantity_of(name) == SATURATION:
        percent = 100 * bound / oxygen_solubility(PLAIN_CELSIUS)
        return SetPoint(name, side, percent, reason, converted=True)
    return SetPoint(name, side, bound, reason)


def _limits(config: StationConfig, name: str, side: int) -> list[SetPoint]:
    """The limit and the critical limit. The site's own takes the place of the standard's."""
    own = config.limits.get(name, Bounds())
    wait_s = float(own.wait or 0)
    bound = _on_side(own, side)
    by_class = _GB3838[config.water_body].get((_quantity(name), side))
    points = []
    if bound is not None:
        points.append(SetPoint(name, side, bound, "limit", wait_s, source="site"))
    elif by_class and config.gb3838_class:
        point = _point(name, side, by_class[_CLASSES.index(config.gb3838_class)], "limit")
        points.append(replace(point, wait_s=wait_s, source=f"GB 3838 class {config.gb3838_class}"))
    critical = own.critical_max if side == RISE else own.critical_min
    if critical is not None:
        points.append(SetPoint(name, side, critical, "critical", wait_s, source="critical"))
    return points


def _on_side(bounds: Range | None, side: int) -> float | None:
    if bounds is None:
        return None
    return bounds.max if side == RISE else bounds.min
