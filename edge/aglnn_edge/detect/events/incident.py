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

ALWAYS_PAGES = LEVELS | {"forecast", "large_change"}
ALWAYS_NAMED = ALWAYS_PAGES | RECURRING

# A storm brings mud and fresh water together.
MUD = ("turbidity", RISE)
FRESH_WATER = ("conductivity", FALL)
DILUTION = 0.03  # the share by which conductivity must fall


class Incident(msgspec.Struct, omit_defaults=True):
    kind: Kind
    start_s: float
    onset_s: float  # the same time, on the steady clock
    parts: List[Part] = []
    conductivity: Optional[float] = None  # just before it began
    turbidity: Optional[float] = None  # its peak, once the water has been both muddy and diluted
    usual_storm: float = 0.0  # the peak turbidity of the station's usual storm, when this began
    raised: int = 0  # how many times it has turned red
    returned_after_s: Optional[float] = None  # the clear time before that, if the red came back
    event: Optional[Event] = None  # its newest revision

    @property
    def eased(self) -> bool:
        """Whether all that gave it its colour has gone off, and a change is no longer growing."""
        on = [ground for part in self.parts for ground in part.on]
        if self.raised:
            return RED.isdisjoint(on)
        if on or any(part.growing for part in self.parts):
            return False
        return any(part.bounds for part in self.parts)

    @property
    def facts(self) -> list[object]:
        """As `Part.facts`, for the whole incident."""
        return [self.turbidity, *(part.facts for part in self.parts)]

    @property
    def storm_peak(self) -> float | None:
        """Its highest turbidity, if it looks like a storm and nothing more."""
        if self.turbidity is None or any(map(_rules_out_a_storm, self.parts)):
            return None
        return self.turbidity

    def note_dilution(self, sight: Sight) -> None:
        """Keep the peak of turbidity, from the first step that is both muddy and diluted."""
        if self.conductivity is None or "turbidity" in sight.fouled:
            self.turbidity = None
            return
        diluted = sight.trusted.get("conductivity", math.inf) < (1 - DILUTION) * self.conductivity
        if not (diluted or self.turbidity):
            return
        for part in self.parts:
            if (part.channel, part.side) == MUD and part.readings:
                self.turbidity = part.extreme

    def pages(self, part: Part, sight: Sight) -> bool:
        """Whether this part is worth a page. An event with no such part is minor."""
        if part.had(ALWAYS_PAGES):
            return True
        if part.touched is not None:
            # One harmful reading needs something to back it, unless it follows a break:
            # the next reading may then be hours away.
            return bool(part.bounds) or part.across_break
        peak = self.storm_peak
        if peak is not None and peak <= self.usual_storm:
            return False
        if "outside" in part.bounds:
            return True
        if not part.sure or part.readings < PAGE_READINGS:
            return False
        return not sight.usual[part.channel].way(part.side).benign

    def ranked(self, sight: Sight) -> list[Part]:
        """The parts that are worth naming, gravest first. There is always at least one."""

        def gravity(part: Part) -> tuple[object, ...]:
            is_red = not RED.isdisjoint(part.on)
            return (
                is_red,
                GRAVITY.index(part.ground),
                self.pages(part, sight),
                part.touched is not None,
                part.readings > 0,
                part.weight,
            )

        lead, *others = sorted(self.parts, key=gravity, reverse=True)
        named = [lead]
        for part in others:
            swung_back = any(graver.channel == part.channel for graver in named)
            if part.had(ALWAYS_NAMED) or (part.readings and not swung_back):
                named.append(part)
        return named


def _rules_out_a_storm(part: Part) -> bool:
    """Whether the part is a rise in salt, or anything else that is more than a slight change."""
    if (part.channel, part.side) in (MUD, FRESH_WATER):
        return False
    salty = part.channel == "conductivity" and part.readings >= PAGE_READINGS
    return salty or part.had(RECURRING)
