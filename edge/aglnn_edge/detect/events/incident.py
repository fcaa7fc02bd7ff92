"""A `water` or `limit` event as the detector holds it, and which of its parts are worth a page."""

from __future__ import annotations

import math
from typing import List, Optional

import msgspec

from aglnn_edge.detect.events.parts import PAGE_READINGS, RECURRING, Part
from aglnn_edge.detect.levels import FALL, RISE
from aglnn_edge.detect.watchers.conditions import GRAVITY, LEVELS
from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.messages import RED, Event, Kind

DILUTION = 0.03  # the fall in conductivity that makes a rise in turbidity a storm
MUD, FRESH_WATER = ("turbidity", RISE), ("conductivity", FALL)
ALWAYS_PAGES = LEVELS | {"forecast", "large_change"}


class Incident(msgspec.Struct, omit_defaults=True):
    kind: Kind
    start_s: float
    onset_s: float  # the same time, on the clock that never goes back
    parts: List[Part] = []
    conductivity: Optional[float] = None  # just before it began
    turbidity: Optional[float] = (
        None  # its peak, once conductivity has been lower than that while turbidity was up
    )
    usual_storm: float = (
        0.0  # the turbidity of the station's usual storms, as it stood when this began
    )
    raised: int = 0
    returned_after_s: Optional[float] = None
    event: Optional[Event] = None

    @property
    def eased(self) -> bool:
        """Whether all that gave it its colour has gone off, and a change is no longer growing."""
        on = [ground for part in self.parts for ground in part.on]
        if self.raised:
            return RED.isdisjoint(on)
        return (
            not on
            and any(part.bounds for part in self.parts)
            and not any(part.growing for part in self.parts)
        )

    @property
    def facts(self) -> list[object]:
        return [self.turbidity, *(part.facts for part in self.parts)]

    @property
    def storm_peak(self) -> float | None:
        """Its highest turbidity, if it looks like a storm: muddy and diluted water, with no salt and no harm."""
        if self.turbidity is None or any(map(_rules_out_a_storm, self.parts)):
            return None
        return self.turbidity

    def note_dilution(self, sight: Sight) -> None:
        if self.conductivity is None or "turbidity" in sight.fouled:
            self.turbidity = None
            return
        diluted = sight.trusted.get("conductivity", math.inf) < (1 - DILUTION) * self.conductivity
        for part in self.parts:
            if (part.channel, part.side) == MUD and part.readings and (diluted or self.turbidity):
                self.turbidity = part.extreme

    def pages(self, part: Part, sight: Sight) -> bool:
        if part.had(ALWAYS_PAGES):
            return True
        if (
            part.touched is not None
        ):  # one harmful reading; after a break, the next may be hours away
            return bool(part.bounds) or part.across_break
        peak = self.storm_peak
        if peak is not None and peak <= self.usual_storm:
            return False
        if "outside" in part.bounds:
            return True
        return (
            part.sure
            and part.readings >= PAGE_READINGS
            and not sight.usual[part.channel].way(part.side).benign
        )

    def ranked(self, sight: Sight) -> list[Part]:
        """The parts that are worth naming, gravest first. A trifle is named only if there is nothing else."""

        def gravity(part: Part) -> tuple[object, ...]:
            in_red = not RED.isdisjoint(part.on)
            grave = GRAVITY.index(part.ground)
            return (
                in_red,
                grave,
                self.pages(part, sight),
                part.touched is not None,
                part.readings > 0,
                part.weight,
            )

        lead, *others = sorted(self.parts, key=gravity, reverse=True)
        named = [lead]
        for part in others:
            swung_back = any(each.channel == part.channel for each in named)
            if part.had(ALWAYS_PAGES | RECURRING) or (part.readings and not swung_back):
                named.append(part)
        return named


def _rules_out_a_storm(part: Part) -> bool:
    if (part.channel, part.side) in (MUD, FRESH_WATER):
        return False
    return part.had(RECURRING) or (
        part.channel == "conductivity" and part.readings >= PAGE_READINGS
    )
