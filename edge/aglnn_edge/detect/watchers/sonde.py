"""Which readings say nothing of the water, because of a failure. docs/research/probes.md has these rules in words."""

from __future__ import annotations

import math
from typing import Callable, List, Mapping, Optional

import msgspec

from aglnn_edge.channels import quantity_of
from aglnn_edge.detect.checks.sensor import DRY, OUT_OF_RANGE, RAIL
from aglnn_edge.detect.checks.station import StepInfo
from aglnn_edge.detect.checks.usual import Usual
from aglnn_edge.detect.chemistry import oxygen_solubility
from aglnn_edge.times import HOUR_S, WEEK_S

SONDE = frozenset(
    ("ph", "do", "turbidity", "conductivity", "temperature", "orp", "chlorophyll", "level")
)
BROKEN = (DRY, OUT_OF_RANGE)
AIR_SATURATION = 0.65  # even at 3,000 m, air gives more oxygen than this
WARM_CELSIUS = 30.0  # assumed where none is measured, because warm water holds the least oxygen
AIR_CELSIUS = 3.0  # air goes at least this far outside the usual range of the water
AIR_LASTS_S = (
    26 * HOUR_S
)  # a sonde that has not felt the air for a day and a night may only have a dead cell
LIVING_PH = (5.5, 10.5)  # a jump to the end of the scale from outside this is no lone jump

Jumped = Callable[[str], bool]


class SondeState(msgspec.Struct):
    suspect_since_s: Optional[float] = (
        None  # conductivity has read dry, or two probes have been broken
    )
    suspect_until_s: float = 0.0
    moved: bool = False  # another probe jumped as that began, so it is not only a dead cell
    felt_air_s: float = -math.inf
    out: bool = False  # the whole sonde is taken to be dry or broken in this step
    believed_rails: List[str] = []

    def may_be_in_air(self, step: StepInfo) -> bool:
        """Whether conductivity has lately gone dry. Air has plenty of oxygen, so its readings then clear nothing."""
        failure = step.failures.get("conductivity")
        return failure is not None and failure.reason == DRY and failure.age_s < AIR_LASTS_S

    def discount(
        self,
        step: StepInfo,
        readings: Mapping[str, float],
        before: Mapping[str, float],
        usual: Mapping[str, Usual],
        jumped: Jumped,
    ) -> tuple[frozenset[str], frozenset[str]]:
        """The channels that are not held against the fixed levels, and those that are not searched for changes."""
        reasons = {name: failure.reason for name, failure in step.failures.items()}
        broken = frozenset(name for name, reason in reasons.items() if reason in BROKEN)
        working = {name: value for name, value in readings.items() if name not in broken}
        dry = reasons.get("conductivity") == DRY
        self._follow(step, dry, dry or len(broken & SONDE) > 1, working, usual, jumped)
        lone = self._lone_rails(step, working, before, jumped)
        # Real water can lose all its oxygen at once, so only pH is held back at its rail.
        impossible = broken | {name for name in lone if quantity_of(name) == "ph"}
        if (
            dry
            and self.out
            and usual["conductivity"].known
            and step.clock_s - self.felt_air_s < AIR_LASTS_S
        ):
            impossible |= SONDE
        return impossible, impossible | lone | (SONDE if self.out else frozenset())

    def _follow(
        self,
        step: StepInfo,
        dry: bool,
        suspect: bool,
        working: Mapping[str, float],
        usual: Mapping[str, Usual],
        jumped: Jumped,
    ) -> None:
        if suspect:
            self.suspect_since_s = self.suspect_since_s or step.clock_s
            self.suspect_until_s = (
                step.clock_s + step.together_s
            )  # a sonde at the surface goes in and out
        elif self.suspect_since_s is None or step.clock_s > self.suspect_until_s:
            self.suspect_since_s = None
            self.moved = self.out = False
            self.felt_air_s = -math.inf
            return
        age_s = step.clock_s - self.suspect_since_s
        young = suspect and age_s < step.together_s
        felt_air = False
        if young:
            jumps = {name for name in working if name in SONDE and jumped(name)}
            self.moved |= bool(jumps)
            felt_air = not jumps.isdisjoint(("temperature", "do"))
        if age_s < WEEK_S and "temperature" in working:  # later, it could be the season
            low, high = usual["temperature"].band
            celsius = working["temperature"]
            felt_air |= max(low - celsius, celsius - high) > AIR_CELSIUS
        if dry and felt_air:
            self.felt_air_s = step.clock_s
        self.out = (self.moved or young) and not _lacks_oxygen(working)

    def _lone_rails(
        self,
        step: StepInfo,
        working: Mapping[str, float],
        before: Mapping[str, float],
        jumped: Jumped,
    ) -> frozenset[str]:
        """The channels that jumped to the end of their scale from good water, while no other channel changed."""

        def is_believed(name: str) -> bool:
            under_way = (
                quantity_of(name) == "ph"
                and not LIVING_PH[0] <= before.get(name, 7) <= LIVING_PH[1]
            )
            young = step.failures[name].age_s <= step.together_s
            return under_way or (young and any(jumped(other) for other in working if other != name))

        rails = [name for name, failure in step.failures.items() if failure.reason == RAIL]
        self.believed_rails = [
            name for name in rails if name in self.believed_rails or is_believed(name)
        ]
        return frozenset(rails).difference(self.believed_rails)


def _lacks_oxygen(working: Mapping[str, float]) -> bool:
    """Whether DO is lower than air could give, which shows that the sonde is in the water."""
    oxygen = working.get("do", math.inf)
    return oxygen < AIR_SATURATION * oxygen_solubility(working.get("temperature", WARM_CELSIUS))
