"""Which readings say nothing of the water, because a probe or its whole sonde has failed.

docs/research/probes.md has these rules in words.
"""

from __future__ import annotations

import math
from typing import Callable, List, Mapping, Optional

import msgspec

from aglnn_edge.channels import quantity_of
from aglnn_edge.detect.checks.failures import BROKEN, DRY, RAIL, Failure
from aglnn_edge.detect.checks.station import StepInfo
from aglnn_edge.detect.checks.usual import Usual
from aglnn_edge.detect.chemistry import oxygen_solubility
from aglnn_edge.detect.levels import FALL, HARMFUL_PH, RISE
from aglnn_edge.times import HOUR_S, WEEK_S

# The channels that are taken to share one sonde, and so to leave the water together.
SONDE = frozenset(
    ("ph", "do", "turbidity", "conductivity", "temperature", "orp", "chlorophyll", "level")
)
AIR_SATURATION = 0.65  # even at 3,000 m, air gives more oxygen than this
WARM_CELSIUS = 30.0  # assumed where none is measured, because warm water holds the least oxygen
AIR_CELSIUS = 3.0  # air goes at least this far outside the usual range of the water
AIR_LASTS_S = 26 * HOUR_S  # with no sign of air for a day and a night, only its cell may be dead
SEASON_S = WEEK_S  # after this long, an unusual temperature could be the season's

Jumped = Callable[[str], bool]  # as `Sight.jumped`


class SondeState(msgspec.Struct):
    """A sonde is suspect while its conductivity reads dry, or two of its probes are broken."""

    suspect_since_s: Optional[float] = None
    suspect_until_s: float = 0.0  # a while longer, because a sonde at the surface goes in and out
    moved: bool = False  # another probe jumped as that began, so it is not only a dead cell
    felt_air_s: float = -math.inf  # when its temperature or DO last showed it to be in air
    out: bool = False  # the whole sonde is taken to be dry or broken in this step
    believed_rails: List[str] = []  # channels at the end of their scale that may be telling true

    def may_be_in_air(self, step: StepInfo) -> bool:
        """Whether conductivity has lately gone dry. Good DO may then be only that of the air."""
        return _is_dry(step) and step.failures["conductivity"].age_s < AIR_LASTS_S

    def discount(
        self,
        step: StepInfo,
        readings: Mapping[str, float],
        before: Mapping[str, float],
        usual: Mapping[str, Usual],
        jumped: Jumped,
    ) -> tuple[frozenset[str], frozenset[str]]:
        """Take a step. Returns the impossible channels, and the doubtful, which include them.

        An impossible one is not held against the fixed levels. A doubtful one shows no change.
        """
        broken = broken_channels(step.failures)
        working = {name: value for name, value in readings.items() if name not in broken}
        suspect = _is_dry(step) or len(broken & SONDE) > 1
        self._follow(step, suspect, working, usual, jumped)
        lone_rails = self._lone_rails(step, working, before, jumped)

        # Real water can lose all its oxygen at once, so only pH is held back at its rail.
        impossible = broken | {name for name in lone_rails if quantity_of(name) == "ph"}
        doubtful = broken | lone_rails
        if self.out:
            doubtful |= SONDE
            in_air = _is_dry(step) and step.clock_s - self.felt_air_s < AIR_LASTS_S
            if in_air and usual["conductivity"].known:
                impossible |= SONDE
        return impossible, doubtful

    def _follow(
        self,
        step: StepInfo,
        suspect: bool,
        working: Mapping[str, float],
        usual: Mapping[str, Usual],
        jumped: Jumped,
    ) -> None:
        """Decide whether the whole sonde is out, and note any sign of air."""
        if suspect:
            self.suspect_since_s = self.suspect_since_s or step.clock_s
            self.suspect_until_s = step.clock_s + step.together_s
        elif self.suspect_since_s is None or step.clock_s > self.suspect_until_s:
            self.suspect_since_s = None
            self.moved = self.out = False
            self.felt_air_s = -math.inf
            return
        age_s = step.clock_s - self.suspect_since_s
        just_began = suspect and age_s < step.together_s
        jumps = {name for name in SONDE.intersection(working) if just_began and jumped(name)}
        if jumps:
            self.moved = True
        jumped_as_into_air = "temperature" in jumps or "do" in jumps
        has_airs_temperature = age_s < SEASON_S and _has_unusual_temperature(working, usual)
        if _is_dry(step) and (jumped_as_into_air or has_airs_temperature):
            self.felt_air_s = step.clock_s
        self.out = (self.moved or just_began) and not _lacks_oxygen(working)

    def _lone_rails(
        self,
        step: StepInfo,
        working: Mapping[str, float],
        before: Mapping[str, float],
        jumped: Jumped,
    ) -> frozenset[str]:
        """The channels that jumped from good water to the end of their scale, and did so alone."""

        def is_believed(name: str) -> bool:
            if name in self.believed_rails or _was_harmful_ph(name, before):
                return True
            just_began = step.failures[name].age_s <= step.together_s
            return just_began and any(jumped(other) for other in working if other != name)

        rails = [name for name, failure in step.failures.items() if failure.reason == RAIL]
        self.believed_rails = [name for name in rails if is_believed(name)]
        return frozenset(rails).difference(self.believed_rails)


def broken_channels(failures: Mapping[str, Failure]) -> frozenset[str]:
    """The channels that are dry, or read what no water could give."""
    return frozenset(name for name, failure in failures.items() if failure.reason in BROKEN)


def _is_dry(step: StepInfo) -> bool:
    return "conductivity" in step.failures and step.failures["conductivity"].reason == DRY


def _was_harmful_ph(name: str, before: Mapping[str, float]) -> bool:
    """Whether a pH probe already read harm, so that a spill may have been under way."""
    if quantity_of(name) != "ph" or name not in before:
        return False
    return not HARMFUL_PH[FALL] <= before[name] <= HARMFUL_PH[RISE]


def _has_unusual_temperature(working: Mapping[str, float], usual: Mapping[str, Usual]) -> bool:
    if "temperature" not in working:
        return False
    low, high = usual["temperature"].band
    celsius = working["temperature"]
    return max(low - celsius, celsius - high) > AIR_CELSIUS


def _lacks_oxygen(working: Mapping[str, float]) -> bool:
    """Whether DO is lower than air could give, which shows that the sonde is in the water."""
    in_air = AIR_SATURATION * oxygen_solubility(working.get("temperature", WARM_CELSIUS))
    return working.get("do", math.inf) < in_air
