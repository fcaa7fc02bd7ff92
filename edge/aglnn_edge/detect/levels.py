"""Which fixed levels apply to a station. They follow from its config and the names of its channels alone."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from aglnn_edge.channels import SATURATION, describe, quantity_of
from aglnn_edge.channels.meanings import interpret
from aglnn_edge.config.station import Bounds, Range, StationConfig, Use
from aglnn_edge.detect.chemistry import oxygen_solubility, unionised_ammonia
from aglnn_edge.messages import Direction, FixedLevel, Reason
from aglnn_edge.times import MINUTE_S

FALL, RISE = -1, 1
DIRECTIONS: dict[int, Direction] = {FALL: "fall", RISE: "rise"}
BUILT_IN_WAIT_S = 15 * MINUTE_S  # so that a bubble or a leaf wakes nobody
UNIONISED = (
    "unionised_"  # before an ammonia channel's name, this names the part that is worked out from it
)
PLAIN_CELSIUS = (
    20.0  # levels in % saturation are stated for this temperature, and hold where none is measured
)

# The warning level and the harmful level, by quantity and side. docs/levels.md has them as a table.
_RIVER: dict[tuple[str, int], tuple[float | None, float | None]] = {
    ("do", FALL): (4, 3),
    ("ph", FALL): (6, 5.5),
    ("ph", RISE): (9.5, 10.5),
    ("nitrate", RISE): (10, None),
    ("unionised_ammonia", RISE): (0.05, 0.2),
}
_INTAKE = {**_RIVER, ("nitrate", RISE): (8, 10), ("ammonia", RISE): (1, None)}
BUILT_IN: dict[str, dict[tuple[str, int], tuple[float | None, float | None]]] = {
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


class SetPoint(NamedTuple):
    """A fixed level, with all that is needed to watch it."""

    channel: str
    side: int
    bound: float
    reason: Reason
    wait_s: float = BUILT_IN_WAIT_S
    source: str = ""  # who set a limit
    converted: bool = (
        False  # it is a level in mg/L, stated in % saturation, so it moves with the temperature
    )

    def bound_at(self, celsius: float | None) -> float:
        if not self.converted or celsius is None:
            return self.bound
        return self.bound * oxygen_solubility(PLAIN_CELSIUS) / oxygen_solubility(celsius)

    def as_told(self, bound: float) -> float:
        """A result of `bound_at`, as an event gives it."""
        return round(bound, 1) if self.converted else bound

    def is_looser_than(self, bound: float | None) -> bool:
        """Whether the config has moved it out from an earlier bound. One that is converted moves by itself."""
        return bound is not None and not self.converted and self.side * (self.bound - bound) > 0

    @property
    def level(self) -> FixedLevel:
        bound = round(self.bound) if self.converted else self.bound
        return FixedLevel(self.channel, DIRECTIONS[self.side], float(bound), self.reason)


def choose_use(config: StationConfig, channels: Sequence[str]) -> Use:
    """The config's `use`. Without one, water that has chlorine and no oxygen probe is taken to be for drinking."""
    quantities = set(map(quantity_of, channels))
    treated = "chlorine" in quantities and quantities.isdisjoint(("do", SATURATION))
    return config.use or ("drinking" if treated else "river")


def set_points(config: StationConfig, use: str, channels: Sequence[str]) -> list[SetPoint]:
    """Every level of these channels, and of those that are worked out from them."""
    return [
        point
        for name in (*channels, *worked_out(channels))
        for side in (FALL, RISE)
        for point in (*_water_levels(config, use, name, side), *_limits(config, name, side))
    ]


def levels_of(config: StationConfig, use: str, channels: Sequence[str]) -> list[FixedLevel]:
    return [point.level for point in set_points(config, use, channels)]


def level_notes(config: StationConfig, use: str, channels: Sequence[str]) -> list[str]:
    """A sentence for each thing that the levels do not watch."""
    points = set_points(config, use, channels)
    watched = {measured_channel(point.channel) for point in points}
    bare = [describe(name).label for name in channels if name not in watched]
    notes = (
        [f"No level is set for {', '.join(bare)}, so only changes are watched there."]
        if bare
        else []
    )
    read = {*channels, *worked_out(channels)}
    quantities = set(map(_quantity, read))
    wanted = [*(name for name in config.harmful if name not in quantities), *config.limits]
    absent = [name for name in dict.fromkeys(wanted) if name not in read]
    if absent:
        notes.append(
            f"A level is set for {', '.join(absent)}, but no reading has had it, so it is not checked."
        )
    if "ammonia" in quantities and BUILT_IN[use] and not worked_out(channels):
        notes.append(
            "Un-ionised ammonia is not checked, because that needs pH and temperature too."
        )
    if probe_of("temperature", channels) and any(point.converted for point in points):
        notes.append(
            f"Levels in % saturation are given for {PLAIN_CELSIUS:g} °C. They are higher in warmer water."
        )
    return notes


def probe_of(quantity: str, channels: Sequence[str]) -> str | None:
    """The channel that stands for a quantity: the one of that name, or else its first other probe."""
    if quantity in channels:
        return quantity
    return next((name for name in channels if quantity_of(name) == quantity), None)


def worked_out(channels: Sequence[str]) -> list[str]:
    """The channels that are not measured, but follow from these."""
    if not (probe_of("ph", channels) and probe_of("temperature", channels)):
        return []
    names = [UNIONISED + name for name in channels if quantity_of(name) == "ammonia"]
    return [name for name in names if name not in channels]


def work_out(name: str, channels: Sequence[str], values: Mapping[str, Any]) -> Any:
    """The value of one of `worked_out(channels)`, or NaN where `values` lacks an input. They may be arrays."""
    total = measured_channel(name)
    ph, celsius = (_beside(total, quantity, channels, values) for quantity in ("ph", "temperature"))
    return unionised_ammonia(values.get(total, math.nan), ph, celsius)


def _beside(name: str, quantity: str, channels: Sequence[str], values: Mapping[str, Any]) -> Any:
    """That quantity at the same place as the channel. Failing that it is the highest, which frees the most ammonia."""
    probes = {
        probe: values.get(probe, math.nan) for probe in channels if quantity_of(probe) == quantity
    }
    place = interpret(name).probe
    own = next(
        (value for probe, value in probes.items() if interpret(probe).probe == place), math.nan
    )
    return np.where(np.isnan(own), reduce(np.fmax, probes.values()), own)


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
    """The warning level and the harmful level, as the station's own settings leave them."""
    quantity = _quantity(name)
    warning, harmful = BUILT_IN[use].get((quantity, side), (None, None))
    own, of_quantity = (_on_side(config.harmful.get(key), side) for key in (name, quantity))
    built_in = None if harmful is None else _built_in(name, side, harmful)
    if own is not None:
        chosen: SetPoint | None = SetPoint(name, side, own, "harmful")
    else:
        chosen = built_in if of_quantity is None else _built_in(name, side, of_quantity)
    found = [chosen] if chosen else []
    loosened = chosen and built_in and side * chosen.bound > side * built_in.bound
    if warning is not None and not loosened and _on_side(config.limits.get(name), side) is None:
        found.insert(0, _built_in(name, side, warning)._replace(reason="warning"))
    return found


def _built_in(name: str, side: int, bound: float) -> SetPoint:
    """A level of the channel's quantity, in the channel's own unit."""
    if quantity_of(name) == SATURATION:
        return SetPoint(
            name, side, 100 * bound / oxygen_solubility(PLAIN_CELSIUS), "harmful", converted=True
        )
    return SetPoint(name, side, bound, "harmful")


def _limits(config: StationConfig, name: str, side: int) -> list[SetPoint]:
    """A bound of the site's own takes the place of the standard's on the same side."""
    own = config.limits.get(name, Bounds())
    wait_s = float(own.wait or 0)
    found = []
    bound = _on_side(own, side)
    classes = _GB3838[config.water_body].get((_quantity(name), side))
    if bound is not None:
        found.append(SetPoint(name, side, bound, "limit", wait_s, "site"))
    elif classes and config.gb3838_class:
        point = _built_in(name, side, classes[_CLASSES.index(config.gb3838_class)])
        found.append(
            point._replace(
                reason="limit", wait_s=wait_s, source=f"GB 3838 class {config.gb3838_class}"
            )
        )
    critical = own.critical_max if side == RISE else own.critical_min
    if critical is not None:
        found.append(SetPoint(name, side, critical, "critical", wait_s, "critical"))
    return found


def _on_side(bounds: Range | None, side: int) -> float | None:
    if bounds is None:
        return None
    return bounds.max if side == RISE else bounds.min
